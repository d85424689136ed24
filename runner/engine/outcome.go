package engine

import (
	"math"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
)

// Result is how a run's process ended.
type Result struct {
	Finished job.Instant
	ExitCode job.ExitCode
	CPU      time.Duration
	// PeakMemory is zero if it is not known.
	PeakMemory job.Size
	// Reason explains a failure beyond its exit code.
	Reason job.Reason
	// TimedOut is true if the process was stopped at its timeout. Stop is any other reason for which it was
	// stopped.
	TimedOut bool
	Stop     job.ReasonCode
	// Lost is true if the process no longer exists and its outcome is unknown.
	Lost   bool
	Output job.Output
}

// writeTo writes a result into the run's row.
func (r *Result) writeTo(run *job.Run, spec *job.Spec) {
	run.Finished, run.ExitCode, run.CPU, run.Output = r.Finished, r.ExitCode, job.Seconds(r.CPU), r.Output
	run.Reason, run.PeakMemory, run.Prerecorded = r.Reason, r.PeakMemory, false
	switch {
	case r.TimedOut:
		run.Status, run.Reason = job.TimedOut, job.Reason{Code: job.ReasonTimeout, Timeout: spec.Timeout}
	case r.Stop != "":
		run.Status, run.Reason = job.Killed, r.Stop.Reason()
	case r.Lost && run.Stop != "":
		run.Status, run.Reason = job.Killed, run.Stop.Reason()
	case r.Lost:
		run.Status = job.Interrupted
	case r.ExitCode == 0 && r.Reason.Code != job.ReasonOutOfMemory:
		run.Status = job.OK
	default:
		run.Status = job.Failed
	}
	run.Reason.Survivors = r.Reason.Survivors
}

// clampEndTime returns the run's end time, or now if the clock has since been set back before it.
func (b *changeBuilder) clampEndTime(run *job.Run) job.Instant {
	return job.Earliest(run.Finished, b.now)
}

// finishRun ends a run whose result is recorded. It reports whether the run
// completes a fire that succeeded.
func (b *changeBuilder) finishRun(e *jobEntry, run *job.Run) (succeeded bool) {
	if skips := e.State.Skips; skips == nil || scopeOf(skips).contains(run) {
		e.State.BlockedCount = 0
	}
	succeeded = b.finalizeRun(e, run, b.buildRetry(e, run))
	if succeeded && e.Spec.UntilSuccess {
		e.State.Succeeded = true
		b.dropQueuedRuns(e, allNodes.contains, job.ReasonAlreadySucceeded, job.Skipped)
		b.planNextFire(e, b.now)
	}
	return succeeded
}

// finishWithoutResult ends a run whose exit no runner observed.
func (b *changeBuilder) finishWithoutResult(e *jobEntry, run *job.Run, status job.Status, reason job.Reason) {
	result := Result{Finished: b.now, ExitCode: job.NoExit}
	result.writeTo(run, &e.Spec)
	run.Status, run.Reason = status, reason
	b.finishRun(e, run)
}

// dropRun ends a run that never started.
func (b *changeBuilder) dropRun(e *jobEntry, run *job.Run, status job.Status, reason job.Reason) {
	run.Status, run.Reason, run.QueueState = status, reason, 0
	b.finalizeRun(e, run, nil)
}

// finalizeRun removes a finished run from the live list, and queues next unless that is nil.
func (b *changeBuilder) finalizeRun(e *jobEntry, run, next *job.Run) (succeeded bool) {
	e.removeLiveRun(run)
	b.writeRun(e, run)
	e.appendOutcome(run)
	if e.State.StuckRun == run.ID {
		e.State.StuckRun = 0
	}
	runEvent := job.RunEvent{Spec: &e.Spec, Run: run, Count: 1, Final: next == nil}
	switch {
	case next != nil:
		e.Live = append(e.Live, next)
		b.writeRun(e, next)
		if run.Status == job.Killed { // by a stop, so the rerun may be far off
			runEvent.Alert, _ = e.failureAlert(run)
		}
	case run.Status == job.OK:
		succeeded = b.completeFire(e, run)
		if succeeded && e.State.Failing && e.State.StuckRun == 0 {
			e.State.Failing, runEvent.Alert = false, job.AlertRecovery
		}
	case run.Reinstated: // it was alerted when its node was lost
	case run.Reason.Code == job.ReasonLateSuccess:
	default:
		b.markSiblingsFailed(e, run)
		runEvent.Alert, runEvent.Failed = e.failureAlert(run)
	}
	if run.Started != 0 || run.Failure() {
		e.State.Last = withoutInline(run)
	}
	b.emitRunEvent(e, runEvent)
	if len(e.Live) == 0 {
		e.State.BlockedCount = 0
	}
	if e.Spec.FixedDelay != 0 {
		ended := b.clampEndTime(run)
		e.moveAnchor(max(e.State.Anchor, ended.Add(e.Spec.FixedDelay)))
		b.planNextFire(e, ended)
	}
	return succeeded
}

