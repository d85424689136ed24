package cronexpr

import (
	"strconv"
	"strings"
)

// Describe returns the schedule as an English sentence without a final full stop,
// such as "At 10:15 on the third Friday of every month". It describes what the
// expression does rather than how it is written, so */59 is not "every 59 minutes".
func (s *Schedule) Describe() string {
	times, listed := s.describeTimes()
	sentence := times + s.describeDays(listed) + s.describeYears()
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}

// Field is one field of an expression.
type Field struct {
	Name    string // such as "day of month"
	Text    string // as written; for a macro, as in the expression it stands for
	Meaning string // such as "the 1st and 15th"
}

// Fields explains the fields one by one, in the order they are written.
func (s *Schedule) Fields() []Field {
	var fields []Field
	for f, text := range s.fieldTexts() {
		if text != "" {
			fields = append(fields, Field{fieldNames[f], text, s.describeField(field(f), text)})
		}
	}
	return fields
}

func (s *Schedule) describeField(f field, text string) string {
	switch {
	case isUnrestricted(text) && f == dayOfMonth:
		return "any day of the month"
	case isUnrestricted(text) && f == dayOfWeek:
		return "any day of the week"
	case f == dayOfMonth:
		return joinWithAnd(s.dateNames())
	case f == dayOfWeek:
		return s.describeWeekdays()
	case f == month:
		return s.monthNames()
	case f == year && s.hasYears():
		return strings.TrimPrefix(s.yearNames(), "in ")
	case f == year:
		return "every year"
	}
	values, unit := listMembers([...]uint64{s.seconds, s.minutes, uint64(s.hours)}[f]), fieldNames[f]
	step := cycleStep(values, grammars[f].period)
	switch {
	case step == 1:
		return describeStep(step, unit)
	case step > 0 && len(values) > 2:
		return describeStep(step, unit) + ", from " + unit + " " + strconv.Itoa(values[0])
	}
	return describeValues(values, unit)
}

func (s *Schedule) describeWeekdays() string {
	var names []string
	if span, ok := weekdaySpan(s.weekdays); ok {
		names = []string{span}
	} else {
		names = formatEach(listFromMonday(s.weekdays), weekdayName)
	}
	return joinWithAnd(append(names, s.weekdayTerms().specialNames(" of the month")...))
}
