package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// poolOf returns the named pool, or the default pool if it was removed.
func (en *Engine) poolOf(name string) *pool {
	if p := en.pools[name]; p != nil {
		return p
	}
	return en.pools[job.DefaultPool]
}

// dispatch assigns workers to queued runs and to runs that became ready in this step, in one combined order.
func (en *Engine) dispatch() {
	slices.SortFunc(en.readyRuns, compareQueuedRuns)
	for _, ready := range en.readyRuns {
		if ready.run.Status != job.Queued {
			continue
		}
		p := en.poolOf(ready.run.Pool)
		en.startQueuedRuns(p, &ready)
		en.admitRun(p, ready)
	}
	en.readyRuns = resetSlice(en.readyRuns)
	for _, p := range en.poolOrder {
		en.startQueuedRuns(p, nil)
	}
}

// startQueuedRuns starts queued runs while workers are free. If next is set, it starts only the runs that sort
// before it.
func (en *Engine) startQueuedRuns(p *pool, next *queuedRun) {
	for len(p.queue) > 0 && p.hasCapacity(en.now) && (next == nil || compareQueuedRuns(p.queue[0], *next) < 0) {
		if c := p.queue.removeAt(0); p.withinShare(c.entry, c.run.FireSeq) {
			en.startQueuedRun(p, c)
		} else {
			p.overShareQueue(c.entry).add(c)
		}
	}
	if len(p.overShare) > 0 && p.hasCapacity(en.now) {
		en.startOverShareRuns(p)
	}
	for len(p.callerQueue) > 0 && !p.callerBusy {
		c := p.callerQueue.removeAt(0)
		c.run.BlockedBy = p.findBlocker(c.run)
		en.admitRun(p, c)
	}
}

func (en *Engine) startQueuedRun(p *pool, c queuedRun) {
	if blocker := p.findBlocker(c.run); blocker != "" {
		c.run.BlockedBy = blocker
	}
	en.startRun(p, c, p.lowestFreeWorker(1))
}

// admitRun fills the core, then the queue, then grows to max, then rejects.
func (en *Engine) admitRun(p *pool, c queuedRun) {
	switch {
	case p.callerBusy && len(p.callerQueue) >= job.MaxQueue:
		en.dropRun(c.entry, c.run, job.Rejected, p.fullReason(job.ReasonPoolFull))
	case p.callerBusy:
		en.addToQueue(&p.callerQueue, c, job.Reason{Code: job.ReasonWaitCaller, Pool: p.def.Name})
	case !p.withinShare(c.entry, c.run.FireSeq) && len(c.entry.queues) >= job.MaxQueue:
		en.rejectRun(p, c)
	case !p.withinShare(c.entry, c.run.FireSeq):
		en.enqueue(p, c)
	case p.countFreeWorkers(en.now) > 0:
		en.startRun(p, c, p.lowestFreeWorker(1))
	case len(p.queue) < p.limits.Queue:
		en.enqueue(p, c)
	case p.busy < p.limits.Max:
		en.startRun(p, c, p.lowestFreeWorker(1))
	default:
		en.rejectRun(p, c)
	}
}

func (en *Engine) enqueue(p *pool, c queuedRun) {
	c.run.QueueState = job.WaitWorker
	en.writeRun(c.entry, c.run)
	en.addToQueue(&p.queue, c, job.ReasonWaitWorker.Reason())
}

func (en *Engine) addToQueue(q *queue, c queuedRun, reason job.Reason) {
	if c.run.Reason != reason {
		c.run.Reason = reason
		en.writeRun(c.entry, c.run)
	}
	q.add(c)
}

func (en *Engine) rejectRun(p *pool, c queuedRun) {
	switch policy := p.limits.Reject; {
	case policy == job.CallerRuns:
		en.startRun(p, c, callerSlot)
	case policy == job.Abort:
		en.dropRun(c.entry, c.run, job.Rejected, p.fullReason(job.ReasonPoolFull))
		en.markPending(c.entry)
	case policy == job.DiscardOldest && len(p.queue) > 0:
		en.discardRun(p.queue.removeAt(p.queue.longestWaitingIndex()), p.fullReason(job.ReasonDiscardedOldest))
		en.enqueue(p, c)
	default:
		en.discardRun(c, p.fullReason(job.ReasonDiscarded))
	}
}

func (en *Engine) discardRun(c queuedRun, reason job.Reason) {
	e, run := c.entry, c.run
	if run.ID == 0 && run.Attempt == 1 && run.Shards == 0 && !run.Pinned && run.FireSeq == e.State.FireCount && e.Spec.FixedDelay == 0 {
		// A run that was never stored can be merged into the preceding skip row.
		en.deleteRun(e, run)
		if e.State.Skips == nil {
			e.State.Skips = e.previousSkipRow
		}
		en.recordSkip(e, run.Due, run.Cause, reason)
	} else {
		en.dropRun(e, run, job.Skipped, reason)
	}
	en.markPending(e)
}

func (p *pool) fullReason(code job.ReasonCode) job.Reason {
	return job.Reason{Code: code, Pool: p.def.Name, MaxWorkers: int32(p.limits.Max), QueueSize: int32(p.limits.Queue)}
}

// startRun gives a run a worker and records it as running. The process starts
// only once that record is durable.
func (en *Engine) startRun(p *pool, c queuedRun, worker int) {
	e, run := c.entry, c.run
	p.acquire(worker)
	run.Status, run.Reason, run.QueueState = job.Running, job.Reason{}, 0
	run.Worker, run.Node = p.workerName(worker), en.node
	run.Started = max(en.now, run.Ready)
	run.Wait = job.Seconds(run.Started.Sub(run.Ready))
	en.writeRun(e, run)
	if run.Number == 0 {
		en.numberFire(e, run)
	}
	en.decision.Starts = append(en.decision.Starts, en.newActiveRun(e, run, p, worker))
}

// numberFire increments the job's fire count when the first run of a fire starts. A manual run gets the next
// number without consuming it.
func (en *Engine) numberFire(e *jobEntry, first *job.Run) {
	first.Number = e.State.StartedCount + 1
	if first.Shards > 0 || first.Pinned {
		for _, run := range e.Live {
			if run.FireSeq == first.FireSeq {
				run.Number = first.Number
				en.writeRun(e, run)
			}
		}
	}
	if first.Cause != job.CauseManual {
		if e.State.StartedCount++; e.Exhausted() {
			en.planNextFire(e, en.now)
		}
	}
}
