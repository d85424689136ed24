package service

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

const (
	// jobsPerCommit limits how long one commit of a bulk change blocks the runner.
	jobsPerCommit = 256
	maxAttempts   = 100
)

// txn is one attempt at an atomic change. It caches each job, so that all edits of a job apply to one record.
type txn struct {
	*engine.Editor
	s       *Service
	ctx     context.Context
	now     job.Instant
	nodes   []job.Node
	catalog *job.Catalog
	// boot is the boot in which a new @reboot job does not fire.
	boot string
	// blobs are stored with the change; a nil value deletes.
	blobs map[string][]byte

	catalogSet bool
	byID       map[job.ID]*job.Job
	// byName maps a name that is known to be unused to nil.
	byName map[string]*job.Job
	newIDs []job.ID
}

// transact calls change and commits the txn. After store.ErrConflict it retries with fresh records.
func (s *Service) transact(ctx context.Context, change func(*txn) error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.commit(ctx, change)
}

// transactJobs calls change for each stored job in ids, with one commit per batchSize jobs. It is not atomic.
func (s *Service) transactJobs(ctx context.Context, ids []job.ID, batchSize int, change func(*txn, *job.Job) error) error {
	for batch := range slices.Chunk(ids, batchSize) {
		err := s.transact(ctx, func(t *txn) error {
			jobs, err := t.load(batch)
			for _, j := range jobs {
				if j != nil && err == nil {
					err = change(t, j)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// commit is transact for a caller that holds s.writeMu.
func (s *Service) commit(ctx context.Context, change func(*txn) error) error {
	for attempt := 1; ; attempt++ {
		// Retries block the runner's commits, since a frequent job could otherwise cause a conflict every time.
		committed, err := s.tryCommit(ctx, change, attempt > 1)
		switch {
		case err == nil:
			if s.Runner != nil && affectsRunner(committed) {
				s.Runner.Sync(ctx)
			}
			return nil
		case !errors.Is(err, store.ErrConflict):
			return err
		case attempt == maxAttempts:
			return fmt.Errorf("the commit failed after %d attempts: %w", attempt, err)
		case s.isShared():
			time.Sleep(rand.N(time.Duration(attempt) * time.Millisecond))
		}
	}
}

func (s *Service) tryCommit(ctx context.Context, change func(*txn) error, exclusive bool) (*store.Change, error) {
	if exclusive && s.Runner != nil {
		defer s.Runner.LockCommits()()
	}
	t, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	if err := change(t); err != nil {
		return nil, err
	}
	result := t.Change()
	result.Blobs = t.blobs
	if t.catalogSet {
		result.Catalog = t.catalog
	}
	if result.Empty() {
		return result, nil
	}
	return result, s.Store.Commit(ctx, result)
}

// begin starts a txn. One that is never committed serves as a dry run.
func (s *Service) begin(ctx context.Context) (*txn, error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := s.listNodes(ctx)
	if err != nil {
		return nil, err
	}
	now := s.now()
	return &txn{
		Editor: engine.NewEditor(catalog, nodes, now),
		s:      s, ctx: ctx, now: now, nodes: nodes, catalog: catalog, boot: s.Machine.Boot(),
		blobs: map[string][]byte{}, byID: map[job.ID]*job.Job{}, byName: map[string]*job.Job{},
	}, nil
}

// affectsRunner reports whether the runner may have to cancel a start or resize a pool before change is confirmed.
func affectsRunner(change *store.Change) bool {
	hasRuns := func(j *job.Job) bool { return len(j.Live) > 0 }
	return change.Catalog != nil || slices.ContainsFunc(change.Defined, hasRuns) || slices.ContainsFunc(change.Purged, hasRuns)
}

// setCatalog replaces the catalog with a modified Clone. It must precede any change to a job.
func (t *txn) setCatalog(catalog *job.Catalog) error {
	if err := catalog.Validate(); err != nil {
		return err
	}
	t.catalog, t.catalogSet = catalog, true
	t.Editor = engine.NewEditor(catalog, t.nodes, t.now)
	return nil
}

// track returns the cached record of the job read, and caches read if there is none.
func (t *txn) track(read *job.Job) *job.Job {
	if read == nil {
		return nil
	}
	if t.byID[read.ID] == nil {
		t.byID[read.ID] = read
		if read.Removed == 0 {
			t.byName[read.Spec.Name] = read
		}
	}
	return t.byID[read.ID]
}

// load returns the jobs, with nil for one that does not exist.
func (t *txn) load(ids []job.ID) ([]*job.Job, error) {
	jobs, err := t.s.Store.Load(t.ctx, ids)
	for i, j := range jobs {
		jobs[i] = t.track(j)
	}
	return jobs, err
}

// lookup returns the jobs with these names, with nil for an unused name.
func (t *txn) lookup(names ...string) ([]*job.Job, error) {
	unread := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := t.byName[name]
		return known
	})
	if len(unread) > 0 {
		found, err := t.s.Store.Find(t.ctx, unread)
		if err != nil {
			return nil, err
		}
		for i, j := range found {
			t.byName[unread[i]] = t.track(j)
		}
	}
	jobs := make([]*job.Job, len(names))
	for i, name := range names {
		jobs[i] = t.byName[name]
	}
	return jobs, nil
}

// find returns the job with that name, which must exist.
func (t *txn) find(name string) (*job.Job, error) {
	jobs, err := t.lookup(name)
	if err != nil {
		return nil, err
	}
	if jobs[0] == nil {
		return nil, t.s.newJobNotFoundError(t.ctx, name)
	}
	return jobs[0], nil
}
