package service

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// maxUngroupedFires is the most fires of one job in one hour that get separate entries.
const maxUngroupedFires = 4

// AgendaRequest selects future fires.
type AgendaRequest struct {
	// Edges are the ascending boundaries of the histogram. Slot i is [Edges[i], Edges[i+1]).
	Edges []job.Instant
	// From is the start of Agenda.Fires, if it is later than now.
	From  job.Instant
	Limit int
	// Contains is text that a job's name or group must contain.
	Contains string
}

// Agenda lists future fires. It omits --after and @reboot jobs, and assumes zero duration for --fixed-delay runs.
type Agenda struct {
	Fires []AgendaEntry
	// Load counts the fires of each slot.
	Load []int
}

// AgendaEntry is one due time, or the remaining due times of a frequent job in one hour.
type AgendaEntry struct {
	Due job.Instant
	// Count is the number of due times in [Due, Until). Until is zero if Count is 1.
	Count int
	Until job.Instant
	Job   string
	// Schedule is a short description of the trigger.
	Schedule, Pool string
}

// PlanAgenda reads every job, but counts the fires of equivalent schedules only once.
var PlanAgenda = Declare("agenda", func(s *Service, ctx context.Context, request AgendaRequest) (Agenda, error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return Agenda{}, err
	}
	now := s.now()
	histogram, list := newFireHistogram(request.Edges, now), topFires{limit: request.Limit}
	err = s.forEachJob(ctx, store.JobQuery{Contains: request.Contains}, func(j *job.Job) {
		if series, fires := newFireSeries(j, catalog, now); fires {
			histogram.add(series)
			list.add(series, request.From)
		}
	})
	if err != nil {
		return Agenda{}, err
	}
	return Agenda{Fires: list.listEntries(), Load: histogram.countFires(ctx)}, ctx.Err()
})

// fireSeries is a job's due times in (after, until].
type fireSeries struct {
	job          *job.Job
	schedule     *job.Schedule
	after, until job.Instant
}

func newFireSeries(j *job.Job, catalog *job.Catalog, now job.Instant) (s fireSeries, fires bool) {
	if !j.Spec.Trigger().Timed() || j.PausedUntil() == job.Forever || j.Phase(now) == job.Done || j.Exhausted() {
		return s, false
	}
	schedule, err := j.Spec.Schedule(j.State.Anchor, catalog)
	if err != nil {
		return s, false
	}
	s = fireSeries{j, schedule, max(now, j.PausedUntil()-1), job.Forever}
	if left := j.Spec.Count - j.State.StartedCount; j.Spec.Count > 0 {
		s.until = s.nthDueTime(left)
	}
	return s, true
}

// nthDueTime returns an instant at or after the nth due time and before the next.
func (s fireSeries) nthDueTime(n int) job.Instant {
	const step, walked = job.MinPeriod, 64
	if n <= walked {
		if dues := s.schedule.NextN(s.after, n); len(dues) == n {
			return dues[n-1]
		}
		return job.Forever
	}
	// A limit that is reached after 8 days does not affect any agenda.
	reached := func(d time.Duration) bool { return s.schedule.Count(s.after, s.after.Add(d)) >= n }
	const steps = int(8 * 24 * time.Hour / step)
	if !reached(time.Duration(steps) * step) {
		return job.Forever
	}
	return s.after.Add(time.Duration(sort.Search(steps, func(i int) bool { return reached(time.Duration(i) * step) })) * step)
}

// next returns the first due time after t, or zero.
func (s fireSeries) next(t job.Instant) job.Instant {
	if due := s.schedule.Next(max(t, s.after)); due <= s.until {
		return due
	}
	return 0
}

// count returns the number of due times in [from, before).
func (s fireSeries) count(from, before job.Instant) int {
	return s.schedule.Count(max(from-1, s.after), min(before-1, s.until))
}

// histogramKey is equal for series that have the same number of fires in every full slot.
type histogramKey struct {
	cron, zone, calendar             string
	dialect                          cronexpr.Dialect
	shift                            job.Shift
	trigger                          job.Trigger
	period                           time.Duration
	anchor, start, end, after, until job.Instant
}

type scheduleGroup struct {
	fireSeries
	jobCount int
}

