package job

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// Kind is the type of an option's value.
type Kind uint8

// The kinds. A List option may be given several times; a Variables option is a
// list of NAME=value.
const (
	KindText Kind = iota
	KindBool
	KindInt
	KindFloat
	KindDuration
	KindTime
	KindSize
	KindPath
	KindList
	KindVariables
	KindCommand
	KindOctal
)

// Context holds the base values for parsing relative times and paths.
type Context struct {
	// Now is the current time. Its location applies to times without an offset.
	Now time.Time
	// Dir is the base directory of relative paths.
	Dir string
}

// Option declares one setting of a T. The flag, file key, JSON key, form field and diff line are derived from it.
type Option[T any] struct {
	Name string
	// Alias is a second name for the flag.
	Alias string
	Kind  Kind
	// Arg is the placeholder for the value in help text.
	Arg     string
	Help    string
	Section string
	Choices []string
	// ReferenceKind is the kind of object that the value names: job, pool, group, calendar or zone.
	ReferenceKind string
	// Trigger marks the options of which a job has exactly one.
	Trigger bool
	// Transient marks an option that sets another option relative to the current time. It is write-only and
	// invalid in a job file.
	Transient bool
	// Effects is the set of behaviours that depend on the option's value.
	Effects Effect
	Display Display
	// Verbatim means that white space around the value is part of it.
	Verbatim bool
	// Base is the initial value of an unset option that users extend rather than replace, such as PATH.
	Base string

	get func(*T) []string
	set func(*T, string, Context) error
	// reset copies the option's value from source to target.
	reset func(target, source *T)
	// variant names the representation of a value, where two of them have the same text.
	variant        func(*T) string
	mask           func(value string) string
	implied        func(*T) bool
	crontabSupport func(*T) bool

	prerequisite    string
	hasPrerequisite func(*T) bool
}

// Values returns the option's values in t, in the form that Apply reads: none
// if it is unset, and several only for a list.
func (o *Option[T]) Values(t *T) []string { return o.get(t) }

// Text returns the option's values in t as one line.
func (o *Option[T]) Text(t *T) string { return strings.Join(o.get(t), ", ") }

// Assignment sets the option Name to Value. An empty Value restores the default; a Value for a list option is
// appended.
type Assignment struct{ Name, Value string }

// Options is the table of a T's options.
type Options[T any] struct {
	All []*Option[T]
	// defaults returns t with every option at its default.
	defaults func(t *T) T
	// apply, if set, replaces assign for a table whose options depend on each other.
	apply func(o *Options[T], t *T, assignments []Assignment, ctx Context) error
}

// Find returns the option with that name or alias.
func (o *Options[T]) Find(name string) (*Option[T], error) {
	for _, option := range o.All {
		if option.Name == name || option.Alias == name && name != "" {
			return option, nil
		}
	}
	names := OptionNames(o.All)
	return nil, NewNotFoundError("option", name, names, "the options are "+strings.Join(names, ", "))
}

// Apply applies assignments to t. It validates each value, but not their combination.
func (o *Options[T]) Apply(t *T, assignments []Assignment, ctx Context) error {
	if o.apply != nil {
		return o.apply(o, t, assignments, ctx)
	}
	return o.assign(t, assignments, ctx)
}

func (o *Options[T]) assign(t *T, assignments []Assignment, ctx Context) error {
	for _, a := range assignments {
		option, err := o.Find(a.Name)
		if err != nil {
			return err
		}
		if a.Value == "" {
			o.Reset(option, t)
			continue
		}
		if err := option.set(t, a.Value, ctx); err != nil {
			err = WrapInput(option.Name, err)
			if input, ok := errors.AsType[*InputError](err); ok {
				input.Option = option.Name
			}
			return err
		}
	}
	return nil
}

// Reset sets option to its default value in t.
func (o *Options[T]) Reset(option *Option[T], t *T) {
	defaults := o.defaults(t)
	option.reset(t, &defaults)
}

// Default returns the text of option's default value for t.
func (o *Options[T]) Default(option *Option[T], t *T) string {
	defaults := o.defaults(t)
	return option.Text(&defaults)
}

// IsNonDefault reports whether the option's value in t is not the default.
func (o *Options[T]) IsNonDefault(option *Option[T], t *T) bool {
	defaults := o.defaults(t)
	return option.differs(&defaults, t)
}

// ListNonDefault returns the options whose values in t are not the defaults.
func (o *Options[T]) ListNonDefault(t *T) []*Option[T] {
	defaults := o.defaults(t)
	return o.ListDiffering(&defaults, t)
}

func hasAssignment(assignments []Assignment, name string) bool {
	return slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Name == name })
}
