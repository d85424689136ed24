package cronexpr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// model is a generated expression with its expected matches, computed using only the time package. It shares no
// code with the implementation.
type model struct {
	dialect                            Dialect
	expr                               string
	second, minute, hour, month, years func(int) bool
	date, weekday                      func(day time.Time) bool
	either, wildcard                   bool
}

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 1))} }

func (g generator) between(lo, hi int) int { return lo + g.IntN(hi-lo+1) }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// generateTerm generates a term over lo..hi and enumerates its values.
func (g generator) generateTerm(lo, hi int, wraps bool) (string, []int) {
	first, last, step := g.between(lo, hi), g.between(lo, hi), oneOf(g, 1, 2, 3, 5, 15, g.between(1, 70))
	if last < first && !wraps {
		first, last = last, first
	}
	var text string
	switch g.IntN(6) {
	case 0:
		text, step = fmt.Sprintf("%d-%d", first, last), 1
	case 1:
		text = fmt.Sprintf("%d-%d/%d", first, last, step)
	case 2:
		text, last = fmt.Sprintf("%d/%d", first, step), hi
	case 3:
		text, first, last = fmt.Sprintf("%s/%d", oneOf(g, "*", "*", ""), step), lo, hi
	default:
		return fmt.Sprint(first), []int{first}
	}
	var values []int
	for i, v := 0, first; ; i, v = i+1, lo+(v+1-lo)%(hi+1-lo) {
		if i%step == 0 {
			values = append(values, v)
		}
		if v == last {
			return text, values
		}
	}
}

// generateField generates a field of plain values. The field is * with probability stars/10.
func (g generator) generateField(lo, hi, stars int, wraps bool) (string, func(int) bool) {
	if g.IntN(10) < stars {
		return "*", func(int) bool { return true }
	}
	var texts []string
	set := make([]bool, hi+1)
	for range oneOf(g, 1, 1, 1, 2, 3) {
		text, values := g.generateTerm(lo, hi, wraps)
		texts = append(texts, text)
		for _, v := range values {
			set[v] = true
		}
	}
	return strings.Join(texts, ","), func(v int) bool { return v <= hi && set[v] }
}

type dayPredicate = func(day time.Time) bool

func monthLength(day time.Time) int { return day.AddDate(0, 1, -day.Day()).Day() }

// nearestWorkday tries the dates around a target, closest first.
func nearestWorkday(day time.Time, target int) bool {
	if target < 1 || target > monthLength(day) {
		return false
	}
	for _, distance := range []int{0, -1, 1, -2, 2} {
		candidate := day.AddDate(0, 0, target+distance-day.Day())
		if candidate.Month() == day.Month() && candidate.Weekday() != time.Saturday && candidate.Weekday() != time.Sunday {
			return candidate.Equal(day)
		}
	}
	return false
}

func (g generator) dateTerm() (string, dayPredicate) {
	n := oneOf(g, 1, 30, g.between(1, 30))
	switch g.IntN(12) {
	case 0:
		return "L", func(d time.Time) bool { return d.Day() == monthLength(d) }
	case 1:
		return fmt.Sprintf("L-%d", n), func(d time.Time) bool { return d.Day() == monthLength(d)-n }
	case 2:
		return "LW", func(d time.Time) bool { return nearestWorkday(d, monthLength(d)) }
	case 3:
		return fmt.Sprintf("L-%dW", n), func(d time.Time) bool { return nearestWorkday(d, monthLength(d)-n) }
	case 4:
		n += g.IntN(2)
		return fmt.Sprintf("%dW", n), func(d time.Time) bool { return nearestWorkday(d, n) }
	case 5:
		return "8-14", func(d time.Time) bool { return d.Day() >= 8 && d.Day() <= 14 }
	}
	text, values := g.generateTerm(1, 31, true)
	return text, func(d time.Time) bool { return slices.Contains(values, d.Day()) }
}

