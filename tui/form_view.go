package tui

import (
	"cmp"
	"strings"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/explain"
)

const labelWidth = 15

func (f *form) draw(a area) {
	title := "New job"
	if f.editing {
		title = "Edit " + f.base.Name
	}
	var preview area
	switch {
	case a.w >= minLargeWidth:
		a, preview = a.splitX(a.w * 11 / 20)
	case a.h >= 14:
		a, preview = a.splitY(a.h - 9)
	}
	content := a.drawFocusedPanel(title, muted.spanf("field %d of %d", f.focusIndex+1, len(f.fields)))
	fields, helpText := content.splitY(content.h - clamp(content.h/3, 1, 3))
	f.drawFields(fields)
	f.drawFieldHelp(helpText)
	if preview.h > 0 {
		f.drawPreview(preview.drawPanel(plain.span("When it fires"), muted.span(f.spec.TZ)))
	}
}

// visibleError returns the validation error of field, or nil for a required field that is still untouched.
func (f *form) visibleError(field *field) *job.InputError {
	if field.input.value() == "" && !field.isChanged() && field.section == "" && field != f.submittedField {
		return nil
	}
	return field.validationErr
}

func (f *form) drawFields(a area) {
	// A nil row is a section heading.
	var rows []*field
	focusRow := 0
	for i, field := range f.fields {
		if i > 0 && field.section != f.fields[i-1].section {
			rows = append(rows, nil)
		}
		if i == f.focusIndex {
			focusRow = len(rows)
		}
		rows = append(rows, field)
	}
	margin := min(2, (a.h-1)/2)
	f.scrollOffset = clamp(clamp(f.scrollOffset, focusRow+margin-a.h+1, focusRow-margin), 0, len(rows)-a.h)
	for y := 0; y < a.h && f.scrollOffset+y < len(rows); y++ {
		if field := rows[f.scrollOffset+y]; field != nil {
			f.drawField(a.row(y), field, f.scrollOffset+y == focusRow)
		} else {
			a.row(y).fill(border.span("─"))
			a.drawText(0, y, muted.span(rows[f.scrollOffset+y+1].section+" (optional) "))
		}
	}
}

func (f *form) drawField(row area, field *field, focused bool) {
	label, value := row.splitX(min(labelWidth, row.w/2))
	name := plain.span(field.name)
	switch {
	case f.visibleError(field) != nil:
		name = (danger | bold).span(field.name + " ✗")
	case focused:
		name.style = accent | bold
	case field.input.value() == "" && field.section != "":
		name.style = muted
	}
	label.drawText(0, 0, name)
	if !focused {
		value.drawText(0, 0, plain.span(displayMasks(field.input.value())))
	} else {
		displayed := input{before: displayMasks(field.input.before), after: displayMasks(field.input.after)}
		displayed.draw(value)
	}
	if field.input.value() == "" {
		value.drawText(2*boolToInt(focused), 0, muted.span(f.placeholder(field)))
	}
	const valueWidth = 16
	content := plain.span(cmp.Or(displayMasks(field.input.value()), f.placeholder(field)))
	if field.section != "" && value.w >= 64 && value.width(content) < valueWidth-3 {
		value.drawText(valueWidth, 0, muted.span(field.help))
	}
	if focused {
		highlightRow(row)
	}
}

// placeholder returns the default value of an empty field, or an example for a required field.
func (f *form) placeholder(field *field) string {
	switch {
	case field.name == nameField:
		return "e.g. backup"
	case field.name == scheduleField:
		return "e.g. 30 2 * * *  or  every 5m"
	case field.option.Kind == job.KindCommand:
		return "e.g. pg_dump app > app.sql"
	case field.option.Base != "":
		return "(empty: the dashboard's own)" // the value would look like text to type after
	}
	return f.defaultText(field)
}

