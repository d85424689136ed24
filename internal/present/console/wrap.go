package console

import (
	"slices"
	"strings"

	"github.com/sched/sched/internal/present/text"
)

const minWrapWidth = 20

// PrintWrapped writes prefix and text with a hanging indent. On a terminal it wraps text at spaces.
func (s *Stream) PrintWrapped(prefix, text string) {
	indent := Width(prefix)
	if s.Terminal {
		text = wrap(text, max(s.Width-indent, minWrapWidth))
	}
	s.Printf("%s\n", strings.TrimRight(prefix+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent)), " "))
}

// splitPhrases splits line at spaces. Single-quoted text and a trailing sched command stay unsplit if they fit in
// width, so that they can be copied.
func splitPhrases(line string, width int) (phrases []string) {
	for words := strings.Split(line, " "); len(words) > 0; {
		n := 1
		if strings.HasPrefix(words[0], "'") {
			n = max(slices.IndexFunc(words[:min(len(words), width)], func(word string) bool { return strings.Contains(word[min(1, len(word)):], "'") })+1, 1)
		} else if words[0] == "sched" && len(phrases) > 0 && strings.HasSuffix(phrases[len(phrases)-1], ":") {
			n = min(len(words), width)
		}
		phrase := strings.Join(words[:n], " ")
		if Width(phrase) > width {
			phrase, n = words[0], 1
		}
		phrases, words = append(phrases, phrase), words[n:]
	}
	return phrases
}

// wrap breaks at spaces alone: ansi.Wordwrap also breaks at hyphens, which
// would split flags and dates.
func wrap(text string, width int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		column := 0
		for i, word := range splitPhrases(line, width) {
			size := Width(word)
			switch {
			case i == 0:
			case size > 0 && column+1+size > width:
				out.WriteByte('\n')
				column = 0
			default:
				out.WriteByte(' ')
				column++
			}
			out.WriteString(word)
			column += size
		}
	}
	return out.String()
}

// Field is a labelled value.
type Field struct {
	Label string
	Cell
}

// PrintFields writes one field per line, sanitized and not truncated. It omits fields with empty text.
func (s *Stream) PrintFields(indent string, fields ...Field) {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Text == "" })
	width := 0
	for _, field := range fields {
		width = max(width, Width(field.Label))
	}
	for _, field := range fields {
		s.PrintWrapped(indent+Pad(s.Colorize(Faint, field.Label), width+columnGap), s.Colorize(field.Style, text.SanitizeText(field.Text)))
	}
}
