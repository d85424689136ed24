// Package text sanitizes user text, and formats times and quantities for display.
package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// SanitizeLine replaces control characters and invalid bytes in s with escapes, for one line of terminal output.
func SanitizeLine(s string) string { return escape(s, "") }

// SanitizeText is SanitizeLine, except that it keeps newlines and tabs.
func SanitizeText(s string) string { return escape(s, "\n\t") }

// IsControl reports whether r is a control character, a bidirectional control or a line or paragraph separator.
func IsControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escape(s, allowed string) string {
	needsEscape := func(r rune) bool { return r == utf8.RuneError || IsControl(r) && !strings.ContainsRune(allowed, r) }
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if needsEscape(r) {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// FormatDuration formats the magnitude of d in at most two units: 12ms, 1.5s, 42s, 3m05s, 2h10m, 4d3h, 2y12d.
func FormatDuration(d time.Duration) string {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	formatTwoUnits := func(large, small time.Duration, format string) string {
		formatted := fmt.Sprintf(format, d/large, d%large/small)
		if d%large/small == 0 {
			return formatted[:strings.IndexFunc(formatted, unicode.IsLetter)+1]
		}
		return formatted
	}
	switch d = d.Abs(); {
	case d < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	case d < 10*time.Second:
		return strconv.FormatFloat(d.Truncate(100*time.Millisecond).Seconds(), 'f', -1, 64) + "s"
	case d < time.Minute:
		return strconv.Itoa(int(d.Seconds())) + "s"
	case d < time.Hour:
		return formatTwoUnits(time.Minute, time.Second, "%dm%02ds")
	case d < day:
		return formatTwoUnits(time.Hour, time.Minute, "%dh%02dm")
	case d < year:
		return formatTwoUnits(day, time.Hour, "%dd%dh")
	}
	return formatTwoUnits(year, day, "%dy%dd")
}

// FormatRelative formats t relative to now: "in 3m05s", "2h10m ago" or "now".
func FormatRelative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d.Abs() < 100*time.Millisecond:
		return "now"
	case d == math.MaxInt64: // the Duration overflowed
		return "in " + strconv.Itoa(t.Year()-now.Year()) + "y"
	case d > 0:
		return "in " + FormatDuration(d)
	default:
		return FormatDuration(d) + " ago"
	}
}

// FormatTimestamp formats t in its own zone: "Mon 2027-03-01 09:00:00 CET".
func FormatTimestamp(t time.Time) string { return t.Format("Mon 2006-01-02 15:04:05 MST") }

// FormatShortTime formats t in the zone of now, omitting the parts of the date that equal those of now.
func FormatShortTime(t, now time.Time) string {
	switch t = t.In(now.Location()); {
	case t.Year() != now.Year():
		return t.Format(time.DateTime)
	case t.YearDay() != now.YearDay():
		return t.Format("Jan 2 15:04:05")
	}
	return t.Format(time.TimeOnly)
}

// Plural returns n and noun, as in "1 job" or "3 jobs".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// FormatBytes formats n bytes with at most one decimal: 512 B, 1.5 KiB, 20 MiB.
func FormatBytes(n int64) string {
	amount, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if amount >= 1023.95 {
			amount, unit = amount/1024, larger
		}
	}
	return strings.TrimSuffix(strconv.FormatFloat(amount, 'f', 1, 64), ".0") + " " + unit
}

// Summarize joins the first five names and appends the count of the others.
func Summarize(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
