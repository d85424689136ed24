package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
)

const (
	// pruneDelay batches the results of a burst into one pruning pass.
	pruneDelay = 100 * time.Millisecond
	// pruneRetryDelay is the delay after a failed pass.
	pruneRetryDelay = 5 * time.Second
	// pruneBatchSize is the number of jobs that one commit prunes or purges.
	pruneBatchSize = 256
	// finalPruneTimeout limits the last pass at shutdown, during which no job fires.
	finalPruneTimeout = 250 * time.Millisecond
)

// pruner deletes expired history and output in the background. It is idle until a run finishes or output grows.
type pruner struct {
	r      *Runner
	wakeup chan struct{}
	// purgeCheckedAt is the time of the last check for expired removed jobs.
	purgeCheckedAt job.Instant
	// deadlineExceeded is set when finalPruneTimeout has elapsed.
	deadlineExceeded atomic.Bool
	// trimMu prevents two concurrent enforceBudget calls from freeing the same excess twice.
	trimMu sync.Mutex

	mu           sync.Mutex
	settings     job.Settings
	keepCounts   map[job.ID]int
	filesToCheck []job.RunID
	// running maps the writer of each unfinished run with an output file to its job.
	running map[*output.Writer]job.ID
}

func newPruner(r *Runner) *pruner {
	return &pruner{
		r: r, wakeup: make(chan struct{}, 1), settings: r.catalog.Settings,
		keepCounts: map[job.ID]int{}, running: map[*output.Writer]job.ID{},
	}
}

func (p *pruner) configure(settings job.Settings) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings = settings
	trySignal(p.wakeup)
}

// schedulePrune queues the jobs of events for history pruning.
func (p *pruner) schedulePrune(events []job.RunEvent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range events {
		p.keepCounts[event.Run.JobID] = p.settings.KeepFor(event.Spec)
		trySignal(p.wakeup)
	}
}

// checkFile queues the output file of run id for deletion if no row references it.
func (p *pruner) checkFile(id job.RunID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.filesToCheck = append(p.filesToCheck, id)
	trySignal(p.wakeup)
}

// start starts the pruner's goroutine. stop waits for a final pass, limited by finalPruneTimeout.
func (p *pruner) start(ctx context.Context) (stop func()) {
	p.checkFilesAfterCrash(ctx)
	quit := make(chan struct{})
	var goroutines sync.WaitGroup
	goroutines.Go(func() {
		for delay, last := pruneDelay, false; !last; {
			select {
			case <-p.wakeup:
			case <-quit:
			}
			select {
			case <-time.After(delay):
			case <-quit:
				last = true
			}
			if p.r.launcher.hasBacklog.Load() {
				time.Sleep(burstDelay)
			}
			delay = pruneDelay
			if err := p.pruneOnce(ctx); err != nil {
				p.r.Log.Warn("cannot prune", "cause", err)
				delay = pruneRetryDelay
			}
		}
	})
	return func() {
		close(quit)
		defer time.AfterFunc(finalPruneTimeout, func() { p.deadlineExceeded.Store(true) }).Stop()
		goroutines.Wait()
	}
}

// checkFilesAfterCrash queues every output file for a check if the previous runner crashed, possibly between
// deleting a row and deleting its file.
func (p *pruner) checkFilesAfterCrash(ctx context.Context) {
	events, _ := p.r.Store.Events(ctx, 0) // on error, assume a crash
	for _, event := range slices.Backward(events) {
		if event.Node == p.r.Node.Name && event.Kind == job.EventStopped {
			return
		}
		if event.Node == p.r.Node.Name && event.Kind == job.EventStarted {
			break
		}
	}
	for id := range p.r.Output.Runs() {
		p.checkFile(job.RunID(id))
	}
}

func (p *pruner) pruneOnce(ctx context.Context) error {
	if p.r.isLockLost() {
		return nil // another runner may own the output files now
	}
	p.mu.Lock()
	retentions := make([]store.Retention, 0, len(p.keepCounts))
	for id, keep := range p.keepCounts {
		retentions = append(retentions, store.Retention{Job: id, Keep: keep})
	}
	files := p.filesToCheck
	p.keepCounts, p.filesToCheck = map[job.ID]int{}, nil
	p.mu.Unlock()

	// A job that an error or a shutdown skips is pruned when its next run finishes.
	slices.SortFunc(retentions, func(a, b store.Retention) int { return cmp.Compare(a.Job, b.Job) })
	return errors.Join(
		p.pruneHistory(ctx, retentions),
		p.enforceBudget(ctx),
		p.removeUnreferencedFiles(ctx, files),
		p.purgeExpiredJobs(ctx),
	)
}

