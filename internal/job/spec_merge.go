package job

import (
	"maps"
	"slices"
	"strings"
)

// Merge is a three-way merge of a job that two clients changed.
type Merge struct {
	// Spec has the changes of both clients, and the edited value where they conflict.
	Spec Spec
	// Base is the common ancestor with the current value of each conflict. Merging
	// the same edit from it overwrites those values, and no others.
	Base Spec

	conflicts   []string
	firstOption *Option[Spec]
}

// MergeSpecs merges the changes from base to edited with those from base to
// current. Each variable is merged separately. The trigger options and the
// dialect are merged as a unit, since a job has one trigger.
func MergeSpecs(base, edited, current *Spec) *Merge {
	m := &Merge{Spec: current.Clone(), Base: base.Clone()}
	var trigger []*Option[Spec]
	for _, option := range JobOptions.All {
		if option.Trigger || option == DialectOption {
			trigger = append(trigger, option)
		}
	}
	if m.mergeOptions(trigger, base, edited, current) {
		m.addConflict(CronOption, "the schedule is now "+current.ScheduleText())
	}
	for _, option := range JobOptions.All {
		switch {
		case slices.Contains(trigger, option):
		case option.Kind == KindVariables:
			m.mergeVariables(option, base.Env, edited.Env, current.Env)
		case m.mergeOptions([]*Option[Spec]{option}, base, edited, current):
			m.addConflict(option, describeCurrentValue(option, current))
		}
	}
	return m
}

// mergeOptions merges options that change together, and reports a conflict.
func (m *Merge) mergeOptions(options []*Option[Spec], base, edited, current *Spec) (conflict bool) {
	differ := func(a, b *Spec) bool {
		return slices.ContainsFunc(options, func(option *Option[Spec]) bool { return option.differs(a, b) })
	}
	if !differ(base, edited) {
		return false
	}
	conflict = differ(base, current) && differ(edited, current)
	for _, option := range options {
		option.reset(&m.Spec, edited)
		if conflict {
			option.reset(&m.Base, current)
		}
	}
	return conflict
}

func (m *Merge) mergeVariables(option *Option[Spec], base, edited, current map[string]string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(edited))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if isSameVariable(name, base, edited) {
			continue
		}
		m.Spec.Env = copyVariable(name, m.Spec.Env, edited)
		if !isSameVariable(name, base, current) && !isSameVariable(name, edited, current) {
			m.Base.Env = copyVariable(name, m.Base.Env, current)
			m.addConflict(option, "the variable "+name+" was changed")
		}
	}
}

func isSameVariable(name string, a, b map[string]string) bool {
	valueA, inA := a[name]
	valueB, inB := b[name]
	return inA == inB && valueA == valueB
}

// copyVariable sets or deletes name in target, as source has it, and returns target.
func copyVariable(name string, target, source map[string]string) map[string]string {
	value, found := source[name]
	switch {
	case !found:
		delete(target, name)
	case target == nil:
		return map[string]string{name: value}
	default:
		target[name] = value
	}
	return target
}

func describeCurrentValue(option *Option[Spec], current *Spec) string {
	switch value := option.Text(current); {
	case value == "":
		return option.Name + " is now unset"
	case option.Secret():
		return option.Name + " was changed"
	default:
		return option.Name + " is now " + value
	}
}

func (m *Merge) addConflict(option *Option[Spec], description string) {
	if m.firstOption == nil {
		m.firstOption = option
	}
	m.conflicts = append(m.conflicts, description)
}

// Err returns an InputError that lists the conflicts, or nil if there are none.
func (m *Merge) Err() error {
	if m.firstOption == nil {
		return nil
	}
	return m.firstOption.Invalidf("the edit conflicts with a change that another client made meanwhile: %s; saving again overwrites that",
		strings.Join(m.conflicts, ", "))
}
