package cronexpr

import (
	"strings"
	"testing"
)

func TestLint(t *testing.T) {
	for _, c := range []struct{ expr, message, fix string }{
		{"*/59 * * * *", "not every 59 minutes: the count starts again each hour, which leaves a gap of 1 minute", "0 * * * *"},
		{"0/7 * * * * ?", "--every 7s", "0/6 * * * * ?"},
		{"0 */5 * * *", "a gap of 4 hours", "0 */4 * * *"},
		{"0 0 1 */5 *", "a gap of 2 months", "0 0 1 */4 *"},
		{"0 0 */2 * *", "--every 2d", ""},
		{"*/90 * * * *", "only once every hour; for a steady interval use --every 90m", ""},
		{"*/120 * * * *", "larger than the minute field's range", "0 */2 * * *"},
		{"0 */48 * * *", "--every 48h", ""},
		{"5,10-20/30 * * * *", "larger than its range", "5,10 * * * *"},
		{"* */15 * * * *", "60 times in each matching minute", "0 */15 * * * *"},
		{"* 3 * * *", "60 times in each matching hour", "0 3 * * *"},
		{"* */2 * * *", "60 times", "0 */2 * * *"},
		{"* * 3 * * ?", "3600 times", "0 0 3 * * ?"},
		{"* * 1 * *", "1440 times in each matching day", "0 0 1 * *"},
		{"0 9 13 * 5", "either matches: on the 13th, and also on Fridays", "0 0 9 13 * FRI"},
		{"0 9 1-7 * 1", "either matches", "0 9 * * MON#1"},
		{"0 9 1-31 * 1", "either matches", "0 9 * * 1"},
		{"0 9 1 * 0-6", "either matches", "0 9 1 * *"},
		{"0 9 */31 * 1", "only when both match", ""},
		{"0 0 31 * *", "no 31st in February, April, June, September or November", "0 0 L * *"},
		{"0 0 15,30 * *", "no 30th in February", "0 0 15,L * *"},
		{"0 0 29 2 *", "outside leap years", "0 0 L 2 *"},
		{"0 0 31w * *", "no 31st", "0 0 LW * *"},
		{"0 0 * * 5#5", "only four", "0 0 * * FRIL"},
		{"0 0 30 2 *", "never fires: there is no 30th in February", "0 0 L 2 *"},
		{"0 0 0 1 * 2#2", "never fires: no date", ""},
	} {
		got := mustParse(t, c.expr, Auto).Lint()
		if len(got) != 1 || !strings.Contains(got[0].Message, c.message) || got[0].Fix != c.fix {
			t.Errorf("%q: got %q, expected %q with fix %q", c.expr, got, c.message, c.fix)
		}
	}
}

func TestLintAcceptsCorrectExpressions(t *testing.T) {
	for _, expr := range []string{
		"* * * * *", "* * * * * *", "*/15 * * * *", "5/15 * * * *", "*/60 * * * *", "0 */6 * * *", "0 9-17/3 * * *",
		"* 9-17 * * *", "* * * * MON-FRI", "0 0 9 13 * FRI", "0 0 31 1,3 *", "0 0 28-31 * *", "0 0 15-31 * *", "0 0 1-31/2 * *",
		"0 0 30,L * *", "0 0 1 */3 *", "0 0 5C * *", "0 0 0 1 1 ? */4", "0 0 * * 5#4,5#5", "@hourly", "@monthly",
	} {
		if got := mustParse(t, expr, Auto).Lint(); got != nil {
			t.Errorf("%q: got %q", expr, got)
		}
	}
}

func assertFixesParse(t testing.TB, s *Schedule) {
	t.Helper()
	for _, w := range s.Lint() {
		d := s.dialect
		if strings.Contains(w.Message, "spring dialect") {
			d = Spring
		}
		if w.Fix != "" && len(w.Fix) <= MaxLength {
			if _, err := Parse(w.Fix, d); err != nil || w.Fix == s.text {
				t.Fatalf("%q: bad fix %q: %v", s, w, err)
			}
		}
	}
}

func TestFixesParse(t *testing.T) {
	for _, s := range sampleSchedules(t, 5000) {
		assertFixesParse(t, s)
	}
}
