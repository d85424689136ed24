package service

import (
	"fmt"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/store"
)

// maxExcludedSchedules ends the check once the error has enough job names. Each schedule without a fire costs a
// search to the year 2200.
const maxExcludedSchedules = 50

// calendarCheck finds the jobs that a change of calendars would leave without a fire.
type calendarCheck struct {
	before, after *job.Catalog
	now           job.Instant
	// losesAllFires caches the result for jobs with the same schedule.
	losesAllFires map[scheduleKey]bool
	excludedCount int
	jobNames      []string
	isIncomplete  bool
}

// scheduleKey contains the inputs that determine whether a job has a due time after an instant.
type scheduleKey struct {
	cron, zone, calendar      string
	dialect                   cronexpr.Dialect
	shift                     job.Shift
	every, fixedDelay         time.Duration
	anchor, start, end, after job.Instant
}

func newCalendarCheck(before, after *job.Catalog, now job.Instant) *calendarCheck {
	return &calendarCheck{before: before, after: after, now: now, losesAllFires: map[scheduleKey]bool{}}
}

// checkJob records j if it has a future fire under c.before and none under c.after. That includes a paused job,
// which would never fire after a resume.
func (c *calendarCheck) checkJob(j *job.Job) {
	spec := &j.Spec
	if j.Finished() {
		return
	}
	key := scheduleKey{
		cron: spec.Cron, zone: spec.TZ, calendar: spec.Calendar, dialect: spec.Dialect, shift: spec.Shift,
		every: spec.Every, fixedDelay: spec.FixedDelay, anchor: j.State.Anchor, start: spec.Start, end: spec.End,
		// An overdue or deferred due time counts as a future fire.
		after: job.Earliest(job.Earliest(c.now+1, j.State.Next)-1, j.State.Deferral.After),
	}
	if !spec.Trigger().Timed() {
		// A job that fires on an event needs any allowed instant, as a fixed delay does.
		spec = &job.Spec{FixedDelay: time.Second, TZ: spec.TZ, Calendar: spec.Calendar, Start: spec.Start, End: spec.End}
		key.anchor = c.now + 1
	}
	losesAll, cached := c.losesAllFires[key]
	if !cached {
		if c.excludedCount == maxExcludedSchedules {
			c.isIncomplete = true
			return
		}
		hasFire := func(catalog *job.Catalog) bool {
			schedule, err := spec.Schedule(key.anchor, catalog)
			return err == nil && schedule.Next(key.after) != 0
		}
		losesAll = !hasFire(c.after) && hasFire(c.before)
		c.losesAllFires[key] = losesAll
		if losesAll {
			c.excludedCount++
		}
	}
	if losesAll {
		c.jobNames = append(c.jobNames, j.Spec.Name)
	}
}

// err returns an error that names the recorded jobs, or nil if there are none.
func (c *calendarCheck) err() error {
	if len(c.jobNames) == 0 {
		return nil
	}
	names := text.Summarize(c.jobNames)
	if c.isIncomplete {
		names += " (the other jobs were not checked)"
	}
	return &job.InputError{Message: fmt.Sprintf(
		"the calendar change excludes every due time of %s, which would never fire; "+
			"exclude less, or first reschedule, remove or detach each job: sched edit JOB --calendar ''", names)}
}

// checkChangedCalendars adds a problem if the changed calendars leave a job without a fire once steps are applied.
// before is the stored catalog.
func (p *plan) checkChangedCalendars(before *job.Catalog, changed map[string]bool, steps []step) error {
	if len(changed) == 0 || len(p.Problems) > 0 {
		return nil
	}
	stepsByName := map[string]*step{}
	for i := range steps {
		if kind := steps[i].Kind; kind == stepPut || kind == stepRemove {
			stepsByName[steps[i].Name] = &steps[i]
		}
	}
	check := newCalendarCheck(before, p.catalog, p.now)
	err := p.s.forEachJob(p.ctx, store.JobQuery{}, func(stored *job.Job) {
		j := *stored
		if planned := stepsByName[j.Spec.Name]; planned != nil {
			if planned.Kind == stepRemove {
				return
			}
			j.Spec = *planned.Spec
			if j.Spec.Trigger() != stored.Spec.Trigger() || j.Spec.Anchor(p.now) != stored.Spec.Anchor(p.now) {
				j.State = job.State{Anchor: j.Spec.Anchor(p.now)}
			}
		}
		if changed[j.Spec.Calendar] {
			check.checkJob(&j)
		}
	})
	p.Problems.Add(0, check.err())
	return err
}
