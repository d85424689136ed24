package engine

import (
	"maps"
	"slices"

	"github.com/sched/sched/internal/job"
)

// Batch sizes of one round, which keep its commit short.
const (
	timersPerRound  = 2048
	changesPerRound = 256
)

// JobsToLoad returns the jobs that must be loaded before the next step. Call it again after Load, until it returns
// none.
func (en *Engine) JobsToLoad(now job.Instant) []job.ID {
	if !en.dueJobsCollected {
		en.dueJobsCollected = true
		en.collectDueJobs(now)
	}
	for _, active := range en.reports {
		if active.state == stateExited && active.result.ExitCode == 0 {
			for _, id := range active.entry.State.Dependents {
				if en.jobs[id] == nil {
					en.pendingLoads[id] = struct{}{}
				}
			}
		}
	}
	if len(en.pendingLoads) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(en.pendingLoads))
}

func (en *Engine) collectDueJobs(now job.Instant) {
	share := min(len(en.changed), changesPerRound)
	for _, id := range en.changed[:share] {
		en.pendingLoads[id] = struct{}{}
	}
	if en.changed = en.changed[share:]; len(en.changed) == 0 {
		en.changed = nil
	}
	for taken := 0; !en.draining; taken++ {
		// Jobs with live runs are exempt from the batch size, since their workers must be marked busy first.
		at := en.timers.next()
		if at == 0 || at > now || taken >= timersPerRound && at != job.WakeImmediately && !en.config.Resident {
			return
		}
		if id := en.timers.pop(); en.jobs[id] != nil {
			en.markPending(en.jobs[id])
		} else {
			en.pendingLoads[id] = struct{}{}
		}
	}
}

// Load passes ownership of the stored jobs to the engine. A job that does not exist is nil.
func (en *Engine) Load(ids []job.ID, jobs []*job.Job) {
	for i, id := range ids {
		delete(en.pendingLoads, id)
		e := en.jobs[id]
		if e == nil {
			e = &jobEntry{}
			en.jobs[id] = e
		}
		if len(e.queues) > 0 {
			for _, run := range e.Live { // oldest first, since removal from the front of a queue is O(1)
				e.dequeueRun(run)
			}
		}
		e.cancelReservation()
		e.Job, e.previousSkipRow, e.justLoaded = jobs[i], nil, true
		if e.purged = e.Job == nil; e.purged {
			// A placeholder remains while the job has an active run.
			e.Job = &job.Job{ID: id, Removed: job.WakeImmediately}
		}
		_ = en.compileSchedule(e) // evaluateJob reports the error
		for _, active := range e.activeRuns {
			stored := e.LiveRun(active.Run.ID)
			if active.lost = stored == nil || stored.Status != job.Running || !en.isLocal(stored); !active.lost {
				active.Run = stored
			}
		}
		en.markPending(e)
	}
}

// markPending schedules the job for evaluation: in this step if evaluation has not begun, else in the next.
func (en *Engine) markPending(e *jobEntry) {
	if !e.pending {
		e.pending = true
		en.pending = append(en.pending, e)
	}
}
