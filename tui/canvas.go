package tui

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/present/text"
)

// span is text in one style. The text is sanitized when it is drawn.
type span struct {
	text  string
	style style
}

type line []span

func (s style) span(text string) span { return span{text, s} }

func (s style) spanf(format string, args ...any) span { return span{fmt.Sprintf(format, args...), s} }

// widthMeasurer measures text with the terminal's width method.
type widthMeasurer struct{ method ansi.Method }

// glyphs yields each sanitized grapheme cluster of s and its width.
func (r widthMeasurer) glyphs(s string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for rest := text.SanitizeLine(s); rest != ""; {
			glyph, width := rest[:1], 1
			if rest[0] >= utf8.RuneSelf || len(rest) > 1 && rest[1] >= utf8.RuneSelf {
				glyph, width = ansi.FirstGraphemeCluster(rest, r.method)
			}
			rest = rest[len(glyph):]
			if width > 0 && !yield(glyph, width) {
				return
			}
		}
	}
}

// maxMeasuredWidth exceeds any terminal width. Measuring stops at this value.
const maxMeasuredWidth = 2000

func (r widthMeasurer) width(spans ...span) (total int) {
	for _, s := range spans {
		for _, width := range r.glyphs(s.text) {
			total += width
			if total >= maxMeasuredWidth {
				return total
			}
		}
	}
	return total
}

// wrap breaks s into lines of at most width columns, at word boundaries if possible.
func (r widthMeasurer) wrap(s string, width int) []string {
	return strings.Split(r.method.Wrap(text.SanitizeText(expandTabs(s)), max(width, 1), ""), "\n")
}

// cell is one terminal cell. The continuation cells of a wide glyph have empty text.
//
// lipgloss.Canvas is not used because filling and rendering a 200x50 frame takes three times the CPU time (2.7 ms
// instead of 0.9 ms), and each key press and refresh draws a frame.
type cell span

// area is a rectangle of the cell buffer. All drawing is clipped to it.
type area struct {
	widthMeasurer
	cells  []cell
	stride int
	x, y   int
	w, h   int
}

func newCanvas(width, height int, r widthMeasurer) area {
	a := area{widthMeasurer: r, cells: make([]cell, width*height), stride: width, w: width, h: height}
	a.clear()
	return a
}

// subarea returns the given rectangle, relative to a and clipped to it.
func (a area) subarea(x, y, w, h int) area {
	x, y = clamp(x, 0, a.w), clamp(y, 0, a.h)
	a.x, a.y, a.w, a.h = a.x+x, a.y+y, clamp(w, 0, a.w-x), clamp(h, 0, a.h-y)
	return a
}

func clamp(n, minimum, maximum int) int { return max(minimum, min(n, maximum)) }

func (a area) row(y int) area { return a.subarea(0, y, a.w, boolToInt(y >= 0)) }

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (a area) splitY(y int) (top, bottom area) {
	return a.subarea(0, 0, a.w, y), a.subarea(0, y, a.w, a.h)
}

func (a area) splitX(x int) (left, right area) {
	return a.subarea(0, 0, x, a.h), a.subarea(x, 0, a.w, a.h)
}

func (a area) inset(x, y int) area { return a.subarea(x, y, a.w-2*x, a.h-2*y) }

func (a area) center(w, h int) area { return a.subarea((a.w-w)/2, (a.h-h)/2, w, h) }

// setCell writes glyph at x, y, and erases any wide glyph that it partly overwrites.
func (a area) setCell(x, y int, glyph span, width int) {
	if x < 0 || y < 0 || x+width > a.w || y >= a.h {
		return
	}
	row := a.cells[(a.y+y)*a.stride:][:a.stride]
	x += a.x
	for left := x; row[left].text == "" && left > 0; left-- {
		if row[left-1].text != "" {
			for ; left <= x; left++ {
				row[left-1].text = " "
			}
			break
		}
	}
	for right := x + width; right < len(row) && row[right].text == ""; right++ {
		row[right].text = " "
	}
	for i := range width {
		row[x+i], glyph.text = cell(glyph), ""
	}
}

// fill covers the area with glyph, which must be one column wide.
func (a area) fill(glyph span) {
	for y := range a.h {
		for x := range a.w {
			a.setCell(x, y, glyph, 1)
		}
	}
}

func (a area) clear() { a.fill(plain.span(" ")) }

func (a area) restyle(change func(style) style) {
	for y := range a.h {
		for x := range a.w {
			c := &a.cells[(a.y+y)*a.stride+a.x+x]
			c.style = change(c.style)
		}
	}
}

func (a area) highlight() { a.restyle(func(s style) style { return s | selected }) }

func (a area) dim() { a.restyle(func(style) style { return border }) }

// drawText draws spans at x, y and returns the next column. Text that does not fit ends in an ellipsis.
func (a area) drawText(x, y int, spans ...span) int {
	if y < 0 || y >= a.h || x >= a.w {
		return x
	}
	for _, s := range spans {
		for glyph, width := range a.glyphs(s.text) {
			if x+width > a.w {
				a.setCell(min(x, a.w-1), y, s.style.span("…"), 1)
				return a.w
			}
			a.setCell(x, y, s.style.span(glyph), width)
			x += width
		}
	}
	return x
}

// drawTextRight draws spans right-aligned in row y, and returns their first column.
func (a area) drawTextRight(y int, spans ...span) int {
	x := max(0, a.w-a.width(spans...))
	a.drawText(x, y, spans...)
	return x
}

// truncateMiddle fits a multi-word name to the area by removing its middle, because related jobs often share a
// prefix.
func (a area) truncateMiddle(name string) string {
	name = text.SanitizeLine(name)
	excess := a.method.StringWidth(name) - a.w
	if excess <= 0 || a.w < 5 || !strings.ContainsAny(name, "-_.") {
		return name
	}
	head := a.method.Truncate(name, a.w*2/5, "")
	tail := a.method.TruncateLeft(name, a.method.StringWidth(head)+excess+1, "")
	return a.method.Truncate(head+"…"+tail, a.w, "")
}

// render returns the cell buffer as text with escape sequences.
func (a area) render(t *theme) string {
	var out strings.Builder
	out.Grow(2 * len(a.cells))
	for y := range a.h {
		if y > 0 {
			out.WriteByte('\n')
		}
		current := plain
		for _, c := range a.cells[y*a.stride:][:a.stride] {
			if c.style != current {
				out.WriteString(t.sequence(c.style))
				current = c.style
			}
			out.WriteString(c.text)
		}
		if current != plain {
			out.WriteString(ansi.ResetStyle)
		}
	}
	return out.String()
}

// expandTabs replaces each tab with spaces up to the next tab tabWidth.
func expandTabs(s string) string {
	const tabWidth = 8
	if !strings.Contains(s, "\t") {
		return s
	}
	var out strings.Builder
	for row := range strings.Lines(s) {
		parts := strings.Split(row, "\t")
		for _, part := range parts[:len(parts)-1] {
			out.WriteString(part + strings.Repeat(" ", tabWidth-ansi.StringWidth(part)%tabWidth))
		}
		out.WriteString(parts[len(parts)-1])
	}
	return out.String()
}
