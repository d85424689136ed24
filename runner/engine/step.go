package engine

import (
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

const (
	// residentWindow is the time before its next wake-up within which an idle job stays in memory.
	residentWindow = 2 * time.Second
	// scheduleErrorRetryDelay is how often a job that cannot be scheduled is tried again.
	scheduleErrorRetryDelay = time.Minute
)

// Step decides everything that is due at now. Confirm or Rollback must follow.
func (en *Engine) Step(now job.Instant) *Decision {
	en.beginStep(now)
	for _, e := range en.pending {
		if e.justLoaded {
			en.reconcile(e)
		}
	}
	for _, active := range en.reports {
		en.applyReport(active)
		if active.state.isFinal() {
			en.decision.Completed = append(en.decision.Completed, active)
		}
	}
	// An adopted run may have ended long ago. It must not cause a skip or a rejection before the driver has
	// reported on it.
	if len(en.decision.Adopt) == 0 {
		en.evaluatePendingJobs()
	}
	for _, e := range en.modified {
		// The last run's result is committed first, since a purged job's rows cannot be written.
		if e.isPurgeable() && e.written[0] == nil {
			en.change.Purged = append(en.change.Purged, e.Job)
		} else {
			en.change.Jobs = append(en.change.Jobs, e.Job)
		}
	}
	en.decision.Change, en.decision.RunEvents = &en.change, en.runEvents
	return &en.decision
}

func (en *Engine) evaluatePendingJobs() {
	// Jobs are evaluated independently, so their order does not matter.
	en.evaluated, en.pending = en.pending, en.evaluated
	for _, e := range en.evaluated {
		e.pending = false
		en.evaluateJob(e)
	}
	if !en.draining {
		en.dispatch()
		en.prerecordFires()
	}
}

func (en *Engine) beginStep(now job.Instant) {
	en.now, en.dueJobsCollected, en.catalogChanged = now, false, false
	en.decision = Decision{Starts: resetSlice(en.decision.Starts), Completed: resetSlice(en.decision.Completed)}
	en.change = store.Change{Jobs: resetSlice(en.change.Jobs), Runs: resetSlice(en.change.Runs)}
	en.runEvents, en.written = resetSlice(en.runEvents), nil
}

// evaluateJob processes a job's due times, and collects its runs that are ready for a worker.
func (en *Engine) evaluateJob(e *jobEntry) {
	if en.shared {
		en.interruptOrphanedRuns(e)
	}
	if e.schedule == nil {
		if err := en.compileSchedule(e); err != nil {
			en.decision.Errors = append(en.decision.Errors, fmt.Errorf("job %s: %w", e.Spec.Name, err))
		}
	}
	if e.isPurgeable() {
		en.markModified(e)
	}
	e.cancelReservation()
	en.resumeSuspended(e)
	en.promoteBacklog(e)
	if en.canFire(e) {
		if e.State.NextStartAt.Add(en.failoverDelay(e)) <= en.now {
			en.fireOverdue(e)
			en.promoteBacklog(e)
		}
		if en.isNearlyDue(e) {
			en.nearlyDue = append(en.nearlyDue, e)
		}
	}
	en.detectStuckRun(e)
	for _, run := range e.Live {
		if at := en.dispatchTime(e, run); at != 0 && at <= en.now {
			en.readyRuns = append(en.readyRuns, queuedRun{e, run})
		}
	}
	for _, active := range e.activeRuns {
		en.collectControlActions(e, active)
	}
}

// canFire reports whether the job has a next fire that this node may process.
func (en *Engine) canFire(e *jobEntry) bool {
	return e.State.NextStartAt != 0 && e.schedule != nil && !en.draining && en.self.Matches(&e.Spec)
}

// dispatchTime returns when this node submits run to its pool, or zero for never.
func (en *Engine) dispatchTime(e *jobEntry, run *job.Run) job.Instant {
	switch {
	case run.QueueState != job.WaitReadyTime || en.draining || !en.mayStart(e, run) || e.queues[run] != nil:
		return 0
	case run.Shards > 1:
		return run.Ready.Add(en.shardFailoverDelay(e, run.Shard))
	case run.Pinned || run.ID == 0:
		return run.Ready
	}
	return run.Ready.Add(en.failoverDelay(e))
}

// reconcile synchronizes a newly loaded job with this node's workers and clock.
func (en *Engine) reconcile(e *jobEntry) {
	e.justLoaded = false
	if by, stepped := en.backwardSteps[e.ID]; stepped && !e.purged {
		en.applyBackwardClockStep(e, max(by, e.State.UpdatedAt.Sub(en.now))) // includes a step from before the runner started
	} else {
		en.detectBackwardClockStep(e)
	}
	if !en.shared {
		// Nodes with different zone data would undo each other's corrections without end.
		en.followZoneOffset(e)
	}
	en.resendAlerts(e)
	if en.shared {
		en.reinstateLost(e)
	}
	en.expireQueuedRuns(e)
	for _, run := range e.Live {
		switch {
		case run.Status == job.Running && en.isLocal(run) && e.findActiveRun(run) == nil:
			en.adoptRun(e, run)
		case run.QueueState == job.WaitWorker && en.mayStart(e, run):
			en.poolOf(run.Pool).queue.add(queuedRun{e, run})
		}
	}
	if e.Spec.Cron == job.Reboot && !en.draining {
		en.fireOnBoot(e)
	}
}

// collectControlActions adds the new stop and cancel requests for active to the decision.
func (en *Engine) collectControlActions(e *jobEntry, active *ActiveRun) {
	if active.state.isFinal() {
		return
	}
	if active.actions&actionCancelStart == 0 && (active.lost || active.Run.Prerecorded && active.Run.Revision != e.State.Revision) {
		active.actions |= actionCancelStart
		en.decision.CancelStarts = append(en.decision.CancelStarts, active)
	}
	if active.actions&actionStop == 0 && active.Run.Stop != "" {
		active.actions |= actionStop
		en.decision.Stop = append(en.decision.Stop, active)
	}
}

// Confirm reports that the last decision's change is committed.
func (en *Engine) Confirm() {
	en.markDelivering()
	for _, active := range en.reports {
		active.reported, active.launch = false, Launch{}
		if active.state.isFinal() {
			active.entry.activeRuns = remove(active.entry.activeRuns, active)
		}
	}
	en.reports = resetSlice(en.reports)
	for _, e := range en.evaluated {
		if !e.modified {
			en.armTimerOrEvict(e)
		}
	}
	for _, e := range en.modified {
		e.modified = false
		if e.isPurgeable() {
			en.pendingLoads[e.ID] = struct{}{}
		}
		en.armTimerOrEvict(e)
	}
	en.evaluated, en.modified = resetSlice(en.evaluated), resetSlice(en.modified)
}

// Rollback reports that the last decision's change is not committed. Its Starts must not be started. Reports are
// kept for the next step.
func (en *Engine) Rollback() {
	for _, active := range en.decision.Starts {
		active.releaseWorker(0)
		active.entry.activeRuns = remove(active.entry.activeRuns, active)
	}
	for _, list := range [][]*jobEntry{en.evaluated, en.modified} {
		for _, e := range list {
			e.modified = false
			en.pendingLoads[e.ID] = struct{}{}
		}
	}
	en.evaluated, en.modified = resetSlice(en.evaluated), resetSlice(en.modified)
}

// armTimerOrEvict sets the job's timer, and evicts the job from memory if it is idle.
func (en *Engine) armTimerOrEvict(e *jobEntry) {
	if len(en.backwardSteps) > 0 {
		delete(en.backwardSteps, e.ID)
	}
	var wake job.Instant
	if en.canFire(e) {
		wake = e.State.NextStartAt.Add(en.failoverDelay(e))
		if wake == e.State.NextStartAt && e.reservedPool == nil {
			wake = wake.Add(-en.config.Lookahead)
		}
	} else if e.schedule == nil && e.State.NextStartAt != 0 {
		wake = en.now.Add(scheduleErrorRetryDelay)
	}
	for _, run := range e.Live {
		wake = job.Earliest(wake, en.dispatchTime(e, run))
		if isSuspended(run) && e.PausedUntil() != job.Forever {
			wake = job.Earliest(wake, max(e.PausedUntil(), job.WakeImmediately))
		}
	}
	en.timers.set(e.ID, wake)
	idle := len(e.Live)+len(e.activeRuns)+len(e.State.Alerts) == 0 && e.reservedPool == nil && !e.pending && !en.hasLostRun(e)
	if idle && !en.config.Resident && (wake == 0 || wake > en.now.Add(residentWindow)) {
		delete(en.jobs, e.ID)
	}
}
