package tui

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/jobcheck"
)

// Names of the fields that do not correspond to a single option.
const (
	nameField     = "name"
	scheduleField = "schedule"
)

type field struct {
	name, section, help string
	// option is nil for the name and the schedule.
	option        *job.Option[job.Spec]
	input         input
	initialText   string
	validationErr *job.InputError
}

func (f *field) isChanged() bool { return f.input.value() != f.initialText }

// draft is the job described by the form's fields.
type draft struct {
	fields []*field
	// base is the spec before any edit. defaults supplies the values of empty fields.
	base, defaults job.Spec
	catalog        *job.Catalog
	editing        bool

	spec job.Spec
	// schedule is nil unless the trigger is valid.
	schedule *job.Schedule
	// interpretations holds both parses of an ambiguous cron expression, and is nil otherwise.
	interpretations []*cronexpr.Schedule
}

func newDraft(existing *job.Job, defaults job.Spec, catalog *job.Catalog) *draft {
	d := &draft{base: defaults, defaults: defaults, catalog: catalog, editing: existing != nil}
	schedule := &field{name: scheduleField, help: "a cron expression, or: every 5m, fixed-delay 30s, at 09:00, in 2h, after JOB, @reboot"}
	d.fields = []*field{{name: nameField, help: "letters, digits and - _ ."}, schedule}
	if existing != nil {
		d.base, d.fields = existing.Spec, d.fields[1:]
		schedule.initialText = d.base.ScheduleText()
	}
	nonDefault := job.JobOptions.ListDiffering(&defaults, &d.base)
	for _, option := range job.JobOptions.All {
		f := &field{name: option.Name, section: option.Section, help: option.Help, option: option}
		switch {
		case option.Base != "":
			f.initialText = cmp.Or(option.Text(&d.base), option.Base)
		case slices.Contains(nonDefault, option):
			f.initialText = formatField(option, &d.base)
		}
		switch {
		case option.Kind == job.KindCommand:
			f.section = ""
			d.fields = slices.Insert(d.fields, slices.Index(d.fields, schedule)+1, f)
		case !option.Trigger:
			d.fields = append(d.fields, f)
		}
	}
	for _, f := range d.fields {
		f.input = newInput(f.initialText)
	}
	return d
}

func (d *draft) findField(name string) *field {
	if option, err := job.JobOptions.Find(name); err == nil && option.Trigger {
		name = scheduleField
	}
	if index := slices.IndexFunc(d.fields, func(f *field) bool { return f.name == name }); index >= 0 {
		return d.fields[index]
	}
	return nil
}

// parseTrigger parses schedule as a trigger name and value, a duration, or a cron expression, in that order.
func parseTrigger(schedule string) job.Assignment {
	schedule = strings.Trim(schedule, " \t'\"")
	word, rest, _ := strings.Cut(schedule, " ")
	if option, err := job.JobOptions.Find(strings.ToLower(strings.TrimLeft(word, "-@"))); err == nil && option.Trigger {
		return job.Assignment{Name: option.Name, Value: strings.Trim(rest, " '\"")}
	}
	if period, err := job.ParseDuration(schedule); err == nil && period > 0 && rest == "" {
		return job.EveryOption.Assign(schedule)
	}
	return job.CronOption.Assign(schedule)
}

// assignments converts the changed field f to option assignments.
func (d *draft) assignments(f *field) ([]job.Assignment, error) {
	value := f.input.value()
	switch {
	case f.name == nameField:
		return nil, nil
	case f.name == scheduleField:
		if trigger := parseTrigger(value); trigger.Value != "" {
			return []job.Assignment{trigger}, nil
		}
		return nil, job.Invalidf("write %s", f.help)
	case f.option.Kind == job.KindVariables:
		return d.parseVariables(f)
	case !f.option.Verbatim:
		value = strings.TrimSpace(value)
	}
	if f.option.Secret() {
		return d.parseSecret(f, value)
	}
	if value == "" && f.option.Text(&d.defaults) != job.JobOptions.Default(f.option, &d.defaults) {
		value = f.option.Text(&d.defaults)
	}
	return []job.Assignment{{Name: f.name, Value: value}}, nil
}

