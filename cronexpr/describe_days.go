package cronexpr

import (
	"fmt"
	"strconv"
	"strings"
)

const calendarPhrase = "the first day the calendar allows on or after "

// restrictsDays reports which of the two day fields exclude at least one day.
func (s *Schedule) restrictsDays() (dates, weekdays bool) {
	dates, weekdays = s.days != allDays, s.weekdays != allWeekdays
	if s.eitherDay && dates != weekdays {
		return false, false
	}
	return dates, weekdays
}

// describeDays returns the part of the description that follows the times. listed is set if the times are a plain
// list.
func (s *Schedule) describeDays(listed bool) string {
	dates, weekdays := s.restrictsDays()
	special := s.weekdayTerms().specialNames("")
	span, isSpan := weekdaySpan(s.weekdays)
	switch {
	case dates && weekdays && s.eitherDay && isSpan && special == nil:
		return s.describeDates(s.anyMonth()) + " and also every day from " + span + s.describeMonthCondition()
	case dates && weekdays && s.eitherDay:
		return s.describeDates(s.anyMonth()) + " and also on " + s.weekdayList() + s.describeMonthCondition()
	case dates && weekdays:
		return s.describeDates(s.monthScope()) + ", but only " + s.weekdayCondition()
	case dates:
		return s.describeDates(s.monthScope())
	case !weekdays && listed:
		return " every day" + s.describeMonths("")
	case !weekdays:
		return s.describeMonths("")
	case s.weekdays == 0 && s.getSpecialTerms().calendarWeek == 0:
		return " on " + joinWithAnd(special) + " of " + s.monthScope()
	case len(special) > 0:
		return " on " + s.weekdayList() + s.describeMonthCondition()
	}
	if isSpan {
		return ", " + span + s.describeMonths(",")
	}
	if listed {
		return " every " + joinWithAnd(formatEach(listFromMonday(s.weekdays), weekdayName)) + s.describeMonths("")
	}
	return " on " + s.weekdayList() + s.describeMonths("")
}

func (s *Schedule) describeDates(scope string) string {
	phrase := joinWithAnd(s.dateNames()) + " of " + scope
	if phrase[0] >= '0' && phrase[0] <= '9' {
		return ", " + phrase // "5 days before the last day"
	}
	return " on " + phrase
}

// dateNames describes the day-of-month field, in phrases that "of January" can follow.
func (s *Schedule) dateNames() []string {
	var names []string
	dates := listMembers(uint64(s.days))
	switch step := stepOf(dates); {
	case step == 2 && len(dates) == 16:
		names = []string{"the odd-numbered days"}
	case step == 2 && len(dates) == 15 && dates[0] == 2:
		names = []string{"the even-numbered days"}
	case len(formatRanges(dates, ordinal, "")) < len(dates):
		names = formatRanges(dates, strconv.Itoa, " to ")
		names[0] = "days " + names[0]
	case step > 1 && len(dates) > maxListedValues+1:
		names = append(names, fmt.Sprintf("%s from the %s to the %s",
			describeOrdinalStep(step, "day"), ordinal(dates[0]), ordinal(dates[len(dates)-1])))
	case len(dates) > 0:
		names = formatEach(dates, ordinal)
		names[0] = "the " + names[0]
	}
	beforeEnd := func(n int) string {
		switch n {
		case 0:
			return "the last day"
		case 1:
			return "the second-to-last day"
		}
		return plural(n, "day") + " before the last day"
	}
	r := s.getSpecialTerms()
	for _, n := range listMembers(uint64(r.nearest)) {
		names = append(names, "the weekday nearest the "+ordinal(n))
	}
	for _, n := range listMembers(uint64(r.calendarDays)) {
		names = append(names, calendarPhrase+"the "+ordinal(n))
	}
	for _, n := range listMembers(uint64(r.fromEnd)) {
		if n > 1 && s.days != 0 {
			names = append(names, "the day "+beforeEnd(n)) // "the day" separates n from the preceding dates
		} else {
			names = append(names, beforeEnd(n))
		}
	}
	for _, n := range listMembers(uint64(r.nearestFromEnd)) {
		if n == 0 {
			names = append(names, "the last weekday")
		} else {
			names = append(names, "the weekday nearest "+beforeEnd(n))
		}
	}
	return names
}

// weekdaySpan describes days if they are three or more consecutive weekdays.
func weekdaySpan(days uint8) (string, bool) {
	runs := groupRuns(listFromMonday(days), 7)
	if len(runs) != 1 || runs[0].count < 3 {
		return "", false
	}
	return weekdayName(runs[0].first) + " to " + weekdayName(runs[0].last), true
}

