package console

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/present/text"
)

const (
	columnGap = 2
	// rowsPerPage is the number of rows that are measured before any is written.
	rowsPerPage = 1000
	// optionalDropWidth is the width to which columns shrink before an Optional column is dropped.
	optionalDropWidth = 18
	// minorDropWidth is the width to which columns shrink before a Minor column is dropped.
	minorDropWidth = 8
	minColumnWidth = 3
)

// Column defines a table column.
type Column struct {
	Title      string
	AlignRight bool
	// NoTruncate columns are truncated only after all others.
	NoTruncate bool
	// Optional columns are dropped, last first, from a narrow terminal.
	Optional bool
	// Minor columns are dropped, last first, if the others would be narrower than minorDropWidth.
	Minor bool
	// OmitEmpty columns are dropped if all their cells are empty.
	OmitEmpty bool
}

// Cell is one value of a row. The table sanitizes its text.
type Cell struct {
	Text  string
	Style Style
}

// Text makes a cell with no style.
func Text(text string) Cell { return Cell{Text: text} }

// Table writes aligned columns, truncated to fit a terminal and complete in a pipe. It buffers one page of rows.
type Table struct {
	stream        *Stream
	columns       []Column
	widths        []int // maximum cell width so far, excluding titles
	cells         []Cell
	headerWritten bool
}

// NewTable starts a table. One with no rows writes nothing.
func NewTable(stream *Stream, columns ...Column) *Table {
	return &Table{stream: stream, columns: columns, widths: make([]int, len(columns))}
}

// AddRow adds a row with one cell for each column.
func (t *Table) AddRow(cells ...Cell) {
	if len(t.cells) == rowsPerPage*len(t.columns) {
		t.writePage(false)
	}
	for i := range t.columns {
		cell := Cell{text.SanitizeLine(cells[i].Text), cells[i].Style}
		t.widths[i] = max(t.widths[i], Width(cell.Text))
		t.cells = append(t.cells, cell)
	}
}

// Flush writes the remaining rows.
func (t *Table) Flush() {
	if len(t.cells) > 0 {
		t.writePage(true)
	}
}

func (t *Table) writePage(isLastPage bool) {
	widths := make([]int, len(t.columns)) // zero drops a column
	titles := make([]Cell, len(t.columns))
	for i, column := range t.columns {
		titles[i] = Cell{column.Title, Faint}
		if unused := column.OmitEmpty && t.widths[i] == 0 && isLastPage && !t.headerWritten; !unused {
			widths[i] = max(t.widths[i], Width(column.Title), 1)
		}
	}
	if t.stream.Terminal {
		t.fitWidths(widths)
	}
	var page strings.Builder
	if !t.headerWritten {
		page.WriteString(t.formatRow(titles, widths))
	}
	for row := range slices.Chunk(t.cells, len(t.columns)) {
		page.WriteString(t.formatRow(row, widths))
	}
	t.stream.Printf("%s", page.String())
	t.cells, t.headerWritten = t.cells[:0], true
}

func (t *Table) fitWidths(widths []int) {
	canTruncate := func(c Column) bool { return !c.NoTruncate }
	drop := func(minWidth int, include func(Column) bool) {
		for i := len(widths) - 1; i >= 0 && !t.shrinkColumns(slices.Clone(widths), minWidth, canTruncate); i-- {
			if include(t.columns[i]) {
				widths[i] = 0
			}
		}
	}
	drop(optionalDropWidth, func(c Column) bool { return c.Optional })
	drop(minorDropWidth, func(c Column) bool { return c.Minor })
	if !t.shrinkColumns(widths, 2*minColumnWidth, canTruncate) {
		t.shrinkColumns(widths, minColumnWidth, func(Column) bool { return true })
	}
}

// shrinkColumns narrows the widest columns selected by include, down to minWidth, and reports whether the table
// fits.
func (t *Table) shrinkColumns(widths []int, minWidth int, include func(Column) bool) bool {
	excess := -columnGap - t.stream.Width
	for i := range widths {
		widths[i] = min(widths[i], t.stream.Width)
		if widths[i] > 0 {
			excess += widths[i] + columnGap
		}
	}
	for ; excess > 0; excess-- {
		widestIndex := -1
		for i, width := range widths {
			if width > minWidth && include(t.columns[i]) && (widestIndex < 0 || width >= widths[widestIndex]) {
				widestIndex = i
			}
		}
		if widestIndex < 0 {
			return false
		}
		widths[widestIndex]--
	}
	return true
}

func (t *Table) formatRow(row []Cell, widths []int) string {
	var line strings.Builder
	for i, cell := range row {
		if widths[i] == 0 {
			continue
		}
		size := Width(cell.Text)
		if size > widths[i] {
			cell.Text = ansi.Truncate(cell.Text, widths[i], "…")
			size = Width(cell.Text)
		}
		leftPadding := 0
		if t.columns[i].AlignRight {
			leftPadding = widths[i] - size
		}
		line.WriteString(strings.Repeat(" ", leftPadding))
		line.WriteString(t.stream.Colorize(cell.Style, cell.Text))
		line.WriteString(strings.Repeat(" ", widths[i]-size-leftPadding+columnGap))
	}
	return strings.TrimRight(line.String(), " ") + "\n"
}
