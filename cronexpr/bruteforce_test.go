package cronexpr

import (
	"slices"
	"testing"
	"time"
)

func (m model) matchesDay(day time.Time) bool {
	if !m.month(int(day.Month())) || !m.years(day.Year()) {
		return false
	}
	if m.either {
		return m.date(day) || m.weekday(day)
	}
	return m.date(day) && m.weekday(day)
}

// toWallTime returns the wall time of t as a time in UTC.
func toWallTime(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// listFires returns the Unix times of the fires in [start, end) by testing every minute. Both bounds must be whole
// minutes.
func (m model) listFires(start, end time.Time) []int64 {
	var day time.Time
	var dayMatches bool
	matches := func(wall time.Time) bool {
		if !m.minute(wall.Minute()) || !m.hour(wall.Hour()) {
			return false
		}
		if midnight := wall.Truncate(24 * time.Hour); !midnight.Equal(day) {
			day, dayMatches = midnight, m.matchesDay(midnight)
		}
		return dayMatches
	}
	var fires []int64
	nextNewMinute := toWallTime(start) // the earliest minute that the clock has not yet shown
	for t := start; t.Before(end); t = t.Add(time.Minute) {
		wall := toWallTime(t)
		hasSkippedMatch := false
		if !m.wildcard {
			if wall.Before(nextNewMinute) {
				continue
			}
			for ; nextNewMinute.Before(wall); nextNewMinute = nextNewMinute.Add(time.Minute) {
				hasSkippedMatch = hasSkippedMatch || matches(nextNewMinute)
			}
			nextNewMinute = wall.Add(time.Minute)
		}
		if due := matches(wall); due || hasSkippedMatch {
			for sec := range 60 {
				if due && m.second(sec) || hasSkippedMatch && sec == 0 {
					fires = append(fires, t.Unix()+int64(sec))
				}
			}
		}
	}
	return fires
}

var unusualZones = []string{
	"UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Chatham", "Pacific/Apia",
	"America/Havana", "America/Sao_Paulo", "Africa/Casablanca", "Antarctica/Troll", "Europe/Dublin", "Asia/Kathmandu",
}

// timeNearTransition picks a time near a clock change, or near the new year if there is none.
func (g generator) timeNearTransition(t *testing.T) time.Time {
	switch g.IntN(20) {
	case 0:
		return parseInstant(t, "2011-12-30T10:00:00Z", "Pacific/Apia") // skips a whole day
	case 1:
		return parseInstant(t, "1969-09-30T13:00:00Z", "Pacific/Kwajalein") // repeats 23 hours
	case 2:
		return parseInstant(t, "2040-12-31T00:00:00Z", oneOf(g, unusualZones...)) // the last day of a leap year
	}
	year := oneOf(g, g.between(2000, 2037), g.between(2038, 2110))
	at := time.Date(year, time.Month(g.between(1, 12)), 1, 0, 0, 0, 0, time.UTC).In(loadZone(t, oneOf(g, unusualZones...)))
	_, offset := at.Zone()
	for ; at.UTC().Year() == year; at = at.Add(12 * time.Hour) {
		if _, now := at.Zone(); now != offset {
			break
		}
	}
	return at
}

func TestAgainstMinuteByMinuteModel(t *testing.T) {
	g := newGenerator(1)
	for range 1200 {
		m, centre := g.generateModel(), g.timeNearTransition(t)
		s, loc := mustParse(t, m.expr, m.dialect), centre.Location()
		start, end := centre.Add(-40*time.Hour), centre.Add(40*time.Hour)
		fires := m.listFires(start, end)
		if s.Wildcard() != m.wildcard {
			t.Fatalf("%q: Wildcard() = %v", m.expr, s.Wildcard())
		}
		// index counts the fires up to and including a time.
		index := func(at time.Time) int {
			i, _ := slices.BinarySearch(fires, at.Unix()+1)
			return i
		}
		probe := func() time.Time {
			at := centre.Add(time.Duration(g.between(-60, 60)) * 15 * time.Minute)
			if len(fires) > 0 && g.IntN(3) == 0 {
				at = time.Unix(oneOf(g, fires...), 0).In(loc)
			}
			at = at.Add(oneOf(g, 0, -time.Second, time.Second, -1, 1, time.Duration(g.Int64N(int64(time.Hour)))))
			if !at.After(start) || !at.Before(end) {
				return centre
			}
			return at
		}
		for range 60 {
			at, other := probe(), probe()
			next := s.Next(at)
			if i := index(at); i < len(fires) && (next.Unix() != fires[i] || next.Location() != loc) ||
				i == len(fires) && !next.IsZero() && next.Before(end) {
				t.Fatalf("%v %q in %v: Next(%v) = %v", m.dialect, m.expr, loc, at, next)
			}
			prev := s.Prev(at)
			if i := index(at.Add(-1)); i > 0 && prev.Unix() != fires[i-1] || i == 0 && !prev.Before(start) {
				t.Fatalf("%v %q in %v: Prev(%v) = %v", m.dialect, m.expr, loc, at, prev)
			}
			if got, expected := s.Count(at, other), max(index(other)-index(at), 0); got != expected {
				t.Fatalf("%v %q in %v: Count(%v, %v) = %d, expected %d", m.dialect, m.expr, loc, at, other, got, expected)
			}
			day := toWallTime(at).Truncate(24 * time.Hour)
			if expected := m.second(at.Second()) && m.minute(at.Minute()) && m.hour(at.Hour()) && m.matchesDay(day); s.Matches(at) != expected {
				t.Fatalf("%v %q: Matches(%v) = %v", m.dialect, m.expr, at, !expected)
			}
		}
	}
}

func TestAgainstDayByDayModel(t *testing.T) {
	g := newGenerator(2)
	for range 600 {
		m := g.generateModel()
		s := mustParse(t, m.expr, m.dialect)
		start := time.Date(g.between(1960, 2105), time.Month(g.between(1, 12)), g.between(1, 28), 0, 0, 0, 0, time.UTC)
		end := start.AddDate(3, 0, 0)
		var days []time.Time
		for day := start; day.Before(end); day = day.AddDate(0, 0, 1) {
			if m.matchesDay(day) {
				days = append(days, day)
			}
		}

		total := 0
		if len(days) > 0 {
			total = len(days) * len(m.listFires(days[0], days[0].AddDate(0, 0, 1)))
		}
		if got := s.Count(start.Add(-1), end.Add(-1)); got != total {
			t.Fatalf("%v %q: %d fires in three years from %v, expected %d", m.dialect, m.expr, got, start, total)
		}
		forwards, backwards := start, end
		for i, day := range days {
			next, prev := s.Next(forwards.Add(-1)).Truncate(24*time.Hour), s.Prev(backwards).Truncate(24*time.Hour)
			if !next.Equal(day) || !prev.Equal(days[len(days)-1-i]) {
				t.Fatalf("%v %q: next day from %v is %v, previous from %v is %v", m.dialect, m.expr, forwards, next, backwards, prev)
			}
			forwards, backwards = next.AddDate(0, 0, 1), prev
		}
	}
}

// Next and Prev skip offset transitions before a distant fire. Count visits every transition, so it serves as the
// reference.
func TestNextAndPrevAgreeWithCount(t *testing.T) {
	g := newGenerator(3)
	for _, s := range sampleSchedules(t, 2000) {
		at := g.timeNearTransition(t)
		if next := s.Next(at); next.IsZero() {
			if n := s.Count(at, at.AddDate(150, 0, 0)); n != 0 {
				t.Fatalf("%q never fires after %v, but Count finds %d", s, at, n)
			}
		} else if s.Count(at, next) != 1 || s.Count(at, next.Add(-1)) != 0 || !s.Prev(next.Add(1)).Equal(next) {
			t.Fatalf("%q in %v: Next(%v) = %v is not the first fire", s, at.Location(), at, next)
		}
		prev := s.Prev(at)
		if prev.IsZero() {
			prev = at.AddDate(-150, 0, 0)
		}
		if n := s.Count(prev, at.Add(-1)); n != 0 {
			t.Fatalf("%q in %v: Prev(%v) = %v passes over %d fires", s, at.Location(), at, prev, n)
		}
	}
}
