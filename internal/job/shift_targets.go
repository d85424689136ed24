package job

import (
	"slices"
	"time"
)

// newTargetTrigger returns a trigger that fires daily at each time of day that a fire of the schedule can have. A
// fire can shift only to those times.
func (s *shiftSearch) newTargetTrigger() wallTrigger {
	// Each grid is a wall time and the period with which it repeats.
	type grid struct{ phase, period time.Duration }
	var grids []grid
	from := max(s.after.Add(-(maxShiftDays+2)*day), 1)
	for start := from; start <= s.end && start < maxInstant; start = findOffsetEnd(start.In(s.Zone)) {
		var next grid
		switch t := start.In(s.Zone); {
		case s.Cron == nil:
			period := findGCD(s.period, day)
			next = grid{floorMod(wallTime(s.anchor)+offsetAt(t), period), period}
		case !s.Cron.Wildcard() && offsetAt(t) > offsetAt(t.Add(-1)) && s.Cron.Count(t.Add(-1), t) > 0:
			// A skipped time fires at the end of the gap.
			next = grid{sinceMidnight(t), day}
		default:
			continue
		}
		if !slices.Contains(grids, next) {
			grids = append(grids, next)
		}
	}
	var cron wallTrigger
	sampleFire := noWallTime
	if s.Cron != nil {
		cron = newCronTrigger(s.Cron)
		sampleFire = cron(wallTime(from)-day, 0)
	}
	// Every day of an expression has the times of the sample day.
	sampleMidnight := sampleFire - floorMod(sampleFire, day)
	return func(wall wallTime, _ time.Duration) wallTime {
		fire := noWallTime
		for _, g := range grids {
			fire = min(fire, wall+floorMod(g.phase-wall, g.period))
		}
		if sampleFire == noWallTime {
			return fire
		}
		clock := floorMod(wall, day)
		next := cron(sampleMidnight+clock, 0)
		if next >= sampleMidnight+day {
			next = cron(sampleMidnight, 0) + day
		}
		return min(fire, wall-clock+(next-sampleMidnight))
	}
}

func findGCD(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// findTargetDate returns the first date on or after date to which a fire may shift, or the zero time.
func (s *shiftSearch) findTargetDate(date time.Time) time.Time {
	const reach = (maxShiftDays + 2) * day
	from := s.midnight(date)
	source := s.nextUnfiltered(max(from.Add(-reach), 0))
	if source == 0 {
		return time.Time{}
	}
	for from = max(from, source.Add(-reach)); from <= s.end && from < maxInstant; {
		t := from.In(s.Zone)
		if s.hasTargetInGap(t) {
			return dateOf(t)
		}
		if next := s.targets.skipExcluded(t); next > from {
			from = next
			continue
		}
		until, excluded := s.Rules.excludedUntil(t)
		if !excluded {
			return dateOf(t)
		}
		from = until
	}
	return time.Time{}
}

// hasTargetInGap reports whether t ends a daylight-saving gap into which a fire may move.
func (s *shiftSearch) hasTargetInGap(t time.Time) bool {
	gapStart, gapEnd := toWallTime(t.Add(-1))+1, toWallTime(t)
	return gapStart < gapEnd && s.Rules.Allows(t) && s.targets.findAllowedFire(gapStart, gapEnd, 0) < gapEnd
}
