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

// neverFiringCases take minutes each if the search tests every fire individually.
var neverFiringCases = []struct{ entries, trigger string }{
	{"between=08:00-12:00", "cron=0 9 * * *"},
	{"between=08:00-12:00", "cron=* * 9 * * *"},
	{"between=08:00-12:00", "every=24h|start=2027-03-02 09:30"},
	{"between=00:00-12:00,12:00-24:00", "every=7h1s"},
	{"between=00:00-12:00,12:00-24:00", "every=10ms"},
	{"weekday=MON-SUN", "cron=* * * * * *"},
	{"weekday=MON-SUN", "cron=0 0 9 1C * ?"},
	{"weekday=SAT,SUN|cron=* 9 * * MON-FRI", "cron=*/5 9 * * *"},
	{"cron=* 0-11 * * *|cron=* 12-23 * * *", "every=1s"},
	{"cron=1/2 * * * * *", "cron=1/2 * * * * *"},
	{"cron=*/2 * * * * *", "every=14s|start=2027-03-02"},
	{"cron=* 2-3 * * *", "cron=30 2 * * *"},
	{"date=2020-01-01..2300-01-01", "every=90m"},
	{"date=2020-01-01T00:00:00Z..2300-01-01T00:00:00Z", "cron=0 9 * * *"},
	{"date=2020-01-01T00:00..2300-01-01T00:00", "every=1m"},
}

func TestNextReportsNever(t *testing.T) {
	for _, c := range neverFiringCases {
		for _, shift := range []string{"drop", "next", "previous"} {
			options := strings.Split("calendar=c|tz=Europe/Berlin|shift="+shift+"|"+c.trigger, "|")
			if due := newSchedule(newCatalog(strings.Split(c.entries, "|")...), options...).Next(now); due != 0 {
				t.Errorf("%v with %s fires at %v", options, c.entries, due.Time())
			}
		}
	}
}

func BenchmarkNextNever(b *testing.B) {
	for _, c := range neverFiringCases {
		for _, shift := range []string{"drop", "next"} {
			options := strings.Split("calendar=c|tz=Europe/Berlin|shift="+shift+"|"+c.trigger, "|")
			b.Run(c.entries+"|"+c.trigger+"|"+shift, func(b *testing.B) {
				for b.Loop() {
					newSchedule(newCatalog(strings.Split(c.entries, "|")...), options...).Next(now)
				}
			})
		}
	}
}

func TestNextFindsAFireBehindMillionsOfExcludedOnes(t *testing.T) {
	for _, trigger := range []string{"cron=*/2 * * * * *", "every=2s", "every=2s|shift=next"} {
		schedule := newSchedule(newCatalog("cron=*/2 * * * * ? 2027-2060"), strings.Split("calendar=c|tz=UTC|"+trigger, "|")...)
		if due := schedule.Next(now); due != parseInstant("2061-01-01T00:00:00Z") {
			t.Errorf("%s: got %v; expected the start of 2061", trigger, due.Time())
		}
	}
}

// moveByBruteForce returns the first allowed instant with the time of day of due, or zero.
func moveByBruteForce(schedule *job.Schedule, wallRules *job.Rules, due job.Instant, direction int) job.Instant {
	at := due.In(schedule.Zone)
	wall := time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), time.UTC)
	if schedule.Rules.Allows(at) {
		return due
	}
	for distance := 1; distance <= 366 && direction != 0; distance++ {
		wall = wall.AddDate(0, 0, direction)
		if !wallRules.Allows(wall) {
			continue
		}
		at = job.ResolveWallTime(wall, schedule.Zone)
		if at.Hour() != wall.Hour() || at.Minute() != wall.Minute() {
			at, _ = at.ZoneBounds() // a skipped time is the instant of the change
		}
		if schedule.Rules.Allows(at) {
			return job.InstantOf(at)
		}
	}
	return 0
}

