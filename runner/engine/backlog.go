package engine

import (
	"math"
	"slices"

	"github.com/sched/sched/internal/job"
)

// countFires counts the fires that have a matching live run.
func (e *jobEntry) countFires(matches func(*job.Run) bool) int {
	count, last := 0, uint64(0)
	for _, run := range e.Live {
		if run.FireSeq != last && matches(run) {
			count, last = count+1, run.FireSeq
		}
	}
	return count
}

func (e *jobEntry) countBacklog(scope overlapScope) int {
	return e.countFires(func(run *job.Run) bool {
		return run.QueueState == job.WaitPreviousRun && !e.isReplayedInOrder(run.Cause) && scope.contains(run)
	})
}

// isUncounted reports whether a run's fire has yet to count towards --count.
func isUncounted(run *job.Run) bool { return run.Number == 0 && run.Cause != job.CauseManual }

// promoteBacklog releases the oldest fire of the backlog when no other fire of the job is active.
func (b *changeBuilder) promoteBacklog(e *jobEntry) {
	var done []overlapScope
	for _, run := range e.Live {
		if scope := scopeOf(run); run.QueueState == job.WaitPreviousRun && !slices.Contains(done, scope) {
			done = append(done, scope)
			b.promoteBacklogInScope(e, scope)
		}
	}
}

func (b *changeBuilder) promoteBacklogInScope(e *jobEntry, scope overlapScope) {
	inOrder := func(run *job.Run) bool {
		return e.Spec.OverlapPolicy() != job.OverlapAllow || e.isReplayedInOrder(run.Cause)
	}
	const several = math.MaxUint64
	var activeFire uint64 // the only fire that may be active
	for _, run := range e.Live {
		switch {
		case run.QueueState == job.WaitPreviousRun || isSuspended(run) || !inOrder(run) || !scope.contains(run):
		case activeFire == 0 || activeFire == run.FireSeq:
			activeFire = run.FireSeq
		default:
			activeFire = several
		}
	}
	for _, run := range e.Live {
		if run.QueueState != job.WaitPreviousRun || scopeOf(run) != scope {
			continue
		}
		if inOrder(run) {
			if activeFire != 0 && activeFire != run.FireSeq {
				continue
			}
			activeFire = run.FireSeq
		}
		run.QueueState, run.Reason, run.BlockedBy = job.WaitReadyTime, job.Reason{}, e.Spec.Name
		b.writeRun(e, run)
	}
}

// nextQueueState returns the queue state for a further start of run. Another fire can be active at the same time
// only after an edit or a resume.
func (e *jobEntry) nextQueueState(run *job.Run) job.QueueState {
	blocks := func(other *job.Run) bool {
		return other.FireSeq != run.FireSeq && other.QueueState != job.WaitPreviousRun && !isSuspended(other) && scopeOf(run).contains(other)
	}
	if e.Spec.OverlapPolicy() != job.OverlapAllow && slices.ContainsFunc(e.Live, blocks) {
		return job.WaitPreviousRun
	}
	return job.WaitReadyTime
}

// updateQueuedRuns applies the new spec of an edited job to its queued runs.
func (b *changeBuilder) updateQueuedRuns(e *jobEntry, old *job.Spec) {
	spec := &e.Spec
	failures := func(run *job.Run) int { return run.Attempt - run.Recoveries - 1 }
	b.dropQueuedRuns(e, func(run *job.Run) bool { return failures(run) > spec.Retries }, job.ReasonRetriesLowered, job.Skipped)
	counted, last := e.State.StartedCount, uint64(0)
	b.dropQueuedRuns(e, func(run *job.Run) bool {
		if isUncounted(run) && run.FireSeq != last {
			counted, last = counted+1, run.FireSeq
		}
		return isUncounted(run) && spec.Count > 0 && counted > spec.Count
	}, job.ReasonCountReached, job.Skipped)

	for _, run := range e.queuedRuns() {
		if run.Pool != spec.Pool {
			run.Pool = spec.Pool
			if run.QueueState == job.WaitWorker {
				run.QueueState = job.WaitReadyTime
			}
			b.writeRun(e, run)
		}
		if n := failures(run); n > 0 && run.Ready > b.now && retryWait(spec, n) != retryWait(old, n) {
			run.Ready = max(b.now, run.Ready.Add(retryWait(spec, n)-retryWait(old, n)))
			b.writeRun(e, run)
		}
		// promoteBacklog releases them one at a time.
		if old.OverlapPolicy() == job.OverlapAllow && spec.OverlapPolicy() != job.OverlapAllow && !isSuspended(run) {
			run.QueueState, run.Reason = job.WaitPreviousRun, job.ReasonWaitPreviousRun.Reason()
			b.writeRun(e, run)
		}
	}
}

// requestStop sets Stop on the running runs in scope.
func (b *changeBuilder) requestStop(e *jobEntry, scope overlapScope, reason job.ReasonCode) {
	for _, run := range e.Live {
		if run.Status == job.Running && run.Stop == "" && scope.contains(run) {
			run.Stop = reason
			b.writeRun(e, run)
		}
	}
}

// dropQueuedRuns ends the queued runs that match. It calls matches in order, oldest first.
func (b *changeBuilder) dropQueuedRuns(e *jobEntry, matches func(*job.Run) bool, reason job.ReasonCode, status job.Status) {
	// Emptying the list first keeps this linear.
	var waiting []*job.Run
	e.Live = slices.DeleteFunc(e.Live, func(run *job.Run) bool {
		dropped := run.Status == job.Queued && matches(run)
		if dropped {
			waiting = append(waiting, run)
		}
		return dropped
	})
	for _, run := range waiting {
		b.dropRun(e, run, status, reason.Reason())
	}
}
