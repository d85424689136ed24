package bolt

import (
	"bytes"
	"context"
	"errors"
	"os"

	berrors "go.etcd.io/bbolt/errors"

	"github.com/sched/sched/internal/job"
)

// Compact rewrites the database without its free pages, and returns the file size before and after. Concurrent
// commits are replayed on the new file before it replaces the old one.
func (s *Store) Compact(ctx context.Context) (before, after job.Size, err error) {
	if _, err := s.Check(ctx); err != nil {
		return 0, 0, err
	}
	if _, err := s.Migrate(ctx); err != nil {
		return 0, 0, err
	}
	s.maintenanceMu.Lock()
	defer s.maintenanceMu.Unlock()
	c := compaction{ctx: ctx, source: s}
	err = writeAtomically(resolveSymlinks(s.path), func(temp *os.File) error {
		if err := initializeDatabase(temp.Name()); err != nil {
			return err
		}
		if c.target, err = Open(temp.Name(), Options{}); err != nil {
			return err
		}
		c.target.path, c.target.checked = s.path, true
		if err := c.copy(); err != nil {
			return err
		}
		// Commits are blocked from here until the rename is durable.
		s.writeMu.Lock()
		c.locked = true
		before = job.Size(s.size)
		return c.finish(temp.Name())
	})
	if !c.locked {
		s.writeMu.Lock()
	}
	s.journal, after = nil, job.Size(s.size)
	s.writeMu.Unlock()
	if c.target != nil {
		err = errors.Join(err, c.target.Close())
	}
	return before, after, err
}

type compaction struct {
	ctx            context.Context
	source, target *Store
	locked         bool
}

// copy copies a snapshot, and then the edits committed during that copy.
func (c *compaction) copy() error {
	const chunkSize = 1 << 20
	s := c.source
	err := s.snapshot(c.ctx, func() error {
		s.journal = new(edits)
		return nil
	}, func(r *reader) error {
		var chunk edits
		for b := range bucketCount {
			for found := range r.all(b) {
				chunk.put(b, bytes.Clone(found.key), found.header, found.body())
				if chunk.byteCount >= chunkSize {
					if err := c.write(&chunk); err != nil {
						return err
					}
				}
			}
		}
		return c.write(&chunk)
	})
	if err != nil {
		return err
	}
	s.writeMu.Lock()
	backlog := s.journal
	s.journal = new(edits)
	s.writeMu.Unlock()
	return c.write(backlog)
}

// write commits e to the new file, and resets e.
func (c *compaction) write(e *edits) error {
	defer func() { *e = edits{} }()
	return c.target.update(c.ctx, keepReserve, func(w *writer) error {
		w.append(e)
		for _, storedEdit := range e.byBucket[meta] {
			if bytes.Equal(storedEdit.key, countersKey) {
				w.counters = readCounters(decodeRecord(meta, storedEdit.key, storedEdit.value).header)
			}
		}
		return nil
	})
}

// finish replaces the source's file with temp, if temp is smaller.
func (c *compaction) finish(temp string) error {
	s, to := c.source, c.target
	if s.closed {
		return berrors.ErrDatabaseNotOpen
	}
	if err := c.write(s.journal); err != nil {
		return err
	}
	used, err := to.query(c.ctx, func(r *reader) int64 { return r.tx.Size() })
	if err != nil {
		return err
	}
	// Truncate the preallocated space. The last commit records the new file size.
	to.truncateFile(used)
	s.journal.put(meta, formatKey, encodeUint64s(Format), nil)
	if err := c.write(s.journal); err != nil {
		return err
	}
	if to.size >= s.size {
		return nil
	}
	if err := os.Rename(temp, resolveSymlinks(s.path)); err != nil {
		return err
	}
	s.swapFile(to)
	return nil
}

// swapFile exchanges the files of s and other. The caller holds s.writeMu.
func (s *Store) swapFile(other *Store) {
	s.beginMu.Lock()
	defer s.beginMu.Unlock()
	s.file, other.file = other.file, s.file
	s.db, other.db = other.db, s.db
	s.size, other.size = other.size, s.size
}
