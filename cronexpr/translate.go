package cronexpr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Translate returns an expression in dialect to that fires at the same instants in every zone, or an error if none
// exists. Weekdays are written as names, so the result is equivalent when parsed with [Auto].
func (s *Schedule) Translate(to Dialect) (string, error) {
	if to == Auto || to > Quartz {
		return "", errors.New("name the dialect to translate to: unix, spring or quartz")
	}
	if to == s.dialect {
		return s.text, nil
	}
	texts := s.fieldTexts()
	if err := s.translate(&texts, to); err != nil {
		return "", fmt.Errorf("cannot translate to %s: %w", to, err)
	}
	return texts.String(), nil
}

func (s *Schedule) translate(texts *fieldTexts, to Dialect) error {
	if s.hasYears() {
		return fmt.Errorf("it has no year field, and this schedule fires only %s", s.yearNames())
	}
	texts[year] = ""
	for f := second; f <= month; f++ {
		texts[f] = expandShorthands(texts[f], &grammars[f], to)
	}
	switch {
	case to == Unix && s.seconds != 1<<0:
		return fmt.Errorf("it has no seconds field, and this schedule fires at %s", describeValues(listMembers(s.seconds), "second"))
	case to == Unix:
		texts[second] = ""
	case s.dialect == Unix:
		texts[second] = "0"
	}
	if err := s.translateDays(texts, to); err != nil {
		return err
	}
	if len(texts.String()) > MaxLength {
		return errors.New("the result would be longer than the limit of 4 KiB")
	}
	return nil
}

// expandShorthands replaces shorthands that the original implementation of dialect to does not support. A field
// that starts with 0/ remains a wildcard.
func expandShorthands(text string, g *grammar, to Dialect) string {
	terms := strings.Split(strings.ReplaceAll(text, "?", "*"), ",")
	for i, term := range terms {
		start, step, stepped := strings.Cut(term, "/")
		switch {
		case !stepped:
		case start == "" || start == "0" && to == Unix:
			terms[i] = "*/" + step
		case to == Unix && !strings.ContainsAny(start, "*-"):
			terms[i] = start + "-" + strconv.Itoa(g.max) + "/" + step
		}
	}
	return strings.Join(terms, ",")
}

func (s *Schedule) translateDays(texts *fieldTexts, to Dialect) error {
	dates, weekdays := s.restrictsDays()
	if s.NeedsCalendar() {
		// nC can reach a month that is not listed, so even a full field may matter.
		dates = s.eitherDay || dates || s.special.calendarDays != 0
		weekdays = s.eitherDay || weekdays || s.special.calendarWeek != 0
	}
	terms := s.weekdayTerms()
	if dates && weekdays && s.eitherDay {
		return errors.New("only unix fires when either day field matches; use two schedules, one for each field")
	}
	if nth, ok := s.asNthWeekday(); ok && weekdays && to != Spring {
		dates, terms = false, nth
	}

	anyWeekday := "*"
	if to == Quartz {
		anyWeekday = "?"
	}
	texts[dayOfWeek] = terms.String()
	switch {
	case !dates && !weekdays:
		texts[dayOfMonth], texts[dayOfWeek] = "*", anyWeekday
	case !weekdays:
		texts[dayOfWeek] = anyWeekday
	case !dates:
		texts[dayOfMonth] = anyWeekday
	case to == Quartz:
		return errors.New("it cannot restrict both the day of month and the day of week; spring can")
	case to == Spring || startsWithStar(texts[dayOfMonth]):
	// Unix requires both fields to match only if one starts with *. A step equal to the field's length matches
	// only the first value, which changes nothing if that value is already listed.
	case hasBit(uint64(s.days), 1):
		texts[dayOfMonth] = "*/31," + texts[dayOfMonth]
	case hasBit(uint64(s.weekdays), 0):
		texts[dayOfWeek] = "*/7," + texts[dayOfWeek]
	default:
		return errors.New("it would fire when either day field matches, and this schedule needs both")
	}
	return nil
}

// asNthWeekday turns whole weeks of the month and plain weekdays into n#k, as
// 8-14 and FRI into FRI#2.
func (s *Schedule) asNthWeekday() (terms weekdayTerms, ok bool) {
	if s.getSpecialTerms().dayTerms != (dayTerms{}) || s.days == allDays {
		return terms, false
	}
	rest := s.days
	for k := range terms.nth {
		if week := uint32(allWeekdays) << (7*k + 1); rest&week == week {
			terms.nth[k] = s.weekdays
			rest &^= week
		}
	}
	return terms, rest == 0
}
