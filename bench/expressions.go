//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	hashicorp "github.com/hashicorp/cronexpr"
	netresearch "github.com/netresearch/go-cron"
	robfig "github.com/robfig/cron/v3"

	"github.com/sched/sched/cronexpr"
)

// expressions are typical crontab schedules that every library interprets identically.
var expressions = []string{
	"* * * * *", "*/5 * * * *", "17 * * * *", "30 4 * * *", "0 9-17 * * MON-FRI", "0 0 1 * *", "15,45 */2 * * *",
	"0 0 1 JAN *", "47 6 * * SUN", "*/10 8-18 1,15 * *", "0 12 * 3-9 1,3,5", "5-55/10 * * * *", "0 22 * * 1-5",
}

type schedule interface{ Next(time.Time) time.Time }

type library struct {
	name  string
	parse func(string) (schedule, error)
}

// libraries returns sched's library followed by the peers. No parser caches expressions.
func libraries() []library {
	uncached := netresearch.MustNewParser(netresearch.Minute | netresearch.Hour | netresearch.Dom | netresearch.Month | netresearch.Dow)
	return []library{
		{"sched", func(e string) (schedule, error) { return cronexpr.Parse(e, cronexpr.Auto) }},
		{"robfig/cron", func(e string) (schedule, error) { return robfig.ParseStandard(e) }},
		{"netresearch/go-cron", func(e string) (schedule, error) { return uncached.Parse(e) }},
		{"hashicorp/cronexpr", func(e string) (schedule, error) { return hashicorp.Parse(e) }},
	}
}

func measureExpressions(l *harness) (rows []row, err error) {
	libs := libraries()
	parsed := make([][]schedule, len(libs))
	for i, lib := range libs {
		for _, expr := range expressions {
			s, err := lib.parse(expr)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", lib.name, err)
			}
			parsed[i] = append(parsed[i], s)
		}
	}
	if err := checkAgreement(libs, parsed); err != nil {
		return nil, err
	}
	var allocations float64
	for _, name := range []string{"UTC", "America/New_York"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return nil, err
		}
		starts := startTimes(zone)
		next := func(lib int) int {
			for i, start := range starts {
				parsed[lib][i%len(expressions)].Next(start)
			}
			return len(starts)
		}
		rows = append(rows, compareLibraries(l, "`Next`, "+name, libs, 5, next))
		allocations += testing.AllocsPerRun(10, func() { next(0) })
	}
	rows = append(rows, row{name: "allocations of `Next`", value: fmt.Sprint(allocations), target: "none", met: allocations == 0})
	return append(rows, compareLibraries(l, "`Parse`", libs, 4, func(lib int) int {
		for _, expr := range expressions {
			_, _ = libs[lib].parse(expr)
		}
		return len(expressions)
	})), nil
}

// startTimes are spread over ten years.
func startTimes(zone *time.Location) []time.Time {
	random, first := rand.New(rand.NewPCG(1, 2)), time.Date(2027, 1, 1, 0, 0, 0, 0, zone)
	starts := make([]time.Time, 1024)
	for i := range starts {
		starts[i] = first.Add(time.Duration(random.Int64N(int64(3650 * day))))
	}
	return starts
}

// checkAgreement verifies that the libraries return the same times. It uses only UTC, because they differ on
// daylight saving time.
func checkAgreement(libs []library, parsed [][]schedule) error {
	for n, start := range startTimes(time.UTC) {
		e := n % len(expressions)
		for i, lib := range libs {
			if got, expected := parsed[i][e].Next(start), parsed[0][e].Next(start); !got.Equal(expected) {
				return fmt.Errorf("%q after %v: %s gives %v, sched %v", expressions[e], start, lib.name, got, expected)
			}
		}
	}
	return nil
}

// compareLibraries times libs round-robin, and compares sched with the fastest peer. batch calls one library repeatedly and
// returns the call count.
func compareLibraries(l *harness, work string, libs []library, target float64, batch func(lib int) int) row {
	const turn = 25 * time.Millisecond
	samples := make([][]nanos, len(libs))
	for range l.selectByMode(21, 7) {
		for lib := range libs {
			startTime, calls := time.Now(), 0
			for time.Since(startTime) < turn {
				calls += batch(lib)
			}
			samples[lib] = append(samples[lib], since(startTime)/nanos(calls))
		}
	}
	elapsed := medians(samples)
	best := 1 + slices.Index(elapsed[1:], slices.Min(elapsed[1:]))
	return newSpeedupRow(work, elapsed[0], libs[best].name, elapsed[best], target)
}