func (g generator) weekdayTerm(dialect Dialect) (string, dayPredicate) {
	day, k := time.Weekday(g.IntN(7)), g.between(1, 5)
	number := int(day)
	if dialect == Quartz {
		number++
	}
	name := oneOf(g, fmt.Sprint(number), day.String(), strings.ToUpper(day.String()[:3]))
	switch g.IntN(6) {
	case 0:
		return name + "L", func(d time.Time) bool { return d.Weekday() == day && d.AddDate(0, 0, 7).Month() != d.Month() }
	case 1:
		return fmt.Sprint(name, "#", k), func(d time.Time) bool { return d.Weekday() == day && (d.Day()+6)/7 == k }
	case 2:
		return name, func(d time.Time) bool { return d.Weekday() == day }
	}
	// Sunday is 1 in Quartz, 7 in Spring (whose steps count from Monday) and 0 in Unix.
	lo, shift := 1, 0
	switch dialect {
	case Quartz:
		shift = 1
	case Unix:
		text, values := g.generateTerm(0, 7, false)
		return text, func(d time.Time) bool {
			return slices.ContainsFunc(values, func(v int) bool { return v%7 == int(d.Weekday()) })
		}
	}
	text, values := g.generateTerm(lo, 7, true)
	return text, func(d time.Time) bool {
		return slices.ContainsFunc(values, func(v int) bool { return (v-shift)%7 == int(d.Weekday()) })
	}
}

func (g generator) dayField(restrict bool, term func() (string, dayPredicate)) (string, dayPredicate) {
	if !restrict {
		return oneOf(g, "*", "?"), func(time.Time) bool { return true }
	}
	text, test := term()
	if g.IntN(4) > 0 {
		return text, test
	}
	text2, test2 := term()
	return text + "," + text2, func(d time.Time) bool { return test(d) || test2(d) }
}

func (g generator) generateModel() model {
	m := model{dialect: oneOf(g, Unix, Spring, Quartz)}
	var sec, minutes, hours, dates, months, weekdays, years string
	m.second, m.years = func(v int) bool { return v == 0 }, func(int) bool { return true }
	if m.dialect != Unix {
		if sec = "0"; g.IntN(3) == 0 {
			sec, m.second = g.generateField(0, 59, 1, true)
		}
	}
	minutes, m.minute = g.generateField(0, 59, 1, true)
	hours, m.hour = g.generateField(0, 23, 2, true)
	if g.IntN(3) == 0 {
		hours, m.hour = "23-3", func(h int) bool { return h == 23 || h <= 3 } // when clocks change
	}
	months, m.month = g.generateField(1, 12, 8, true)
	byDate := g.IntN(3) == 0
	dates, m.date = g.dayField(byDate, g.dateTerm)
	weekdays, m.weekday = g.dayField(g.IntN(3) == 0 && (m.dialect != Quartz || !byDate),
		func() (string, dayPredicate) { return g.weekdayTerm(m.dialect) })
	if m.dialect == Quartz && g.IntN(4) == 0 {
		years, m.years = g.generateField(1970, 2099, 1, false)
	}
	m.expr = strings.TrimSpace(strings.Join([]string{sec, minutes, hours, dates, months, weekdays, years}, " "))
	m.either = m.dialect == Unix && !strings.ContainsAny(dates[:1]+weekdays[:1], "*?/")
	m.wildcard = strings.ContainsAny(minutes[:1]+hours[:1], "*/") || strings.HasPrefix(minutes, "0/") || strings.HasPrefix(hours, "0/")
	return m
}

// sampleSchedules returns the valid expressions of the tables and n generated ones.
func sampleSchedules(t testing.TB, n int) []*Schedule {
	var schedules []*Schedule
	for _, r := range readRows(t) {
		readings, _ := Readings(r.expr, r.dialect)
		schedules = append(schedules, readings...)
	}
	g := newGenerator(7)
	for range n {
		m := g.generateModel()
		schedules = append(schedules, mustParse(t, m.expr, m.dialect))
	}
	return schedules
}
