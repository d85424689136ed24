package cronexpr

import "time"

// Calendar defines the allowed days for the term nC. It must be safe for concurrent use if the schedule is used
// concurrently.
type Calendar interface {
	AllowsDay(year int, month time.Month, day int) bool
}

// NeedsCalendar reports whether the expression uses nC. Such terms match nothing
// until [Schedule.WithCalendar] supplies a calendar.
func (s *Schedule) NeedsCalendar() bool {
	return s.special != nil && (s.special.calendarDays != 0 || s.special.calendarWeek != 0)
}

// WithCalendar returns the schedule with its nC terms resolved by c: each is the
// first day that c allows on or after the day named, even if that is in a later
// month than the month field lists. Other terms ignore the calendar.
func (s *Schedule) WithCalendar(c Calendar) *Schedule {
	if !s.NeedsCalendar() {
		return s
	}
	schedule, special := *s, *s.special
	schedule.special, special.calendar = &special, c
	return &schedule
}

func (s *Schedule) usesCalendar() bool { return s.special != nil && s.special.calendar != nil }

// calendarDates adds the dates that nC matches in m to byDate and byWeekday, and combines the two sets.
func (s *Schedule) calendarDates(m civilMonth, byDate, byWeekday uint32) uint32 {
	// An unrestricted field must not block a fire that the other field moves into an unlisted month.
	switch {
	case s.eitherDay:
	case s.weekdays == allWeekdays && s.special.calendarDays != 0:
		byWeekday = allDays
	case s.days == allDays:
		byDate = allDays
	}
	var pending pendingCalendarTerms
	checkedPreviousMonths := false
	for date := 1; date <= m.length(); date++ {
		pending.record(s, m, date)
		if !s.special.calendar.AllowsDay(m.year, time.Month(m.month), date) {
			continue
		}
		if !checkedPreviousMonths {
			pending.recordBefore(s, m)
			checkedPreviousMonths = true
		}
		if pending.byDate {
			byDate |= 1 << date
		}
		if pending.byWeekday {
			byWeekday |= 1 << date
		}
		pending = pendingCalendarTerms{}
	}
	return s.combineDayFields(byDate, byWeekday) & datesThrough(m.length())
}

// pendingCalendarTerms records which day fields have named a day since the last allowed one.
type pendingCalendarTerms struct{ byDate, byWeekday bool }

func (w *pendingCalendarTerms) record(s *Schedule, m civilMonth, date int) {
	if s.allowsMonth(m) {
		w.byDate = w.byDate || s.special.calendarDays>>date&1 != 0
		w.byWeekday = w.byWeekday || s.special.calendarWeek>>weekdayOf(m.day(date))&1 != 0
	}
}

// recordBefore records the consecutive excluded days that precede the month m.
func (w *pendingCalendarTerms) recordBefore(s *Schedule, m civilMonth) {
	for day := m.first - 1; day > m.first-daysPerEra; day-- {
		earlier, date := monthOf(day)
		if earlier.year < 1 || s.special.calendar.AllowsDay(earlier.year, time.Month(earlier.month), date) {
			return
		}
		w.record(s, earlier, date)
	}
}
