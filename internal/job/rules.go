package job

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sched/sched/cronexpr"
)

// Rules is a compiled calendar. Dates and times of day are evaluated in the zone of the queried time. A nil *Rules
// excludes nothing.
type Rules struct {
	// These exclude whole days.
	base     *Rules
	days     dateRanges
	include  dateRanges
	annual   map[annualDay]bool
	monthly  [32]bool
	weekdays [7]bool
	dayCrons []cronExclusion

	// These exclude parts of days, and include those of the base.
	timed       dateRanges
	floating    dateRanges
	clockRanges []clockRange
	clockCrons  []cronExclusion

	cacheMutex  sync.Mutex
	clockSets   map[string]*clockSet
	timedByZone map[*time.Location]dateRanges
}

// Rules returns the rules of the named calendar, or nil for "".
func (c *Catalog) Rules(name string) (*Rules, error) {
	if name == "" {
		return nil, nil
	}
	if rules, ok := c.rules.Load(name); ok {
		return rules.(*Rules), nil
	}
	rules, err := c.compile(name, nil)
	if err == nil {
		c.rules.Store(name, rules)
	}
	return rules, err
}

func (c *Catalog) compile(name string, derivedNames []string) (*Rules, error) {
	if slices.Contains(derivedNames, name) {
		return nil, newOptionError("base", "the bases form a cycle: %s", strings.Join(append(derivedNames, name), " -> "))
	}
	calendar, err := c.Calendar(name)
	if err != nil {
		return nil, err
	}
	r := &Rules{annual: map[annualDay]bool{}, clockSets: map[string]*clockSet{}, timedByZone: map[*time.Location]dateRanges{}}
	if calendar.Base != "" {
		r.base, err = c.compile(calendar.Base, append(derivedNames, name))
	}
	if base := r.base; base != nil {
		r.timed, r.floating = slices.Clone(base.timed), slices.Clone(base.floating)
		r.clockRanges, r.clockCrons = slices.Clone(base.clockRanges), slices.Clone(base.clockCrons)
	}
	parseEach(&err, calendar.Dates, parseDateRange, func(s dateRange) {
		switch {
		case s.floating:
			r.floating = append(r.floating, s)
		case s.timed:
			r.timed = append(r.timed, s)
		default:
			r.days = append(r.days, s)
		}
	})
	parseEach(&err, calendar.Include, parseDays, func(s dateRange) { r.include = append(r.include, s) })
	parseEach(&err, calendar.Annual, parseAnnual, func(a annualDay) { r.annual[a] = true })
	parseEach(&err, calendar.Monthly, parseMonthly, func(m monthlyDay) { r.monthly[m] = true })
	parseEach(&err, calendar.Weekdays, parseWeekday, func(w time.Weekday) { r.weekdays[w] = true })
	parseEach(&err, calendar.Between, parseClockRange, func(h clockRange) { r.clockRanges = append(r.clockRanges, h) })
	parseEach(&err, calendar.Cron, parseExclusion, func(s *cronexpr.Schedule) {
		cron, matches := newCronExclusion(s)
		switch {
		case !matches:
		case cron.coversWholeDays():
			r.dayCrons = append(r.dayCrons, cron)
		default:
			r.clockCrons = append(r.clockCrons, cron)
		}
	})
	r.days, r.timed, r.include = r.days.merge(), r.timed.merge(), r.include.merge()
	return r, err
}

// parseEach parses each of values and passes the result to use. It stops at the first error, which it stores in
// firstErr, and does nothing if firstErr is already set.
func parseEach[V any](firstErr *error, values []string, parse func(string) (V, error), use func(V)) {
	for _, text := range values {
		if *firstErr != nil {
			return
		}
		var value V
		if value, *firstErr = parse(text); *firstErr == nil {
			use(value)
		}
	}
}

// dateRanges is a sorted list of disjoint ranges with exclusive ends.
type dateRanges []dateRange

