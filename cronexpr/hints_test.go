package cronexpr

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// parseHint parses the expression at the end of the error for expr, or returns nil if there is none.
func parseHint(t *testing.T, expr string, d Dialect) *Schedule {
	t.Helper()
	_, err := Parse(expr, d)
	if err == nil {
		t.Fatalf("%q was accepted", expr)
	}
	match := regexp.MustCompile(`(?:seconds first|both must match): (.*)$`).FindStringSubmatch(err.Error())
	if match == nil {
		return nil
	}
	return mustParse(t, match[1], Auto)
}

// assertSameFiresIn2028 compares the first fires of 2028, which is the only year of actual.
func assertSameFiresIn2028(t *testing.T, input string, actual, expected *Schedule) {
	t.Helper()
	at := time.Date(2027, 12, 31, 23, 59, 59, 0, time.UTC)
	for range 50 {
		next := expected.Next(at)
		if next.Year() != 2028 {
			next = time.Time{}
		}
		if got := actual.Next(at); !got.Equal(next) {
			t.Fatalf("%q: the hint %q fires at %v; expected %v", input, actual, got, next)
		}
		if next.IsZero() {
			return
		}
		at = next.Add(29 * time.Hour)
	}
}

func TestHintExpressions(t *testing.T) {
	for _, c := range []struct {
		dialect        Dialect
		expr, expected string
	}{
		{Auto, "0 9 * * 1-5 2028", "0 0 9 ? * MON-FRI 2028"},
		{Unix, "0 9 * * 1-5 2028", "0 0 9 ? * MON-FRI 2028"},
		{Auto, "0 9 * * 0 2028-2030", "0 0 9 ? * SUN 2028-2030"},
		{Auto, "0 9 31 * * 2028", "0 0 9 31 * * 2028"},
		{Quartz, "0 9 * * 2-6 2028", "0 0 9 * * MON-FRI 2028"},
		{Auto, "0 18 ? * 2-6 *", "0 0 18 ? * MON-FRI *"},
		{Auto, "0 18 ? * 2-6 2028", "0 0 18 ? * MON-FRI 2028"},
		{Auto, "cron(0 18 ? * 2-6 *)", "0 0 18 ? * MON-FRI *"},
		{Auto, "15 10 ? * 6L *", "0 15 10 ? * FRIL *"},
		{Auto, "0 8 L * ? *", "0 0 8 L * ? *"},
		{Quartz, "0 0 9 13 * 6", "0 0 9 13 * FRI"},
		{Quartz, "0 0 9 13 * 6 *", "0 0 9 13 * FRI"},
		{Quartz, "0 0 9 13 * 6 2028", ""},
		{Auto, "0 9 13 * 5 2028", ""},
		{Auto, "0 0 12 * ? MON", ""},
		{Auto, "0 0 25 * * *", ""},
	} {
		actual := ""
		if hint := parseHint(t, c.expr, c.dialect); hint != nil {
			actual = hint.String()
		}
		if actual != c.expected {
			t.Errorf("%q: got the hint %q; expected %q", c.expr, actual, c.expected)
		}
	}
}

func TestYearHintsKeepTheFires(t *testing.T) {
	checkedCount := map[Dialect]int{}
	for _, s := range sampleSchedules(t, 3000) {
		texts := s.fieldTexts()
		switch {
		case s.dialect == Unix && texts[dayOfMonth] != "?" && texts[dayOfWeek] != "?":
		case s.dialect == Quartz && (texts[dayOfMonth] == "?" || texts[dayOfWeek] == "?"):
			texts[year] = ""
			s = mustParse(t, texts.withField(second, "0"), Quartz)
		default:
			continue
		}
		input := texts.withField(second, "") + " 2028"
		if hint := parseHint(t, input, Auto); hint != nil {
			assertSameFiresIn2028(t, input, hint, s)
			checkedCount[s.dialect]++
		}
	}
	if checkedCount[Unix] < 100 || checkedCount[Quartz] < 100 {
		t.Errorf("too few hints were checked: %v", checkedCount)
	}
}

func TestChangingTheDialectWarnsOfWeekdayNumbers(t *testing.T) {
	for expr, d := range map[string]Dialect{"0 0 9 * * 1-5 2028": Spring, "0 9 * * 2-6": Quartz, "0 0 9 * * 1-5": Unix} {
		if _, err := Parse(expr, d); err == nil || !strings.Contains(err.Error(), "written as names") {
			t.Errorf("%q: got %v", expr, err)
		}
	}
}

func TestLintFixesMeanTheSameWithAuto(t *testing.T) {
	for _, s := range sampleSchedules(t, 1000) {
		for _, warning := range s.Lint() {
			if warning.Fix != "" && !strings.Contains(warning.Message, "spring dialect") {
				assertSameFires(t, mustParse(t, warning.Fix, s.dialect), mustParse(t, warning.Fix, Auto))
			}
		}
	}
}

func TestStepFixesAreEven(t *testing.T) {
	for _, expr := range []string{"6/7 * * * *", "10/11 * * * *", "*/7 * * * *", "3-59/25 * * * *", "0 4/5 * * *", "*/180 * * * *"} {
		fixed := mustParse(t, mustParse(t, expr, Auto).Lint()[0].Fix, Auto)
		at := fixed.Next(time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC))
		interval := fixed.Next(at).Sub(at)
		for range 100 {
			if next := fixed.Next(at); next.Sub(at) != interval {
				t.Fatalf("%q: the fix %q has gaps of %v and %v", expr, fixed, interval, next.Sub(at))
			}
			at = at.Add(interval)
		}
	}
}

func TestIntervalHintsDropNoField(t *testing.T) {
	for expr, expected := range map[string]string{
		"*/7 * * * *": "--every 7m", "30 */5 * * *": "--every 5h with --start at the first fire",
		"0 9 */2 * *":    "--every 2d with --start at the first fire",
		"*/7 9-17 * * *": "", "*/45 * * * MON-FRI": "", "0,30 */5 * * *": "", "0 9 */2 6 *": "", "0 9,17 */2 * *": "",
	} {
		_, actual, _ := strings.Cut(mustParse(t, expr, Auto).Lint()[0].Message, "steady interval use ")
		if actual != expected {
			t.Errorf("%q: got %q; expected %q", expr, actual, expected)
		}
	}
}
