package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// The maximum number of pending alerts in a queue, per job and in total.
const (
	jobBacklog   = 100
	totalBacklog = 20_000
)

var errStopping = errors.New("the runner stopped before it was done")

// task sends one alert. worker is unique among concurrent tasks.
type task func(ctx context.Context, worker string)

// jobQueue holds the pending alerts of one job.
type jobQueue struct {
	job     job.ID
	tasks   []task
	dropped int
}

// queue runs each job's tasks sequentially, so that a result ping never precedes its start ping and a job whose
// alerts hang occupies only one worker. Jobs are served round-robin.
type queue struct {
	kind    string
	record  func(job.ID, string)
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	idle    []string // names of the workers that have no goroutine
	lanes   map[job.ID]*jobQueue
	ready   []*jobQueue // job queues without a worker
	waiting int
	dropped int // tasks dropped because the whole queue was full
	closed  bool
}

func newQueue(kind string, workers int, record func(job.ID, string)) *queue {
	q := &queue{kind: kind, record: record, lanes: map[job.ID]*jobQueue{}}
	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	for i := range workers {
		// The colon prevents a collision with the name of a pool worker.
		q.idle = append(q.idle, fmt.Sprintf("%s:%d", kind, i))
	}
	return q
}

func (q *queue) add(id job.ID, t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[id]
	switch {
	case q.closed:
		return
	case l != nil && len(l.tasks) == jobBacklog:
		q.popTask(l) // Drop the oldest task.
		l.dropped++
	case q.waiting == totalBacklog:
		q.dropped++
		return
	case l == nil:
		l = &jobQueue{job: id}
		q.lanes[id] = l
		q.ready = append(q.ready, l)
		if last := len(q.idle) - 1; last >= 0 {
			name := q.idle[last]
			q.idle = q.idle[:last]
			q.workers.Go(func() { q.runWorker(name) })
		}
	}
	l.tasks = append(l.tasks, t)
	q.waiting++
}

func (q *queue) popTask(l *jobQueue) task {
	q.waiting--
	return popFront(&l.tasks)
}

func (q *queue) runWorker(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.ready) > 0 && q.ctx.Err() == nil {
		l := popFront(&q.ready)
		next, ofJob, ofAll := q.popTask(l), l.dropped, q.dropped
		l.dropped, q.dropped = 0, 0

		q.mu.Unlock()
		const why = "too many were waiting"
		q.recordDropped(l.job, ofJob, why)
		q.recordDropped(0, ofAll, why)
		next(q.ctx, name)
		q.mu.Lock()

		if len(l.tasks) > 0 {
			q.ready = append(q.ready, l)
		} else {
			delete(q.lanes, l.job)
		}
	}
	q.idle = append(q.idle, name)
}

func (q *queue) recordDropped(id job.ID, count int, reason string) {
	if count > 0 {
		q.record(id, fmt.Sprintf("%s not sent: %s", text.Plural(count, q.kind+" alert"), reason))
	}
}

func (q *queue) isBusy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.lanes) > 0
}

// cancelTasks cancels the running tasks and starts no more.
func (q *queue) cancelTasks() { q.cancel(errStopping) }

// close waits until every task has finished or been canceled.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.workers.Wait()

	unsent := q.waiting + q.dropped
	for _, l := range q.lanes {
		unsent += l.dropped
	}
	q.recordDropped(0, unsent, "the runner stopped")
}

func popFront[T any](list *[]T) (first T) {
	first, (*list)[0] = (*list)[0], first
	*list = (*list)[1:]
	return first
}