func (list dateRanges) merge() dateRanges {
	slices.SortFunc(list, func(a, b dateRange) int { return a.from.Compare(b.from) })
	var merged dateRanges
	for _, s := range list {
		if !s.timed {
			s.to = s.to.Add(day)
		}
		switch last := len(merged) - 1; {
		case last < 0 || s.from.After(merged[last].to):
			merged = append(merged, s)
		case s.to.After(merged[last].to):
			merged[last].to = s.to
		}
	}
	return merged
}

// findEnd returns the end of the range that contains t.
func (list dateRanges) findEnd(t time.Time) (end time.Time, found bool) {
	i, exact := slices.BinarySearchFunc(list, t, func(s dateRange, t time.Time) int { return s.from.Compare(t) })
	if !exact {
		i--
	}
	if i < 0 || !t.Before(list[i].to) {
		return time.Time{}, false
	}
	return list[i].to, true
}

// AllowsDay reports whether no whole-day rule excludes the date.
func (r *Rules) AllowsDay(year int, month time.Month, dayOfMonth int) bool {
	return r.allowsDate(time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC))
}

func (r *Rules) allowsDate(date time.Time) bool {
	if r == nil {
		return true
	}
	if _, included := r.include.findEnd(date); included {
		return true
	}
	_, month, dayOfMonth := date.Date()
	if _, listed := r.days.findEnd(date); listed || r.annual[annualDay{month, dayOfMonth}] || r.monthly[dayOfMonth] || r.weekdays[date.Weekday()] {
		return false
	}
	return !slices.ContainsFunc(r.dayCrons, func(cron cronExclusion) bool { return cron.Matches(date) }) && r.base.allowsDate(date)
}

// getTimedRanges returns the excluded ranges of instants, with floating times resolved in zone.
func (r *Rules) getTimedRanges(zone *time.Location) dateRanges {
	if len(r.floating) == 0 {
		return r.timed
	}
	r.cacheMutex.Lock()
	defer r.cacheMutex.Unlock()
	timed, cached := r.timedByZone[zone]
	if !cached {
		timed = slices.Clone(r.timed)
		for _, s := range r.floating {
			// A range that starts in a daylight-saving gap can end before its start.
			if from, to := ResolveWallTime(s.from, zone), ResolveWallTime(s.to, zone); from.Before(to) {
				timed = append(timed, dateRange{from: from, to: to, timed: true})
			}
		}
		timed = timed.merge()
		r.timedByZone[zone] = timed
	}
	return timed
}

// Allows reports whether a job may fire at t.
func (r *Rules) Allows(t time.Time) bool {
	_, excluded := r.excludedUntil(t)
	return !excluded
}

// excludedUntil reports whether t is excluded. If so, every instant in [t, until) is excluded too.
func (r *Rules) excludedUntil(t time.Time) (until Instant, excluded bool) {
	if r == nil {
		return 0, false
	}
	if end, found := r.getTimedRanges(t.Location()).findEnd(t); found {
		return clampInstant(end), true
	}
	remaining := r.findWallExclusion(t)
	if remaining == 0 {
		return 0, false
	}
	// A change of offset can move the clock out of the excluded range.
	return min(clampInstant(t.Add(remaining)), findOffsetEnd(t)), true
}

// findWallExclusion returns for how long the rule that excludes the date or the time
// of day of t lasts on the wall clock, or zero if there is no such rule.
func (r *Rules) findWallExclusion(t time.Time) time.Duration {
	date, clock := dateOf(t), sinceMidnight(t)
	if !r.allowsDate(date) {
		return day - clock
	}
	for _, h := range r.clockRanges {
		if floorMod(clock-h.from, day) < floorMod(h.to-h.from, day) {
			return floorMod(h.to-clock, day)
		}
	}
	for _, cron := range r.clockCrons {
		if elapsed := clock % cron.tick; cron.Matches(date.Add(clock - elapsed)) {
			return cron.tick - elapsed
		}
	}
	return 0
}
