package jobfile

import (
	"errors"
	"path/filepath"
	"strconv"

	"github.com/sched/sched/internal/format/ics"
	"github.com/sched/sched/internal/job"
)

// These keys import a calendar's dates from iCalendar files, like the flags of the same names.
const (
	icsKey      = "ics"
	icsMatchKey = "ics-match"
	icsAllKey   = "ics-all"
)

func (b *builder) buildCalendar(t *table) {
	calendar := job.Calendar{Name: t.name}
	assignments, err := b.expandICS(t)
	if err == nil {
		err = job.CalendarOptions.Apply(&calendar, assignments, b.ctx)
	}
	if expiry := calendar.DescribeExpiry(b.ctx.Now); expiry != "" && !t.hasKey(icsKey) {
		b.file.Warnings.Add(t.line, errors.New(t.String()+" "+expiry))
	}
	b.addProblem(t, err)
	b.file.Calendars = append(b.file.Calendars, Calendar{t.line, calendar})
}

// expandICS returns the table's assignments, with the events of its files in place of the ics keys.
func (b *builder) expandICS(t *table) (assignments []job.Assignment, err error) {
	var paths []string
	var selection ics.Selection
	for _, a := range t.assignments {
		switch a.Name {
		case icsKey:
			paths = append(paths, a.Value)
		case icsMatchKey:
			selection.Match, err = ics.ParseMatch(a.Value)
		case icsAllKey:
			if selection.All, err = strconv.ParseBool(a.Value); err != nil {
				err = &job.InputError{Option: icsAllKey, Message: "ics-all must be true or false"}
			}
		default:
			assignments = append(assignments, a)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 && selection != (ics.Selection{}) {
		return nil, job.Invalidf(`ics-match and ics-all select the events of a file; add ics = "FILE"`)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(b.ctx.Dir, path)
		}
		exclusions, err := ics.ReadFile(path, nil, selection, b.ctx.Now)
		if err != nil {
			return nil, &job.InputError{Option: icsKey, Message: err.Error()}
		}
		assignments = append(assignments, exclusions.Assignments...)
		for _, warning := range exclusions.Warnings {
			b.file.Warnings.Add(t.lineOf(icsKey), errors.New(warning))
		}
	}
	return assignments, nil
}
