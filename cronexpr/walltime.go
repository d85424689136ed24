package cronexpr

import (
	"math"
	"math/bits"
)

// These searches ignore time zones. A clock value is a second of the day.

const (
	noNextWallTime = math.MaxInt64 / 2 // later than every wall time; adding an offset cannot overflow
	noPrevWallTime = -noNextWallTime
)

// firstBitFrom returns the lowest member of set that is at least n, or 64.
func firstBitFrom(set uint64, n int) int { return bits.TrailingZeros64(set &^ (1<<(uint(n)&63) - 1)) }

// bitsBelow returns the members of set that are less than n.
func bitsBelow(set uint64, n int) uint64 { return set & (1<<(uint(n)&63) - 1) }

func lowestBit(set uint64) int { return bits.TrailingZeros64(set) }

// highestBit returns -1 for the empty set.
func highestBit(set uint64) int { return bits.Len64(set) - 1 }

func hasBit(set uint64, n int) bool { return set>>(uint(n)&63)&1 != 0 }

func splitClock(clock int) (h, m, sec int) {
	c := uint32(clock)
	return int(c / 3600), int(c / 60 % 60), int(c % 60)
}

func joinClock(h, m, sec int) int { return h*3600 + m*60 + sec }

func (s *Schedule) firstClock() int {
	return joinClock(lowestBit(uint64(s.hours)), lowestBit(s.minutes), lowestBit(s.seconds))
}

func (s *Schedule) lastClock() int {
	return joinClock(highestBit(uint64(s.hours)), highestBit(s.minutes), highestBit(s.seconds))
}

// nextClock returns the first matching clock at or after the given one, or -1.
func (s *Schedule) nextClock(clock int) int {
	h, m, sec := splitClock(clock)
	if hasBit(uint64(s.hours), h) {
		if next := firstBitFrom(s.seconds, sec); next < 60 && hasBit(s.minutes, m) {
			return joinClock(h, m, next)
		}
		if next := firstBitFrom(s.minutes, m+1); next < 60 {
			return joinClock(h, next, lowestBit(s.seconds))
		}
	}
	if next := firstBitFrom(uint64(s.hours), h+1); next < 24 {
		return joinClock(next, lowestBit(s.minutes), lowestBit(s.seconds))
	}
	return -1
}

// prevClock returns the last matching clock at or before the given one, or -1.
func (s *Schedule) prevClock(clock int) int {
	h, m, sec := splitClock(clock)
	if hasBit(uint64(s.hours), h) {
		if prev := highestBit(bitsBelow(s.seconds, sec+1)); prev >= 0 && hasBit(s.minutes, m) {
			return joinClock(h, m, prev)
		}
		if prev := highestBit(bitsBelow(s.minutes, m)); prev >= 0 {
			return joinClock(h, prev, highestBit(s.seconds))
		}
	}
	if prev := highestBit(bitsBelow(uint64(s.hours), h)); prev >= 0 {
		return joinClock(prev, highestBit(s.minutes), highestBit(s.seconds))
	}
	return -1
}

// clocksBefore counts the matching clocks before the given one, which may be 24:00.
func (s *Schedule) clocksBefore(clock int) int {
	h, m, sec := splitClock(clock)
	perMinute := bits.OnesCount64(s.seconds)
	n := bits.OnesCount64(bitsBelow(uint64(s.hours), h)) * bits.OnesCount64(s.minutes) * perMinute
	if hasBit(uint64(s.hours), h) {
		n += bits.OnesCount64(bitsBelow(s.minutes, m)) * perMinute
		if hasBit(s.minutes, m) {
			n += bits.OnesCount64(bitsBelow(s.seconds, sec))
		}
	}
	return n
}

// nextWallTime returns the first matching wall time at or after the given one.
func (s *Schedule) nextWallTime(wall int64) int64 {
	day, clock := splitWallTime(wall)
	if clock = s.nextClock(clock); clock < 0 {
		day, clock = day+1, s.firstClock()
	}
	if s.daily {
		return day*secondsPerDay + int64(clock)
	}
	m, date := monthOf(day)
	dates := s.dates(m) >> (uint(date) & 31)
	if dates&1 != 0 {
		return day*secondsPerDay + int64(clock)
	}
	day += int64(bits.TrailingZeros32(dates))
	if dates == 0 {
		var ok bool
		if day, ok = s.firstDayAfter(m); !ok {
			return noNextWallTime
		}
	}
	return day*secondsPerDay + int64(s.firstClock())
}

// prevWallTime returns the last matching wall time at or before the given one.
func (s *Schedule) prevWallTime(wall int64) int64 {
	day, clock := splitWallTime(wall)
	if clock = s.prevClock(clock); clock < 0 {
		day, clock = day-1, s.lastClock()
	}
	m, date := monthOf(day)
	latest := highestBit(uint64(s.dates(m) & datesThrough(date)))
	if latest == date {
		return day*secondsPerDay + int64(clock)
	}
	day = m.day(latest)
	if latest < 0 {
		var ok bool
		if day, ok = s.lastDayBefore(m); !ok {
			return noPrevWallTime
		}
	}
	return day*secondsPerDay + int64(s.lastClock())
}

// countWallTimes counts the matching wall times in [from, to), a month at a time.
func (s *Schedule) countWallTimes(from, to int64) int {
	if from >= to {
		return 0
	}
	firstDay, firstClock := splitWallTime(from)
	lastDay, lastClock := splitWallTime(to)
	perDay := s.clocksBefore(secondsPerDay)
	// before counts a month's matches ahead of a date and clock.
	before := func(dates uint32, date, clock int) int {
		n := bits.OnesCount32(dates&datesThrough(date-1)) * perDay
		if hasBit(uint64(dates), date) {
			n += s.clocksBefore(clock)
		}
		return n
	}
	m, date := monthOf(firstDay)
	dates := s.dates(m)
	n := -before(dates, date, firstClock)
	for lastDay > m.day(m.length()) {
		n += bits.OnesCount32(dates) * perDay
		m, _ = monthOf(m.day(m.length()) + 1)
		dates = s.dates(m)
	}
	return n + before(dates, int(lastDay-m.first)+1, lastClock)
}
