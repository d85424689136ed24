package job

import (
	"slices"
	"sort"
	"time"
)

// maxShiftDays is the maximum number of days by which a fire is shifted.
const maxShiftDays = 366

// directShiftProbes is the number of days and excluded fires that are tested individually. A monthly job needs
// fewer.
const directShiftProbes = 128

// shiftStep returns one day, with the sign of the shift direction.
func (s *Schedule) shiftStep() time.Duration {
	if s.shift == ShiftPrevious {
		return -day
	}
	return day
}

// shiftSearch is the state of one call of nextShifted.
type shiftSearch struct {
	*Schedule
	after      Instant
	probeCount int
	// targets finds the times that a fire can shift to. It is nil until probeCount reaches directShiftProbes.
	targets *fireSearch
}

// nextShifted is Next for a job whose excluded fires shift to the nearest day that allows their time of day. Fires
// that shift to the same instant are merged.
func (s *Schedule) nextShifted(after Instant) Instant {
	if after >= s.end {
		return 0
	}
	search := shiftSearch{Schedule: s, after: max(after, s.start-1)}
	if s.trigger == OnceAt {
		if due := s.shiftedTime(s.nextUnfiltered(0)); due > search.after && due <= s.end {
			return due
		}
		return 0
	}
	for date := dateOf(search.after.In(s.Zone)); ; date = date.Add(day) {
		if search.countProbe() {
			date = search.findTargetDate(date)
		}
		if date.IsZero() || date.Sub(s.end.Time()) > day {
			return 0
		}
		if !s.Rules.allowsDate(date) {
			continue
		}
		due := search.findFirstShifted(date, date, Forever)
		for source, moved := date.Add(-s.shiftStep()), 1; moved <= maxShiftDays && s.canShiftTo(source, date); moved++ {
			due = search.findFirstShifted(source, date, due)
			source = source.Add(-s.shiftStep())
		}
		if due <= s.end {
			return due
		}
		if due != Forever {
			return 0
		}
	}
}

// countProbe reports whether targets is available.
func (s *shiftSearch) countProbe() bool {
	s.probeCount++
	if s.probeCount == directShiftProbes {
		s.targets = s.newSearch(s.newTargetTrigger(), true)
	}
	return s.targets != nil
}

// Shifted returns the instant to which the excluded fire at due is shifted, or zero if it is dropped.
func (s *Schedule) Shifted(due Instant) Instant {
	if s.shift == ShiftDrop {
		return 0
	}
	if moved := s.shiftedTime(due); moved != 0 && s.Next(moved-1) == moved {
		return moved
	}
	return 0
}

// shiftedTime returns the time of day of due on the nearest day that allows it, or zero.
func (s *Schedule) shiftedTime(due Instant) Instant {
	if due == 0 {
		return 0
	}
	at := due.In(s.Zone)
	wall := toUTCTime(toWallTime(at))
	for range maxShiftDays + 1 {
		// In a daylight-saving gap, at shows another time than wall. Both must be allowed.
		if s.Rules.findWallExclusion(wall) == 0 && s.Rules.Allows(at) {
			return InstantOf(at)
		}
		wall = wall.Add(s.shiftStep())
		at = combineDateAndClock(wall, wall, s.Zone)
	}
	return 0
}

// midnight returns the start of date, limited to the range of instants.
func (s *Schedule) midnight(date time.Time) Instant {
	return clampInstant(combineDateAndClock(date, time.Time{}, s.Zone))
}

// canShiftTo reports whether the day source may exclude a time of day that date allows.
func (s *Schedule) canShiftTo(source, date time.Time) bool {
	differs := func(cron cronExclusion) bool { return cron.matchesDate(source) && !cron.matchesDate(date) }
	if !s.Rules.allowsDate(source) || slices.ContainsFunc(s.Rules.clockCrons, differs) {
		return true
	}
	start, end := s.midnight(source), s.midnight(source.Add(day))
	timed := s.Rules.getTimedRanges(s.Zone)
	i := sort.Search(len(timed), func(i int) bool { return timed[i].to.After(start.Time()) })
	// A short day moves its skipped times to the end of the gap, which may be excluded.
	return end.Sub(start) < day && end < maxInstant || i < len(timed) && timed[i].from.Before(end.Time())
}

// findFirstShifted returns the first instant in (s.after, before) on date to which a fire of the day source
// shifts, or else before.
func (s *shiftSearch) findFirstShifted(source, date time.Time, before Instant) Instant {
	// Fires keep their order only under one offset.
	for from, dayEnd := s.midnight(source), s.midnight(source.Add(day)); from < dayEnd; {
		end := min(dayEnd, findOffsetEnd(from.In(s.Zone)))
		before = s.findFirstShiftedBetween(from, end, date.Sub(source), before)
		from = end
	}
	return before
}

// findFirstShiftedBetween is findFirstShifted for the fires in [start, end), which have one offset and shift by
// distance.
func (s *shiftSearch) findFirstShiftedBetween(start, end Instant, distance time.Duration, before Instant) Instant {
	offset := offsetAt(start.In(s.Zone))
	// toSource returns the instant that would move to target.
	toSource := func(target Instant) Instant {
		if distance == 0 {
			return target
		}
		return Instant(toWallTime(target.In(s.Zone)) - distance - offset)
	}
	for unfiltered := s.nextUnfiltered(max(start-1, toSource(s.after))); unfiltered != 0 && unfiltered < end; unfiltered = s.nextUnfiltered(unfiltered) {
		moved := unfiltered.In(s.Zone)
		if distance != 0 {
			wall := toUTCTime(wallTime(unfiltered) + offset + distance)
			moved = combineDateAndClock(wall, wall, s.Zone)
		}
		target := clampInstant(moved)
		if target >= before {
			break
		}
		until, excluded := s.Rules.excludedUntil(moved)
		if !excluded && target > s.after && s.shiftedTime(unfiltered) == target {
			return target
		}
		if excluded {
			if s.countProbe() {
				until = max(until, s.targets.skipExcluded(moved))
			}
			unfiltered = max(unfiltered, toSource(until-1))
		}
	}
	return before
}
