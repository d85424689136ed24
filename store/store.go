// Package store defines sched's storage interface. Package storetest is its conformance suite.
package store

import (
	"context"
	"errors"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
)

// The errors of a store.
var (
	// ErrConflict means that a job or the catalog is not at the version that a Change expects, or that a job's
	// name is in use. Reload and retry.
	ErrConflict = errors.New("modified concurrently")
	// ErrNotFound means that there is no such job or run.
	ErrNotFound = errors.New("not found")
	// ErrFull means that the disk has no space for a write. No stored data is lost.
	ErrFull = errors.New("no space left")
	// ErrLocked means that another process holds the store's exclusive lock.
	ErrLocked = errors.New("in use by another process")
)

// Store persists jobs and their history. It is safe for concurrent use. The caller owns all returned values except
// the Catalog, and no transaction stays open after a call returns.
type Store interface {
	// Commit applies change atomically and durably. See Change.
	Commit(ctx context.Context, change *Change) error
	// Watch calls notify, which must not block, after each commit by any process, until stop is called. For a
	// commit through this Store, notify is called before Commit returns.
	Watch(notify func(ChangeNotification)) (stop func())

	// NewJobIDs reserves n IDs for new jobs. Uncommitted IDs may be reused after a restart.
	NewJobIDs(ctx context.Context, n int) ([]job.ID, error)

	// Catalog returns the pools, calendars and settings, which the caller must
	// not change. An empty store has job.NewCatalog, at version zero.
	Catalog(ctx context.Context) (*job.Catalog, error)
	// Blob returns the bytes stored under key, or nil.
	Blob(ctx context.Context, key string) ([]byte, error)

	// Load returns the jobs, including removed ones, in the order of ids. Each is consistent with its Live runs. A
	// nonexistent job is nil.
	Load(ctx context.Context, ids []job.ID) ([]*job.Job, error)
	// Find is like Load by name, but excludes removed jobs.
	Find(ctx context.Context, names []string) ([]*job.Job, error)
	// Jobs returns a page of the jobs that are not removed, with their Live runs.
	Jobs(ctx context.Context, query JobQuery) ([]*job.Job, error)
	// Names is like Jobs, but returns only the names.
	Names(ctx context.Context, query JobQuery) ([]string, error)
	// RemovedJobs returns the removed jobs, most recently removed first.
	RemovedJobs(ctx context.Context, query RemovedJobQuery) ([]*job.Job, error)
	// ScanIndex calls visit with the index entry of every job. visit must not call the store.
	ScanIndex(ctx context.Context, visit func(job.IndexEntry)) error
	// NextDueJobs returns the n jobs with the earliest next start time, in that order.
	NextDueJobs(ctx context.Context, n int) ([]job.ID, error)
	// Counts returns the store's totals in constant time.
	Counts(ctx context.Context) (Counts, error)

	// Runs returns the runs that match query, sorted by ID, without Output.Inline.
	Runs(ctx context.Context, query RunQuery) ([]*job.Run, error)
	// Run returns one run, with Output.Inline, or ErrNotFound.
	Run(ctx context.Context, id job.RunID) (*job.Run, error)
	// Events returns the last MaxEventCount events of job id, or of the runners if id is zero, oldest first.
	Events(ctx context.Context, id job.ID) ([]job.Event, error)

	// Prune deletes a bounded number of the runs that retentions do not keep, so that it does not delay other
	// commits. It does not change versions.
	Prune(ctx context.Context, retentions []Retention) (PruneResult, error)
	// TrimOutput drops the output of a bounded number of finished runs while Counts.Output plus the sum of running
	// exceeds budget. running holds, by job, the size of the output that unfinished runs have written.
	//
	// A job's usage is the Output.Size of its finished runs plus running[job]. Each step takes the job with the largest
	// usage, or the smallest ID in a tie, and drops its oldest finished output: that Output keeps only Total and is
	// marked Dropped. If the job has no finished output, TrimOutput stops and returns the job in Pruned.LargestRunning.
	TrimOutput(ctx context.Context, budget job.Size, running map[job.ID]job.Size) (PruneResult, error)
	// PrunedUntil returns the latest due time of the pruned runs of job id, or zero.
	PrunedUntil(ctx context.Context, id job.ID) (job.Instant, error)

	Close() error
}

// MaxEventCount is the number of events retained per job, and for the runners.
const MaxEventCount = 1000

// Counts holds a store's totals.
type Counts struct {
	// Jobs excludes removed jobs.
	Jobs int
	Runs int
	// Output is the sum of the runs' Output.Size.
	Output job.Size
}

// Retention keeps a job's last Keep finished rows, its last job.KeptFailures failures, its live runs, its last success,
// and the first failure after that success (the first failure of all if there is no success). Rows are ordered by ID.
// For a job that no longer exists, it keeps nothing, and also deletes the job's events.
type Retention struct {
	Job  job.ID
	Keep int
}

// PruneResult is the result of one call of Prune or TrimOutput.
type PruneResult struct {
	// Files are the IDs of the runs whose output files the caller must delete.
	Files []job.RunID
	// More is true if the batch limit was reached, so that another call is needed.
	More bool
	// LargestRunning is the job at which TrimOutput stopped while still over
	// budget, or zero. The caller must reduce that job's running output.
	LargestRunning job.ID
}

// ChangeNotification describes a commit to the watchers.
type ChangeNotification struct {
	// Origin is Change.Origin.
	Origin string
	// Jobs are the IDs of the written and purged jobs.
	Jobs []job.ID
	// Catalog is true if the catalog was written.
	Catalog bool
	// Lost is true if notifications may have been missed, so any record may have changed.
	Lost bool
}

// PruneAll calls pruneBatch, which is Prune or TrimOutput, until More is false. It deletes the output files that
// each call returns.
func PruneAll(files *output.Dir, pruneBatch func() (PruneResult, error)) error {
	for {
		pruned, err := pruneBatch()
		if err != nil {
			return err
		}
		ids := make([]uint64, len(pruned.Files))
		for i, id := range pruned.Files {
			ids[i] = uint64(id)
		}
		if err := files.Remove(ids); err != nil || !pruned.More {
			return err
		}
	}
}
