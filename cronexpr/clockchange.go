package cronexpr

import (
	"fmt"
	"time"
)

// ClockChange is a change of a zone's offset, usually for daylight saving.
type ClockChange struct {
	At    time.Time     // the first instant of the new offset
	Shift time.Duration // positive if times are skipped, negative if they are repeated
	Note  string        // what happens to the fires: a sentence without a final full stop
}

// NextClockChange returns the first change after from, in its location, that skips
// or repeats a time which the schedule matches. It looks 40 years ahead, by when
// every date has fallen on every weekday, and at least to the end of 2099.
func (s *Schedule) NextClockChange(from time.Time) (ClockChange, bool) {
	loc := from.Location()
	limit := min(max(from.AddDate(40, 0, 0).Unix(), lastListedTransition), lastInstant)
	for sp := spanAt(loc, max(from.Unix(), firstInstant)); sp.end < limit; {
		sp = spanAt(loc, sp.end)
		first, end := sp.changedWallTimes()
		n := s.countWallTimes(first, end)
		if n == 0 {
			continue
		}
		fires := "the fire at " + formatWallTime(s.nextWallTime(first))
		if n > 1 {
			fires = fmt.Sprintf("the %d fires from %s to %s", n, formatWallTime(s.nextWallTime(first)), formatWallTime(s.prevWallTime(end-1)))
		}
		return sp.newClockChange(loc, fires+" "+s.describeChangeEffect(sp, n)), true
	}
	return ClockChange{}, false
}

// ClockChangeAt reports whether an offset transition in loc skips or repeats wall, and describes the effect on the
// schedule.
//
// Only the date and clock of wall are read, in wall's own location. Build it in UTC: [time.Date] in loc would move
// a skipped time to one that exists.
func (s *Schedule) ClockChangeAt(wall time.Time, loc *time.Location) (ClockChange, bool) {
	if wall.Unix() < firstInstant || wall.Unix() > lastInstant {
		return ClockChange{}, false
	}
	_, offset := wall.Zone()
	w := wall.Unix() + int64(offset)
	for sp := spanAt(loc, w-maxShift); sp.end < w+maxShift; {
		sp = spanAt(loc, sp.end)
		first, end := sp.changedWallTimes()
		switch {
		case w < first || w >= end:
		case s.matchesWallTime(w):
			return sp.newClockChange(loc, "the fire at "+formatWallTime(w)+" "+s.describeChangeEffect(sp, 1)), true
		case sp.offset > sp.previousOffset:
			return sp.newClockChange(loc, formatWallTime(w)+" does not exist; the schedule is not due then anyway"), true
		default:
			return sp.newClockChange(loc, formatWallTime(w)+" comes twice; the schedule is not due either time"), true
		}
	}
	return ClockChange{}, false
}

// changedWallTimes returns the wall times [first, end) that the start of a span skips or repeats.
func (sp span) changedWallTimes() (first, end int64) {
	return sp.start + min(sp.previousOffset, sp.offset), sp.start + max(sp.previousOffset, sp.offset)
}

func (sp span) newClockChange(loc *time.Location, effect string) ClockChange {
	const date = "Monday 2 January 2006"
	shift := time.Duration(sp.offset-sp.previousOffset) * time.Second
	direction := "forward"
	if shift < 0 {
		direction = "back"
	}
	from, to := sp.start+sp.previousOffset, sp.start+sp.offset
	target := formatWallTime(to)
	if shift.Abs() >= 12*time.Hour {
		target += " on " + time.Unix(to, 0).UTC().Format(date)
	}
	return ClockChange{
		At:    time.Unix(sp.start, 0).In(loc),
		Shift: shift,
		Note: fmt.Sprintf("On %s clocks go %s from %s to %s, so %s",
			time.Unix(from, 0).UTC().Format(date), direction, formatWallTime(from), target, effect),
	}
}

// describeChangeEffect describes the effect on n fires that the start of sp skips or repeats.
func (s *Schedule) describeChangeEffect(sp span, n int) string {
	is, happens := "is", "happens"
	if n > 1 {
		is, happens = "are", "happen"
	}
	resumes := sp.start + sp.offset
	switch skipped := sp.offset > sp.previousOffset; {
	case s.wildcard && skipped:
		return is + " skipped"
	case s.wildcard:
		return happens + " twice, before and after the change"
	case !skipped:
		return happens + " only before the change, not again after it"
	case s.matchesWallTime(resumes):
		return is + " merged into the one at " + formatWallTime(resumes)
	case n > 1:
		return "become a single fire at " + formatWallTime(resumes)
	}
	return "happens at " + formatWallTime(resumes) + " instead"
}

func formatWallTime(wall int64) string {
	_, clock := splitWallTime(wall)
	return formatClock(clock, false)
}
