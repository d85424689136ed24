package job_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

func newSchedule(catalog *job.Catalog, options ...string) *job.Schedule {
	spec := must(resolveSpec(catalog, options...))
	return must(spec.Schedule(spec.Anchor(now), catalog))
}

func TestCalendarEntries(t *testing.T) {
	for _, c := range []struct{ entries, excluded, allowed string }{
		{"date=2027-03-02..2027-03-04", "2027-03-04T23:59:59Z", "2027-03-05T00:00:00Z"},
		{"date=2027-03-02T10:00:00+01:00..2027-03-02T11:00:00+01:00", "2027-03-02T09:00:00Z", "2027-03-02T10:00:00Z"},
		{"annual=2-29", "2028-02-29T12:00:00Z", "2027-03-01T12:00:00Z"},
		{"monthly=1, 31", "2027-05-31T12:00:00Z", "2027-04-30T12:00:00Z"},
		{"weekday=fri-Monday", "2027-03-01T12:00:00Z", "2027-03-04T12:00:00Z"},
		{"between=22:00-06:00", "2027-03-01T05:59:59Z", "2027-03-01T06:00:00Z"},
		{"between=18:00 - 24:00", "2027-03-01T18:00:00Z", "2027-03-01T00:00:00Z"},
		{"cron=30 2 * * *", "2027-03-01T02:30:59Z", "2027-03-01T02:31:00Z"},
		{"cron=* * * * SUN|include=2027-03-14", "2027-03-07T09:00:00Z", "2027-03-14T09:00:00Z"},
		{"weekday=SUN|between=12:00-13:00|include=2027-03-07", "2027-03-07T12:30:00Z", "2027-03-07T09:00:00Z"},
	} {
		rules := must(newCatalog(strings.Split(c.entries, "|")...).Rules("c"))
		if rules.Allows(parseInstant(c.excluded).In(time.UTC)) || !rules.Allows(parseInstant(c.allowed).In(time.UTC)) {
			t.Errorf("%s must exclude %s and allow %s", c.entries, c.excluded, c.allowed)
		}
	}
	for entry, expected := range map[string]string{
		"date=2027-02-30": "not a date", "date=2027-03-02..2027-03-01": "ends before", "annual=13-01": "MM-DD", "monthly=32": "1 to 31",
		"weekday=6": "name such as SAT", "between=9-5": "22:00-06:00", "between=09:00-09:00": "22:00-06:00", "cron=0 0 0 1C * ?": "uses C",
		"include=2027-03-02T10:00:00Z..2027-03-02T11:00:00Z": "whole day", "remove-monthly=1": "no entry --monthly 1",
	} {
		assertInputError(t, entry, applyOptions(job.CalendarOptions, &job.Calendar{Name: "c"}, entry), expected)
	}
}

func TestCalendarInheritsFromBase(t *testing.T) {
	catalog := newCatalog("weekday=SAT,SUN", "include=2027-03-13")
	catalog.Calendars["d"] = job.Calendar{Name: "d", Base: "c", Include: []string{"2027-03-06"}}
	rules := must(catalog.Rules("d"))
	if !rules.AllowsDay(2027, 3, 6) || rules.AllowsDay(2027, 3, 7) || !rules.AllowsDay(2027, 3, 13) {
		t.Error("a calendar excludes what its base does, but for the make-up days of both")
	}
	catalog = catalog.Clone()
	catalog.Calendars["c"] = job.Calendar{Name: "c", Base: "d"}
	assertInputError(t, "a cycle", catalog.Validate(), "c -> d -> c")
}

func TestAScheduleThatIsAlwaysExcludedNeverFires(t *testing.T) {
	for _, c := range []struct{ entries, options string }{
		{"weekday=MON-SUN", "cron=* * * * * *"},
		{"weekday=MON-SUN", "cron=0 9 * * *|shift=next"},
		{"weekday=MON-SUN", "fixed-delay=1s"},
		{"between=08:00-10:00", "cron=0 9 * * *"},
		{"between=08:00-10:00", "cron=0 9 * * *|shift=previous"},
		{"cron=* 9 * * *", "cron=0 9 * * *|shift=next"},
		{"cron=* * * * *", "every=1s"},
	} {
		if due := newSchedule(newCatalog(c.entries), strings.Split(c.options+"|calendar=c", "|")...).Next(now); due != 0 {
			t.Errorf("%s with %s fires at %v", c.options, c.entries, due.Time())
		}
	}
}