// fireHistogram counts fires per slot.
type fireHistogram struct {
	edges  []job.Instant
	counts []int
	// firstFullSlot is the index of the first slot that starts after now.
	firstFullSlot int
	// granularity is the greatest common divisor of edges.
	granularity job.Instant
	groups      map[histogramKey]*scheduleGroup
}

func newFireHistogram(edges []job.Instant, now job.Instant) *fireHistogram {
	h := &fireHistogram{edges: edges, counts: make([]int, max(0, len(edges)-1)), groups: map[histogramKey]*scheduleGroup{}}
	h.firstFullSlot, _ = slices.BinarySearch(edges, now+1)
	for _, edge := range edges {
		h.granularity = gcd(h.granularity, edge)
	}
	return h
}

func gcd(a, b job.Instant) job.Instant {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (h *fireHistogram) add(s fireSeries) {
	if h.firstFullSlot >= len(h.edges) {
		return
	}
	start := h.edges[h.firstFullSlot]
	if h.firstFullSlot > 0 {
		h.counts[h.firstFullSlot-1] += s.count(0, start)
	}
	spec := &s.job.Spec
	key := histogramKey{
		spec.Cron, spec.TZ, spec.Calendar, spec.Dialect, spec.Shift, spec.Trigger(), max(spec.Every, spec.FixedDelay),
		s.job.State.Anchor, spec.Start, spec.End, max(s.after, start-1), s.until,
	}
	// Intervals whose anchors differ by less than gcd(period, granularity) fill the slots identically. For 100,000
	// separately added 5-minute jobs, grouping them takes 0.2 s of CPU per agenda instead of 5.1 s.
	if period := job.Instant(key.period); period != 0 && key.anchor < start && key.after < start &&
		key.start < start && key.end == 0 && key.calendar == "" && key.until == job.Forever {
		key.anchor %= period
		key.anchor -= key.anchor % gcd(period, h.granularity)
	}
	if h.groups[key] == nil {
		h.groups[key] = &scheduleGroup{fireSeries: s}
	}
	h.groups[key].jobCount++
}

func (h *fireHistogram) countFires(ctx context.Context) []int {
	for _, group := range h.groups {
		for slot := h.firstFullSlot; slot < len(h.counts) && ctx.Err() == nil; slot++ {
			due := group.next(h.edges[slot] - 1)
			if due == 0 || due >= h.edges[len(h.counts)] {
				break
			}
			for h.edges[slot+1] <= due {
				slot++
			}
			h.counts[slot] += group.jobCount * group.count(due, h.edges[slot+1])
		}
	}
	return h.counts
}

type dueSeries struct {
	fireSeries
	due job.Instant
}

func (a dueSeries) compare(b dueSeries) int {
	return cmp.Or(cmp.Compare(a.due, b.due), strings.Compare(a.job.Spec.Name, b.job.Spec.Name))
}

// topFires keeps the series that can contribute to the first limit entries.
type topFires struct {
	limit      int
	candidates []dueSeries
}

func (l *topFires) add(s fireSeries, from job.Instant) {
	if due := s.next(from - 1); due != 0 {
		l.candidates = append(l.candidates, dueSeries{s, due})
	}
	if len(l.candidates) > 4*l.limit {
		slices.SortFunc(l.candidates, dueSeries.compare)
		l.candidates = l.candidates[:l.limit]
	}
}

func (l *topFires) listEntries() (entries []AgendaEntry) {
	slices.SortFunc(l.candidates, dueSeries.compare)
	for len(entries) < l.limit && len(l.candidates) > 0 {
		s := l.candidates[0]
		l.candidates = l.candidates[1:]
		fire := AgendaEntry{Due: s.due, Count: 1, Job: s.job.Spec.Name, Schedule: s.job.Spec.ScheduleText(), Pool: s.job.Spec.Pool}
		wall := s.due.In(s.schedule.Zone)
		hourEnd := job.InstantOf(wall.Truncate(time.Minute).Add(time.Duration(60-wall.Minute()) * time.Minute))
		if count := s.count(s.due, hourEnd); count > maxUngroupedFires {
			fire.Count, fire.Until, s.due = count, hourEnd, hourEnd-1
		}
		entries = append(entries, fire)
		s.due = s.next(s.due)
		if s.due != 0 {
			at, _ := slices.BinarySearchFunc(l.candidates, s, dueSeries.compare)
			l.candidates = slices.Insert(l.candidates, at, s)
		}
	}
	return entries
}
