package jobfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sched/sched/internal/job"
)

type tableName struct{ kind, name string }

func (n tableName) noun() string   { return strings.TrimSuffix(n.kind, "s") }
func (n tableName) String() string { return n.noun() + " " + n.name }

// table holds the keys of one job, pool or calendar.
type table struct {
	tableName
	line int
	// opened is set after the table's header, and invalid after a key was rejected.
	opened, invalid bool

	keys        []keyPosition
	variables   map[string]bool
	assignments []job.Assignment
	// args is a command that was written as a list.
	args []string
}

type keyPosition struct {
	name string
	line int
}

func (t *table) hasKey(name string) bool {
	return slices.ContainsFunc(t.keys, func(k keyPosition) bool { return k.name == name })
}

// lineOf returns the line of a key, or else the table's.
func (t *table) lineOf(name string) int {
	if i := slices.IndexFunc(t.keys, func(k keyPosition) bool { return k.name == name }); i >= 0 {
		return t.keys[i].line
	}
	return t.line
}

// findOption returns the canonical name and the kind of the key called name.
func (t *table) findOption(name string) (string, job.Kind, error) {
	switch {
	case t.kind == jobsKey && name == doneKey:
		return name, job.KindBool, nil
	case t.kind == jobsKey:
		return lookupOption(job.JobOptions, name, "sched add --help")
	case t.kind == poolsKey:
		return lookupOption(job.PoolOptions, name, "sched pool add --help")
	case name == icsKey:
		return name, job.KindList, nil
	case name == icsMatchKey:
		return name, job.KindText, nil
	case name == icsAllKey:
		return name, job.KindBool, nil
	}
	return lookupOption(job.CalendarOptions, name, "sched calendar add --help")
}

func lookupOption[T any](options *job.Options[T], name, help string) (string, job.Kind, error) {
	if option, err := options.Find(name); err == nil {
		return option.Name, option.Kind, nil
	}
	return "", 0, newUnknownKeyError(name, job.OptionNames(options.All), "the keys are the flags in "+help)
}

// openVariables returns an error unless path names a job's variables, the only valid nested table.
func (t *table) openVariables(path []string) error {
	_, kind, err := t.findOption(path[0])
	switch {
	case err != nil:
		return job.Invalidf("%v (a name with a dot needs quotes: [%s.%s])", err, t.kind, quote(t.name+"."+path[0]))
	case kind != job.KindVariables || len(path) > 1:
		return job.Invalidf("%s takes a value, not a table", strings.Join(path, "."))
	}
	return nil
}

func (t *table) set(path []string, value *unstable.Node, line int) error {
	if len(path) > 1 {
		if err := t.openVariables(path[:len(path)-1]); err != nil {
			return err
		}
		return t.setVariable(path[0], path[1], value)
	}
	name, kind, err := t.findOption(path[0])
	switch {
	case err != nil:
		return err
	case t.hasKey(name):
		return job.Invalidf("%s is given twice", name)
	}
	t.keys = append(t.keys, keyPosition{name, line})

	isList := value.Kind == unstable.Array
	texts, ok := extractValues(value)
	switch {
	case !ok:
		return job.Invalidf("the list in %s may hold only plain values", name)
	case isList && kind == job.KindCommand:
		t.args = texts
		return nil
	case isList && kind != job.KindList && kind != job.KindVariables:
		return job.Invalidf("%s takes one value, not a list", name)
	case value.Kind == unstable.Bool && kind != job.KindBool:
		return job.Invalidf("%s is not a boolean option; give it a value in quotes", name)
	case isList && slices.Contains(texts, ""):
		return job.Invalidf("the list in %s has an empty value", name)
	case value.Kind == unstable.Integer && kind != job.KindOctal:
		if n, err := strconv.ParseInt(texts[0], 0, 64); err == nil {
			texts[0] = strconv.FormatInt(n, 10) // from 1_000 or 0x10
		}
	}
	for _, text := range texts {
		t.assignments = append(t.assignments, job.Assignment{Name: name, Value: text})
	}
	return nil
}

func (t *table) setVariable(option, name string, value *unstable.Node) error {
	switch {
	case value.Kind == unstable.Array:
		return job.Invalidf("the variable %s takes one value, not a list", name)
	case strings.Contains(name, "="):
		return job.Invalidf("a variable's name cannot contain =")
	case t.variables[name]:
		return job.Invalidf("the variable %s is given twice", name)
	case t.variables == nil:
		t.variables = map[string]bool{}
	}
	t.variables[name] = true
	t.assignments = append(t.assignments, job.Assignment{Name: option, Value: name + "=" + string(value.Data)})
	return nil
}

// extractValues returns the text of a scalar value, or of each element of an array of scalars.
func extractValues(value *unstable.Node) (texts []string, ok bool) {
	if value.Kind != unstable.Array {
		return []string{string(value.Data)}, true
	}
	for members := value.Children(); members.Next(); {
		member := members.Node()
		if member.Kind == unstable.Array || member.Kind == unstable.InlineTable {
			return nil, false
		}
		texts = append(texts, string(member.Data))
	}
	return texts, true
}
