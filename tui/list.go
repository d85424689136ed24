package tui

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/service"
)

// list is a selection in a window of a list of any length. The selection is stored as a key, so it follows its
// item when rows are added or removed.
type list[T any, K comparable] struct {
	service.Window[T]
	rowKey func(T) K
	// cursor is the selection, as sent in the next request.
	cursor service.Cursor[K]
	// jumpPending is true while cursor is outside the window.
	jumpPending bool
	// offset is the screen row of the selection, and pageHeight the number of visible rows.
	offset, pageHeight int
}

func (l *list[T, K]) current() (row T, ok bool) {
	if len(l.Rows) == 0 {
		return row, false
	}
	return l.Rows[l.CursorIndex], true
}

// isFollowing reports whether the selection tracks the first row instead of a key.
func (l *list[T, K]) isFollowing() bool { return l.cursor == service.Cursor[K]{} }

// jumpTo selects cursor, which the next window will contain.
func (l *list[T, K]) jumpTo(cursor service.Cursor[K]) { l.cursor, l.jumpPending = cursor, true }

func (l *list[T, K]) indexOf(rows []T, k K) int {
	return slices.IndexFunc(rows, func(row T) bool { return l.rowKey(row) == k })
}

// applyWindow stores the window fetched for request, unless the selection has since moved outside it.
func (l *list[T, K]) applyWindow(window service.Window[T], request service.Cursor[K]) {
	if request != l.cursor {
		window.CursorIndex = l.indexOf(window.Rows, l.cursor.Key)
		if window.CursorIndex < 0 {
			return
		}
	}
	l.Window, l.jumpPending = window, false
	if row, ok := l.current(); ok && !l.isFollowing() {
		l.cursor = service.Cursor[K]{Key: l.rowKey(row)}
	}
}

// setRows replaces all rows of a list that is not paginated.
func (l *list[T, K]) setRows(rows []T) {
	index := l.indexOf(rows, l.cursor.Key)
	if index < 0 {
		index = clamp(l.CursorIndex, 0, len(rows)-1)
	}
	l.applyWindow(service.Window[T]{Rows: rows, CursorIndex: index}, l.cursor)
}

// pinSelection sets the cursor to the key of the selected row.
func (l *list[T, K]) pinSelection() {
	if row, ok := l.current(); ok && !l.jumpPending {
		l.cursor = service.Cursor[K]{Key: l.rowKey(row)}
	}
}

// handleKey moves the selection, and reports whether msg was a movement key.
func (l *list[T, K]) handleKey(k *keyMap, msg tea.KeyPressMsg) bool {
	delta, isMove := k.scrollDelta(msg, l.pageHeight)
	switch {
	case !isMove:
		return false
	case key.Matches(msg, k.top) && l.HasPrevious:
		l.jumpTo(service.Cursor[K]{})
	case key.Matches(msg, k.bottom) && l.HasNext:
		l.jumpTo(service.Cursor[K]{Last: true})
	default:
		index := clamp(l.CursorIndex+delta, 0, len(l.Rows)-1)
		delta, l.CursorIndex = index-l.CursorIndex, index
		l.pinSelection()
		if index == 0 && !l.HasPrevious {
			l.cursor = service.Cursor[K]{}
		}
	}
	l.offset = clamp(l.offset+delta, 0, l.pageHeight-1)
	return true
}

// visibleRows returns the rows that fit in height, and the index of the selected one.
func (l *list[T, K]) visibleRows(height int) (rows []T, index int) {
	l.pageHeight = max(height, 1)
	first := clamp(l.CursorIndex-min(l.offset, l.pageHeight-1), 0, len(l.Rows)-l.pageHeight)
	if l.cursor.Last {
		l.offset = l.pageHeight - 1
	} else {
		l.offset = l.CursorIndex - first
	}
	return l.Rows[first:min(first+l.pageHeight, len(l.Rows))], l.CursorIndex - first
}

func (l *list[T, K]) draw(a area, columns ...column[T]) {
	rows, index := l.visibleRows(a.h - boolToInt(a.h >= minHeightForTitles))
	t := fitTable(a, rows, columns...)
	body := t.drawTitles(a)
	t.drawRows(body, rows)
	if len(rows) > 0 {
		highlightRow(body.row(index))
		l.drawScrollArrows(body, index, len(rows))
	}
}

// drawScrollArrows draws an arrow on the border for each direction that has hidden rows.
func (l *list[T, K]) drawScrollArrows(body area, index, displayed int) {
	body.w = min(body.w+2, body.stride-body.x)
	if first := l.CursorIndex - index; first > 0 || l.HasPrevious {
		body.setCell(body.w-1, 0, accent.span("↑"), 1)
	}
	if l.CursorIndex-index+displayed < len(l.Rows) || l.HasNext {
		body.setCell(body.w-1, body.h-1, accent.span("↓"), 1)
	}
}
