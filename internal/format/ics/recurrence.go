package ics

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/teambition/rrule-go"

	"github.com/sched/sched/internal/job"
)

// Yearly events are expanded through lastYear, the last year in which a job can fire. More frequent events are
// expanded for yearsAhead years.
const (
	firstYear  = 1970
	lastYear   = 2199
	yearsAhead = 20
)

// rule is an RRULE that works on wall-clock times.
type rule struct {
	rrule.ROption
	// until is the last instant, or zero.
	until time.Time
}

func parseRule(text string, start dateTime) (rule, error) {
	parts := strings.FieldsFunc(strings.ToUpper(strings.Join(strings.Fields(text), "")), func(r rune) bool { return r == ';' })
	text = strings.Join(parts, ";")
	option, err := rrule.StrToROption(text)
	switch {
	case err != nil:
		return rule{}, fmt.Errorf("the RRULE %.100q cannot be read: %.100s", text, err.Error())
	case option.Freq > rrule.DAILY:
		return rule{}, errors.New("the event repeats by the hour or faster; exclude such times with --cron or --between")
	case option.Interval > 10_000:
		return rule{}, fmt.Errorf("the INTERVAL of %d is too large", option.Interval)
	}
	r := rule{ROption: *option, until: option.Until}
	_, until, _ := strings.Cut(text, "UNTIL=")
	switch until, _, _ = strings.Cut(until, ";"); {
	case until == "" || strings.HasSuffix(until, "Z"):
	case strings.Contains(until, "T"):
		r.until = start.zone.resolve(r.Until)
	default:
		r.until = start.zone.resolve(r.Until.Add(day - time.Second))
	}
	r.Dtstart = start.wall
	return r, nil
}

// listWallTimes returns the rule's wall times in the years first to last. more is set if it has later occurrences.
func (r rule) wallTimes(in *zone, first, last int) (wallTimes []time.Time, more bool, err error) {
	defer func() {
		// The library indexes out of range for a weekday such as the month's 53rd Monday.
		if recover() != nil {
			err = errors.New("the RRULE names a day that does not exist")
		}
	}()
	r.Until = time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
	generator, err := rrule.NewRRule(r.ROption)
	if err != nil {
		return nil, false, fmt.Errorf("the RRULE cannot be read: %w", err)
	}
	next := generator.Iterator()
	for range 10 * maxExclusions {
		switch wall, ok := next(); {
		case !ok || wall.Year() > lastYear || !r.until.IsZero() && in.resolve(wall).After(r.until):
			return wallTimes, false, nil
		case wall.Year() > last:
			return wallTimes, true, nil
		case wall.Year() >= first:
			wallTimes = append(wallTimes, wall)
		}
	}
	return nil, false, errTooManyDates
}

// listOccurrences returns the event's occurrences, without the recurrences before fromYear. truncated is set if it
// has later occurrences.
func (e *event) listOccurrences(now time.Time, fromYear int) (occurrences []occurrence, truncated bool, err error) {
	occurrences = append([]occurrence{e.occurrence}, e.extraOccurrences...)
	for _, r := range e.rules {
		last := now.Year() + yearsAhead
		if r.Freq == rrule.YEARLY {
			last = lastYear
		}
		wallTimes, more, err := r.wallTimes(e.start.zone, fromYear, last)
		if err != nil {
			return nil, false, err
		}
		truncated = truncated || more
		for _, wall := range wallTimes {
			repeat := e.occurrence
			repeat.start.wall = wall
			occurrences = append(occurrences, repeat)
		}
	}
	skippedDays, skipped := map[time.Time]bool{}, map[int64]bool{}
	for _, except := range e.exceptions {
		switch {
		case except.dateOnly:
			skippedDays[except.wall] = true
		case e.start.dateOnly:
			// It is the day's midnight in some zone, perhaps written in UTC.
			skippedDays[except.wall.Round(day)] = true
		default:
			skipped[except.instant().Unix()] = true
		}
	}
	return slices.DeleteFunc(occurrences, func(o occurrence) bool {
		return skippedDays[o.start.wall.Truncate(day)] || skipped[o.start.instant().Unix()]
	}), truncated, nil
}

// toRecurringEntries returns annual, monthly or weekday entries, which never expire, if they are equivalent to the
// event from now on. Otherwise it returns nil.
func (e *event) toRecurringEntries(now time.Time) []job.Assignment {
	if !e.start.dateOnly || e.wholeDays() != 1 || len(e.rules) != 1 || len(e.extraOccurrences)+len(e.exceptions) > 0 {
		return nil
	}
	r, start := e.rules[0], e.start.wall
	if r.Interval > 1 || r.Count > 0 || !r.until.IsZero() || len(r.Byweekday) > 0 && r.Freq != rrule.WEEKLY ||
		len(slices.Concat(r.Bysetpos, r.Byyearday, r.Byweekno, r.Byeaster)) > 0 {
		return nil
	}
	isOnly := func(values []int, value int) bool { return slices.Equal(values, []int{value}) }
	sameDay := r.Bymonthday == nil || isOnly(r.Bymonthday, start.Day())
	// The entries also match days before the start, so those days must be in the past.
	hasStarted := func(years, months, days int) bool { return start.AddDate(-years, -months, 1-days).Before(now) }
	switch {
	case r.Freq == rrule.YEARLY && hasStarted(1, 0, 0) && sameDay && (isOnly(r.Bymonth, int(start.Month())) || r.Bymonth == nil && r.Bymonthday == nil):
		return []job.Assignment{{Name: "annual", Value: start.Format("01-02")}}
	case r.Freq == rrule.MONTHLY && hasStarted(0, 1, 0) && sameDay && r.Bymonth == nil:
		return []job.Assignment{{Name: "monthly", Value: strconv.Itoa(start.Day())}}
	case r.Freq != rrule.WEEKLY || !hasStarted(0, 0, 1) || r.Bymonth != nil || r.Bymonthday != nil:
		return nil
	case r.Byweekday == nil:
		return []job.Assignment{newWeekdayAssignment(start.Weekday())}
	}
	var weekdays []job.Assignment
	for _, w := range r.Byweekday {
		weekdays = append(weekdays, newWeekdayAssignment(time.Weekday((w.Day()+1)%7)))
	}
	return weekdays
}

func newWeekdayAssignment(w time.Weekday) job.Assignment {
	return job.Assignment{Name: "weekday", Value: strings.ToUpper(w.String()[:3])}
}
