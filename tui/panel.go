package tui

// drawParagraph draws s wrapped, starting at row y, and returns the next row.
func (a area) drawParagraph(y int, s span) int {
	for _, row := range a.wrap(s.text, a.w) {
		a.drawText(0, y, s.style.span(row))
		y++
	}
	return y
}

// drawCentered draws lines as one left-aligned block in the center of the area.
func (a area) drawCentered(lines ...line) {
	width := 0
	for _, l := range lines {
		width = max(width, a.width(l...))
	}
	block := a.center(width, len(lines))
	for y, l := range lines {
		block.drawText(0, y, l...)
	}
}

// drawPanel draws a border with title and note, and returns the inner area. Fewer than 4 rows get no border.
func (a area) drawPanel(title span, note ...span) area { return a.drawBorder(border, title, note...) }

// drawFocusedPanel is drawPanel for the panel that has keyboard focus.
func (a area) drawFocusedPanel(title string, note ...span) area {
	return a.drawBorder(focus, accent.span(title), note...)
}

func (a area) drawBorder(textStyle style, title span, note ...span) area {
	if a.h < 4 {
		return a.inset(1, 0)
	}
	for _, y := range []int{0, a.h - 1} {
		a.row(y).fill(textStyle.span("─"))
	}
	for _, x := range []int{0, a.w - 1} {
		a.subarea(x, 0, 1, a.h).fill(textStyle.span("│"))
	}
	a.setCell(0, 0, textStyle.span("╭"), 1)
	a.setCell(a.w-1, 0, textStyle.span("╮"), 1)
	a.setCell(0, a.h-1, textStyle.span("╰"), 1)
	a.setCell(a.w-1, a.h-1, textStyle.span("╯"), 1)
	top := a.inset(1, 0)
	end := top.drawText(0, 0, (title.style | bold).span(" "+title.text+" "))
	if width := a.width(note...); width > 0 && end+width+3 <= top.w {
		top.drawTextRight(0, append(append(line{plain.span(" ")}, note...), plain.span(" "))...)
	}
	return a.inset(2, 1)
}
