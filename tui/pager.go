package tui

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// position identifies a screen row by its line number and its row within the wrapped line.
type position struct{ line, row int }

// pager scrolls and searches an outputBuffer. It wraps lines on demand.
type pager struct {
	outputBuffer
	// view is the area of the last draw.
	view area
	top  position
	// scrolled is true if the user has scrolled up. Otherwise the pager follows new output.
	scrolled bool

	searchText string
	matches    []int
	// currentMatch is the line number of the selected match.
	currentMatch int
}

func (p *pager) add(data []byte) {
	from := p.firstLine + len(p.lines)
	p.outputBuffer.add(data)
	firstKept, _ := slices.BinarySearch(p.matches, p.firstLine)
	firstNew, _ := slices.BinarySearch(p.matches, from)
	p.matches = append(p.matches[min(firstKept, firstNew):firstNew], p.findMatches(p.searchText, from)...)
}

// search finds the lines that contain searchText, and scrolls to the first at or below the top row.
func (p *pager) search(searchText string) {
	p.searchText, p.matches, p.currentMatch = searchText, p.findMatches(searchText, 0), p.top.line-1
	p.nextMatch(1)
}

// nextMatch scrolls to the next match if direction is 1, or to the previous one if it is -1.
func (p *pager) nextMatch(direction int) {
	if len(p.matches) == 0 {
		return
	}
	index, _ := slices.BinarySearch(p.matches, p.currentMatch+boolToInt(direction > 0))
	p.currentMatch = p.matches[(index-boolToInt(direction < 0)+len(p.matches))%len(p.matches)]
	row := slices.IndexFunc(p.wrapLine(p.currentMatch), func(l line) bool {
		return slices.ContainsFunc(l, func(s span) bool { return s.style != plain })
	})
	p.top, p.scrolled = p.offsetPosition(position{p.currentMatch, max(row, 0)}, -p.view.h/3), true
}

func (p *pager) scroll(rows int) {
	end := p.lastPageTop()
	switch {
	case rows > p.view.h:
		p.top = end
	case rows < -p.view.h:
		p.top = position{line: p.firstLine}
	default:
		p.top = p.offsetPosition(p.top, rows)
	}
	p.scrolled = p.top.before(end)
}

func (s position) before(other position) bool {
	return s.line < other.line || s.line == other.line && s.row < other.row
}

func (p *pager) lastPageTop() position {
	return p.offsetPosition(position{line: p.lineCount()}, -p.view.h)
}

func (p *pager) offsetPosition(from position, rows int) position {
	if from.line < p.firstLine {
		from = position{line: p.firstLine}
	}
	from.row += rows
	for from.row < 0 && from.line > p.firstLine {
		from.line--
		from.row += len(p.wrapLine(from.line))
	}
	for from.line < p.lineCount() && from.row >= len(p.wrapLine(from.line)) {
		from.row -= len(p.wrapLine(from.line))
		from.line++
	}
	from.row = max(from.row, 0)
	return from
}

// wrapLine returns the screen rows of line n, with search matches highlighted.
func (p *pager) wrapLine(n int) []line {
	displayed := p.displayLine(n)
	// ToLower maps one rune to one rune, so rune indexes are the same in both strings.
	lower, searchText := []rune(strings.ToLower(displayed)), []rune(strings.ToLower(p.searchText))
	matchStyle := warn | inverse
	if n == p.currentMatch {
		matchStyle = accent | inverse | bold
	}
	rows := []line{nil}
	x, index, markedUntil := 0, 0, 0
	for glyph, width := range p.view.glyphs(displayed) {
		if x+width > p.view.w && x > 0 {
			rows, x = append(rows, nil), 0
		}
		if len(searchText) > 0 && slices.Equal(lower[min(index, len(lower)):min(index+len(searchText), len(lower))], searchText) {
			markedUntil = index + len(searchText)
		}
		textStyle := plain
		if index < markedUntil {
			textStyle = matchStyle
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], textStyle.span(glyph))
		x, index = x+width, index+utf8.RuneCountInString(glyph)
	}
	return rows
}

func (p *pager) draw(a area) {
	var numbers area
	if a.w >= 40 {
		numbers, a = a.splitX(max(3, len(strconv.Itoa(p.lineCount()))) + 2)
		numbers.w -= 2
	}
	p.view = a
	p.top = p.offsetPosition(p.top, 0)
	if !p.scrolled || !p.top.before(p.lastPageTop()) {
		p.top = p.lastPageTop()
	}
	y := -p.top.row
	for n := p.top.line; n < p.lineCount() && y < a.h; n++ {
		numbers.drawTextRight(y, muted.spanf("%d", n+1))
		for _, row := range p.wrapLine(n) {
			a.drawText(0, y, row...)
			y++
		}
	}
}

func (p *pager) searchStatus() span {
	index, found := slices.BinarySearch(p.matches, p.currentMatch)
	switch {
	case p.searchText == "":
		return span{}
	case len(p.matches) == 0:
		return danger.spanf("/%s: no match", p.searchText)
	case !found:
		return warn.spanf("/%s: %d lines", p.searchText, len(p.matches))
	}
	return warn.spanf("/%s: %d of %d", p.searchText, index+1, len(p.matches))
}
