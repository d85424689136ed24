package runner

import (
	"context"
	"errors"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// The bounds of the exponential backoff after a store error.
const (
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = time.Second
)

func (r *Runner) loop(ctx context.Context) error {
	r.loadSlots()
	// The first round adopts the previous runner's runs; the second commits the results of those that have exited.
	r.runRound(ctx)
	r.runRound(ctx)
	close(r.ready)
	for {
		r.checkClock()
		r.drainWorkQueue()
		if done, err := r.tryShutdown(ctx); done {
			return err
		}
		wake := r.nextRoundAt()
		if wake != 0 && wake <= r.now() {
			r.runRound(ctx)
			continue
		}
		r.alarm.Set(wake.Time())
		select {
		case <-r.alarm.C():
		case <-r.workQueue.wakeup:
		}
	}
}

// nextRoundAt returns the time of the next round, or zero if none is scheduled.
func (r *Runner) nextRoundAt() job.Instant {
	switch {
	case len(r.syncWaiters) > 0:
		// This overrides retryAt: a start may have to be cancelled, which needs no commit.
		return job.WakeImmediately
	case r.retryAt != 0:
		return r.retryAt
	case len(r.events) > 0 || r.stale.catalog || r.stale.heads || r.stale.steppedBack != 0:
		return job.WakeImmediately
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return job.Earliest(r.engine.NextWakeTime(), r.commitDeadline)
}

// runRound computes, commits and applies one decision.
func (r *Runner) runRound(ctx context.Context) {
	r.commitMu.Lock()
	defer r.commitMu.Unlock()
	if r.shutdown == shutdownNone && r.isLockLost() {
		r.Log.Warn("stopping", "cause", "the home or its lock was deleted")
		r.Stop(nil)
	}
	r.launcher.cancelOverdueStarts()
	r.drainWorkQueue()
	cancelled, err := r.stepAndCommit(ctx)
	switch {
	case errors.Is(err, store.ErrConflict):
		r.retryAt = 0 // the engine reloads the conflicting jobs immediately
		return
	case err != nil:
		r.failureCount++
		r.retryAt = r.now().Add(min(minRetryDelay<<min(r.failureCount-1, 8), maxRetryDelay))
		r.mu.Lock()
		r.engine.Stalled(r.retryAt)
		r.mu.Unlock()
	default:
		r.failureCount, r.retryAt, r.commitDeadline = 0, 0, 0
		r.sweepSlots(ctx)
	}
	r.setStoreError(err)
	// After a cancelled start, Sync waits for the next round, which commits the cancellation.
	if !cancelled {
		for _, synced := range r.syncWaiters {
			close(synced)
		}
		r.syncWaiters = nil
	}
}

// stepAndCommit is the body of a round. It reports whether it cancelled a start.
func (r *Runner) stepAndCommit(ctx context.Context) (cancelled bool, err error) {
	if err := r.reloadStale(ctx); err != nil {
		return false, err
	}
	if err := r.loadJobs(ctx); err != nil {
		return false, err
	}
	r.mu.Lock()
	decision := r.engine.Step(r.now())
	r.mu.Unlock()
	cancelled = r.applyControlActions(decision)

	change := decision.Change
	change.Origin, change.Events = r.origin, append(change.Events, r.events...)
	if !change.Empty() {
		// A crash after the commit leaves runs that are recorded but possibly not started. The next runner starts
		// only those whose slot is NotStarted, so no run starts twice.
		if err = r.cluster.beforeCommit(); err == nil {
			r.reserveSlots(decision.Starts)
			if err = r.Store.Commit(ctx, change); err != nil {
				r.cancelSlots(decision.Starts, err)
			}
		}
	}
	if err == nil {
		r.events = nil
		r.discardCommitted(decision.Completed)
		r.applyDecision(decision)
	} else {
		r.cluster.recordInDoubtStarts(decision, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.engine.Rollback()
	} else {
		r.engine.Confirm()
	}
	return cancelled, err
}

// applyControlActions applies the actions that need no commit. It reports whether it cancelled a start.
func (r *Runner) applyControlActions(decision *engine.Decision) (cancelled bool) {
	for _, active := range decision.Adopt {
		r.newTask(active).adopt()
	}
	for _, active := range decision.CancelStarts {
		if t := r.tasks[active]; t != nil && t.cancelStart() {
			cancelled = true
		}
	}
	for _, active := range decision.Stop {
		if t := r.tasks[active]; t != nil {
			t.stop(active.Run.Stop)
		}
	}
	for _, scheduleErr := range decision.Errors {
		r.Log.Error("a job cannot be scheduled", "cause", scheduleErr)
	}
	return cancelled
}

// applyDecision applies the actions of a committed decision.
func (r *Runner) applyDecision(decision *engine.Decision) {
	for _, active := range decision.Starts {
		r.newTask(active).schedule()
	}
	for _, active := range decision.Completed {
		if t := r.tasks[active]; t != nil {
			t.release()
			delete(r.tasks, active)
		}
	}
	r.pruner.schedulePrune(decision.RunEvents)
	if len(r.observers) == 0 {
		return
	}
	for _, event := range decision.RunEvents {
		event.Run = new(*event.Run)
		for _, observer := range r.observers {
			observer.HandleEvent(event)
		}
	}
}
