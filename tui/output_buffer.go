package tui

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/sched/sched/internal/present/text"
)

const (
	// maxLineBytes is the length at which a long line is split.
	maxLineBytes = 4096
	// maxBufferBytes limits the size of an outputBuffer, counting lineOverheadBytes for each line.
	maxBufferBytes    = 16 << 20
	lineOverheadBytes = 16
)

// outputBuffer holds the last lines of a run's output. Line numbers do not change when old lines are evicted.
type outputBuffer struct {
	// firstLine is the number of lines[0].
	firstLine int
	lines     []string
	size      int
	// partial is the unterminated last line. CR also ends a line; afterCR makes CRLF a single terminator.
	partial []byte
	afterCR bool
}

func (t *outputBuffer) add(data []byte) {
	for len(data) > 0 {
		if t.afterCR && data[0] == '\n' {
			data, t.afterCR = data[1:], false
			continue
		}
		remaining := maxLineBytes - len(t.partial)
		end := bytes.IndexAny(data[:min(len(data), max(remaining, 1))], "\r\n")
		switch {
		case end >= 0:
			t.partial, t.afterCR = append(t.partial, data[:end]...), data[end] == '\r'
			data = data[end+1:]
			t.endLine()
		case remaining <= 0 && (utf8.RuneStart(data[0]) || remaining < -utf8.UTFMax):
			t.endLine()
		default:
			n := clamp(remaining, 1, len(data))
			t.partial, t.afterCR, data = append(t.partial, data[:n]...), false, data[n:]
		}
	}
}

func (t *outputBuffer) endLine() {
	t.lines, t.size, t.partial = append(t.lines, string(t.partial)), t.size+len(t.partial)+lineOverheadBytes, t.partial[:0]
	for t.size > maxBufferBytes {
		t.size -= len(t.lines[0]) + lineOverheadBytes
		t.lines[0] = ""
		t.lines, t.firstLine = t.lines[1:], t.firstLine+1
	}
}

// lineCount returns the number of lines, including evicted lines and a partial one.
func (t *outputBuffer) lineCount() int { return t.firstLine + len(t.lines) + min(len(t.partial), 1) }

// displayLine returns line n, sanitized and with tabs expanded.
func (t *outputBuffer) displayLine(n int) string { return text.SanitizeLine(expandTabs(t.rawLine(n))) }

func (t *outputBuffer) rawLine(n int) string {
	n -= t.firstLine
	if n < len(t.lines) {
		return t.lines[n]
	}
	return string(t.partial)
}

// findMatches returns the numbers of the lines, starting at from, that contain searchText, ignoring case.
func (t *outputBuffer) findMatches(searchText string, from int) (found []int) {
	searchText = strings.ToLower(searchText)
	for n := max(from, t.firstLine); n < t.lineCount() && searchText != ""; n++ {
		if strings.Contains(strings.ToLower(t.rawLine(n)), searchText) {
			found = append(found, n)
		}
	}
	return found
}
