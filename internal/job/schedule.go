package job

import (
	"time"

	"github.com/sched/sched/cronexpr"
)

// maxExactCount is the number of due times that Count enumerates before it estimates the rest.
const maxExactCount = 1_000_000

// Schedule computes a job's due times, with --start, --end and the calendar applied. A fixed delay is computed as
// if runs had zero duration.
type Schedule struct {
	Zone *time.Location
	// Cron is the parsed expression, or nil.
	Cron *cronexpr.Schedule
	// Rules is the job's calendar, or nil.
	Rules *Rules

	trigger    Trigger
	period     time.Duration
	anchor     Instant
	start, end Instant
	shift      Shift
}

// Schedule returns the schedule of a resolved spec. anchor is the first due time of an interval or one-off job:
// see Anchor.
func (s *Spec) Schedule(anchor Instant, catalog *Catalog) (*Schedule, error) {
	schedule := &Schedule{
		trigger: s.Trigger(), period: max(s.Every, s.FixedDelay), anchor: anchor,
		start: s.Start, end: Earliest(s.End, maxInstant), shift: s.Shift,
	}
	var err error
	if schedule.Zone, err = LoadZone(s.TZ); err != nil {
		return nil, err
	}
	if schedule.Rules, err = catalog.Rules(s.Calendar); err != nil {
		return nil, err
	}
	if schedule.trigger == OnCron {
		if schedule.Cron, err = cronexpr.Parse(s.Cron, s.Dialect); err != nil {
			return nil, CronError(err)
		}
		if schedule.Rules != nil {
			schedule.Cron = schedule.Cron.WithCalendar(schedule.Rules)
		}
	}
	return schedule, nil
}

// Anchor returns the first due time of an interval or one-off job that is
// added now, and zero for other jobs.
func (s *Spec) Anchor(now Instant) Instant {
	switch trigger := s.Trigger(); {
	case trigger == OnceAt:
		return max(s.At, now)
	case trigger == OnEvery && s.Start != 0:
		return s.Start.Add(s.InitialDelay)
	case trigger.Interval():
		return max(s.Start, now).Add(s.InitialDelay)
	}
	return 0
}

// MoveAnchor sets the schedule's anchor.
func (s *Schedule) MoveAnchor(anchor Instant) { s.anchor = anchor }

// WithoutCalendar returns a copy of s that neither drops nor shifts excluded due times.
func (s *Schedule) WithoutCalendar() *Schedule {
	unfiltered := *s
	unfiltered.Rules = nil
	return &unfiltered
}

// Next returns the first due time after the given one, or zero for never.
func (s *Schedule) Next(after Instant) Instant {
	switch {
	case s.Rules == nil:
		return s.nextUnfiltered(after)
	case s.trigger == OnFixedDelay:
		// A delay that expires in an excluded range is due at the end of that range.
		if due := s.firstAllowed(s.anchor); due == 0 || due > after {
			return due
		}
		return s.firstAllowed(s.nextUnfiltered(after))
	case s.shift != ShiftDrop:
		return s.nextShifted(after)
	}
	return s.findAllowed(s.nextUnfiltered(after), func(from Instant) Instant { return s.nextUnfiltered(from - 1) })
}

func (s *Schedule) nextUnfiltered(after Instant) Instant {
	if after >= s.end {
		return 0
	}
	after = max(after, s.start-1)
	var due Instant
	switch {
	case s.Cron != nil:
		due = InstantOf(s.Cron.Next(after.In(s.Zone)))
	case after < s.anchor:
		due = s.anchor
	case s.period != 0:
		due = after.Add(s.period - after.Sub(s.anchor)%s.period)
	}
	if due > s.end {
		return 0
	}
	return due
}

// firstAllowed returns the first instant from t on that the window and the
// calendar allow, or zero.
func (s *Schedule) firstAllowed(t Instant) Instant {
	if t == 0 {
		return 0
	}
	return s.findAllowed(max(t, s.start), func(from Instant) Instant { return from })
}

// NextN returns up to n due times after the given one.
func (s *Schedule) NextN(after Instant, n int) []Instant {
	var dueTimes []Instant
	for len(dueTimes) < n {
		if after = s.Next(after); after == 0 {
			break
		}
		dueTimes = append(dueTimes, after)
	}
	return dueTimes
}

// LastN returns the last n due times in (after, through], in order.
func (s *Schedule) LastN(after, through Instant, n int) []Instant {
	var dueTimes []Instant
	// The window doubles, so the cost depends on the distance from through to the results.
	for window := max(s.period, time.Second); through > after && len(dueTimes) < n; window = min(2*window, MaxDuration) {
		from := max(after, through.Add(-window))
		var found []Instant
		for due := s.Next(from); due != 0 && due <= through; due = s.Next(due) {
			found = append(found, due)
			if len(found) > 2*n {
				found = append(found[:0], found[len(found)-n:]...)
			}
		}
		dueTimes, through = append(found, dueTimes...), from
	}
	return dueTimes[max(0, len(dueTimes)-n):]
}

// Count returns the number of due times in (after, through]. With a calendar, the count beyond maxExactCount is
// estimated.
func (s *Schedule) Count(after, through Instant) int {
	if s.Rules == nil {
		return s.countUnfiltered(after, through)
	}
	count := 0
	for due := s.Next(after); due != 0 && due <= through; due = s.Next(due) {
		if count++; count == maxExactCount {
			share := float64(count) / float64(max(s.countUnfiltered(after, due), count))
			return count + int(share*float64(s.countUnfiltered(due, through)))
		}
	}
	return count
}

func (s *Schedule) countUnfiltered(after, through Instant) int {
	first := s.nextUnfiltered(after)
	through = min(through, s.end)
	switch {
	case first == 0 || first > through:
		return 0
	case s.Cron != nil:
		return 1 + s.Cron.Count(first.In(s.Zone), through.In(s.Zone))
	case s.period != 0:
		return 1 + int(through.Sub(first)/s.period)
	}
	return 1
}
