// Package ics turns the events of an iCalendar file into the exclusions of a
// calendar.
package ics

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// maxExclusions bounds a calendar, which a runner holds in memory.
const maxExclusions = 100_000

// maxTitleLength is how many characters of a title are stored.
const maxTitleLength = 100

var (
	errTooManyDates = errors.New("the events exceed the limit of 100,000 dates")
	errNotICalendar = errors.New("not an iCalendar file: it does not start with BEGIN:VCALENDAR")
)

// Exclusions are the calendar entries derived from a file's events.
type Exclusions struct {
	// Assignments are for job.CalendarOptions: the entries, their titles and the omitted events.
	Assignments []job.Assignment
	// Warnings are for the user.
	Warnings []string
}

// ReadFile reads the file at path, or stdin for "-". Times without a zone are in
// the file's X-WR-TIMEZONE, or else stay floating.
func ReadFile(path string, stdin io.Reader, selection Selection, now time.Time) (Exclusions, error) {
	content, err := inputfile.Read(path, stdin)
	if err != nil {
		return Exclusions{}, err
	}
	exclusions, err := parse(content, selection, now)
	if err != nil {
		return Exclusions{}, job.Invalidf("%s: %v", inputfile.DisplayName(path), err)
	}
	for i, warning := range exclusions.Warnings {
		exclusions.Warnings[i] = inputfile.DisplayName(path) + " " + warning
	}
	return exclusions, nil
}

func parse(content string, selection Selection, now time.Time) (Exclusions, error) {
	calendars, err := splitCalendars(content)
	if err != nil {
		return Exclusions{}, err
	}
	var events []*event
	for _, source := range calendars {
		calendar, err := ical.ParseCalendarWithOptions(strings.NewReader(source), ical.WithUnknownPropertyHandler(ical.AcceptUnknownPropertyHandler))
		if err != nil {
			return Exclusions{}, fmt.Errorf("not valid iCalendar: %.300s", err.Error())
		}
		events = append(events, readEvents(calendar)...)
	}
	if len(events) == 0 {
		return Exclusions{}, errors.New("there are no events in it")
	}
	exclusions, err := buildExclusions(events, selection, now, firstYear)
	if errors.Is(err, errTooManyDates) {
		// Past occurrences are needed only to explain past fires.
		exclusions, err = buildExclusions(events, selection, now, now.Year()-1)
	}
	return exclusions, err
}

func readEvents(calendar *ical.Calendar) []*event {
	components := calendar.Events()
	zones := newZoneResolver(calendar)
	events := make([]*event, len(components))
	series := map[string]*event{}
	for i, component := range components {
		events[i] = readEvent(component, zones)
		if events[i].replaces == nil {
			series[component.Id()] = events[i]
		}
	}
	// A moved or cancelled occurrence is an event of its own, under the same UID.
	for i, e := range events {
		if original := series[components[i].Id()]; original != nil && e.replaces != nil {
			original.exceptions = append(original.exceptions, *e.replaces)
			e.cancelled = e.cancelled || original.cancelled
		}
	}
	markObservances(events)
	return events
}

// buildExclusions converts events to calendar entries. It omits recurrences before fromYear.
func buildExclusions(events []*event, selection Selection, now time.Time, fromYear int) (Exclusions, error) {
	var entries, descriptions []job.Assignment
	var unbounded []*event
	for _, e := range events {
		if reason := selection.getSkipReason(e); reason != "" {
			descriptions = append(descriptions, e.describeOmitted(reason, now))
			continue
		}
		listed, truncated, err := e.listEntries(e.kind == workingDay && !selection.All, now, fromYear)
		if err != nil {
			return Exclusions{}, fmt.Errorf("%s: %w", e, err)
		}
		if truncated {
			unbounded = append(unbounded, e)
		}
		for _, entry := range listed {
			descriptions = append(descriptions, job.Assignment{Name: job.TitleOption, Value: entry.Value + " " + e.title()})
		}
		if entries = append(entries, listed...); len(entries) > maxExclusions {
			return Exclusions{}, errTooManyDates
		}
	}
	exclusions := Exclusions{Assignments: append(entries, descriptions...)}
	slices.SortFunc(exclusions.Assignments, func(a, b job.Assignment) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
	})
	exclusions.Assignments = slices.Compact(exclusions.Assignments)

	var calendar job.Calendar
	if err := job.CalendarOptions.Apply(&calendar, exclusions.Assignments, job.Context{}); err != nil {
		return Exclusions{}, err
	}
	if expiry := calendar.DescribeExpiry(now); expiry != "" {
		exclusions.Warnings = append(exclusions.Warnings, expiry+"; get a newer file")
	}
	if len(entries) == 0 {
		exclusions.Warnings = append(exclusions.Warnings, "excludes nothing: all of its events are left out")
	}
	if len(unbounded) > 0 {
		exclusions.Warnings = append(exclusions.Warnings, fmt.Sprintf(
			"has %s without end, such as %s; repeats are excluded through %d, so read the file again before then",
			text.Plural(len(unbounded), "event"), unbounded[0], now.Year()+yearsAhead))
	}
	return exclusions, nil
}

// listEntries returns the calendar entries for the event. truncated is set if it has later occurrences.
func (e *event) listEntries(isWorkingDay bool, now time.Time, fromYear int) (entries []job.Assignment, truncated bool, err error) {
	if e.err != nil {
		return nil, false, e.err
	}
	if recurring := e.toRecurringEntries(now); recurring != nil && !isWorkingDay {
		return recurring, false, nil
	}
	occurrences, truncated, err := e.listOccurrences(now, fromYear)
	for _, o := range occurrences {
		if isWorkingDay {
			entries = append(entries, job.Assignment{Name: "include", Value: o.toWholeDays(e.displayZone).String()})
		} else {
			entries = append(entries, job.Assignment{Name: "date", Value: o.String()})
		}
	}
	return entries, truncated, err
}

// describeOmitted returns the assignment that records the event as omitted for reason, under its first entry.
func (e *event) describeOmitted(reason string, now time.Time) job.Assignment {
	entry := "undated"
	if e.hasTimes {
		entry = e.occurrence.String()
	}
	if recurring := e.toRecurringEntries(now); recurring != nil {
		entry = recurring[0].Value
	}
	return job.Assignment{Name: job.OmittedEventOption, Value: fmt.Sprintf("%s %s (%s)", entry, e.title(), reason)}
}