// repeatUntilDone checks deadlineExceeded only between calls of round, so each deleted row's file is deleted too.
func (p *pruner) repeatUntilDone(round func() (store.PruneResult, error)) error {
	return store.PruneAll(p.r.Output, func() (store.PruneResult, error) {
		pruned, err := round()
		pruned.More = pruned.More && !p.deadlineExceeded.Load()
		return pruned, err
	})
}

func (p *pruner) pruneHistory(ctx context.Context, retentions []store.Retention) error {
	for batch := range slices.Chunk(retentions, pruneBatchSize) {
		err := p.repeatUntilDone(func() (store.PruneResult, error) { return p.r.Store.Prune(ctx, batch) })
		if err != nil || p.deadlineExceeded.Load() {
			return err
		}
	}
	return nil
}

func (p *pruner) removeUnreferencedFiles(ctx context.Context, files []job.RunID) error {
	var unneeded []uint64
	for _, id := range files {
		run, err := p.r.Store.Run(ctx, id)
		switch {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return err
		case run.Status.Live() || run.Output.File || run.Status == job.Interrupted:
			continue
		}
		unneeded = append(unneeded, uint64(id))
	}
	return p.r.Output.Remove(unneeded)
}

// purgeExpiredJobs purges the jobs that can no longer be restored, at most once an hour.
func (p *pruner) purgeExpiredJobs(ctx context.Context) error {
	now := p.r.now()
	if now.Sub(p.purgeCheckedAt).Abs() < time.Hour {
		return nil
	}
	p.purgeCheckedAt = now
	p.r.Output.RemoveDiscardMarkers(func(id uint64) bool {
		_, err := p.r.Store.Run(ctx, job.RunID(id))
		return errors.Is(err, store.ErrNotFound)
	})
	for {
		expired, err := listExpiredJobs(ctx, p.r.Store, now.Add(-job.RestoreWindow), pruneBatchSize)
		expired = slices.DeleteFunc(expired, func(removed *job.Job) bool { return len(removed.Live) > 0 })
		if err != nil || len(expired) == 0 {
			return err
		}
		if err := p.r.Store.Commit(ctx, &store.Change{Purged: expired}); err != nil {
			return err
		}
		retentions := make([]store.Retention, len(expired))
		for i, purged := range expired {
			retentions[i].Job = purged.ID
		}
		if err := p.pruneHistory(ctx, retentions); err != nil || p.deadlineExceeded.Load() {
			return err
		}
	}
}

// listExpiredJobs returns up to limit jobs with a removal time earlier than before. It skips jobs whose crontab
// line is commented out, because uncommenting the line restores them.
func listExpiredJobs(ctx context.Context, from store.Store, before job.Instant, limit int) ([]*job.Job, error) {
	commented, indexRead := map[job.ID]bool{}, map[job.Source]bool{}
	for pageSize := limit; ; pageSize *= 2 {
		removed, err := from.RemovedJobs(ctx, store.RemovedJobQuery{Before: before, Limit: pageSize})
		if err != nil {
			return nil, err
		}
		var expired []*job.Job
		for _, j := range removed {
			if !indexRead[j.Source] {
				indexRead[j.Source] = true
				if err := markCommentedJobs(ctx, from, j.Source, commented); err != nil {
					return nil, err
				}
			}
			if !commented[j.ID] && len(expired) < limit {
				expired = append(expired, j)
			}
		}
		if len(expired) > 0 || len(removed) < pageSize {
			return expired, nil
		}
	}
}

func markCommentedJobs(ctx context.Context, from store.Store, source job.Source, commented map[job.ID]bool) error {
	data, err := from.Blob(ctx, crontab.IndexBlobKey(source))
	if data == nil || err != nil {
		return err
	}
	var index crontab.Index
	err = codec.Unmarshal(data, &index)
	for _, id := range index.ListCommentedJobs() {
		commented[id] = true
	}
	return err
}
