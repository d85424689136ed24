package cronexpr

import "strings"

// scanner parses the terms of one field. It records only an errorKind, so that valid expressions incur no
// formatting cost.
type scanner struct {
	*grammar
	text      string
	pos       int
	start     int // where the number or name last read begins
	errorKind errorKind
}

// maxNumber is the value at which scanned numbers saturate. It exceeds every field's maximum and cannot overflow.
const maxNumber = 1_000_000

func scanDigits(text string, pos int) (n, end int) {
	for ; pos < len(text) && text[pos]-'0' <= 9; pos++ {
		n = min(n*10+int(text[pos]-'0'), maxNumber)
	}
	return n, pos
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func (sc *scanner) fail(f errorKind) bool {
	sc.errorKind = f
	return false
}

func (sc *scanner) at(c byte) bool { return sc.pos < len(sc.text) && sc.text[sc.pos] == c }

func (sc *scanner) accept(c byte) bool {
	if !sc.at(c) {
		return false
	}
	sc.pos++
	return true
}

func (sc *scanner) acceptLetter(upper byte) bool { return sc.accept(upper) || sc.accept(upper|0x20) }

func (sc *scanner) atTermEnd() bool { return sc.pos == len(sc.text) || sc.text[sc.pos] == ',' }

// scanNumber reads digits, and reports whether they make a number from lo to hi.
func (sc *scanner) scanNumber(lo, hi int) (n int, ok bool) {
	sc.start = sc.pos
	n, sc.pos = scanDigits(sc.text, sc.pos)
	return n, sc.pos > sc.start && n >= lo && n <= hi
}

// scanTerm reads up to the next comma or the end of the field.
func (sc *scanner) scanTerm(t *term) bool {
	t.step = 1
	var ok bool
	switch {
	case sc.accept('*') || sc.at('/') || sc.isDay() && sc.accept('?'):
		t.first, t.last = sc.starMin, sc.max
		ok = sc.scanStep(t)
	case sc.field == dayOfMonth && sc.acceptLetter('L'):
		ok = sc.scanLastDay(t)
	case sc.field == dayOfWeek && sc.acceptLetter('L'):
		// Only Quartz, the dialect that counts from 1, has a bare L.
		t.first, t.last = sc.max, sc.max
		ok = sc.min == 1 || sc.fail(bareL)
	default:
		ok = sc.scanValue(&t.first) && sc.scanValueSuffix(t)
	}
	return ok && (sc.atTermEnd() || sc.fail(unexpectedText))
}

func (sc *scanner) scanLastDay(t *term) (ok bool) {
	if sc.accept('-') {
		if t.first, ok = sc.scanNumber(0, 30); !ok {
			return sc.fail(badOffset)
		}
	}
	t.kind = fromEnd
	if sc.acceptLetter('W') {
		t.kind = nearestFromEnd
	}
	return true
}

func (sc *scanner) scanValueSuffix(t *term) (ok bool) {
	t.last = t.first
	switch {
	case sc.atTermEnd():
	case sc.accept('-'):
		if !sc.scanValue(&t.last) {
			return false
		}
		if t.last < t.first {
			if sc.period == 0 {
				return sc.fail(backwardYears)
			}
			t.last += sc.period
		}
		return sc.scanStep(t)
	case sc.at('/'):
		t.last = sc.max
		return sc.scanStep(t)
	case sc.isDay() && sc.acceptLetter('C'):
		t.kind = byCalendar
	case sc.field == dayOfMonth && sc.acceptLetter('W'):
		t.kind = nearest
	case sc.field == dayOfWeek && sc.acceptLetter('L'):
		t.kind = lastWeekday
	case sc.field == dayOfWeek && sc.accept('#'):
		t.kind = nthWeekday
		t.nth, ok = sc.scanNumber(1, 5)
		return ok || sc.fail(badNth)
	}
	return true
}

func (sc *scanner) scanStep(t *term) (ok bool) {
	if !sc.accept('/') {
		return true
	}
	t.step, ok = sc.scanNumber(1, maxNumber)
	return ok || sc.fail(badStep)
}

func (sc *scanner) scanValue(v *int) (ok bool) {
	if *v, ok = sc.scanNumber(sc.min, sc.max); ok {
		return true
	}
	switch {
	case sc.pos > sc.start:
		return sc.fail(outOfRange)
	case sc.atTermEnd():
		return sc.fail(missingValue)
	case sc.names == nil || !isLetter(sc.text[sc.pos]):
		return sc.fail(unexpectedText)
	}
	return sc.scanName(v)
}

func (sc *scanner) scanName(v *int) bool {
	for sc.pos < len(sc.text) && isLetter(sc.text[sc.pos]) {
		sc.pos++
	}
	word := sc.text[sc.start:sc.pos]
	// No weekday's name ends in L or C, so these are the suffixes of FRIL and FRIC.
	if c := word[len(word)-1] | 0x20; sc.field == dayOfWeek && (c == 'l' || c == 'c') {
		word = word[:len(word)-1]
	}
	if len(word) >= 3 {
		a, b, c := word[0]&^0x20, word[1]|0x20, word[2]|0x20
		for i, name := range sc.names {
			if name[0] == a && name[1] == b && name[2] == c && (len(word) == 3 || strings.EqualFold(word, name)) {
				*v, sc.pos = sc.min+i, sc.start+len(word)
				return true
			}
		}
	}
	return sc.fail(unknownName)
}
