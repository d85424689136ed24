package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// jobQueue holds the runs of one job that wait because it has its share of an async pool.
type jobQueue struct {
	entry *jobEntry
	queue queue
}

// withinShare reports whether a run of that fire may take a free worker. In the
// last quarter of an async pool, a job's further fire must leave as many workers
// free as its other fires hold, so overlapping runs never take the last worker.
func (p *pool) withinShare(e *jobEntry, fire uint64) bool {
	free := p.limits.Max - p.busy
	if p.def.Mode != job.Async || free > max(p.limits.Max/4, 1) {
		return true
	}
	held := 0
	for _, active := range e.activeRuns {
		if active.pool == p && active.Run.FireSeq != fire {
			held++
		}
	}
	return held == 0 || held < free
}

// overShareQueue returns the queue of the job's runs that exceed its share.
func (p *pool) overShareQueue(e *jobEntry) *queue {
	index := slices.IndexFunc(p.overShare, func(q *jobQueue) bool { return q.entry == e })
	if index < 0 {
		index = len(p.overShare)
		p.overShare = append(p.overShare, &jobQueue{entry: e})
	}
	return &p.overShare[index].queue
}

// startOverShareRuns starts the waiting runs of jobs that are within their share again.
func (en *Engine) startOverShareRuns(p *pool) {
	p.overShare = slices.DeleteFunc(p.overShare, func(q *jobQueue) bool {
		for len(q.queue) > 0 && p.hasCapacity(en.now) && p.withinShare(q.entry, q.queue[0].run.FireSeq) {
			en.startQueuedRun(p, q.queue.removeAt(0))
		}
		return len(q.queue) == 0
	})
}

// waitingCount counts the runs that wait for a worker.
func (p *pool) waitingCount() int {
	count := len(p.queue) + len(p.callerQueue)
	for _, q := range p.overShare {
		count += len(q.queue)
	}
	return count
}
