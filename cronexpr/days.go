package cronexpr

import "math/bits"

// A set of dates has bit n set for the nth of a month.

// dates returns the days of a month on which the schedule fires.
func (s *Schedule) dates(m civilMonth) uint32 {
	if s.special != nil {
		return s.specialDates(m)
	}
	if s.months>>uint(m.month)&1 == 0 {
		return 0
	}
	return s.combineDayFields(s.days, weekdayDates(s.weekdays, m)) & datesThrough(m.length())
}

func (s *Schedule) combineDayFields(byDate, byWeekday uint32) uint32 {
	if s.eitherDay {
		return byDate | byWeekday
	}
	return byDate & byWeekday
}

func (s *Schedule) allowsMonth(m civilMonth) bool {
	return s.months>>uint(m.month)&1 != 0 && (s.special == nil || s.special.years.allows(m.year))
}

// datesThrough returns the dates from the 1st to the nth.
func datesThrough(n int) uint32 { return uint32(uint64(2)<<(uint(n)&63) - 2) }

// weekdayDates returns the dates, up to the 31st, that fall on the given weekdays.
func weekdayDates(weekdays uint8, m civilMonth) uint32 {
	const everySeventhBit = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28 | 1<<35
	return uint32(uint64(weekdays) * everySeventhBit >> (weekdayOf(m.first) & 7) << 1)
}

func (s *Schedule) specialDates(m civilMonth) uint32 {
	var byDate, byWeekday uint32
	if s.allowsMonth(m) {
		byDate = s.days | s.special.byDate(m)
		byWeekday = weekdayDates(s.weekdays, m) | s.special.byWeekday(m)
	}
	if s.usesCalendar() {
		return s.calendarDates(m, byDate, byWeekday)
	}
	return s.combineDayFields(byDate, byWeekday) & datesThrough(m.length())
}

// byDate resolves the terms with L and W.
func (t *dayTerms) byDate(m civilMonth) uint32 {
	length := m.length()
	backwards := func(offsets uint32) uint32 { return bits.Reverse32(offsets) >> uint(31-length) }
	dates := backwards(t.fromEnd) &^ 1
	if t.nearest|t.nearestFromEnd == 0 {
		return dates
	}
	targets := (t.nearest | backwards(t.nearestFromEnd)) & datesThrough(length)
	saturdays, sundays := targets&weekdayDates(1<<6, m), targets&weekdayDates(1<<0, m)
	// A weekend day moves to the adjacent weekday, or by two days in the opposite direction if that weekday is in
	// another month.
	const first = 1 << 1
	last := uint32(1) << uint(length)
	return dates | targets&^(saturdays|sundays) |
		(saturdays&^first)>>1 | (saturdays&first)<<2 | (sundays&^last)<<1 | (sundays&last)>>2
}

// byWeekday resolves the terms n#k and nL.
func (t *dayTerms) byWeekday(m civilMonth) uint32 {
	const week = 1<<7 - 1
	dates := weekdayDates(t.last, m) & (week << uint(m.length()-6))
	for k, weekdays := range t.nth {
		if weekdays != 0 {
			dates |= weekdayDates(weekdays, m) & (week << uint(7*k+1))
		}
	}
	return dates
}

// searchYears returns the number of years to search to prove that no date matches. There are 14 year types, and
// any 40 consecutive years contain all of them.
func (s *Schedule) searchYears() int {
	if s.special != nil && (s.special.calendar != nil || s.special.years.restricted()) {
		return 400
	}
	return 40
}

// searchMonths returns the months that can hold a fire.
func (s *Schedule) searchMonths() uint16 {
	if s.usesCalendar() {
		return allMonths // nC can move a fire out of its month
	}
	return s.months
}

func (s *Schedule) hasYears() bool { return s.special != nil && s.special.years.restricted() }

// skipsYear reports whether the year field excludes every fire in year.
func (s *Schedule) skipsYear(year int) bool {
	return s.special != nil && !s.special.years.allows(year) && !s.usesCalendar()
}

// firstDayAfter returns the first matching day of the months after m.
func (s *Schedule) firstDayAfter(m civilMonth) (day int64, ok bool) {
	all := s.searchMonths()
	year, months := m.year, all&^uint16(datesThrough(m.month))
	if year < minYear && s.hasYears() {
		year, months = minYear, all
	}
	for limit := year + s.searchYears(); year <= limit; year, months = year+1, all {
		if s.skipsYear(year) {
			continue
		}
		for ; months != 0; months &= months - 1 {
			m = monthAt(year, bits.TrailingZeros16(months))
			if dates := s.dates(m); dates != 0 {
				return m.day(bits.TrailingZeros32(dates)), true
			}
		}
	}
	return 0, false
}

// lastDayBefore returns the last matching day of the months before m.
func (s *Schedule) lastDayBefore(m civilMonth) (day int64, ok bool) {
	all := s.searchMonths()
	year, months := m.year, all&uint16(datesThrough(m.month-1))
	if year > maxYear+1 && s.hasYears() {
		year, months = maxYear+1, all
	}
	for limit := max(year-s.searchYears(), 0); year >= limit; year, months = year-1, all {
		if s.skipsYear(year) {
			continue
		}
		for ; months != 0; months &^= 1 << m.month {
			m = monthAt(year, bits.Len16(months)-1)
			if dates := s.dates(m); dates != 0 {
				return m.day(bits.Len32(dates) - 1), true
			}
		}
	}
	return 0, false
}
