package cronexpr

import (
	"fmt"
	"strconv"
	"strings"
)

// joinList joins items as "a, b and c", with the given conjunction.
func joinList(items []string, conjunction string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

func joinWithAnd(items []string) string { return joinList(items, "and") }

func formatEach(values []int, name func(int) string) []string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = name(v)
	}
	return items
}

func plural(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}

// describeStep returns "every minute" or "every 5 minutes".
func describeStep(step int, unit string) string {
	if step == 1 {
		return "every " + unit
	}
	return "every " + plural(step, unit)
}

// describeOrdinalStep returns "every hour", "every other hour" or "every 3rd hour".
func describeOrdinalStep(step int, unit string) string {
	switch step {
	case 1:
		return "every " + unit
	case 2:
		return "every other " + unit
	}
	return "every " + ordinal(step) + " " + unit
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n/10%10 != 1 {
		suffix = [...]string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}

func monthName(month int) string { return monthNames[month-1] }

func weekdayName(day int) string { return weekdayNames[day] }

// formatClock returns 09:30, or 09:30:15 if the seconds are not zero or withSeconds is set.
func formatClock(clock int, withSeconds bool) string {
	h, m, sec := splitClock(clock)
	if withSeconds || sec != 0 {
		return fmt.Sprintf("%02d:%02d:%02d", h, m, sec)
	}
	return fmt.Sprintf("%02d:%02d", h, m)
}

// maxListedValues is the maximum number of values that are listed instead of described as a pattern.
const maxListedValues = 6

// describeValues names values of a unit: "minute 5", "minutes 0 to 10 and 30", or
// "every 7th minute from 0 to 56".
func describeValues(values []int, unit string) string {
	if len(values) == 1 {
		return unit + " " + strconv.Itoa(values[0])
	}
	if step := stepOf(values); step > 1 && len(values) > maxListedValues {
		return fmt.Sprintf("%s from %d to %d", describeOrdinalStep(step, unit), values[0], values[len(values)-1])
	}
	return unit + "s " + joinWithAnd(formatRanges(values, strconv.Itoa, " to "))
}