// validate builds d.spec from the fields and sets the validationErr of each field.
func (d *draft) validate(parseContext job.Context) {
	var assignments []job.Assignment
	for _, f := range d.fields {
		f.validationErr = nil
		if !f.isChanged() && (f.name != scheduleField || d.editing) {
			continue
		}
		fieldAssignments, err := d.assignments(f)
		if trialSpec := d.base.Clone(); err == nil {
			err = job.JobOptions.Apply(&trialSpec, fieldAssignments, parseContext)
		}
		d.setFieldError(f, err)
		if err == nil {
			assignments = append(assignments, fieldAssignments...)
		}
	}
	d.spec, d.schedule, d.interpretations = d.base.Clone(), nil, nil
	schedule := d.findField(scheduleField)
	d.setFieldError(schedule, job.JobOptions.Apply(&d.spec, assignments, parseContext))
	if name := d.findField(nameField); name != nil {
		d.spec.Name = strings.TrimSpace(name.input.value())
		d.setFieldError(name, job.CheckName("job", d.spec.Name))
	}
	// Without a Host this reads no file. The service adds those checks when the form is saved.
	checker := &jobcheck.Checker{Catalog: d.catalog, Now: job.InstantOf(parseContext.Now)}
	hasValidSchedule := schedule.validationErr == nil && d.validateTrigger(checker)
	// Substitute a valid name and trigger, so that their errors do not hide those of other fields.
	remainder := d.spec.Clone()
	if !hasValidSchedule || job.CheckName("job", remainder.Name) != nil {
		for _, option := range job.JobOptions.All {
			if option.Effects.Has(job.AffectsDueTimes) {
				job.JobOptions.Reset(option, &remainder)
			}
		}
		remainder.Name, remainder.Every = "draft", job.MinPeriod
	}
	_, err := checker.Check(d.storedSpec(), &remainder)
	d.setFieldError(d.findField(job.CommandOption.Name), err)
}

// validateTrigger sets d.schedule and d.interpretations, and reports whether the schedule can be saved.
func (d *draft) validateTrigger(checker *jobcheck.Checker) bool {
	if interpretations, _ := cronexpr.Readings(d.spec.Cron, cronexpr.Auto); len(interpretations) > 1 {
		d.interpretations = interpretations
	}
	err := checker.CheckSchedule(d.storedSpec(), &d.spec)
	d.setFieldError(d.findField(scheduleField), err)
	if d.spec.ResolveTrigger(d.catalog) == nil {
		d.schedule, _ = d.spec.Schedule(d.spec.Anchor(checker.Now), d.catalog) // CheckSchedule reports an error
	}
	return err == nil
}

// storedSpec returns the job that is being edited, or nil for a new one.
func (d *draft) storedSpec() *job.Spec {
	if !d.editing {
		return nil
	}
	return &d.base
}

// setFieldError attaches err to the field of the option that it names, or otherwise to fallbackField.
func (d *draft) setFieldError(fallbackField *field, err error) {
	if err == nil {
		return
	}
	inputErr, ok := errors.AsType[*job.InputError](err)
	if !ok {
		inputErr = &job.InputError{Message: err.Error()}
	}
	if f := cmp.Or(d.findField(inputErr.Option), fallbackField); f.validationErr == nil {
		f.validationErr = inputErr
	}
}

// defaultText returns the value of f's option when f is empty.
func (d *draft) defaultText(f *field) string {
	if f.initialText == "" {
		return f.option.Text(&d.base)
	}
	return f.option.Text(&d.defaults)
}

// firstInvalidIndex returns the index of the first field with a validation error, or -1.
func (d *draft) firstInvalidIndex() int {
	return slices.IndexFunc(d.fields, func(f *field) bool { return f.validationErr != nil })
}

// choices returns the values that the arrow keys cycle through in f, or nil for free text.
func (d *draft) choices(f *field) []string {
	switch {
	case f.option == nil:
		return nil
	case f.option.Kind == job.KindBool:
		return []string{"true", "false"}
	case f.option.ReferenceKind == "pool":
		return d.catalog.PoolNames()
	case f.option.ReferenceKind == "calendar":
		return d.catalog.CalendarNames()
	}
	return f.option.Choices
}