// listDueTimesByBruteForce applies the calendar to each unfiltered due time individually.
func listDueTimesByBruteForce(schedule *job.Schedule, shift string, from, to job.Instant) (dueTimes []job.Instant) {
	unfiltered := schedule.WithoutCalendar()
	for due := unfiltered.Next(from.Add(-20 * day)); due != 0 && due < to.Add(20*day); due = unfiltered.Next(due) {
		wall := due.In(schedule.Zone)
		at, step := wall, map[string]int{"next": 1, "previous": -1}[shift]
		for days := 1; days < 20 && !schedule.Rules.Allows(at); days++ {
			at = wall.AddDate(0, 0, days*step)
			if at.Hour() != wall.Hour() { // a skipped time is the instant of the change
				at, _ = at.Add(time.Hour).ZoneBounds()
			}
		}
		if moved := job.InstantOf(at); schedule.Rules.Allows(at) && from < moved && moved <= to {
			dueTimes = append(dueTimes, moved)
		}
	}
	slices.Sort(dueTimes)
	return slices.Compact(dueTimes)
}

func TestSchedulesAgreeWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 200 {
		entries := []string{
			pick("weekday=SAT,SUN", "weekday=TUE", "monthly=10,11,12", "cron=* * * * FRI"),
			pick("between=22:00-06:00", "cron=* 9 * * *", "include=2027-03-20", "date=2027-03-22..2027-03-25"),
			pick("annual=04-02", "cron=* 9-12 * * MON", "cron=* 0-17 15-24 * *", "date=2027-03-16T08:30:00Z..2027-03-19T11:00:00Z"),
		}
		shift := pick("drop", "next", "previous")
		options := []string{
			pick("cron=0 9,17 * * *", "cron=15 */5 * * *", "cron=0 12 6,13,21 * *", "cron=30 2 * * FRI,SAT", "every=31h", "every=7h"), "calendar=c", "shift=" + shift,
			pick("tz=UTC", "tz=Asia/Kolkata", "tz=Europe/Berlin", "tz=America/New_York"),
		}
		schedule := newSchedule(newCatalog(entries...), options...)
		from := now.Add(time.Duration(random.Int64N(int64(10 * day))))
		to := from.Add(35 * day)
		expected := listDueTimesByBruteForce(schedule, shift, from, to)
		got := slices.DeleteFunc(schedule.NextN(from, len(expected)+1), func(due job.Instant) bool { return due > to })
		label := fmt.Sprint(entries, options, " from ", from.In(schedule.Zone))
		if !slices.Equal(got, expected) {
			t.Fatalf("%s:\n got %v\nexpected %v", label, got, expected)
		}
		if count := schedule.Count(from, to); count != len(expected) {
			t.Fatalf("%s: counted %d, expected %d", label, count, len(expected))
		}
		if latest := schedule.LastN(from, to, 3); !slices.Equal(latest, expected[max(0, len(expected)-3):]) {
			t.Fatalf("%s: the latest are %v", label, latest)
		}
	}
}

func TestCountingYearsOfFires(t *testing.T) {
	const days = 70 * 365
	for options, perDay := range map[string]int{"every=10ms": 8_640_000, "cron=* * * * * *": 86_400} {
		if got := newSchedule(newCatalog(), options).Count(now, now.Add(days*day)); got != days*perDay {
			t.Errorf("%s: got %d, expected %d", options, got, days*perDay)
		}
	}
}

func TestAShiftMovesAFireThatPartOfADayExcludes(t *testing.T) {
	for entry, expected := range map[string]string{
		"date=2027-03-08T08:00:00Z..2027-03-08T10:00:00Z": "2027-03-09T09:00:00Z",
		"date=2027-03-08T08:00:00Z..2027-03-10T09:00:00Z": "2027-03-10T09:00:00Z",
		"cron=* 9 * * MON-WED":                            "2027-03-11T09:00:00Z",
	} {
		for _, trigger := range []string{"cron=0 9 8 * *", "at=2027-03-08T09:00:00Z"} {
			schedule := newSchedule(newCatalog(entry), trigger, "calendar=c", "shift=next")
			if next, moved := schedule.Next(now), schedule.Shifted(parseInstant("2027-03-08T09:00:00Z")); next != parseInstant(expected) || moved != next {
				t.Errorf("%s with %s: the next fire is at %v and the excluded one moves to %v, expected %s", trigger, entry, next.Time(), moved.Time(), expected)
			}
		}
	}
}

func TestShiftRespectsStartAndEnd(t *testing.T) {
	catalog := newCatalog("weekday=SAT,SUN")
	for options, expected := range map[string]job.Instant{
		"shift=next|end=2027-03-07":           0,
		"shift=previous|start=2027-03-06":     parseInstant("2027-04-06T09:00:00Z"),
		"shift=previous|end=2027-03-06 10:00": parseInstant("2027-03-05T09:00:00Z"),
	} {
		if got := newSchedule(catalog, strings.Split("cron=0 9 6 * *|calendar=c|"+options, "|")...).Next(now); got != expected {
			t.Errorf("%s: got %v, expected %v", options, got.Time(), expected.Time())
		}
	}
}