// drawFieldHelp draws the help text or the validation error of the focused field.
func (f *form) drawFieldHelp(a area) {
	field := f.fields[f.focusIndex]
	helpText := muted.span(field.help)
	switch inputErr := f.visibleError(field); {
	case inputErr != nil && field.name == scheduleField && f.interpretations != nil && f.schedule == nil:
		helpText = warn.span("The expression is ambiguous. Pick a dialect with Ctrl+R, or write the weekday by name.")
	case inputErr != nil:
		helpText = danger.span("✗ " + strings.TrimPrefix(inputErr.Message, inputErr.Option+": "))
	case field.option != nil && field.option.Kind == job.KindVariables:
		helpText.text = "variables, as in: A=1 B='two words'"
	case field.option != nil && field.option.Kind == job.KindDuration:
		helpText.text += "; as in 90s or 1h30m"
	case len(f.choices(field)) > 0:
		helpText.text += ": " + strings.Join(f.choices(field), ", ")
	}
	a.drawParagraph(max(0, a.h-len(a.wrap(helpText.text, a.w))), helpText)
}

func (f *form) drawPreview(a area) {
	field, y := f.findField(scheduleField), 0
	if f.interpretations != nil {
		y = f.drawInterpretations(a)
	}
	switch inputErr := f.visibleError(field); {
	case f.schedule != nil:
		f.drawFires(a, y)
	case f.interpretations != nil:
	case inputErr != nil && inputErr.Detail != "":
		for row := range strings.Lines(inputErr.Detail) {
			a.drawText(0, y, danger.span(strings.TrimSuffix(row, "\n")))
			y++
		}
	default:
		for y, example := range [][2]string{
			{"30 2 * * *", "at 02:30 every day"}, {"*/15 9-17 * * MON-FRI", "every 15 minutes in office hours"},
			{"every 5m", "at a fixed rate"}, {"fixed-delay 30s", "30s after each run ends"},
			{"at tomorrow 09:00", "once; also: in 2h"}, {"after backup", "when that job succeeds"},
		} {
			a.drawText(0, y, accent.spanf("%-23s", example[0]), muted.span(example[1]))
		}
	}
}

func (f *form) drawInterpretations(a area) (y int) {
	for _, interpretation := range f.interpretations {
		mark := plain.span("( ) ")
		if f.schedule != nil && interpretation.Dialect() == f.spec.Dialect {
			mark = (accent | bold).span("(•) ")
		}
		_, rest := a.splitX(a.drawText(0, y, mark, accent.spanf("%-8s", interpretation.Dialect())))
		y = rest.drawParagraph(y, plain.span(interpretation.Describe()))
		if next := interpretation.Next(f.state().Now().In(f.spec.Zone())); f.schedule == nil && !next.IsZero() {
			rest.drawText(0, y, muted.span("next on "+next.Format(weekdayTimeLayout)))
			y++
		}
	}
	return y
}

func (f *form) drawFires(a area, y int) {
	if f.interpretations == nil {
		y = a.drawParagraph(y, bold.span(f.spec.Describe()))
	}
	if f.schedule.Cron != nil {
		for _, warning := range f.schedule.Cron.Lint() {
			if warning.Fix != "" {
				warning.Message += ". Perhaps: " + warning.Fix
			}
			y = a.drawParagraph(y, warn.span("! "+warning.Message))
		}
	}
	if f.schedule.Cron != nil && a.h > 24 {
		_, rest := a.splitY(y + 1)
		fields := f.schedule.Cron.Fields()
		drawList(rest, fields,
			column[cronexpr.Field]{minWidth: 12, cell: func(c cronexpr.Field) line { return line{muted.span(c.Name)} }},
			column[cronexpr.Field]{minWidth: 8, maxWidth: 24, cell: func(c cronexpr.Field) line { return line{accent.span(c.Text)} }},
			column[cronexpr.Field]{minWidth: 12, cell: func(c cronexpr.Field) line { return line{plain.span(c.Meaning)} }})
		y += 1 + len(fields)
	}
	if !f.spec.Trigger().Timed() {
		return
	}
	y += boolToInt(a.h > 10)
	keepAnchor := f.editing && !f.findField(scheduleField).isChanged() && f.spec.Start == f.base.Start
	for _, due := range explain.PreviewDueTimes(&f.spec, *f.schedule, keepAnchor, f.anchor, job.InstantOf(f.state().Now()), min(a.h-y, 12)) {
		a.drawText(0, y, plain.span(due.In(f.schedule.Zone).Format(weekdayTimeLayout)+"  "), f.state().countdown(due))
		y++
	}
}
