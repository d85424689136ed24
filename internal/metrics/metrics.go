// Package metrics serves a runner's metrics to Prometheus.
//
// It writes the text format itself. Linking client_golang with promhttp adds 0.45 MiB of anonymous memory to a
// minimal net/http program. An idle runner is two processes that use 5.4 MiB together, and its limit is 6 MiB.
package metrics

import (
	"context"
	"slices"
	"sync"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// maxJobs is the maximum number of jobs with their own series, selected in name order.
const maxJobs = 2000

// otherJobs labels the runs of the remaining jobs. No job can have this name.
const otherJobs = "(other)"

// Store is the part of store.Store that a scrape reads.
type Store interface {
	Jobs(ctx context.Context, query store.JobQuery) ([]*job.Job, error)
	Runs(ctx context.Context, query store.RunQuery) ([]*job.Run, error)
	Counts(ctx context.Context) (store.Counts, error)
}

// Loads returns the current load of each pool.
type Loads func() []job.PoolLoad

// statusCounts counts due times, indexed like job.Statuses.
type statusCounts []uint64

func newStatusCounts() statusCounts { return make(statusCounts, len(job.Statuses)) }

// jobMetrics is the per-job state kept between scrapes.
type jobMetrics struct {
	runs        statusCounts
	lastSuccess job.Instant
	// searchedThrough is the ID of the latest run when the history was last searched for a success.
	searchedThrough job.RunID
}

type poolMetrics struct{ lateness, duration histogram }

// collector updates the metrics when runs start and finish.
type collector struct {
	store Store
	loads Loads

	mu     sync.Mutex
	jobs   map[job.ID]*jobMetrics
	others statusCounts
	pools  map[string]*poolMetrics
}

func newCollector(store Store, loads Loads) *collector {
	return &collector{store: store, loads: loads, jobs: map[job.ID]*jobMetrics{}, others: newStatusCounts(), pools: map[string]*poolMetrics{}}
}

func (c *collector) recordStart(run *job.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ensurePool(run.Pool).lateness.observe(max(run.Started.Sub(run.Ready), 0))
}

func (c *collector) recordEvent(event job.RunEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run, runs := event.Run, c.others
	if c.jobs[run.JobID] != nil || len(c.jobs) < maxJobs {
		metrics := c.ensureJob(run.JobID)
		metrics.observeRun(run)
		runs = metrics.runs
	}
	runs[slices.Index(job.Statuses, run.Status)] += uint64(event.Count)
	if run.HasDuration() && run.Finished != 0 {
		c.ensurePool(run.Pool).duration.observe(run.Duration(run.Finished))
	}
}

func (f *jobMetrics) observeRun(run *job.Run) {
	if run != nil && run.Status == job.OK {
		f.lastSuccess = max(f.lastSuccess, run.Finished)
	}
}

func (c *collector) ensureJob(id job.ID) *jobMetrics {
	if c.jobs[id] == nil {
		c.jobs[id] = &jobMetrics{runs: newStatusCounts()}
	}
	return c.jobs[id]
}

func (c *collector) ensurePool(name string) *poolMetrics {
	if c.pools[name] == nil {
		c.pools[name] = &poolMetrics{
			lateness: newHistogram(0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 30, 300, 3600),
			duration: newHistogram(0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4*3600),
		}
	}
	return c.pools[name]
}
