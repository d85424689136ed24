package runner

import (
	"context"

	"github.com/sched/sched/internal/job"
)

// reloadStale reloads the data that r.stale marks.
func (r *Runner) reloadStale(ctx context.Context) error {
	if r.stale.catalog {
		catalog, err := r.Store.Catalog(ctx)
		if err != nil {
			return err
		}
		r.catalog, r.stale.catalog = catalog, false
		r.mu.Lock()
		r.engine.Configure(catalog)
		r.mu.Unlock()
		r.pruner.configure(catalog.Settings)
		for _, observer := range r.observers {
			observer.Configure(catalog)
		}
	}
	if r.stale.steppedBack != 0 {
		var ids []job.ID
		if err := r.Store.ScanIndex(ctx, func(head job.IndexEntry) { ids = append(ids, head.ID) }); err != nil {
			return err
		}
		r.mu.Lock()
		r.engine.SteppedBack(r.stale.steppedBack, ids)
		r.mu.Unlock()
		r.stale.steppedBack = 0
	}
	if r.stale.heads {
		return r.registerAllJobs(ctx)
	}
	return nil
}

func (r *Runner) registerAllJobs(ctx context.Context) error {
	counts, err := r.Store.Counts(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.engine.Preallocate(counts.Jobs)
	r.mu.Unlock()
	now := r.now()
	err = r.Store.ScanIndex(ctx, func(head job.IndexEntry) {
		r.mu.Lock()
		r.engine.RegisterJob(head, now)
		r.mu.Unlock()
	})
	r.stale.heads = err != nil
	return err
}

// loadJobs loads the jobs that the engine needs for its next step.
func (r *Runner) loadJobs(ctx context.Context) error {
	for {
		r.mu.Lock()
		ids := r.engine.JobsToLoad(r.now())
		r.mu.Unlock()
		if len(ids) == 0 {
			return nil
		}
		jobs, err := r.Store.Load(ctx, ids)
		if err != nil {
			return err
		}
		r.mu.Lock()
		r.engine.Load(ids, jobs)
		r.mu.Unlock()
	}
}
