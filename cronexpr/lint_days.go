package cronexpr

import (
	"fmt"
	"slices"
	"strings"
)

// lintDayFields warns if the unix dialect combines two restricted day fields.
func (s *Schedule) lintDayFields(texts fieldTexts) []Warning {
	if s.dialect != Unix || isUnrestricted(texts[dayOfMonth]) || isUnrestricted(texts[dayOfWeek]) {
		return nil
	}
	if !s.eitherDay {
		if dates, weekdays := s.restrictsDays(); !dates || !weekdays {
			return nil
		}
		return []Warning{{Message: "one day field starts with *, so unix fires only when both match, not when either does; " +
			"write the * as a range to match either field"}}
	}
	w := Warning{Message: fmt.Sprintf("both day fields are restricted, so unix fires when either matches: on %s, and also on %s",
		joinWithAnd(s.dateNames()), s.weekdayList())}
	switch nth, ok := s.asNthWeekday(); {
	case s.days == allDays:
		w.Message += "; put * in the day of month to match only the weekday"
		w.Fix = texts.withField(dayOfMonth, "*")
	case s.weekdays == allWeekdays:
		w.Message += "; put * in the day of week to match only the date"
		w.Fix = texts.withField(dayOfWeek, "*")
	case ok:
		w.Message += "; use # to pick a weekday in one week of the month"
		texts[dayOfMonth] = "*"
		w.Fix = texts.withField(dayOfWeek, nth.String())
	default:
		w.Message += "; to require both, use the spring dialect"
		texts[second] = "0"
		w.Fix = texts.withField(dayOfWeek, s.weekdayTerms().String())
	}
	return []Warning{w}
}

// lintDates warns of dates that do not exist in some or all matching months.
func (s *Schedule) lintDates(texts fieldTexts) []Warning {
	date, fix := s.findLateDate(texts)
	var short []int
	for _, m := range listMembers(uint64(s.months)) {
		if monthAt(minYear, m).length() < date {
			short = append(short, m)
		}
	}
	missingDate := fmt.Sprintf("there is no %s in %s", ordinal(date), joinList(formatEach(short, monthName), "or"))
	if date == 29 {
		missingDate += " outside leap years"
	}
	const useL = "; L is the last day of any month"

	switch never := !s.NeedsCalendar() && s.nextWallTime(0) == noNextWallTime; {
	case never && len(short) == len(listMembers(uint64(s.months))) && (date > 29 || s.hasYears()):
		return []Warning{{"this never fires: " + missingDate + useL, fix}}
	case never:
		return []Warning{{Message: "this never fires: no date matches all of its fields"}}
	case len(short) > 0:
		return []Warning{{missingDate + ", so that fire is left out" + useL, fix}}
	}

	terms := s.weekdayTerms()
	if terms.nth[4] == 0 || terms.nth[4]&^terms.nth[3] == 0 {
		return nil
	}
	terms.last, terms.nth[4] = terms.last|terms.nth[4], 0
	return []Warning{{
		Message: "#5 leaves out the months that have only four of that weekday, which is most of them; L is the last one of any month",
		Fix:     texts.withField(dayOfWeek, terms.String()),
	}}
}

// findLateDate returns an explicitly listed date after the 28th, unlike the 31 of 15-31, and the expression with
// that date replaced by L. date is 0 if there is none.
func (s *Schedule) findLateDate(texts fieldTexts) (date int, fix string) {
	r := s.getSpecialTerms()
	if (r.fromEnd|r.nearestFromEnd)&1 != 0 || s.days>>28 == 0b1111 {
		return 0, "" // the end of every month is covered
	}
	if first := lowestBit(uint64(s.days)); first > 28 && first <= 31 && r.dayTerms == (dayTerms{}) {
		return first, texts.withField(dayOfMonth, "L")
	}
	items := strings.Split(strings.ToUpper(texts[dayOfMonth]), ",")
	for n := 31; n > 28; n-- {
		for _, suffix := range []string{"", "W"} {
			if i := slices.Index(items, fmt.Sprint(n, suffix)); i >= 0 {
				items[i] = "L" + suffix
				return n, texts.withField(dayOfMonth, strings.Join(items, ","))
			}
		}
	}
	return 0, ""
}
