package cronexpr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Warning is a likely mistake in a valid expression.
type Warning struct {
	// Message describes the actual behaviour of the expression and how to change it.
	Message string
	// Fix is the whole expression as it was probably meant, or empty if there is none.
	// It is in the schedule's dialect unless Message names another.
	Fix string
}

// Lint returns the likely mistakes in the expression, or nil. It does not read the
// clock, so it cannot tell that the years listed have passed; Next can.
func (s *Schedule) Lint() []Warning {
	texts := s.fieldTexts()
	var warnings []Warning
	for f, text := range texts {
		if strings.Contains(text, "/") {
			warnings = append(warnings, s.lintSteps(texts, field(f))...)
		}
	}
	warnings = slices.Concat(s.lintDates(texts), warnings, s.lintStars(texts), s.lintDayFields(texts))
	for i := range warnings {
		warnings[i].Fix = s.nameWeekdays(warnings[i].Fix)
	}
	return warnings
}

// lintSteps warns of steps in field f that do not produce a constant interval.
func (s *Schedule) lintSteps(texts fieldTexts, f field) []Warning {
	g := grammarOf(f, s.dialect)
	items := strings.Split(texts[f], ",")
	for i, item := range items {
		var t term
		if sc := (scanner{grammar: g, text: item}); !sc.scanTerm(&t) || t.step == 1 {
			continue
		}
		start, _, _ := strings.Cut(item, "/")
		// A term that covers the whole field suggests "every n".
		coversField := len(items) == 1 && g.period > 0 && t.first-g.min < t.step && t.last >= g.min+g.period-1
		switch {
		case coversField && g.period%t.step == 0:
		case coversField && g.isDay() && strings.Contains(start, "-") && t.step < g.period: // 1-31/2 explicitly selects the odd days
		case t.step > t.last-t.first:
			items[i] = strconv.Itoa(t.first)
			w := Warning{
				Message: fmt.Sprintf("the step in %s is larger than its range, so the %s field matches only %d there",
					truncate(item), fieldNames[f], t.first),
				Fix: texts.withField(f, strings.Join(items, ",")),
			}
			if coversField {
				w = warnOversizedStep(texts, g, item, &t, w.Fix)
			}
			if g.isDay() {
				w.Fix = "" // without its star, the field could combine differently with the other day field
			}
			return []Warning{w}
		case coversField:
			return []Warning{warnUnevenStep(texts, g, item, start, &t)}
		}
	}
	return nil
}

// units holds each cyclic field's unit name, cycle name and duration suffix.
var units = [...]struct{ name, cycle, suffix string }{
	second:     {"second", "minute", "s"},
	minute:     {"minute", "hour", "m"},
	hour:       {"hour", "day", "h"},
	dayOfMonth: {"day", "month", "d"},
	month:      {"month", "year", ""},
	dayOfWeek:  {"day", "week", "d"},
}

// intervalHint suggests an interval only if it would lose no restriction of another field.
func intervalHint(texts fieldTexts, f field, step int) string {
	if units[f].suffix == "" || step == maxNumber {
		return ""
	}
	for other := range numFields {
		text := texts[other]
		switch _, end := scanDigits(text, 0); {
		case other == f || text == "":
		case other < min(f, dayOfMonth):
			if end != len(text) {
				return "" // several fires in each step
			}
		case !isUnrestricted(text):
			return ""
		}
	}
	hint := fmt.Sprintf("; for a steady interval use --every %d%s", step, units[f].suffix)
	if f >= hour {
		hint += " with --start at the first fire"
	}
	return hint
}

func warnOversizedStep(texts fieldTexts, g *grammar, item string, t *term, fix string) Warning {
	f, unit := g.field, units[g.field]
	w := Warning{
		Message: fmt.Sprintf("the step in %s is larger than the %s field's range, so it matches only once every %s%s",
			truncate(item), fieldNames[f], unit.cycle, intervalHint(texts, f, t.step)),
		Fix: fix,
	}
	switch {
	case f < hour && t.step%60 == 0 && texts[f+1] == "*" && grammars[f+1].period%(t.step/60) == 0:
		// The step is a whole number of the next field's units.
		texts[f] = strconv.Itoa(t.first)
		w.Fix = texts.withField(f+1, "*/"+strconv.Itoa(t.step/60))
	case f <= hour:
		w.Fix = "" // no expression has that interval
	}
	return w
}

func warnUnevenStep(texts fieldTexts, g *grammar, item, start string, t *term) Warning {
	f, unit := g.field, units[g.field]
	gap := "an uneven gap"
	if last := t.last - (t.last-t.first)%t.step; !g.isDay() {
		gap = "a gap of " + plural(t.first+g.period-last, unit.name)
	}
	w := Warning{Message: fmt.Sprintf("%s in the %s field is not %s: the count starts again each %s, which leaves %s%s",
		truncate(item), fieldNames[f], describeStep(t.step, unit.name), unit.cycle, gap, intervalHint(texts, f, t.step))}
	if g.isDay() {
		return w
	}
	// Offer the nearest step that divides the field evenly.
	for distance := 1; w.Fix == ""; distance++ {
		switch lower, higher := t.step-distance, t.step+distance; {
		case g.period%lower == 0:
			w.Fix = texts.withField(f, formatEvenStep(g, start, t, lower))
		case higher == g.period:
			w.Fix = texts.withField(f, strconv.Itoa(t.first))
		case g.period%higher == 0:
			w.Fix = texts.withField(f, formatEvenStep(g, start, t, higher))
		}
	}
	return w
}

// formatEvenStep returns the term that repeats every step through the whole field and includes t.first.
func formatEvenStep(g *grammar, start string, t *term, step int) string {
	if t.first-g.min >= step {
		start = strconv.Itoa(g.min + (t.first-g.min)%step)
	}
	return start + "/" + strconv.Itoa(step)
}

// lintStars warns of a * that probably causes unintended fires, as in * 3 * * *.
func (s *Schedule) lintStars(texts fieldTexts) []Warning {
	first := second
	if lowestBit(s.seconds) == highestBit(s.seconds) {
		first = minute
	}
	f, fires := first, 1
	for ; f <= hour && (texts[f] == "*" || texts[f] == "*/1"); f++ {
		texts[f] = "0"
		fires *= grammars[f].period
	}
	if f == first || !s.hasDiscreteValues(f) {
		return nil
	}
	return []Warning{{
		Message: fmt.Sprintf("* in the %s field means every %s, so this fires %d times in each matching %s; put 0 there to fire once",
			fieldNames[first], fieldNames[first], fires, units[f].name),
		Fix: texts.String(),
	}}
}

// hasDiscreteValues reports whether field f has no consecutive values. A range, as in * 9-17 * * *, is an
// intentional window.
func (s *Schedule) hasDiscreteValues(f field) bool {
	separate := func(set uint64, period int) bool {
		values := listMembers(set)
		return len(groupRuns(values, period)) == len(values)
	}
	switch f {
	case minute:
		return separate(s.minutes, 60)
	case hour:
		return separate(uint64(s.hours), 24)
	}
	dates, weekdays := s.restrictsDays()
	return dates && separate(uint64(s.days), 0) || weekdays && separate(uint64(s.weekdays), 7)
}
