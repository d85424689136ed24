package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// A recurring schedule fires again, so a pause replays none of its due times.
// Work that occurs only once is kept until the job is resumed: a retry or an
// --after fire as a suspended run, and the due time of a one-off job as a deferral.

func isSuspended(run *job.Run) bool { return run.QueueState == job.WaitResume }

// survivesPause reports whether a pause suspends a waiting run rather than skips it.
func (e *jobEntry) survivesPause(run *job.Run) bool {
	return run.Attempt > 1 || run.Cause == job.CauseAfter || run.Cause != job.CauseManual && e.Spec.Trigger() == job.OnceAt
}

func (b *changeBuilder) suspendRun(e *jobEntry, run *job.Run) {
	e.dequeueRun(run)
	run.QueueState, run.Reason = job.WaitResume, job.ReasonWaitResume.Reason()
	b.writeRun(e, run)
}

// pauseQueuedRuns suspends or skips the job's waiting runs.
func (b *changeBuilder) pauseQueuedRuns(e *jobEntry) {
	b.dropQueuedRuns(e, func(run *job.Run) bool { return !e.survivesPause(run) }, job.ReasonPaused, job.Skipped)
	for _, run := range e.queuedRuns() {
		b.suspendRun(e, run)
	}
}

// suspendFire records an --after fire of a paused job. Only the latest one runs on resume.
func (b *changeBuilder) suspendFire(e *jobEntry, due job.Instant) {
	b.dropQueuedRuns(e, func(run *job.Run) bool { return isSuspended(run) && run.Number == 0 }, job.ReasonPaused, job.Skipped)
	if e.reachesCount() {
		b.recordSkip(e, due, job.CauseAfter, job.ReasonCountReached.Reason())
		return
	}
	var decisions []overlapDecision
	for _, scope := range b.listScopes(e, job.CauseAfter) {
		decisions = append(decisions, overlapDecision{scope: scope, queueState: job.WaitResume})
	}
	if len(decisions) == 0 {
		b.recordSkip(e, due, job.CauseAfter, job.ReasonNoNode.Reason())
		return
	}
	b.queueFire(e, due, e.addJitter(due), job.CauseAfter, decisions)
}

// resumeSuspended queues the suspended runs again, if the job's pauses have ended.
func (b *changeBuilder) resumeSuspended(e *jobEntry) {
	if e.PausedUntil() > b.now || !slices.ContainsFunc(e.Live, isSuspended) {
		return
	}
	for _, run := range e.queuedRuns() {
		if !isSuspended(run) {
			continue
		}
		if run.Attempt == 1 && run.Cause != job.CauseAfter && e.exceedsGrace(run.Ready, b.now) {
			b.dropRun(e, run, job.Missed, job.ReasonPaused.Reason())
			continue
		}
		run.QueueState, run.Reason, run.Ready = e.nextQueueState(run), job.Reason{}, max(run.Ready, b.now)
		switch {
		case run.QueueState == job.WaitPreviousRun:
			run.Reason = job.ReasonWaitPreviousRun.Reason()
		case run.Attempt > 1:
			run.Reason = job.ReasonWaitRetry.Reason()
		}
		b.writeRun(e, run)
	}
}

// exceedsGrace reports whether --misfire skip rules out a fire that was ready at that instant.
func (e *jobEntry) exceedsGrace(ready, now job.Instant) bool {
	return e.Spec.Misfire == job.MisfireSkip && now.Sub(ready) > e.grace()
}

// planOneOff is plan for a one-off job. A due time that falls in a pause or a
// removal stays pending.
func (b *changeBuilder) planOneOff(e *jobEntry, after job.Instant) {
	state := &e.State
	deferral := state.Deferral
	if deferral.After != 0 {
		after = min(after, deferral.After)
	}
	state.Deferral = job.Deferral{}
	due := e.schedule.Next(max(after, state.LastDue))
	if due == 0 || e.Exhausted() {
		return
	}
	resumesAt := e.PausedUntil()
	switch {
	case e.Removed != 0:
		state.Deferral = job.Deferral{After: after, Reason: job.ReasonRemoved}
		return
	case resumesAt > max(b.now, due):
		state.Deferral = job.Deferral{After: after, Reason: job.ReasonPaused}
	case due <= b.now:
		state.Deferral = deferral
	}
	if resumesAt != job.Forever {
		e.setNext(due)
		state.NextStartAt = max(e.addJitter(due), resumesAt)
	}
}

// fireDeferred applies the misfire policy to the due time of a one-off job that was deferred.
func (en *Engine) fireDeferred(e *jobEntry) {
	due := e.State.Next
	if e.exceedsGrace(e.addJitter(due), en.now) {
		en.recordMissed(e, due, due, 1, e.State.Deferral.Reason.Reason())
		e.State.LastDue = due
	} else {
		en.fireOne(e, due, en.now, job.CauseCatchUp)
	}
	en.planNextFire(e, due)
}

// recordOverdueOneOff records a pending due time of a one-off job as missed, if it has passed.
func (b *changeBuilder) recordOverdueOneOff(e *jobEntry, code job.ReasonCode) {
	due := e.State.Next
	if after := e.State.Deferral.After; after != 0 && e.schedule != nil {
		due = e.schedule.Next(max(after, e.State.LastDue))
	}
	if due != 0 && due <= b.now {
		b.recordMissed(e, due, due, 1, job.Reason{Code: code, Overdue: code != job.ReasonBackupRestored})
		e.State.LastDue, e.State.Next, e.State.Deferral = due, 0, job.Deferral{}
	}
}
