package cronexpr

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// field is a position in the longest form of an expression.
type field uint8

const (
	second field = iota
	minute
	hour
	dayOfMonth
	month
	dayOfWeek
	year
	numFields
)

var fieldNames = [numFields]string{"second", "minute", "hour", "day of month", "month", "day of week", "year"}

// fieldTexts holds the text of each field, empty for one that is not written.
type fieldTexts [numFields]string

func (t fieldTexts) String() string { return strings.TrimSpace(strings.Join(t[:], " ")) }

// withField returns the expression that has one field replaced.
func (t fieldTexts) withField(f field, text string) string {
	t[f] = text
	return t.String()
}

// offset returns the byte offset of field f in t.String().
func (t *fieldTexts) offset(f field) int {
	n := 0
	for _, text := range t[:f] {
		if text != "" {
			n += len(text) + 1
		}
	}
	return n
}

// split stores the fields of text and returns their count. plain is set if text is printable ASCII with single
// spaces and needs no normalisation.
func (t *fieldTexts) split(text string) (count int, plain bool) {
	plain = true
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) {
			if c := text[i]; c-'!' <= '~'-'!' {
				continue
			} else if c != ' ' {
				plain = false
				continue
			}
		}
		if i == start {
			plain = false
		} else {
			if count < len(t) {
				t[count] = text[start:i]
			}
			count++
		}
		start = i + 1
	}
	if count == 5 {
		t[second], t[minute], t[hour], t[dayOfMonth], t[month], t[dayOfWeek] = "", t[0], t[1], t[2], t[3], t[4]
	}
	return count, plain
}

// normalise converts full-width characters, dashes and Unicode spaces to ASCII.
func normalise(expr string) string {
	ascii := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Pd, r) || r == '−' {
			return '-'
		}
		return r
	}, width.Fold.String(expr))
	return strings.Join(strings.Fields(ascii), " ")
}

// FieldCount returns the number of blank-separated fields in expr, valid or not.
// A macro such as @daily is one field.
func FieldCount(expr string) int {
	count := 0
	for range strings.FieldsSeq(expr) {
		count++
	}
	return count
}

var macros = [...]struct{ name, fields string }{
	{"@yearly", "0 0 1 1 *"},
	{"@annually", "0 0 1 1 *"},
	{"@monthly", "0 0 1 * *"},
	{"@weekly", "0 0 * * SUN"},
	{"@daily", "0 0 * * *"},
	{"@midnight", "0 0 * * *"},
	{"@hourly", "0 * * * *"},
}

// expand stores the fields of macro in t, and reports whether macro is known.
func (t *fieldTexts) expand(macro string, d Dialect) bool {
	for _, m := range macros {
		if len(macro) == len(m.name) && strings.EqualFold(macro, m.name) {
			t.split(m.fields)
			if d != Unix {
				t[second] = "0"
			}
			return true
		}
	}
	return false
}

// fieldTexts splits the text again: only descriptions need it, so it is not kept.
func (s *Schedule) fieldTexts() fieldTexts {
	var t fieldTexts
	if !t.expand(s.text, s.dialect) {
		t.split(s.text)
	}
	return t
}

// startsWithStar reports whether text starts with *, or with the equivalent ? or /.
func startsWithStar(text string) bool { return text[0] == '*' || text[0] == '?' || text[0] == '/' }

func isUnrestricted(text string) bool { return text == "*" || text == "?" }

func isWildcardText(text string) bool { return startsWithStar(text) || strings.HasPrefix(text, "0/") }
