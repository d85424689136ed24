package tui

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

// input is a single-line editor. Unlike Bubbles' textinput, it preserves newlines, tabs and invalid UTF-8, and
// does not search for clipboard programs at startup.
type input struct {
	// before and after are the text on each side of the cursor.
	before, after string
}

func newInput(value string) input { return input{before: value} }

func (in *input) value() string { return in.before + in.after }

// edit applies a key or a paste, and reports whether the value changed.
func (in *input) edit(msg tea.Msg) bool {
	previousValue := in.value()
	switch msg := msg.(type) {
	case tea.PasteMsg:
		pasted := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(msg.Content)
		in.before += strings.TrimRight(pasted, "\n")
	case tea.KeyPressMsg:
		in.handleKey(msg)
	}
	return in.value() != previousValue
}

func (in *input) handleKey(msg tea.KeyPressMsg) {
	offset := len(in.before)
	_, previousSize := utf8.DecodeLastRuneInString(in.before)
	_, nextSize := utf8.DecodeRuneInString(in.after)
	switch msg.String() {
	case "left", "ctrl+b":
		in.moveTo(offset - previousSize)
	case "right", "ctrl+f":
		in.moveTo(offset + nextSize)
	case "alt+left", "ctrl+left", "alt+b":
		in.moveTo(in.wordStart())
	case "alt+right", "ctrl+right", "alt+f":
		in.moveTo(in.wordEnd())
	case "home", "ctrl+a":
		in.moveTo(0)
	case "end", "ctrl+e":
		in.moveTo(offset + len(in.after))
	case "backspace", "ctrl+h":
		in.before = in.before[:offset-previousSize]
	case "delete", "ctrl+d":
		in.after = in.after[nextSize:]
	case "ctrl+w", "alt+backspace":
		in.before = in.before[:in.wordStart()]
	case "ctrl+u":
		in.before = ""
	case "ctrl+k":
		in.after = ""
	default:
		in.before += msg.Text
	}
}

func (in *input) moveTo(offset int) {
	value := in.value()
	in.before, in.after = value[:offset], value[offset:]
}

func isWordRune(r rune) bool { return !unicode.IsSpace(r) }

func (in *input) wordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(in.before, unicode.IsSpace), isWordRune))
}

func (in *input) wordEnd() int {
	return len(in.value()) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(in.after, unicode.IsSpace), isWordRune))
}

// draw draws the cursor and the text around it.
func (in *input) draw(a area) {
	from := len(in.before)
	for remaining := a.w - 3; from > 0; {
		_, size := utf8.DecodeLastRuneInString(in.before[:from])
		remaining -= a.width(plain.span(in.before[from-size : from]))
		if remaining < 0 {
			break
		}
		from -= size
	}
	after := cmp.Or(in.after, " ")
	_, cursorSize := utf8.DecodeRuneInString(after)
	a.drawText(0, 0, spanIf(from > 0, muted.span("…")), plain.span(in.before[from:]),
		inverse.span(after[:cursorSize]), plain.span(after[cursorSize:]))
}
