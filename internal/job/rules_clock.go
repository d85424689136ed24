package job

import (
	"slices"
	"sort"
	"time"

	"github.com/sched/sched/cronexpr"
)

// cronExclusion is an expression of a calendar. It matches the same times of day
// on each of its dates.
type cronExclusion struct {
	*cronexpr.Schedule
	// first is its first match, in UTC.
	first time.Time
	// tick is the duration of one match.
	tick time.Duration
}

// newCronExclusion reports false for an expression that never matches.
func newCronExclusion(schedule *cronexpr.Schedule) (cronExclusion, bool) {
	e := cronExclusion{Schedule: schedule, first: schedule.Next(time.Unix(-1, 0).UTC()), tick: time.Second}
	if schedule.Dialect() == cronexpr.Unix {
		e.tick = time.Minute
	}
	return e, !e.first.IsZero()
}

func (e cronExclusion) matchesDate(date time.Time) bool {
	return e.Matches(date.Add(floorMod(wallTime(e.first.UnixNano()), day)))
}

// countMatches counts the matches in dayCount days from date.
func (e cronExclusion) countMatches(date time.Time, dayCount int) int {
	before := date.Add(-time.Nanosecond)
	return e.Count(before, before.AddDate(0, 0, dayCount))
}

func (e cronExclusion) coversWholeDays() bool {
	return e.countMatches(dateOf(e.first), 1) == int(day/e.tick)
}

func (e cronExclusion) matchesEveryDate() bool {
	// These 28 years hold every kind of year, and lie beyond the range of the year field.
	const dayCount = 28*365 + 7
	from := time.Date(2101, 1, 1, 0, 0, 0, 0, time.UTC)
	return e.countMatches(from, dayCount) == dayCount*e.countMatches(dateOf(e.first), 1)
}

// clockSet holds the times of day that a calendar allows on some dates.
type clockSet struct {
	// ranges are sorted and disjoint, and do not wrap.
	ranges []clockRange
	// isSuperset is set if no date allows a time outside the set.
	isSuperset bool
}

// findNext returns the first allowed time of day from clock on, or day if there is none.
func (c *clockSet) findNext(clock time.Duration) time.Duration {
	i := sort.Search(len(c.ranges), func(i int) bool { return c.ranges[i].to > clock })
	if i == len(c.ranges) {
		return day
	}
	return max(clock, c.ranges[i].from)
}

// getAllowedClocks returns the times of day that --between and --cron allow on date. Dates that match the same
// expressions share one set.
func (r *Rules) getAllowedClocks(date time.Time) *clockSet {
	matches := make([]byte, 0, 32)
	for _, cron := range r.clockCrons {
		if cron.matchesDate(date) {
			matches = append(matches, 1)
		} else {
			matches = append(matches, 0)
		}
	}
	r.cacheMutex.Lock()
	defer r.cacheMutex.Unlock()
	clocks := r.clockSets[string(matches)]
	if clocks == nil {
		clocks = r.buildAllowedClocks(date)
		r.clockSets[string(matches)] = clocks
	}
	return clocks
}

func (r *Rules) buildAllowedClocks(date time.Time) *clockSet {
	const secondsPerDay = int(day / time.Second)
	excluded := make([]bool, secondsPerDay)
	exclude := func(from, length time.Duration) {
		for i := range int(length / time.Second) {
			excluded[(int(from/time.Second)+i)%secondsPerDay] = true
		}
	}
	for _, h := range r.clockRanges {
		exclude(h.from, floorMod(h.to-h.from, day))
	}
	clocks := &clockSet{isSuperset: true}
	for _, cron := range r.clockCrons {
		if !cron.matchesDate(date) {
			continue
		}
		clocks.isSuperset = clocks.isSuperset && cron.matchesEveryDate()
		for t := cron.Next(date.Add(-time.Nanosecond)); !t.IsZero() && t.Sub(date) < day; t = cron.Next(t) {
			exclude(t.Sub(date), cron.tick)
		}
	}
	for from := 0; from < secondsPerDay; from++ {
		if excluded[from] {
			continue
		}
		length := slices.Index(excluded[from:], true)
		if length < 0 {
			length = secondsPerDay - from
		}
		clocks.ranges = append(clocks.ranges, clockRange{time.Duration(from) * time.Second, time.Duration(from+length) * time.Second})
		from += length
	}
	return clocks
}
