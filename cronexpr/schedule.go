package cronexpr

// Schedule is a parsed expression. It is immutable and safe for concurrent use.
// It has no time zone: each method works in the location of the time it is given.
type Schedule struct {
	text string

	// Bit n of a set represents the value n.
	seconds, minutes uint64
	hours, days      uint32
	months           uint16
	weekdays         uint8 // Sunday is 0 in every dialect

	dialect   Dialect
	wildcard  bool
	eitherDay bool // one day field matching is enough
	daily     bool // every date matches

	special *specialTerms // nil for most schedules, which keeps them small
}

// specialTerms holds the terms that a bit set of plain values cannot represent.
type specialTerms struct {
	dayTerms
	years    yearSet // empty if every year matches
	calendar Calendar
}

// dayTerms are the day fields' terms whose date depends on the month.
type dayTerms struct {
	fromEnd        uint32   // bit n: L-n
	nearest        uint32   // bit n: nW
	nearestFromEnd uint32   // bit n: L-nW
	calendarDays   uint32   // bit n: nC in the day of month
	nth            [5]uint8 // element k-1, bit n: n#k
	last           uint8    // bit n: nL
	calendarWeek   uint8    // bit n: nC in the day of week
}

const (
	allDays     = 1<<32 - 2
	allMonths   = 1<<13 - 2
	allWeekdays = 1<<7 - 1
)

// String returns the expression in ASCII, with single spaces between its fields.
func (s *Schedule) String() string { return s.text }

// Dialect returns the dialect the expression was read in. It is never Auto.
func (s *Schedule) Dialect() Dialect { return s.dialect }

// Wildcard reports whether the minute or hour field starts with *, / or 0/.
//
// A wildcard schedule follows the wall clock through a daylight-saving change:
// it does not fire in a skipped hour, and fires in both passes of a repeated one.
// Any other schedule is fixed: skipped times fire once, at the instant of the
// change, and repeated times fire in the first pass only.
func (s *Schedule) Wildcard() bool { return s.wildcard }

// getSpecialTerms returns the special terms, or the zero value if there are none.
func (s *Schedule) getSpecialTerms() specialTerms {
	if s.special == nil {
		return specialTerms{}
	}
	return *s.special
}

// ensureSpecialTerms returns s.special, which it allocates on first use.
func (s *Schedule) ensureSpecialTerms() *specialTerms {
	if s.special == nil {
		s.special = new(specialTerms)
	}
	return s.special
}

const (
	minYear = 1970
	maxYear = 2099
)

// yearSet has bit n set for the year minYear+n.
type yearSet [3]uint64

func (y *yearSet) add(year int) { y[(year-minYear)/64] |= 1 << ((year - minYear) % 64) }

func (y *yearSet) restricted() bool { return y[0]|y[1]|y[2] != 0 }

func (y *yearSet) allows(year int) bool {
	if !y.restricted() {
		return true
	}
	return year >= minYear && year <= maxYear && y[(year-minYear)/64]>>((year-minYear)%64)&1 != 0
}
