package tui

import (
	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

// dialog is a modal box. Any key that does not scroll it closes it.
type dialog struct {
	title      span
	paragraphs []span
	// sections are lists of keys, shown instead of paragraphs.
	sections []helpSection
	// onConfirm is called when y is pressed. It is nil unless the dialog is a confirmation.
	onConfirm                func() tea.Cmd
	scrollOffset, pageHeight int
	overflows                bool
}

func newConfirmDialog(question, message string, confirm func() tea.Cmd) *dialog {
	return &dialog{title: warn.span(question), paragraphs: []span{plain.span(message)}, onConfirm: confirm}
}

// handleKey reports whether the key closes the dialog.
func (d *dialog) handleKey(keys *keyMap, msg tea.KeyPressMsg) (closed bool, cmd tea.Cmd) {
	if delta, isMove := keys.scrollDelta(msg, d.pageHeight); isMove && d.overflows {
		d.scrollOffset += delta
		return false, nil
	}
	if d.onConfirm != nil && key.Matches(msg, keys.yes) {
		cmd = d.onConfirm()
	}
	return true, cmd
}

func (d *dialog) draw(screen area) {
	const borderWidth, helpWidth, textWidth = 4, 72, 64
	width := min(screen.w-borderWidth, textWidth)
	var lines []line
	if d.sections != nil {
		width = min(screen.w-borderWidth, helpWidth)
		lines = helpLines(screen.widthMeasurer, d.sections, width == helpWidth)
	}
	for i, paragraph := range d.paragraphs {
		lines = append(lines, make([]line, min(i, 1))...)
		for _, row := range screen.wrap(paragraph.text, width) {
			lines = append(lines, line{paragraph.style.span(row)})
		}
	}
	hint := line{muted.span("Press any key")}
	if d.onConfirm != nil {
		hint = line{(accent | bold).span("y"), plain.span(" yes  "), (accent | bold).span("n"), plain.span(" no")}
	}
	screen.dim()
	box := screen.center(width+borderWidth, len(lines)+4)
	screen.center(box.w+borderWidth, box.h).clear()
	body := box.drawBorder(d.title.style, d.title)
	body, footer := body.splitY(body.h - 1)
	d.pageHeight, d.overflows = max(body.h, 1), len(lines) > body.h
	d.scrollOffset = clamp(d.scrollOffset, 0, len(lines)-body.h)
	for y, l := range lines[d.scrollOffset:] {
		body.drawText(0, y, l...)
	}
	if d.overflows && d.onConfirm == nil {
		hint = line{muted.span("j k scroll, Esc closes")}
	}
	footer.drawTextRight(0, hint...)
}

// helpLines returns the key bindings of sections, followed by the symbol legend.
func helpLines(r widthMeasurer, sections []helpSection, twoColumns bool) []line {
	const keyWidth, columnWidth = 11, 37
	var columns [2][]line
	for i, section := range sections {
		column := &columns[boolToInt(twoColumns && i >= len(sections)/2)]
		*column = append(*column, line{bold.span(section.title)})
		for _, binding := range section.keys {
			*column = append(*column, line{(accent | bold).spanf("%-*s", keyWidth, binding.Help().Key), plain.span(binding.Help().Desc)})
		}
		*column = append(*column, nil)
	}
	lines := append(columns[0], make([]line, max(0, len(columns[1])-len(columns[0])))...)
	for y, right := range columns[1] {
		lines[y] = append(append(lines[y], plain.spanf("%*s", columnWidth-r.width(lines[y]...), "")), right...)
	}
	return append(lines, symbolLegend())
}
