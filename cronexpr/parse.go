package cronexpr

import (
	"errors"
	"fmt"
	"strings"
)

// MaxLength is the length in bytes of the longest expression that is accepted.
const MaxLength = 4096

// Parse parses expr in dialect d.
//
// With Auto, five fields and macros are Unix, seven fields are Quartz, and six fields are Spring unless they
// contain a ?. In that case both dialects are tried: the result is the only valid one, or Spring if both are
// equivalent. If they differ, the error is an [*AmbiguousError]. Any other error in expr is a [*SyntaxError].
//
// An expression that can never fire, such as 0 0 30 2 *, is valid.
func Parse(expr string, d Dialect) (*Schedule, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	if len(expr) > MaxLength {
		return nil, &SyntaxError{
			Cause: fmt.Sprintf("the expression is %d bytes long and the limit is 4 KiB", len(expr)),
			Fix:   "shorten its lists with ranges and steps",
		}
	}
	var texts fieldTexts
	count, plain := texts.split(expr)
	if !plain {
		expr, texts = normalise(expr), fieldTexts{}
		count, _ = texts.split(expr)
	}

	requested := d
	switch {
	case count > 0 && expr[0] == '@':
		if d == Auto {
			d = Unix
		}
		if !texts.expand(expr, d) {
			return nil, macroError(expr)
		}
	case strings.HasPrefix(expr, "CRON_TZ=") || strings.HasPrefix(expr, "TZ="):
		return nil, zoneError(expr)
	case count == 5 && (d == Auto || d == Unix):
		d = Unix
	case count == 7 && (d == Auto || d == Quartz):
		d = Quartz
	case count != 6:
		return nil, countError(expr, count, d)
	case d == Unix:
		err := countError(expr, count, d)
		addYearHint(err, &texts, d)
		return nil, err
	case d == Auto && strings.IndexByte(expr, '?') >= 0 && !isUnrestricted(texts[dayOfWeek]):
		return parseSpringAndQuartz(expr, &texts)
	case d == Auto:
		d = Spring
	}

	s := &Schedule{text: expr, dialect: d}
	if err := s.parseFields(&texts); err != nil {
		if count == 6 {
			addYearHint(err, &texts, requested)
		}
		return nil, err
	}
	return s, nil
}

// Readings is like [Parse], but for an ambiguous expression it returns both schedules, Spring then Quartz, instead
// of an error.
func Readings(expr string, d Dialect) ([]*Schedule, error) {
	s, err := Parse(expr, d)
	if ambiguous, ok := errors.AsType[*AmbiguousError](err); ok {
		return ambiguous.Readings, nil
	}
	if err != nil {
		return nil, err
	}
	return []*Schedule{s}, nil
}

func parseSpringAndQuartz(expr string, texts *fieldTexts) (*Schedule, error) {
	spring := &Schedule{text: expr, dialect: Spring}
	springErr := spring.parseFields(texts)
	if springErr == nil && !strings.ContainsAny(texts[dayOfWeek], "1234567/") {
		return spring, nil // the dialects agree on names
	}
	quartz := &Schedule{text: expr, dialect: Quartz}
	quartzErr := quartz.parseFields(texts)
	switch {
	case springErr == nil && (quartzErr != nil || spring.weekdayTerms() == quartz.weekdayTerms()):
		return spring, nil
	case springErr == nil:
		return nil, &AmbiguousError{Expr: expr, Readings: []*Schedule{spring, quartz}}
	case quartzErr == nil:
		return quartz, nil
	case springErr.Cause == bareLCause:
		return nil, quartzErr // a bare L shows that Quartz was meant
	}
	addYearHint(springErr, texts, Auto)
	return nil, springErr
}

// parseFields parses texts into s, whose text and dialect must be set.
func (s *Schedule) parseFields(texts *fieldTexts) *SyntaxError {
	var sets [numFields]uint64
	if s.dialect == Unix {
		sets[second] = 1 << 0
	}
	for f := range numFields {
		text := texts[f]
		if text == "" {
			continue
		}
		// Most fields are a star or one small number.
		g := grammarOf(f, s.dialect)
		if text == "*" || text == "?" && g.isDay() {
			sets[f] = g.all
			continue
		}
		if n, end := scanDigits(text, 0); end == len(text) && f < dayOfWeek && n >= g.min && n <= g.max {
			sets[f] = 1 << uint(n)
			continue
		}
		var sc scanner
		for sc.grammar, sc.text = g, text; ; sc.pos++ {
			var t term
			if !sc.scanTerm(&t) {
				return sc.syntaxError(s.text, texts.offset(f))
			}
			sets[f] |= s.addTerm(g, &t)
			if sc.pos == len(text) {
				break
			}
		}
	}
	s.seconds, s.minutes, s.hours = sets[second], sets[minute], uint32(sets[hour])
	s.days, s.months, s.weekdays = uint32(sets[dayOfMonth]), uint16(sets[month]), uint8(sets[dayOfWeek])

	days, weekdays := texts[dayOfMonth], texts[dayOfWeek]
	if s.dialect == Quartz && !isUnrestricted(days) && !isUnrestricted(weekdays) {
		return &SyntaxError{
			Expr: s.text, Field: fieldNames[dayOfWeek], Offset: texts.offset(dayOfWeek), Length: len(weekdays),
			Cause: "quartz cannot restrict both the day of month and the day of week",
			Fix:   s.bothDayFieldsFix(*texts),
		}
	}
	s.eitherDay = s.dialect == Unix && !startsWithStar(days) && !startsWithStar(weekdays)
	s.wildcard = isWildcardText(texts[minute]) || isWildcardText(texts[hour])
	s.daily = s.special == nil && s.months == allMonths && s.days == allDays && s.weekdays == allWeekdays
	return nil
}

// addTerm returns the plain values of t as a bit set, and stores any other term in s.special.
func (s *Schedule) addTerm(g *grammar, t *term) uint64 {
	if t.kind == plainValues && g.field != year {
		return g.toBitSet(t)
	}
	r := s.ensureSpecialTerms()
	switch t.kind {
	case plainValues:
		for y := t.first; y <= t.last; y += t.step {
			r.years.add(y)
		}
	case fromEnd:
		r.fromEnd |= 1 << t.first
	case nearestFromEnd:
		r.nearestFromEnd |= 1 << t.first
	case nearest:
		r.nearest |= 1 << t.first
	case nthWeekday:
		r.nth[t.nth-1] |= uint8(g.toBitSet(t))
	case lastWeekday:
		r.last |= uint8(g.toBitSet(t))
	case byCalendar:
		if g.field == dayOfMonth {
			r.calendarDays |= 1 << t.first
		} else {
			r.calendarWeek |= uint8(g.toBitSet(t))
		}
	}
	return 0
}
