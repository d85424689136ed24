package tui

import "slices"

// column defines one column of a table with rows of type T.
type column[T any] struct {
	title string
	// Below minWidth the column is dropped. Unless fixed is set, it grows to fit its cells, up to a nonzero
	// maxWidth.
	minWidth, maxWidth int
	fixed              bool
	alignRight         bool
	// Columns with the highest dropPriority are dropped first. Zero means never.
	dropPriority int
	cell         func(T) line
}

type table[T any] struct {
	columns []column[T]
	widths  []int
	gap     int
}

// fitTable computes column widths for a. It omits columns that are empty in every row.
func fitTable[T any](a area, rows []T, columns ...column[T]) table[T] {
	t := table[T]{gap: 1 + boolToInt(a.w >= 60)}
	var preferredWidths []int
	for _, c := range columns {
		preferredWidth := 0
		for _, row := range rows {
			preferredWidth = max(preferredWidth, a.width(c.cell(row)...))
			if c.fixed && preferredWidth > 0 {
				preferredWidth = c.minWidth
				break
			}
		}
		if preferredWidth > 0 {
			preferredWidth = max(preferredWidth, len(c.title))
			if c.maxWidth > 0 {
				preferredWidth = min(preferredWidth, c.maxWidth)
			}
			t.columns, t.widths = append(t.columns, c), append(t.widths, min(preferredWidth, c.minWidth))
			preferredWidths = append(preferredWidths, preferredWidth)
		}
	}
	for t.totalWidth() > a.w {
		dropIndex := 0
		for i, c := range t.columns {
			if c.dropPriority >= t.columns[dropIndex].dropPriority {
				dropIndex = i
			}
		}
		if t.columns[dropIndex].dropPriority == 0 {
			t.widths[slices.Index(t.widths, slices.Max(t.widths))]--
			if slices.Max(t.widths) <= 0 {
				break
			}
			continue
		}
		t.columns, t.widths = slices.Delete(t.columns, dropIndex, dropIndex+1), slices.Delete(t.widths, dropIndex, dropIndex+1)
		preferredWidths = slices.Delete(preferredWidths, dropIndex, dropIndex+1)
	}
	for i, preferredWidth := range preferredWidths {
		t.widths[i] += clamp(a.w-t.totalWidth(), 0, preferredWidth-t.widths[i])
	}
	if len(t.columns) > 1 {
		t.gap += clamp((a.w-t.totalWidth())/(len(t.columns)-1), 0, 1)
	}
	return t
}

func (t table[T]) totalWidth() int { return sum(t.widths) + t.gap*(len(t.widths)-1) }

func (t table[T]) drawCells(a area, cell func(column[T]) line) {
	x := 0
	for i, c := range t.columns {
		if cellArea := a.subarea(x, 0, t.widths[i], 1); c.alignRight {
			cellArea.drawTextRight(0, cell(c)...)
		} else {
			cellArea.drawText(0, 0, cell(c)...)
		}
		x += t.widths[i] + t.gap
	}
}

// drawTitles draws the header row if a is tall enough, and returns the remaining area.
func (t table[T]) drawTitles(a area) area {
	if a.h < minHeightForTitles {
		return a
	}
	t.drawCells(a, func(c column[T]) line { return line{muted.span(c.title)} })
	_, rest := a.splitY(1)
	return rest
}

const minHeightForTitles = 4

func (t table[T]) drawRows(a area, rows []T) {
	for y, row := range rows[:min(len(rows), a.h)] {
		t.drawCells(a.row(y), func(c column[T]) line { return c.cell(row) })
	}
}

// drawList draws as many rows as fit, without a header or selection.
func drawList[T any](a area, rows []T, columns ...column[T]) {
	rows = rows[:min(len(rows), a.h)]
	fitTable(a, rows, columns...).drawRows(a, rows)
}

// highlightRow highlights a row of a panel and draws a marker in its left margin.
func highlightRow(row area) {
	if row.h == 0 || row.x == 0 {
		return
	}
	row.x, row.w = row.x-1, min(row.w+2, row.stride-row.x+1)
	row.setCell(0, 0, accent.span("▌"), 1)
	row.highlight()
}
