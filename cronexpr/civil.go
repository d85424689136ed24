package cronexpr

// Searches use wall times: local time, in seconds since 1970-01-01 00:00:00 local time. Days are numbered from the
// same date.

const (
	secondsPerDay = 24 * 60 * 60
	daysPerEra    = 146097 // the calendar repeats, weekdays included, every 400 years

	// dayBias is the number of days from 1 March of the year -400 to day 0. Counting
	// from there keeps the arithmetic unsigned and puts leap days at the end of a year.
	dayBias = 719468 + daysPerEra

	// Instants outside the years 1 to 1,000,000 hold no fires.
	firstInstant = -62135596800 + 1 // just after the zero time.Time, which means "never"
	lastInstant  = (1_000_000 - 1970) / 400 * daysPerEra * secondsPerDay
)

// splitWallTime returns the day of a wall time and the second within it.
func splitWallTime(wall int64) (day int64, clock int) {
	biased := uint64(wall + dayBias*secondsPerDay)
	return int64(biased/secondsPerDay) - dayBias, int(biased % secondsPerDay)
}

func weekdayOf(day int64) uint { return uint(uint32(day+dayBias+3) % 7) }

// civilMonth is one month of one year.
type civilMonth struct {
	year, month int
	first       int64 // the number of its first day
}

// monthOf returns the month that holds a day, and the day's date in it.
func monthOf(day int64) (m civilMonth, date int) {
	quarterDays := 4*uint32(day+dayBias) + 3
	century := quarterDays / daysPerEra
	inCentury := quarterDays%daysPerEra | 3
	sinceMarch := inCentury % 1461 / 4
	monthsSinceMarch := (5*sinceMarch + 2) / 153
	date = int(sinceMarch-(153*monthsSinceMarch+2)/5) + 1

	m = civilMonth{int(100*century+inCentury/1461) - 400, int(monthsSinceMarch) + 3, day - int64(date) + 1}
	if m.month > 12 {
		m.year, m.month = m.year+1, m.month-12
	}
	return m, date
}

// monthAt returns the given month of the given year.
func monthAt(year, month int) civilMonth {
	y, sinceMarch := uint32(year+400), uint32(month-3)
	if month < 3 {
		y, sinceMarch = y-1, sinceMarch+12
	}
	return civilMonth{year, month, int64(365*y+y/4-y/100+y/400+(153*sinceMarch+2)/5) - dayBias}
}

func (m civilMonth) length() int {
	if m.month != 2 {
		return 30 + (m.month+m.month>>3)&1
	}
	if m.year%4 == 0 && (m.year%100 != 0 || m.year%400 == 0) {
		return 29
	}
	return 28
}

// day returns the number of the day with the given date.
func (m civilMonth) day(date int) int64 { return m.first + int64(date) - 1 }
