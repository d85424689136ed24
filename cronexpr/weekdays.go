package cronexpr

import (
	"fmt"
	"strings"
)

// weekdayTerms is the meaning of the day-of-week field in a comparable form.
type weekdayTerms struct {
	every, last, calendar uint8
	nth                   [5]uint8
}

func (s *Schedule) weekdayTerms() weekdayTerms {
	r := s.getSpecialTerms()
	w := weekdayTerms{every: s.weekdays, last: r.last &^ s.weekdays, calendar: r.calendarWeek}
	for k, days := range r.nth {
		w.nth[k] = days &^ s.weekdays
	}
	return w
}

// String writes the terms as a day-of-week field. It uses names, and no range that
// passes or ends on Sunday, so that other cron programs read it the same way.
func (w weekdayTerms) String() string {
	if w.every == allWeekdays && w.calendar == 0 {
		return "SUN-SAT"
	}
	short := func(day int) string { return strings.ToUpper(weekdayName(day)[:3]) }
	terms := formatRanges(listFromMonday(w.every), short, "-")
	add := func(days uint8, suffix string) {
		for _, day := range listFromMonday(days) {
			terms = append(terms, short(day)+suffix)
		}
	}
	for k, days := range w.nth {
		add(days, fmt.Sprintf("#%d", k+1))
	}
	add(w.last, "L")
	add(w.calendar, "C")
	return strings.Join(terms, ",")
}

// Named returns the expression with its weekdays written as names, which every
// dialect reads alike: 0 15 10 ? * FRI#3 for Quartz's 0 15 10 ? * 6#3.
func (s *Schedule) Named() string {
	texts := s.fieldTexts()
	// In unix, losing a leading * could turn "both days" into "either day".
	keepsStar := s.dialect == Unix && !s.eitherDay && !startsWithStar(texts[dayOfMonth])
	if s.text[0] == '@' || isUnrestricted(texts[dayOfWeek]) || keepsStar {
		return s.text
	}
	return texts.withField(dayOfWeek, s.weekdayTerms().String())
}
