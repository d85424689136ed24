package cronexpr

import (
	"math"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestSearchAllocatesNothing(t *testing.T) {
	for _, name := range []string{"UTC", "America/New_York"} {
		for _, expr := range []string{"* * * * * *", "30 2 * * *", "0 0 LW * FRI#5", "0 0 30 2 *", "0 0 0 1 1 ? 2099", "0 0 5C * *"} {
			s := mustParse(t, expr, Auto).WithCalendar(weekdaysOnly)
			at := parseInstant(t, "2027-01-04T00:00:00Z", name)
			// One run of many calls, since AllocsPerRun rounds its average down. Each run
			// moves on to years that no cache has seen.
			allocs := testing.AllocsPerRun(1, func() {
				for range 20 {
					at = at.AddDate(1, 1, 0)
					s.Next(at)
					s.Prev(at)
				}
			})
			if allocs != 0 {
				t.Errorf("%q in %s: %v allocations", expr, name, allocs)
			}
		}
	}
}

func TestSearchHasNoYearLimit(t *testing.T) {
	for _, c := range []struct{ expr, zone, from, next, prev string }{
		{"0 0 0 1 1 ? 2099", "America/New_York", "2027-01-04T00:00:00Z", "2099-01-01T05:00:00Z", ""},
		{"0 0 0 1 1 ? 1970", "UTC", "1200-01-01T00:00:00Z", "1970-01-01T00:00:00Z", ""},
		{"0 0 0 1 1 ? 1970", "UTC", "9000-01-01T00:00:00Z", "", "1970-01-01T00:00:00Z"},
		{"0 0 0 29 2 SUN", "UTC", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00Z", "2088-02-29T00:00:00Z"},
		{"0 0 0 1 1 ? *", "UTC", "2099-06-01T00:00:00Z", "2100-01-01T00:00:00Z", "2099-01-01T00:00:00Z"},
		{"0 0 30 2 *", "Europe/Berlin", "2027-01-04T00:00:00Z", "", ""},
		// Since 2007 every match has been in the hour that is skipped.
		{"0 * 2 ? 3 SUN#2", "America/New_York", "2027-01-04T00:00:00Z", "", "2006-03-12T07:59:00Z"},
		{"* * * * *", "UTC", "0001-01-01T00:00:00Z", "0001-01-01T00:01:00Z", ""},
	} {
		s, from := mustParse(t, c.expr, Auto), parseInstant(t, c.from, c.zone)
		if next, prev := formatUTC(s.Next(from)), formatUTC(s.Prev(from)); next != c.next || prev != c.prev {
			t.Errorf("%q from %s: next %q and previous %q, expected %q and %q", c.expr, c.from, next, prev, c.next, c.prev)
		}
	}
}

func formatUTC(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func TestTimesOutOfRange(t *testing.T) {
	s := mustParse(t, "0 0 * * MON", Auto)
	for _, loc := range []*time.Location{time.UTC, loadZone(t, "Pacific/Chatham")} {
		early, late := time.Unix(math.MinInt64/2, 0).In(loc), time.Unix(math.MaxInt64/2, 0).In(loc)
		if !s.Next(late).IsZero() || !s.Prev(early).IsZero() || s.Count(late, late) != 0 || s.Matches(early) {
			t.Errorf("%v: found a fire out of range", loc)
		}
		if first, last := s.Next(early), s.Prev(late); first.Year() != 1 || !s.Matches(first) || last.Year() < 999_000 || !s.Matches(last) {
			t.Errorf("%v: first fire %v, last %v", loc, first, last)
		}
		if change, ok := s.NextClockChange(late); ok {
			t.Errorf("%v: found %v out of range", loc, change)
		}
	}
}

func TestCountEverySecondForSeventyYears(t *testing.T) {
	from := parseInstant(t, "2027-01-04T00:00:00Z", "America/New_York")
	through := from.AddDate(70, 0, 0)
	if got, expected := mustParse(t, "* * * * * *", Auto).Count(from, through), through.Unix()-from.Unix(); int64(got) != expected {
		t.Errorf("got %d, expected %d", got, expected)
	}
}

// More zone-years than the cache holds make goroutines overwrite each other's slots.
func TestSpanCacheUnderContention(t *testing.T) {
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		wg.Go(func() {
			g := newGenerator(seed)
			for range 20000 {
				loc := loadZone(t, oneOf(g, unusualZones...))
				at := g.Int64N(130 * 365 * secondsPerDay)
				offset := func(at int64) int64 {
					_, offset := time.Unix(at, 0).In(loc).Zone()
					return int64(offset)
				}
				sp := spanAt(loc, at)
				if at < sp.start || at >= sp.end || sp.offset != offset(at) || sp.offset != offset(min(sp.end-1, at+secondsPerEra)) ||
					sp.start != -unboundedInstant && (sp.offset != offset(sp.start) || sp.previousOffset != offset(sp.start-1)) {
					t.Errorf("%v at %d: wrong span %+v", loc, at, sp)
					return
				}
			}
		})
	}
	wg.Wait()
}

type calendarFunc func(day time.Time) bool

func (f calendarFunc) AllowsDay(year int, month time.Month, day int) bool {
	return f(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
}

var weekdaysOnly = calendarFunc(func(day time.Time) bool { return day.Weekday() != time.Saturday && day.Weekday() != time.Sunday })

func TestCalendarTerms(t *testing.T) {
	closedInSpring := calendarFunc(func(day time.Time) bool { return day.Month() < time.February || day.Month() > time.April })
	from := parseInstant(t, "2027-01-01T00:00:00Z", "UTC")
	until := from.AddDate(1, 1, 0)
	for _, c := range []struct {
		expr     string
		calendar Calendar
		expected []string
	}{
		{"0 9 5C 5-6 *", weekdaysOnly, []string{"2027-05-05", "2027-06-07"}},
		{"0 9 31C 1 *", weekdaysOnly, []string{"2027-02-01", "2028-01-31"}},
		{"0 9 2,5C,6C 6 *", weekdaysOnly, []string{"2027-06-02", "2027-06-07"}},
		{"0 9 15C 2-5 *", closedInSpring, []string{"2027-05-01", "2027-05-15"}},
		{"0 0 9 ? 2 1C 2027", weekdaysOnly, []string{"2027-02-08", "2027-02-15", "2027-02-22", "2027-03-01"}},
		{"0 0 9 5C * MON", weekdaysOnly, []string{"2027-04-05", "2027-06-07", "2027-07-05", "2027-09-06", "2027-12-06"}},
		{"0 9 31C 7 FRI#1", weekdaysOnly, []string{"2027-07-02", "2027-08-02"}},
		{"0 9 5C * *", calendarFunc(func(time.Time) bool { return false }), nil},
		{"0 9 5C,9 3 *", nil, []string{"2027-03-09"}},
	} {
		plain := mustParse(t, c.expr, Auto)
		s := plain.WithCalendar(c.calendar)
		var forwards, backwards []string
		for at := s.Next(from); !at.IsZero() && at.Before(until); at = s.Next(at) {
			forwards = append(forwards, at.Format(time.DateOnly))
		}
		for at := s.Prev(until); at.After(from); at = s.Prev(at) {
			backwards = slices.Insert(backwards, 0, at.Format(time.DateOnly))
		}
		if !slices.Equal(forwards, c.expected) || !slices.Equal(backwards, c.expected) || s.Count(from, until) != len(c.expected) {
			t.Errorf("%q: Next gives %v, Prev %v, Count %d; expected %v", c.expr, forwards, backwards, s.Count(from, until), c.expected)
		}
		if !plain.NeedsCalendar() || plain.usesCalendar() {
			t.Errorf("%q: must need a calendar, and be left without one", c.expr)
		}
	}
	if s := mustParse(t, "0 9 L * SAT", Auto); s.NeedsCalendar() || !s.WithCalendar(weekdaysOnly).Next(from).Equal(s.Next(from)) {
		t.Error("a calendar must not affect other terms")
	}
}
