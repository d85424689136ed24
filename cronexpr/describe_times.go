package cronexpr

import (
	"fmt"
	"strconv"
)

// dayTimes holds the time fields of a schedule, for descriptions.
type dayTimes struct {
	hours, minutes, seconds []int

	// period is 24 if a window may wrap at midnight. It is 0 if some days are excluded, because "22:00 to 02:00 on
	// Mondays" would suggest Tuesday morning.
	period int
}

const (
	maxListedTimes   = 4 // this many are listed even if they follow a pattern
	maxListedWindows = 3
)

// describeTimes also reports whether the phrase is a plain list of times.
func (s *Schedule) describeTimes() (phrase string, listed bool) {
	d := dayTimes{hours: listMembers(uint64(s.hours)), minutes: listMembers(s.minutes), seconds: listMembers(s.seconds)}
	if s.daily {
		d.period = 24
	}
	count := s.clocksBefore(secondsPerDay)
	if count > maxListedTimes {
		if phrase = d.describeInterval(); phrase != "" {
			return phrase, false
		}
	}
	if count <= maxListedValues || count == len(d.hours) && count <= 2*maxListedTimes {
		var clocks []string
		for clock := s.nextClock(0); clock >= 0; clock = s.nextClock(clock + 1) {
			clocks = append(clocks, formatClock(clock, s.seconds != 1))
		}
		return "at " + joinWithAnd(clocks), true
	}
	return d.describeIrregular(), false
}

// describeWindow describes the range from the first fire in firstHour to the last fire in lastHour.
func (d dayTimes) describeWindow(firstHour, lastHour int) string {
	first := joinClock(firstHour, d.minutes[0], d.seconds[0])
	last := joinClock(lastHour, d.minutes[len(d.minutes)-1], d.seconds[len(d.seconds)-1])
	return "from " + formatClock(first, len(d.seconds) > 1) + " to " + formatClock(last, len(d.seconds) > 1)
}

func (d dayTimes) describeWindows(runs []run) string {
	var windows []string
	for _, r := range runs {
		windows = append(windows, d.describeWindow(r.first, r.last))
	}
	return joinWithAnd(windows)
}

// describeInterval describes evenly spaced fires in a few windows, or returns "".
func (d dayTimes) describeInterval() string {
	if len(d.seconds) == 1 && len(d.minutes) == 1 {
		return d.describeHourlyInterval()
	}
	unit, values := "minute", d.minutes
	step, isCyclic := stepOf(values), cycleStep(values, 60) > 0
	if len(d.seconds) > 1 {
		unit, values = "second", d.seconds
		step, isCyclic = stepOf(values), cycleStep(values, 60) > 0 && len(d.minutes) == 60
		if len(d.minutes) > 1 && (cycleStep(values, 60) == 0 || stepOf(d.minutes) != 1) {
			return ""
		}
	}
	runs := groupRuns(d.hours, d.period)
	switch {
	case step == 0 || !isCyclic && len(d.minutes)*len(d.seconds) < 3:
		return ""
	case !isCyclic:
		// Each hour is a window of its own.
		runs = nil
		for _, h := range d.hours {
			runs = append(runs, run{h, h, 1})
		}
	case len(d.hours) == 24 && d.minutes[0] == 0 && d.seconds[0] == 0:
		return describeStep(step, unit)
	case len(d.hours) == 24 && (len(d.minutes) == 60 || d.seconds[0] == 0):
		return "" // "minutes past every hour" is clearer than a 24-hour window
	}
	if len(runs) > maxListedWindows {
		return ""
	}
	return describeStep(step, unit) + " " + d.describeWindows(runs)
}

// describeHourlyInterval describes one fire in each of some evenly spaced hours, or returns "".
func (d dayTimes) describeHourlyInterval() string {
	step := cycleStep(d.hours, 24)
	switch {
	case step > 0 && d.hours[0] == 0 && d.minutes[0] == 0 && d.seconds[0] == 0:
		return describeStep(step, "hour") + ", on the hour"
	case step == 1:
		return "at " + d.describeMinutes() + " every hour"
	}
	if step, first, last := d.hourPattern(); step > 0 {
		return describeStep(step, "hour") + " " + d.describeWindow(first, last)
	}
	return ""
}

// hourPattern finds the step and ends of evenly spaced hours; step is 0 if they are not.
func (d dayTimes) hourPattern() (step, first, last int) {
	hours := append([]int(nil), d.hours...)
	for range hours {
		if step = stepOf(hours); step > 0 || d.period == 0 {
			return step, hours[0], hours[len(hours)-1] % 24
		}
		hours = append(hours[1:], hours[0]+24)
	}
	return 0, 0, 0
}

