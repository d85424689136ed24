// Package bolt stores a home's jobs and history in one bbolt file, which only one process can have open.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/watch"
)

// Store is an open database.
type Store struct {
	path string
	// Compact and Migrate replace file and db while they hold writeMu and beginMu.
	file *os.File
	db   *bbolt.DB

	lastJobID, lastRunID atomic.Uint64
	catalog              atomic.Pointer[job.Catalog]
	watchers             watch.List

	maintenanceMu sync.Mutex

	writeMu         sync.Mutex // guards the fields down to journal
	size            int64      // file size
	format          uint64
	closed, checked bool
	// journal collects the edits that are committed during a compaction.
	journal *edits

	beginMu    sync.Mutex
	corruptErr atomic.Pointer[CorruptError]
	// historyErr is the first corruption found in a record that scheduling does not need.
	historyErr atomic.Pointer[CorruptError]
	// unusable is set if bbolt panicked while holding its locks, as it does when the meta pages are overwritten.
	// Any further call would deadlock.
	unusable atomic.Bool
}

var _ store.Store = (*Store)(nil)

// Watch implements store.Store.
func (s *Store) Watch(notify func(store.ChangeNotification)) (stop func()) {
	return s.watchers.Add(notify)
}

// Close waits for the calls in progress and releases the file.
func (s *Store) Close() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.closed = true
	if s.unusable.Load() {
		unlockAndClose(s.file)
		return nil
	}
	return s.db.Close()
}

func (s *Store) view(ctx context.Context, read func(*reader) error) error {
	return s.transact(ctx, false, read)
}

// snapshot is like view, but calls first before any later commit can start.
func (s *Store) snapshot(ctx context.Context, first func() error, read func(*reader) error) error {
	s.writeMu.Lock()
	unlock := sync.OnceFunc(s.writeMu.Unlock)
	defer unlock()
	return s.view(ctx, func(r *reader) error {
		if err := first(); err != nil {
			return err
		}
		unlock()
		return read(r)
	})
}

// transact runs work in a transaction, which it rolls back unless work commits
// it. It turns panics and memory faults into errors; see errorFromPanic.
func (s *Store) transact(ctx context.Context, writable bool, work func(*reader) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var r reader
	if r.tx, err = s.begin(writable); err != nil {
		return err
	}
	defer func() {
		if !r.inCallback {
			if panicked := recover(); panicked != nil {
				err = errorFromPanic(s.path, panicked)
				s.recordCorruption(err)
			}
		}
		s.rollBack(r.tx)
	}()
	return work(&r)
}

func (s *Store) begin(writable bool) (tx *bbolt.Tx, err error) {
	s.beginMu.Lock()
	defer s.beginMu.Unlock()
	if found := s.corruptErr.Load(); found != nil && (writable || s.unusable.Load()) {
		return nil, found
	}
	defer func() {
		if recover() != nil {
			err = s.markUnusable()
		}
	}()
	if tx, err = s.db.Begin(writable); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return tx, nil
}

func (s *Store) rollBack(tx *bbolt.Tx) {
	defer func() {
		if recover() != nil {
			_ = s.markUnusable()
		}
	}()
	if !s.unusable.Load() {
		_ = tx.Rollback() // fails only after a commit
	}
}

// recordCorruption saves err if it is a *CorruptError.
func (s *Store) recordCorruption(err error) {
	found, ok := errors.AsType[*CorruptError](err)
	switch {
	case ok && found.HistoryOnly:
		s.historyErr.CompareAndSwap(nil, found)
	case ok:
		s.corruptErr.CompareAndSwap(nil, found)
	}
}

// HistoryCorruption returns the first corruption that was found in a finished run, its
// output or an event, or nil. Such corruption does not prevent commits.
func (s *Store) HistoryCorruption() error {
	if found := s.historyErr.Load(); found != nil {
		return found
	}
	return nil
}

func (s *Store) markUnusable() error {
	s.corruptErr.CompareAndSwap(nil, &CorruptError{Path: s.path, Detail: unreadablePage})
	s.unusable.Store(true)
	return s.corruptErr.Load()
}

// query runs a read that can fail only on corruption.
func (s *Store) query[T any](ctx context.Context, read func(*reader) T) (result T, err error) {
	err = s.view(ctx, func(r *reader) error {
		result = read(r)
		return nil
	})
	return result, err
}

// NewJobIDs implements store.Store.
func (s *Store) NewJobIDs(_ context.Context, n int) ([]job.ID, error) {
	if n < 0 {
		return nil, errors.New("cannot reserve a negative number of IDs")
	}
	ids := make([]job.ID, n)
	first := s.lastJobID.Add(uint64(n)) - uint64(n) + 1
	for i := range ids {
		ids[i] = job.ID(first) + job.ID(i)
	}
	return ids, nil
}

// Catalog implements store.Store.
func (s *Store) Catalog(ctx context.Context) (*job.Catalog, error) {
	return s.query(ctx, func(r *reader) *job.Catalog {
		if cached := s.catalog.Load(); cached != nil && cached.Version == r.catalogVersion() {
			return cached
		}
		catalog := r.catalog()
		s.catalog.Store(catalog)
		return catalog
	})
}

func (r *reader) catalogVersion() uint64 {
	if found, ok := r.get(meta, catalogKey); ok {
		return readVersion(found)
	}
	return 0
}

func (r *reader) catalog() *job.Catalog {
	found, ok := r.get(meta, catalogKey)
	if !ok {
		return job.NewCatalog()
	}
	catalog := new(job.Catalog)
	decodeBody(found, catalog)
	return catalog
}

// Blob implements store.Store.
func (s *Store) Blob(ctx context.Context, key string) ([]byte, error) {
	return s.query(ctx, func(r *reader) []byte {
		if found, ok := r.get(blobs, blobKey(key)); ok {
			return append([]byte{}, found.body()...)
		}
		return nil
	})
}

// Blobs returns every blob, by its key.
func (s *Store) Blobs(ctx context.Context) (map[string][]byte, error) {
	return s.query(ctx, func(r *reader) map[string][]byte {
		all := map[string][]byte{}
		for found := range r.all(blobs) {
			all[string(found.key[1:])] = append([]byte{}, found.body()...)
		}
		return all
	})
}

// Counts implements store.Store. It returns any corruption found earlier, so that the status of an unwritable
// database is an error.
func (s *Store) Counts(ctx context.Context) (store.Counts, error) {
	if found := s.corruptErr.Load(); found != nil {
		return store.Counts{}, found
	}
	return s.query(ctx, func(r *reader) store.Counts { return r.counters().counts() })
}

func (t counters) counts() store.Counts {
	return store.Counts{Jobs: int(t.jobs), Runs: int(t.runs), Output: job.Size(t.output)}
}
