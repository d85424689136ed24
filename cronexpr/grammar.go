package cronexpr

// grammar defines the valid values of one field in one dialect.
type grammar struct {
	field    field
	min, max int
	starMin  int      // where * starts counting
	period   int      // added to the end of a range that wraps; 0 if wrapping is invalid
	all      uint64   // the bit set of *
	names    []string // in order, from min
}

var (
	monthNames = []string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	weekdayNames = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
)

var grammars = [numFields]grammar{
	second:     {field: second, max: 59, period: 60, all: 1<<60 - 1},
	minute:     {field: minute, max: 59, period: 60, all: 1<<60 - 1},
	hour:       {field: hour, max: 23, period: 24, all: 1<<24 - 1},
	dayOfMonth: {field: dayOfMonth, min: 1, max: 31, starMin: 1, period: 31, all: allDays},
	month:      {field: month, min: 1, max: 12, starMin: 1, period: 12, all: allMonths, names: monthNames},
	year:       {field: year, min: minYear, max: maxYear, starMin: minYear},
}

var weekdayGrammars = [...]grammar{
	Unix:   {field: dayOfWeek, max: 7, period: 7, all: allWeekdays, names: weekdayNames},
	Spring: {field: dayOfWeek, max: 7, starMin: 1, period: 7, all: allWeekdays, names: weekdayNames},
	Quartz: {field: dayOfWeek, min: 1, max: 7, starMin: 1, period: 7, all: allWeekdays, names: weekdayNames},
}

func grammarOf(f field, d Dialect) *grammar {
	if f == dayOfWeek {
		return &weekdayGrammars[d]
	}
	return &grammars[f]
}

func (g *grammar) isDay() bool { return g.field == dayOfMonth || g.field == dayOfWeek }

type termKind uint8

const (
	plainValues    termKind = iota // *, n, a-b, each with or without a step
	fromEnd                        // L, L-n
	nearestFromEnd                 // LW, L-nW
	nearest                        // nW
	nthWeekday                     // n#k
	lastWeekday                    // nL
	byCalendar                     // nC
)

// term is one element of a field's list. In a range that wraps, last has the
// field's period added, so it is never less than first.
type term struct {
	kind              termKind
	first, last, step int
	nth               int
}

// toBitSet returns the values of a term as bits, with weekdays counted from Sunday = 0.
func (g *grammar) toBitSet(t *term) uint64 {
	base := uint(g.min)
	var set uint64 // bit 0 is g.min
	for v := t.first - g.min; v <= t.last-g.min; v += t.step {
		if v < g.period {
			set |= 1 << (uint(v) & 63)
		} else {
			set |= 1 << (uint(v-g.period) & 63)
		}
	}
	if g.field == dayOfWeek {
		return set
	}
	return set << base
}