// describeMinutes describes a list of minutes that share one second.
func (d dayTimes) describeMinutes() string {
	minutes := plural(d.minutes[0], "minute")
	switch {
	case len(d.minutes) > 1:
		return joinWithAnd(formatEach(d.minutes, strconv.Itoa)) + " minutes past"
	case d.seconds[0] == 0:
		return minutes + " past"
	case d.minutes[0] == 0:
		return plural(d.seconds[0], "second") + " past"
	}
	return minutes + " and " + plural(d.seconds[0], "second") + " past"
}

// describeIrregular describes arbitrary times, in the order seconds, minutes, hours.
func (d dayTimes) describeIrregular() string {
	if len(d.minutes) == 1 && len(d.seconds) == 1 {
		return d.describeIrregularHours()
	}
	seconds, preposition := "", " of "
	switch step := cycleStep(d.seconds, 60); {
	case step > 0 && d.seconds[0] == 0:
		seconds, preposition = describeStep(step, "second"), " during "
	case len(d.seconds) > 1 || d.seconds[0] != 0:
		seconds = describeSubunits(d.seconds, "second")
	}

	switch step := cycleStep(d.minutes, 60); {
	case seconds == "" && step > 0 && d.minutes[0] == 0:
		return describeStep(step, "minute") + " during " + d.hourScope()
	case seconds == "" && len(d.minutes) <= maxListedValues && stepOf(d.minutes) != 1:
		return "at " + d.describeMinutes() + " " + d.hourScope()
	case seconds == "":
		return describeSubunits(d.minutes, "minute") + " of " + d.hourScope()
	case step != 1:
		return seconds + preposition + describeValues(d.minutes, "minute") + " of " + d.hourScope()
	case preposition == " during ":
		return seconds + preposition + d.hourScope()
	case len(d.hours) == 24 && len(d.seconds) == 1:
		return "at " + plural(d.seconds[0], "second") + " past every minute"
	case len(d.hours) == 24:
		return seconds + " of every minute"
	}
	if runs := groupRuns(d.hours, d.period); len(runs) <= maxListedWindows {
		return seconds + " of every minute " + d.describeWindows(runs)
	}
	return seconds + " of every minute during " + d.hourScope()
}

// describeSubunits describes the minutes of an hour or the seconds of a minute, for the start of a sentence.
func describeSubunits(values []int, unit string) string {
	if step := stepOf(values); step > 0 && len(values) > maxListedValues || step == 1 && len(values) > 2 {
		return fmt.Sprintf("%s from %s %d to %d", describeStep(step, unit), unit, values[0], values[len(values)-1])
	}
	return "at " + describeValues(values, unit)
}

// describeIrregularHours describes one fire in each of many hours.
func (d dayTimes) describeIrregularHours() string {
	var runs []run
	var single []string
	at := func(h int) string { return formatClock(joinClock(h, d.minutes[0], d.seconds[0]), false) }
	for _, r := range groupRuns(d.hours, d.period) {
		switch r.count {
		case 1:
			single = append(single, at(r.first))
		case 2:
			single = append(single, at(r.first), at(r.last))
		default:
			runs = append(runs, r)
		}
	}
	switch {
	case runs == nil:
		return "at " + joinWithAnd(single)
	case single == nil:
		return "every hour " + d.describeWindows(runs)
	}
	return "every hour " + d.describeWindows(runs) + ", and at " + joinWithAnd(single)
}

// hourScope names the hours, to follow "past", "of" or "during".
func (d dayTimes) hourScope() string {
	onTheHour := func(h int) string { return formatClock(joinClock(h, 0, 0), false) }
	step, first, last := d.hourPattern()
	runs := groupRuns(d.hours, d.period)
	switch {
	case len(d.hours) == 24:
		return "every hour"
	case len(d.hours) == 1:
		return "the " + onTheHour(d.hours[0]) + " hour"
	case step == 1 || step > 1 && len(d.hours) > maxListedTimes:
		return describeOrdinalStep(step, "hour") + " " + d.describeWindow(first, last)
	case len(runs) <= maxListedWindows && len(d.hours) > maxListedTimes:
		return "every hour " + d.describeWindows(runs)
	}
	return "the " + joinWithAnd(formatRanges(d.hours, onTheHour, " to ")) + " hours"
}
