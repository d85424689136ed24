package inputfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// Problem is an error or warning at a line of a file.
type Problem struct {
	// Line is 1-based. It is zero for a problem that concerns the whole file.
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Detail is preformatted text to print below Message, such as a caret line.
	Detail string `json:"-" cbor:"detail"`
	// Option is the name of the invalid option, if any.
	Option string `json:"-" cbor:"option"`
}

// TooManyJobs is the problem of a file with more than job.MaxJobs.
var TooManyJobs = Problem{Message: "there are more jobs than the limit of 1,000,000"}

// ProblemAt converts err to a Problem at line.
func ProblemAt(line int, err error) Problem {
	problem := Problem{Line: line, Message: err.Error()}
	if input, ok := errors.AsType[*job.InputError](err); ok {
		problem.Detail, problem.Option = input.Detail, input.Option
	}
	return problem
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.Message
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Message)
}

// Problems lists the problems of one file.
type Problems []Problem

// MaxProblems is the problem count at which a parser stops: the file is probably in another format.
const MaxProblems = 1000

// Add appends err at line, unless err is nil or the list is full.
func (p *Problems) Add(line int, err error) {
	if err != nil && !p.Full() {
		*p = append(*p, ProblemAt(line, err))
	}
}

// Full reports whether the list has reached MaxProblems.
func (p Problems) Full() bool { return len(p) >= MaxProblems }

// Sort orders the problems by line number.
func (p Problems) Sort() {
	slices.SortStableFunc(p, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

// Err returns the problems of the named file as one job.InputError, or nil.
func (p Problems) Err(name string) error {
	switch len(p) {
	case 0:
		return nil
	case 1:
		return &job.InputError{Message: name + ": " + p[0].String(), Detail: p[0].Detail}
	}
	p.Sort()
	var lines []string
	for _, problem := range p {
		lines = append(lines, text.SanitizeLine(problem.String()))
		for line := range strings.Lines(problem.Detail) {
			lines = append(lines, "    "+strings.TrimSuffix(line, "\n"))
		}
	}
	count := text.Plural(len(p), "error")
	if p.Full() {
		count = "at least " + count
	}
	return &job.InputError{Message: name + " has " + count, Detail: strings.Join(lines, "\n")}
}
