package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
)

// minGrace keeps a grace of zero from missing every fire.
const minGrace = 50 * time.Millisecond

func (e *jobEntry) grace() time.Duration { return max(e.Spec.Grace, minGrace) }

// fireOverdue processes the job's due times up to now.
func (en *Engine) fireOverdue(e *jobEntry) {
	if e.State.Deferral.After != 0 {
		en.fireDeferred(e)
		return
	}
	first, ready := e.State.Next, e.State.NextStartAt
	timely := en.now.Sub(ready) <= e.grace()+en.failoverDelay(e)
	if following := e.schedule.Next(first); timely && (following == 0 || following > en.now || e.Spec.FixedDelay != 0) {
		cause := job.CauseSchedule
		if ready < en.config.Started.Add(-time.Second) {
			cause = job.CauseCatchUp
		}
		en.fireOne(e, first, ready, cause)
		en.setNextFire(e, following)
		return
	}
	en.catchUp(e)
}

func (en *Engine) fireOne(e *jobEntry, due, ready job.Instant, cause job.Cause) *job.Run {
	e.State.LastDue = due
	if e.Spec.FixedDelay != 0 {
		e.moveAnchor(due)
	}
	return en.acceptFire(e, due, ready, cause)
}

// setNextFire is a shortcut for planNextFire when the following due time is already known.
func (en *Engine) setNextFire(e *jobEntry, following job.Instant) {
	if state := &e.State; e.Spec.Jitter == 0 && e.Spec.FixedDelay == 0 && state.Pauses == (job.Pauses{}) {
		e.setNext(following)
		state.NextStartAt = following
		return
	}
	en.planNextFire(e, e.State.LastDue)
}

// catchUp applies the misfire policy to the job's overdue due times.
func (en *Engine) catchUp(e *jobEntry) {
	runs := 1
	if e.Spec.Misfire == job.MisfireAll {
		runs = job.MaxCatchUp
	}
	first := e.State.Next
	// One extra due time ends the missed row. A second replaces the last one if its jitter has not elapsed.
	latest, count := e.listOverdue(en.now, runs+2)
	if last := len(latest) - 1; last > 0 && e.addJitter(latest[last]) > en.now {
		latest, count = latest[:last], count-1
	}
	last := latest[len(latest)-1]
	if e.Spec.Misfire == job.MisfireSkip && en.now.Sub(e.addJitter(last)) > e.grace() {
		runs = 0
	}
	runs = min(runs, count)
	if count > runs {
		en.recordMissed(e, first, latest[len(latest)-runs-1], count-runs, en.missReasonFor(first).Reason())
	}
	// If the runner is only slightly late, fires that may overlap start concurrently. In sequence they might never
	// catch up.
	cause := job.CauseCatchUp
	lagging := e.Spec.OverlapPolicy() == job.OverlapAllow && en.missReasonFor(first) == job.ReasonRunnerStalled
	if (count == 1 || lagging && count == runs) && en.now.Sub(e.State.NextStartAt) <= e.grace() {
		cause = job.CauseSchedule
	}
	for _, due := range latest[len(latest)-runs:] {
		en.fireOne(e, due, min(e.addJitter(due), en.now), cause)
	}
	e.State.LastDue = last
	if runs == 0 && e.Spec.FixedDelay != 0 {
		last = en.now
	}
	en.planNextFire(e, last)
}

// missReasonFor returns the reason why due was missed.
func (en *Engine) missReasonFor(due job.Instant) job.ReasonCode {
	switch {
	case due < en.config.Started:
		return job.ReasonRunnerDown
	case due <= en.missReasonUntil:
		return en.missReason
	}
	return job.ReasonRunnerStalled
}

// expireQueuedRuns applies --misfire skip to runs that waited while no runner was up.
func (en *Engine) expireQueuedRuns(e *jobEntry) {
	if e.Spec.Misfire != job.MisfireSkip || en.shared || en.config.Resumed {
		return
	}
	for _, run := range e.queuedRuns() {
		if en.config.Started.Sub(run.Ready) > e.grace() && run.Cause != job.CauseManual && !isSuspended(run) {
			en.dropRun(e, run, job.Missed, job.ReasonRunnerDown.Reason())
		}
	}
}

// fireOnBoot fires an @reboot job that has not yet fired in this boot.
func (en *Engine) fireOnBoot(e *jobEntry) {
	if e.Removed != 0 || !en.self.Matches(&e.Spec) || !e.recordBoot(en.config.Boot) {
		return
	}
	en.markModified(e)
	// In a cluster, only the boot of the machine on which the job was added is recorded at add.
	if !en.shared || e.Created < en.config.Booted {
		en.fireUntimed(e, en.now, job.CauseReboot)
	}
}

// prerecordFires records the fires within the lookahead whose decision cannot change before their time, so that
// the commit does not delay the start. Each other fire is decided at its time, and reserves a worker so that a
// later fire cannot take it.
func (en *Engine) prerecordFires() {
	slices.SortFunc(en.nearlyDue, func(a, b *jobEntry) int {
		if a.State.NextStartAt != b.State.NextStartAt {
			return cmp.Compare(a.State.NextStartAt, b.State.NextStartAt)
		}
		return compareJobs(a, b)
	})
	for _, e := range en.nearlyDue {
		if !en.isNearlyDue(e) {
			continue
		}
		p := en.poolOf(e.Spec.Pool)
		if !e.canStartImmediately(en.now) || p.callerBusy || len(p.queue) > 0 || p.countFreeWorkers(en.now) <= p.reservedWorkers || !p.withinShare(e, 0) {
			e.reservedPool, e.reservedWorkers = p, max(e.Spec.Shards, 1)
			p.reservedWorkers += e.reservedWorkers
			continue
		}
		due := e.State.Next
		run := en.fireOne(e, due, e.State.NextStartAt, job.CauseSchedule)
		run.Prerecorded, run.Revision = true, e.State.Revision
		en.planNextFire(e, due)
		en.startRun(p, queuedRun{e, run}, p.lowestFreeWorker(1))
	}
	en.nearlyDue = nil
}

func (en *Engine) isNearlyDue(e *jobEntry) bool {
	return e.State.NextStartAt > en.now && e.State.NextStartAt <= en.now.Add(en.config.Lookahead) && e.reservedPool == nil && en.failoverDelay(e) == 0
}

// canStartImmediately reports whether the job's next fire is certain to be a single run that the overlap policy
// allows.
func (e *jobEntry) canStartImmediately(now job.Instant) bool {
	if e.Spec.Shards > 0 || e.Spec.Broadcast || e.State.Deferral.After != 0 {
		return false
	}
	return len(e.Live) == 0 || e.Spec.OverlapPolicy() == job.OverlapAllow && !e.Spec.UntilSuccess &&
		!slices.ContainsFunc(e.Live, func(run *job.Run) bool { return run.Status != job.Running || run.Reserved(now) })
}

func (e *jobEntry) cancelReservation() {
	if e.reservedPool != nil {
		e.reservedPool.reservedWorkers -= e.reservedWorkers
		e.reservedPool = nil
	}
}
