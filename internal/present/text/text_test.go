package text

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sched/sched/internal/test/proptest"
)

func TestControlsAreShownAsEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, block string }{
		{"plain 备份 🙂", "plain 备份 🙂", "plain 备份 🙂"},
		{"a\nb\tc", `a\nb\tc`, "a\nb\tc"},
		{"\x1b]0;title\a", `\x1b]0;title\a`, `\x1b]0;title\a`},
		{"over\rwrite\x7f", `over\rwrite\x7f`, `over\rwrite\x7f`},
		{"\u009b2J", `\u009b2J`, `\u009b2J`},
		{"\x9b2J\xff", `\x9b2J\xff`, `\x9b2J\xff`},
		{"a\u202eb\u2028", `a\u202eb\u2028`, `a\u202eb\u2028`},
		{"\ufffd", "\ufffd", "\ufffd"},
	} {
		if line, block := SanitizeLine(c.in), SanitizeText(c.in); line != c.line || block != c.block {
			t.Errorf("%q gives %q and %q, expected %q and %q", c.in, line, block, c.line, c.block)
		}
	}
}

func TestWriterIgnoresChunkBoundaries(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "\r", "\n", "\r\n", "\x1b[2J", "é", "备", "🙂", "\u009b", "\xf0\x9f", "\xe5", "\x80"})
	proptest.Check(t, func(t *rapid.T) {
		whole := strings.Join(rapid.SliceOf(parts).Draw(t, "text"), "")
		var got strings.Builder
		w := NewWriter(&got)
		for rest := whole; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			if _, err := w.Write([]byte(rest[:n])); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		if expected := SanitizeText(strings.ReplaceAll(whole, "\r\n", "\n")); got.String() != expected {
			t.Fatalf("got %q, expected %q", got.String(), expected)
		}
		if !utf8.ValidString(got.String()) || strings.ContainsAny(got.String(), "\r\x1b\u009b") {
			t.Fatalf("%q is not sanitized", got.String())
		}
	})
}

func TestFormatDuration(t *testing.T) {
	const day = 24 * time.Hour
	for d, expected := range map[time.Duration]string{
		0: "0ms", 12 * time.Millisecond: "12ms", time.Second: "1s", 1590 * time.Millisecond: "1.5s",
		-42 * time.Second: "42s", time.Minute: "1m", 185 * time.Second: "3m05s", time.Hour - 1: "59m59s",
		130 * time.Minute: "2h10m", 4*day + 3*time.Hour: "4d3h", 10 * day: "10d", 742 * day: "2y12d",
	} {
		if got := FormatDuration(d); got != expected {
			t.Errorf("FormatDuration(%v) = %q, expected %q", d, got, expected)
		}
	}
}

func TestTimes(t *testing.T) {
	now := time.Date(2027, 3, 1, 9, 0, 0, 0, time.FixedZone("CET", 3600))
	for _, c := range [][2]string{
		{FormatRelative(now, now), "now"},
		{FormatRelative(now.Add(90*time.Second), now), "in 1m30s"},
		{FormatRelative(now.Add(-2*time.Hour), now), "2h ago"},
		{FormatRelative(now.AddDate(400, 0, 10), now), "in 400y"},
		{FormatTimestamp(now), "Mon 2027-03-01 09:00:00 CET"},
		{FormatShortTime(now.Add(time.Hour).UTC(), now), "10:00:00"},
		{FormatShortTime(now.Add(-10*time.Hour), now), "Feb 28 23:00:00"},
		{FormatShortTime(now.AddDate(1, 0, 0), now), "2028-03-01 09:00:00"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, expected %q", c[0], c[1])
		}
	}
}

func TestAmounts(t *testing.T) {
	for _, c := range [][2]string{
		{Plural(0, "job"), "0 jobs"},
		{Plural(1, "job"), "1 job"},
		{FormatBytes(1023), "1023 B"},
		{FormatBytes(1536), "1.5 KiB"},
		{FormatBytes(1<<20 - 1), "1 MiB"},
		{FormatBytes(20 << 30), "20 GiB"},
		{Summarize([]string{"a", "b"}), "a, b"},
		{Summarize(strings.Fields("a b c d e f g")), "a, b, c, d, e and 2 more"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, expected %q", c[0], c[1])
		}
	}
}
