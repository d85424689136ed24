package jobfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

// scanner groups a document's keys by table. It uses go-toml's parser, because the decoder reports no line numbers
// and takes quadratic time in the number of tables.
type scanner struct {
	parser   unstable.Parser
	tables   []*table
	byName   map[tableName]*table
	jobCount int
	problems inputfile.Problems

	// line and offset are the position of the last key.
	line, offset int
}

func scan(text string) ([]*table, inputfile.Problems) {
	data := []byte(text)
	if bytes.Count(data, []byte("[")) > job.MaxJobs && countJobHeaders(data) > job.MaxJobs {
		return nil, inputfile.Problems{inputfile.TooManyJobs}
	}
	s := scanner{byName: map[tableName]*table{}, line: 1}
	s.parser.Reset(data)
	var header []string
	skipping := false
	for s.parser.NextExpression() && !s.problems.Full() {
		switch node := s.parser.Expression(); {
		case node.Kind != unstable.KeyValue:
			header = s.appendKeyPath(header[:0], node)
			skipping = !s.report(header, s.openTable(header, node.Kind))
		case !skipping:
			s.assign(header, node)
		}
		if s.jobCount > job.MaxJobs {
			return nil, inputfile.Problems{inputfile.TooManyJobs}
		}
	}
	if err := s.parser.Error(); err != nil {
		// The last table may be incomplete, so return none.
		return nil, append(s.problems, s.syntaxProblem(err))
	}
	return s.tables, s.problems
}

// countJobHeaders counts the [jobs.NAME] headers without building their tables, to reject an oversized file
// quickly.
func countJobHeaders(data []byte) (count int) {
	var parser unstable.Parser
	for parser.Reset(data); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.Table {
			if key := node.Key(); key.Next() && string(key.Node().Data) == jobsKey && key.Next() && key.IsLast() {
				count++
			}
		}
	}
	return count
}

func (s *scanner) syntaxProblem(err error) inputfile.Problem {
	data := s.parser.Data()
	problem := inputfile.Problem{Line: s.line, Message: "not valid TOML: " + err.Error()}
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok {
		// Highlight is a subslice of data, so the capacities give its offset.
		offset := min(cap(data)-cap(syntax.Highlight), len(data))
		problem.Line = 1 + bytes.Count(data[:offset], []byte{'\n'})
		switch at, _ := utf8.DecodeRune(data[offset:]); {
		case strings.Contains(syntax.Message, "escape character"):
			problem.Message += `; write \\ for a backslash, or put the text in 'single quotes'`
		case at >= utf8.RuneSelf && at != utf8.RuneError:
			// The library names only the character's first byte.
			problem.Message = fmt.Sprintf("not valid TOML: unexpected %#U; type plain quotes and spaces, and put other text in quotes", at)
		case strings.Contains(syntax.Message, "start of value"):
			problem.Message += "; put text in quotes"
		}
	}
	return problem
}

// appendKeyPath appends the parts of node's key to prefix, and moves to its line.
func (s *scanner) appendKeyPath(prefix []string, node *unstable.Node) []string {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		prefix = append(prefix, string(part.Data))
		if offset := int(part.Raw.Offset); offset > s.offset {
			s.line += bytes.Count(s.parser.Data()[s.offset:offset], []byte{'\n'})
			s.offset = offset
		}
	}
	return prefix
}

// report records err for the table that contains path, and reports whether err is nil.
func (s *scanner) report(path []string, err error) bool {
	if err == nil {
		return true
	}
	if len(path) > 1 {
		if t := s.byName[tableName{path[0], path[1]}]; t != nil {
			t.invalid = true
			err = job.WrapInput(t.String(), err)
		}
	}
	s.problems.Add(s.line, err)
	return false
}

// openTable processes a table header, or the key of an inline table.
func (s *scanner) openTable(path []string, kind unstable.Kind) error {
	if kind == unstable.ArrayTable {
		return job.Invalidf("[[%s]] makes a list; give each its own table, as in [jobs.NAME]", strings.Join(path, "."))
	}
	t, err := s.findTable(path)
	switch {
	case t == nil:
		return err
	case len(path) > 2:
		return t.openVariables(path[2:])
	case t.opened:
		return job.Invalidf("already defined at line %d", t.line)
	}
	t.opened = true
	return nil
}

// findTable returns the table that contains path, creating it if needed. It returns nil if path has fewer than two
// parts.
func (s *scanner) findTable(path []string) (*table, error) {
	if kinds := []string{jobsKey, poolsKey, calendarsKey}; !slices.Contains(kinds, path[0]) {
		return nil, newUnknownKeyError(path[0], kinds, "a file holds the tables [jobs.NAME], [pools.NAME] and [calendars.NAME]")
	}
	if len(path) < 2 {
		return nil, nil
	}
	name := tableName{path[0], path[1]}
	if t := s.byName[name]; t != nil {
		return t, nil
	}
	if err := job.CheckName(name.noun(), name.name); err != nil {
		return nil, err
	}
	t := &table{tableName: name, line: s.line}
	s.byName[name], s.tables = t, append(s.tables, t)
	if name.kind == jobsKey {
		s.jobCount++
	}
	return t, nil
}

func (s *scanner) assign(prefix []string, keyValue *unstable.Node) {
	path, value := s.appendKeyPath(prefix, keyValue), keyValue.Value()
	if value.Kind == unstable.InlineTable {
		if s.report(path, s.openTable(path, value.Kind)) {
			for members := value.Children(); members.Next(); {
				s.assign(path, members.Node())
			}
		}
		return
	}
	t, err := s.findTable(path[:min(len(path), 2)])
	switch {
	case err != nil:
	case len(path) < 3:
		err = job.Invalidf("%s is not a table; put keys under a header such as [%s.NAME]", strings.Join(path, "."), path[0])
	default:
		err = t.set(path[2:], value, s.line)
	}
	s.report(path, err)
}

func newUnknownKeyError(name string, known []string, hint string) error {
	if closest := job.ClosestMatch(name, known); closest != "" {
		hint = "did you mean " + quote(closest) + "?"
	}
	return job.Invalidf("unknown key %.200q; %s", name, hint)
}
