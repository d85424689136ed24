// Package console writes color, tables, progress and JSON to a terminal or a pipe. It never queries the terminal.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// defaultWidth is used for a terminal that reports no size.
const defaultWidth = 80

// Stream is an output stream and its terminal capabilities.
type Stream struct {
	Writer   io.Writer
	Terminal bool
	// Width is the terminal width in columns.
	Width int
	Color bool

	err error
}

// Open returns a Stream for file and detects whether it is a terminal.
func Open(file *os.File, getenv func(string) string) *Stream {
	stream := &Stream{Writer: file}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return stream
	}
	if width <= 0 {
		width = defaultWidth
	}
	stream.Terminal, stream.Width = true, width
	stream.Color = getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	return stream
}

// Write saves the first error for Err, so that callers need not check each write.
func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.Writer.Write(p)
	if err != nil && s.err == nil {
		s.err = err
	}
	return n, err
}

// Err returns the first write error.
func (s *Stream) Err() error { return s.err }

// Printf writes formatted text without sanitizing it. Pass user text through text.SanitizeLine first.
func (s *Stream) Printf(format string, args ...any) { fmt.Fprintf(s, format, args...) }

// Style is an SGR color or weight. Colors come from the terminal's palette, so they suit any background.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Colorize returns text wrapped in the escape sequences for style, if s.Color is set.
func (s *Stream) Colorize(style Style, text string) string {
	if !s.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Width returns the display width of text in columns.
func Width(text string) int {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Pad appends spaces to text up to width columns.
func Pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-Width(text), 0))
}
