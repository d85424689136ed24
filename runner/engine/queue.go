package engine

import (
	"cmp"
	"slices"

	"github.com/sched/sched/internal/job"
)

// queuedRun is a run that requests a worker.
type queuedRun struct {
	entry *jobEntry
	run   *job.Run
}

// compareQueuedRuns orders by due time, then by descending priority. The remaining keys make the order
// deterministic.
func compareQueuedRuns(a, b queuedRun) int {
	switch {
	case a.run.Due != b.run.Due:
		return cmp.Compare(a.run.Due, b.run.Due)
	case a.entry != b.entry:
		return compareJobs(a.entry, b.entry)
	}
	return cmp.Or(cmp.Compare(a.run.FireSeq, b.run.FireSeq), cmp.Compare(a.run.Shard, b.run.Shard))
}

func compareJobs(a, b *jobEntry) int {
	if a.Spec.Priority != b.Spec.Priority {
		return cmp.Compare(b.Spec.Priority, a.Spec.Priority)
	}
	return cmp.Compare(a.ID, b.ID)
}

// queue is a sorted list of runs. Nearly all are added at the back and removed at the front, where a list is
// cheaper than a heap.
type queue []queuedRun

func (q *queue) add(c queuedRun) {
	at := len(*q)
	if at > 0 && compareQueuedRuns(c, (*q)[at-1]) < 0 {
		at, _ = slices.BinarySearchFunc(*q, c, compareQueuedRuns)
	}
	*q = slices.Insert(*q, at, c)
	if c.entry.queues == nil {
		c.entry.queues = map[*job.Run]*queue{}
	}
	c.entry.queues[c.run] = q
}

// removeAt removes and returns the run at an index.
func (q *queue) removeAt(at int) queuedRun {
	c := (*q)[at]
	if at == 0 {
		(*q)[0], *q = queuedRun{}, (*q)[1:]
	} else {
		*q = slices.Delete(*q, at, at+1)
	}
	delete(c.entry.queues, c.run)
	return c
}

// longestWaitingIndex returns the index of the run with the earliest Ready time. The queue is sorted by Due, which
// is earlier for a retry or a jittered run.
func (q *queue) longestWaitingIndex() (at int) {
	list := *q
	for i := 1; i < len(list) && list[i].run.Due < list[at].run.Ready; i++ {
		if list[i].run.Ready < list[at].run.Ready {
			at = i
		}
	}
	return at
}

// dequeueRun removes run from its queue, if any. Its sort keys must not have changed since it was added.
func (e *jobEntry) dequeueRun(run *job.Run) {
	if q := e.queues[run]; q != nil {
		c := queuedRun{e, run}
		at, _ := slices.BinarySearchFunc(*q, c, compareQueuedRuns)
		q.removeAt(at + slices.Index((*q)[at:], c))
	}
}
