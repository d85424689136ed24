package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// maxListedQueuedRuns limits the queued runs in one response.
const maxListedQueuedRuns = 2000

// Worker is a named slot of a pool.
type Worker struct {
	Name string `json:"name"`
	// Node is set in a cluster, where each node has every pool.
	Node string `json:"node,omitempty"`
	// Run is the worker's current run, or nil.
	Run *job.Run `json:"run"`
}

// PoolView is a pool with its workers and queue.
type PoolView struct {
	Pool job.Pool
	// Workers lists all busy workers and this node's idle workers, sorted by node and number.
	Workers []Worker
	Busy    int
	// Queue lists, by due time, the runs that wait for a worker, an earlier run of their job or a retry. BlockedBy
	// names the job that blocks each run. Queue may be truncated; Waiting is the full count.
	Queue   []*job.Run
	Waiting int
}

// Workers returns every pool, sorted by name.
var Workers = Declare("workers", func(s *Service, ctx context.Context, _ None) ([]PoolView, error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	running, err := s.listRuns(ctx, store.RunQuery{Statuses: []job.Status{job.Running}})
	if err != nil {
		return nil, err
	}
	queued, err := s.Store.Runs(ctx, store.RunQuery{Statuses: []job.Status{job.Queued}, Limit: maxListedQueuedRuns})
	if err != nil {
		return nil, err
	}
	views := make([]PoolView, len(catalog.Pools))
	byName := make(map[string]*PoolView, len(views))
	for i, name := range catalog.PoolNames() {
		views[i].Pool, byName[name] = catalog.Pools[name], &views[i]
	}
	viewOf := func(pool string) *PoolView { return cmp.Or(byName[pool], byName[job.DefaultPool]) }
	for _, run := range running {
		view := viewOf(run.Pool)
		view.Workers = append(view.Workers, Worker{Name: run.Worker, Node: s.displayNodeName(run.Node), Run: run})
		view.Busy++
	}
	for _, run := range queued {
		view := viewOf(run.Pool)
		view.Queue = append(view.Queue, run)
	}
	if s.Runner != nil {
		node := s.displayNodeName(s.Runner.Status().Node.Name)
		loads, idle := s.Runner.Pools()
		for _, load := range loads {
			if view := byName[load.Pool]; view != nil {
				view.Waiting = load.Waiting
				for _, name := range idle[load.Pool] {
					view.Workers = append(view.Workers, Worker{Name: name, Node: node})
				}
			}
		}
	}
	for i := range views {
		views[i].normalize()
	}
	return views, nil
})

func (s *Service) displayNodeName(name string) string {
	if s.isShared() {
		return name
	}
	return ""
}

func (v *PoolView) normalize() {
	// A worker that has just been freed is listed twice, and first with its run.
	slices.SortStableFunc(v.Workers, func(a, b Worker) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	v.Workers = slices.CompactFunc(v.Workers, func(a, b Worker) bool { return a.Name == b.Name && a.Node == b.Node })

	var oldest *job.Run
	for _, worker := range v.Workers {
		if worker.Run != nil && (oldest == nil || worker.Run.Started < oldest.Started) {
			oldest = worker.Run
		}
	}
	for _, run := range v.Queue {
		switch {
		case run.QueueState == job.WaitPreviousRun:
			run.BlockedBy = run.Job
		case run.QueueState == job.WaitWorker && oldest != nil:
			run.BlockedBy = oldest.Job
		}
	}
	slices.SortFunc(v.Queue, func(a, b *job.Run) int {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.ID, b.ID))
	})
	v.Waiting = max(v.Waiting, len(v.Queue))
}
