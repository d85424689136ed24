package cronexpr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// SyntaxError describes an invalid expression and the position of the error.
type SyntaxError struct {
	Expr   string // the normalised expression; empty if it was blank or too long
	Field  string // the name of the invalid field; empty if the whole expression is invalid
	Offset int    // the byte offset of the error in Expr
	Length int    // the length of the invalid text in bytes; 0 if text is missing
	Cause  string // what is wrong
	Fix    string // how to correct the expression
}

// Error returns one line with the field, the cause and the fix.
func (e *SyntaxError) Error() string {
	message := e.Cause + "; " + e.Fix
	if e.Field == "" {
		return message
	}
	return e.Field + " field: " + message
}

// Caret returns two lines, without a final newline: the expression, and carets under the invalid text. Unprintable
// characters are escaped, and long parts are truncated. It returns "" if Expr is empty.
func (e *SyntaxError) Caret() string {
	if e.Expr == "" {
		return ""
	}
	before := []rune(e.Expr[:e.Offset])
	if len(before) > maxQuotedRunes {
		before = append([]rune("..."), before[len(before)-maxQuotedRunes:]...)
	}
	head := escapeUnprintable(string(before))
	part := escapeUnprintable(truncate(e.Expr[e.Offset : e.Offset+e.Length]))
	tail := escapeUnprintable(truncate(e.Expr[e.Offset+e.Length:]))
	return head + part + tail + "\n" + strings.Repeat(" ", displayWidth(head)) + strings.Repeat("^", max(displayWidth(part), 1))
}

// maxQuotedRunes is the maximum number of input runes that a message quotes.
const maxQuotedRunes = 60

func truncate(text string) string {
	if runes := []rune(text); len(runes) > maxQuotedRunes {
		return string(runes[:maxQuotedRunes]) + "..."
	}
	return text
}

func escapeUnprintable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// displayWidth returns the width of printable text in a terminal.
func displayWidth(text string) int {
	n := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// AmbiguousError reports six fields that Spring and Quartz both accept but read
// differently, because they number the weekdays differently.
type AmbiguousError struct {
	Expr     string      // the normalised expression
	Readings []*Schedule // Spring, then Quartz
}

// Error returns one line with both meanings and an unambiguous form of each.
func (e *AmbiguousError) Error() string {
	var meanings, forms []string
	for _, s := range e.Readings {
		meanings = append(meanings, fmt.Sprintf("%s reads it as %q", s.dialect, s.Describe()))
		forms = append(forms, "'"+s.Named()+"'")
	}
	return fmt.Sprintf("'%s' is ambiguous: %s; write %s, or name the dialect",
		truncate(e.Expr), strings.Join(meanings, " and "), strings.Join(forms, " or "))
}