// failureAlert returns the alert of a run that is the last of its fire and did not
// succeed. A retry that never started makes the attempt before it a final failure.
func (e *jobEntry) failureAlert(run *job.Run) (kind job.AlertKind, failed *job.Run) {
	droppedRetry := run.Attempt > 1 && run.Started == 0
	if !droppedRetry && !run.Failure() {
		return "", nil
	}
	if last := e.State.Last; !run.Failure() && last != nil && last.FireSeq == run.FireSeq {
		failed = new(*last)
	}
	e.State.Failing = e.State.Failing || run.Reason.Code != job.ReasonAlreadySucceeded
	return job.AlertFailure, failed
}

// completeFire reports whether a successful run completes its fire. That is true
// once per fire, even if a reinstated run and its rerun both succeed.
func (b *changeBuilder) completeFire(e *jobEntry, run *job.Run) bool {
	if run.Reinstated {
		b.prepareLateSuccess(e, run)
	}
	isOtherShard := func(other *job.Run) bool { return other.FireSeq == run.FireSeq && !sameShard(run, other) }
	if run.SiblingFailed || slices.ContainsFunc(e.Live, isOtherShard) {
		return false
	}
	b.blockCompletion(e, func(other *job.Run) bool { return other.FireSeq == run.FireSeq })
	return true
}

// markSiblingsFailed marks the other shards of a fire, which can no longer succeed as a whole.
func (b *changeBuilder) markSiblingsFailed(e *jobEntry, failed *job.Run) {
	if failed.Shards > 0 || failed.Pinned {
		b.blockCompletion(e, func(other *job.Run) bool { return other.FireSeq == failed.FireSeq && !sameShard(failed, other) })
	}
}

// blockCompletion keeps the success of the matching runs from completing their fire.
func (b *changeBuilder) blockCompletion(e *jobEntry, matches func(*job.Run) bool) {
	for _, run := range e.Live {
		if !run.SiblingFailed && matches(run) {
			run.SiblingFailed = true
			b.writeRun(e, run)
		}
	}
	for _, run := range e.State.Lost {
		run.SiblingFailed = run.SiblingFailed || matches(run)
	}
}

func withoutInline(run *job.Run) *job.Run {
	if run.Output.Inline == nil {
		return run
	}
	brief := *run
	brief.Output.Inline = nil
	return &brief
}

// buildRetry returns the attempt that follows a finished run, or nil.
func (b *changeBuilder) buildRetry(e *jobEntry, run *job.Run) *job.Run {
	failures := run.Attempt - run.Recoveries
	recovers := e.Spec.Recover && (run.Status == job.Interrupted || run.Status == job.Killed && run.Failure())
	retries := (run.Status == job.Failed || run.Status == job.TimedOut) && failures <= e.Spec.Retries
	// With --recover, the loss of a reinstated run has queued its next attempt already.
	superseded := run.Reinstated && e.Spec.Recover
	halted := e.Removed != 0 || run.Stop != "" || superseded || run.Cause != job.CauseManual && e.Spec.UntilSuccess && e.State.Succeeded
	if !recovers && !retries || halted {
		return nil
	}
	next := b.newRun(e, run.Due, run.Cause)
	next.Attempt, next.Recoveries, next.QueueState = run.Attempt+1, run.Recoveries, e.nextQueueState(run)
	next.FireSeq, next.Number, next.SiblingFailed = run.FireSeq, run.Number, run.SiblingFailed
	next.Shard, next.Shards, next.Node, next.Pinned = run.Shard, run.Shards, run.Node, run.Pinned
	if recovers {
		next.Recoveries++
		// The run may have been prerecorded, with a start time still in the future.
		next.Ready, next.Reason = max(b.now, min(run.Ready, b.now.Add(time.Second))), job.ReasonRecovering.Reason()
	} else {
		next.Ready, next.Reason = b.clampEndTime(run).Add(retryWait(&e.Spec, failures)), job.ReasonWaitRetry.Reason()
	}
	if run.Cause != job.CauseManual && e.PausedUntil() > b.now {
		next.QueueState, next.Reason = job.WaitResume, job.ReasonWaitResume.Reason()
	}
	return next
}

// retryWait returns the delay before the retry that follows the given number of failures.
func retryWait(spec *job.Spec, failures int) time.Duration {
	wait := float64(spec.RetryDelay) * min(math.Pow(spec.Backoff, float64(failures-1)), math.MaxInt64)
	return time.Duration(min(wait, float64(job.MaxDuration)))
}

// fireUntimed fires an --after or @reboot job, unless it is removed, done or outside its window.
func (b *changeBuilder) fireUntimed(e *jobEntry, due job.Instant, cause job.Cause) {
	switch {
	case e.Removed != 0 || e.Exhausted() || due < e.Spec.Start || e.isAfterEnd(due):
	case e.PausedUntil() > b.now && cause == job.CauseReboot:
	case e.excludes(due):
		b.recordSkip(e, due, cause, job.ReasonCalendar.Reason())
	case e.PausedUntil() > b.now:
		b.suspendFire(e, due)
	default:
		b.acceptFire(e, due, e.addJitter(due), cause)
	}
}
