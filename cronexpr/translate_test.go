package cronexpr

import (
	"strings"
	"testing"
	"time"
)

// assertSameFires compares two schedules fire by fire around both kinds of clock
// change and a month's end, and by their count over the calendar's 28-year cycle.
func assertSameFires(t testing.TB, a, b *Schedule) {
	t.Helper()
	a, b = a.WithCalendar(weekdaysOnly), b.WithCalendar(weekdaysOnly)
	var at time.Time
	for _, from := range []string{"2027-03-14T06:59:00Z", "2027-11-07T05:59:00Z", "2028-02-28T00:00:00Z"} {
		at = parseInstant(t, from, "America/New_York")
		for fire, i := at, 0; i < 5 && !fire.IsZero(); i++ {
			next := a.Next(fire)
			if other := b.Next(fire); !other.Equal(next) {
				t.Fatalf("after %v, %v %q fires at %v but %v %q at %v", fire, a.dialect, a, next, b.dialect, b, other)
			}
			fire = next
		}
	}
	if until := at.AddDate(28, 0, 0); a.Wildcard() != b.Wildcard() || a.Count(at, until) != b.Count(at, until) {
		t.Fatalf("%v %q and %v %q differ", a.dialect, a, b.dialect, b)
	}
}

// assertTranslations checks every translation that exists, and counts them.
func assertTranslations(t testing.TB, s *Schedule) (n int) {
	t.Helper()
	for _, to := range []Dialect{Unix, Spring, Quartz} {
		if text, err := s.Translate(to); err == nil && to != s.dialect {
			assertSameFires(t, s, mustParse(t, text, to))
			assertSameFires(t, s, mustParse(t, text, Auto))
			n++
		}
	}
	return n
}

func TestTranslationsGiveTheSameFires(t *testing.T) {
	schedules := sampleSchedules(t, 3000)
	for _, expr := range []string{"0 9 31C 1 *", "0 9 * 2 0C", "0 9 1-31 2 0C", "0 0 9 1-31,31C 1 0-7", "0 0 9 1,31C 1 MON"} {
		schedules = append(schedules, mustParse(t, expr, Auto))
	}
	n := 0
	for _, s := range schedules {
		n += assertTranslations(t, s)
	}
	if n < len(schedules) {
		t.Errorf("only %d translations of %d schedules", n, len(schedules))
	}
}

func TestTranslate(t *testing.T) {
	for _, c := range []struct {
		expr                string
		from, to            Dialect
		expected, errorText string
	}{
		{"30 9 * * 1-5", Unix, Quartz, "0 30 9 ? * MON-FRI", ""},
		{"@weekly", Unix, Spring, "0 0 0 * * SUN", ""},
		{"@daily", Unix, Quartz, "0 0 0 * * ?", ""},
		{"0 9 1-31 * MON", Unix, Spring, "0 0 9 * * *", ""},
		{"0 0/5 9/2 ? * 6-2 *", Quartz, Unix, "*/5 9-23/2 * * MON,FRI,SAT,SUN", ""},
		{"0 15 10 ? * 6#3", Quartz, Spring, "0 15 10 * * FRI#3", ""},
		{"0 0 9 * * */2", Spring, Unix, "0 9 * * MON,WED,FRI,SUN", ""},
		{"0 0 9 8-14 * TUE", Spring, Quartz, "0 0 9 ? * TUE#2", ""},
		{"0 0 9 1 * MON", Spring, Unix, "0 9 */31,1 * MON", ""},
		{"0 0 9 13 * FRI", Spring, Unix, "", "needs both"},
		{"0 0 9 13 * FRI", Spring, Quartz, "", "cannot restrict both"},
		{"0 9 13 * FRI", Unix, Spring, "", "use two schedules"},
		{"30 0 9 * * *", Spring, Unix, "", "no seconds field"},
		{"0 0 9 * * ? 2030", Quartz, Spring, "", "fires only in 2030"},
		{"@daily", Unix, Auto, "", "name the dialect"},
	} {
		got, err := mustParse(t, c.expr, c.from).Translate(c.to)
		if got != c.expected || (err != nil) != (c.errorText != "") || err != nil && !strings.Contains(err.Error(), c.errorText) {
			t.Errorf("%q to %v: got %q, %v; expected %q %s", c.expr, c.to, got, err, c.expected, c.errorText)
		}
	}
}