// specialNames describes the terms n#k and nL, each followed by scope, and nC.
func (w weekdayTerms) specialNames(scope string) []string {
	var names []string
	for _, day := range listFromMonday(allWeekdays) {
		var ordinals []string
		for k, days := range append(w.nth[:], w.last) {
			if hasBit(uint64(days), day) {
				ordinals = append(ordinals, [...]string{"first", "second", "third", "fourth", "fifth", "last"}[k])
			}
		}
		if ordinals != nil {
			names = append(names, "the "+joinWithAnd(ordinals)+" "+weekdayName(day))
		}
	}
	if len(names) > 0 {
		names[len(names)-1] += scope
	}
	for _, day := range listFromMonday(w.calendar) {
		names = append(names, calendarPhrase+"each "+weekdayName(day))
	}
	return names
}

// weekdayList describes the day-of-week field as a phrase that follows "on".
func (s *Schedule) weekdayList() string {
	names := formatEach(listFromMonday(s.weekdays), func(day int) string { return weekdayName(day) + "s" })
	if span, ok := weekdaySpan(s.weekdays); ok {
		names = []string{strings.Replace(span, " to ", "s to ", 1) + "s"}
	}
	return joinWithAnd(append(names, s.weekdayTerms().specialNames(" of the month")...))
}

// weekdayCondition describes the day-of-week field as a phrase that follows "only".
func (s *Schedule) weekdayCondition() string {
	special := s.weekdayTerms().specialNames(" of the month")
	if span, ok := weekdaySpan(s.weekdays); ok && special == nil {
		return "from " + span
	}
	names := formatEach(listFromMonday(s.weekdays), weekdayName)
	if len(names) > 0 {
		names[0] = "a " + names[0]
	}
	for _, name := range special {
		names = append(names, strings.ReplaceAll(name, " and ", " or "))
	}
	return "if it is " + joinList(names, "or")
}

// monthSpan describes the months if they are three or more consecutive months. The range may wrap only if the year
// field is unrestricted.
func (s *Schedule) monthSpan() (string, bool) {
	period := 12
	if s.hasYears() {
		period = 0
	}
	runs := groupRuns(listMembers(uint64(s.months)), period)
	if len(runs) != 1 || runs[0].count < 3 {
		return "", false
	}
	return "from " + monthName(runs[0].first) + " to " + monthName(runs[0].last), true
}

func (s *Schedule) monthNames() string {
	if s.months == allMonths {
		return "every month"
	}
	if span, ok := s.monthSpan(); ok {
		return "every month " + span
	}
	return joinWithAnd(formatEach(listMembers(uint64(s.months)), monthName))
}

// monthScope names the months, to follow "of".
func (s *Schedule) monthScope() string {
	if s.months == allMonths && s.skipsShortMonths() {
		return "every month that has one"
	}
	return s.monthNames()
}

// skipsShortMonths reports whether the schedule names just one day, which not
// every month has.
func (s *Schedule) skipsShortMonths() bool {
	r := s.getSpecialTerms()
	if dates, _ := s.restrictsDays(); dates {
		return len(s.dateNames()) == 1 && lowestBit(uint64(s.days|r.nearest|r.calendarDays)) > 28 &&
			lowestBit(uint64(r.fromEnd|r.nearestFromEnd)) >= 28
	}
	return s.weekdayTerms() == weekdayTerms{nth: [5]uint8{4: r.nth[4]}}
}

// anyMonth returns a placeholder for the months if they are listed later in the sentence.
func (s *Schedule) anyMonth() string {
	if s.months == allMonths {
		return s.monthScope()
	}
	return "the month"
}

// describeMonths returns punctuation followed by the month names, or "" if every month matches.
func (s *Schedule) describeMonths(punctuation string) string {
	if s.months == allMonths {
		return ""
	}
	if span, ok := s.monthSpan(); ok {
		return punctuation + " " + span
	}
	return punctuation + " in " + s.monthNames()
}

func (s *Schedule) describeMonthCondition() string { return s.describeMonths(", but only") }

func (s *Schedule) describeYears() string {
	if !s.hasYears() {
		return ""
	}
	names := s.yearNames()
	if strings.HasPrefix(names, "in ") && s.months == allMonths {
		return " " + names
	}
	return ", " + names
}

func (s *Schedule) yearNames() string {
	years := s.special.years.members()
	first, last := years[0], years[len(years)-1]
	switch step := stepOf(years); {
	case step == 1 && len(years) > 2:
		return fmt.Sprintf("from %d to %d", first, last)
	case step > 1 && len(years) > maxListedTimes:
		return fmt.Sprintf("%s from %d to %d", describeOrdinalStep(step, "year"), first, last)
	}
	return "in " + joinWithAnd(formatRanges(years, strconv.Itoa, " to "))
}
