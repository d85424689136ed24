package cronexpr

import "time"

const (
	// Zone files list no explicit transition after this time, so offsets and dates repeat with a period of 400
	// years from then on.
	lastListedTransition = (2100 - 1970) * 366 * secondsPerDay
	secondsPerEra        = daysPerEra * secondsPerDay
)

// firstWallTime returns the earliest wall time that fires within sp. A fixed schedule continues from the wall time
// before the transition, which includes skipped times and excludes repeated ones.
func (s *Schedule) firstWallTime(sp span) int64 {
	if s.wildcard {
		return sp.start + sp.offset
	}
	return sp.start + sp.previousOffset
}

// wallTimeFrom returns the earliest wall time that fires at or after an instant of a span.
func (s *Schedule) wallTimeFrom(sp span, instant int64) int64 {
	if instant == sp.start {
		return s.firstWallTime(sp)
	}
	return max(instant+sp.offset, s.firstWallTime(sp))
}

// Next returns the first fire strictly after the given time, in that time's
// location, or the zero time if there is none. It does not allocate.
func (s *Schedule) Next(after time.Time) time.Time {
	loc := after.Location()
	if after.Unix() >= lastInstant {
		return time.Time{}
	}
	t := max(after.Unix()+1, firstInstant)
	if loc == time.UTC {
		if wall := s.nextWallTime(t); wall != noNextWallTime {
			return time.Unix(wall, 0).UTC()
		}
		return time.Time{}
	}

	// The limit ends the search for a schedule whose every match is skipped.
	searched, wall := int64(noNextWallTime), int64(noNextWallTime)
	for limit := max(t, lastListedTransition) + secondsPerEra; t < limit; {
		sp := spanAt(loc, t)
		if from := s.wallTimeFrom(sp, t); from < searched || from > wall {
			searched, wall = from, s.nextWallTime(from)
		}
		fire := max(wall-sp.offset, t)
		switch {
		case fire < sp.end:
			return time.Unix(fire, 0).In(loc)
		case sp.end-t > maxShift:
			// No transition can set the clock back to before the search start, so the spans before the match
			// contain no fire.
			t = max(sp.end, fire-maxShift)
		default:
			t = sp.end
		}
	}
	return time.Time{}
}

// Prev returns the last fire strictly before the given time, in that time's
// location, or the zero time if there is none. It does not allocate.
func (s *Schedule) Prev(before time.Time) time.Time {
	loc := before.Location()
	t := min(before.Add(-time.Nanosecond).Unix(), lastInstant)
	for t >= firstInstant {
		sp := spanAt(loc, t)
		wall := s.prevWallTime(t + sp.offset)
		fire := wall - sp.offset
		switch {
		case wall >= s.firstWallTime(sp) && max(fire, sp.start) >= firstInstant:
			return time.Unix(max(fire, sp.start), 0).In(loc)
		case t-sp.start > maxShift:
			t = min(sp.start-1, fire+maxShift)
		default:
			t = sp.start - 1
		}
	}
	return time.Time{}
}

// Count returns the number of fires later than after and no later than through,
// in the location of after. Its cost grows with the months between the two, not
// with the fires.
func (s *Schedule) Count(after, through time.Time) int {
	loc := after.Location()
	end := min(through.Unix(), lastInstant) + 1
	n := 0
	for t := max(min(after.Unix(), lastInstant)+1, firstInstant); t < end; {
		sp := spanAt(loc, t)
		from := s.wallTimeFrom(sp, t)
		if first := t + sp.offset; from < first {
			// Skipped times share one fire with the first second after the change.
			n += min(s.countWallTimes(from, first+1), 1)
			from = first + 1
		}
		t = min(sp.end, end)
		n += s.countWallTimes(from, t+sp.offset)
	}
	return n
}

// Matches reports whether the wall clock of t, to the second, matches the fields.
// Around a daylight-saving change that is not the same as firing at t.
func (s *Schedule) Matches(t time.Time) bool {
	if t.Unix() < firstInstant-1 || t.Unix() > lastInstant {
		return false
	}
	return s.matchesWallTime(t.Unix() + spanAt(t.Location(), t.Unix()).offset)
}

func (s *Schedule) matchesWallTime(wall int64) bool {
	day, clock := splitWallTime(wall)
	if s.nextClock(clock) != clock {
		return false
	}
	m, date := monthOf(day)
	return hasBit(uint64(s.dates(m)), date)
}
