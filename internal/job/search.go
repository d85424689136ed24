package job

import (
	"time"

	"github.com/sched/sched/cronexpr"
)

const (
	// directProbes is the number of excluded fires that are tested individually before a fireSearch is created.
	directProbes = 8
	// maxSearchSteps bounds the work of a fireSearch, which then reports no fire. Only
	// a period that drifts by nanoseconds against excluded seconds can reach it.
	maxSearchSteps = 20_000_000
)

// wallTrigger returns the first wall time from wall on at which a job is due while
// its zone has the given offset, or noWallTime.
type wallTrigger func(wall wallTime, offset time.Duration) wallTime

func newCronTrigger(cron *cronexpr.Schedule) wallTrigger {
	return func(wall wallTime, _ time.Duration) wallTime {
		fire := cron.Next(toUTCTime(wall - 1))
		if fire.IsZero() || fire.Year() > 2200 {
			return noWallTime
		}
		return wallTime(fire.UnixNano())
	}
}

func newIntervalTrigger(anchor Instant, period time.Duration) wallTrigger {
	return func(wall wallTime, offset time.Duration) wallTime {
		return wallTime(Instant(wall).Add(floorMod(wallTime(anchor)+offset-wall, period)))
	}
}

// fireSearch skips the fires that a calendar excludes by their date or time of day.
// It costs one step for each day with a fire, however many fires that day has.
type fireSearch struct {
	schedule *Schedule
	trigger  wallTrigger
	// hasFixedClocks is set if, under one offset, all days with fires have them at the same times of day.
	hasFixedClocks bool
	// exhausted has the days that were found to have no allowed fire.
	exhausted map[dayPattern]bool
	stepCount int
}

// dayPattern determines whether a day has an allowed fire.
type dayPattern struct {
	allowed   *clockSet
	firstFire time.Duration
}

func (s *Schedule) newSearch(trigger wallTrigger, hasFixedClocks bool) *fireSearch {
	return &fireSearch{schedule: s, trigger: trigger, hasFixedClocks: hasFixedClocks, exhausted: map[dayPattern]bool{}}
}

// newFireSearch searches the schedule's own fires. A fixed delay can end at any instant.
func (s *Schedule) newFireSearch() *fireSearch {
	switch {
	case s.Cron != nil:
		return s.newSearch(newCronTrigger(s.Cron), true)
	case s.trigger == OnEvery:
		return s.newSearch(newIntervalTrigger(s.anchor, s.period), day%s.period == 0 || s.period%day == 0)
	}
	return s.newSearch(newIntervalTrigger(0, time.Nanosecond), true)
}

// skipExcluded returns an instant such that every fire from t up to it is excluded.
// It stops at the next change of offset, where a skipped cron time may fire.
func (f *fireSearch) skipExcluded(t time.Time) Instant {
	offset := offsetAt(t)
	limit := min(findOffsetEnd(t), f.schedule.end+1)
	wall := f.findAllowedFire(toWallTime(t), wallTime(limit)+offset, offset)
	if f.stepCount > maxSearchSteps {
		return maxInstant
	}
	return Instant(wall - offset)
}

// findAllowedFire returns the first allowed fire in [from, limit), or limit.
func (f *fireSearch) findAllowedFire(from, limit wallTime, offset time.Duration) wallTime {
	rules := f.schedule.Rules
	var midnight wallTime
	for fire := f.trigger(from, offset); fire < limit && f.stepCount <= maxSearchSteps; fire = f.trigger(midnight+day, offset) {
		midnight = fire - floorMod(fire, day)
		date := toUTCTime(midnight)
		if !rules.allowsDate(date) {
			continue
		}
		pattern := dayPattern{rules.getAllowedClocks(date), fire - midnight}
		if !f.exhausted[pattern] {
			if clock := f.findAllowedClock(pattern, midnight, offset); clock < day {
				return min(midnight+clock, limit)
			}
			f.exhausted[pattern] = true
		}
		if f.hasFixedClocks && pattern.allowed.isSuperset && from <= midnight {
			break // no other day allows more than this whole one
		}
	}
	return limit
}

// findAllowedClock returns the time of day of the day's first allowed fire, or day.
func (f *fireSearch) findAllowedClock(pattern dayPattern, midnight wallTime, offset time.Duration) time.Duration {
	for clock := pattern.firstFire; clock < day; f.stepCount++ {
		allowed := pattern.allowed.findNext(clock)
		if allowed == clock || allowed == day {
			return allowed
		}
		clock = min(f.trigger(midnight+allowed, offset), midnight+day) - midnight
	}
	return day
}

// findAllowed returns the first instant that the calendar allows among first and its
// successors, or zero. findNext returns the first candidate from a given instant on.
func (s *Schedule) findAllowed(first Instant, findNext func(Instant) Instant) Instant {
	var search *fireSearch
	for candidate, probeCount := first, 0; candidate != 0 && candidate <= s.end; probeCount++ {
		t := candidate.In(s.Zone)
		until, excluded := s.Rules.excludedUntil(t)
		if !excluded {
			return candidate
		}
		if probeCount == directProbes {
			search = s.newFireSearch()
		}
		if search != nil {
			until = max(until, search.skipExcluded(t))
		}
		if until >= maxInstant {
			break
		}
		candidate = findNext(until)
	}
	return 0
}