// The calendars exclude nearly everything, so most fires are found by the search and not by direct probes.
func TestSearchAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	neverCount := 0
	const caseCount = 150
	for range caseCount {
		wallEntries := []string{
			pick("weekday=MON-SAT", "weekday=SUN", "cron=* * 1-24 * *", "cron=* * * 1-9 *", "date=2027-03-01..2027-10-20"),
			pick("between=03:00-02:00", "between=02:20-01:10", "between=01:30-03:10", "between=09:01-09:00", "cron=* 0-2,4-23 * * *"),
			pick("include=2027-10-31", "cron=*/2 * * * *", "cron=* 1-9 * * SUN", "cron=0-29 * * * * *", "cron=* 2 * 3-10 *"),
		}
		entries := append(slices.Clone(wallEntries),
			pick("annual=04-02", "date=2027-03-16T08:30:00Z..2027-11-07T05:30:00Z", "date=2027-03-10T02:30..2027-10-31T02:30"))
		shift := pick("drop", "next", "previous")
		triggers := []string{"cron=30 2 * * *", "cron=0 9 * * MON", "cron=15,45 1-2 * * SAT,SUN", "every=24h", "every=31h", "every=13h7m1s"}
		if shift == "drop" {
			triggers = append(triggers, "cron=*/20 * * * *", "cron=40 */30 1-3 * * *", "every=50m", "fixed-delay=1h")
		}
		options := []string{
			pick(triggers...), "calendar=c", "shift=" + shift, "start=2027-03-02 02:30", "end=2028-04-10",
			pick("tz=UTC", "tz=Europe/Berlin", "tz=America/New_York", "tz=Australia/Lord_Howe", "tz=America/Santiago"),
		}
		schedule := newSchedule(newCatalog(entries...), options...)
		spec := must(resolveSpec(newCatalog(entries...), options...))
		wallRules := must(newCatalog(wallEntries...).Rules("c"))

		var expected []job.Instant
		unfiltered, limit := schedule.WithoutCalendar(), 1000
		if spec.FixedDelay != 0 {
			limit = 1
			for at := spec.Start; at <= spec.End && expected == nil; at = at.Add(30 * time.Second) {
				if schedule.Rules.Allows(at.In(schedule.Zone)) {
					expected = append(expected, at)
				}
			}
		}
		for due := unfiltered.Next(now); due != 0 && spec.FixedDelay == 0; due = unfiltered.Next(due) {
			moved := moveByBruteForce(schedule, wallRules, due, map[string]int{"next": 1, "previous": -1}[shift])
			if moved >= spec.Start && moved <= spec.End {
				expected = append(expected, moved)
			}
		}
		slices.Sort(expected)
		expected = slices.Compact(expected)
		expected = expected[:min(len(expected), limit)]
		if len(expected) == 0 {
			neverCount++
		}
		if actual := schedule.NextN(now, limit); !slices.Equal(actual, expected) {
			t.Fatalf("%q %q:\n%s", entries, options, describeDifference(actual, expected, schedule.Zone))
		}
	}
	if neverCount < caseCount/10 || neverCount > caseCount*9/10 {
		t.Errorf("%d of %d schedules never fire; the cases no longer cover both results", neverCount, caseCount)
	}
}

func describeDifference(actual, expected []job.Instant, zone *time.Location) string {
	actual, expected = append(actual, 0), append(expected, 0)
	index := 0
	for actual[index] == expected[index] {
		index++
	}
	return fmt.Sprintf("fire %d is at %v; expected %v", index, actual[index].In(zone), expected[index].In(zone))
}

func TestExcludedHoursEndWhenTheClockGoesBack(t *testing.T) {
	schedule := newSchedule(newCatalog("between=02:30-05:00"), "cron=*/20 * * * *", "calendar=c", "tz=Europe/Berlin")
	if due := schedule.Next(parseInstant("2027-10-31T02:25:00+02:00")); due != parseInstant("2027-10-31T02:00:00+01:00") {
		t.Errorf("got %v; expected the second 02:00", due.Time())
	}
}
