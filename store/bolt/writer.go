package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	berrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// writer buffers the edits of a transaction and applies them at commit, in key order. bbolt splits pages only at
// commit, so many unordered inserts take quadratic time. Reads do not see the buffered edits.
type writer struct {
	*reader
	counters       counters
	runCountsByJob map[job.ID]*runCounts
	summaries      map[block]*summary
	// storedUsage holds the outputSize that each entry of runCountsByJob had when it was read.
	storedUsage map[job.ID]int64
	// format is below Format only for a deletion on a disk too full to migrate.
	format uint64
	edits
}

// edits are changes to the buckets. For duplicate keys the last edit takes precedence.
type edits struct {
	byBucket         [bucketCount][]edit
	count, byteCount int64
}

// edit stores an encoded record, or deletes key if value is nil.
type edit struct{ key, value []byte }

func (e *edits) add(b bucket, key, value []byte) {
	e.byBucket[b] = append(e.byBucket[b], edit{key, value})
	e.count++
	if value != nil {
		e.byteCount += int64(elementSize + len(key) + len(value))
	}
}

func (e *edits) put(b bucket, key, header, body []byte) {
	e.add(b, key, encodeRecord(key, header, body))
}

// delete copies key, which may point into the file's mapping.
func (e *edits) delete(b bucket, key []byte) { e.add(b, bytes.Clone(key), nil) }

func (e *edits) append(later *edits) {
	for b, list := range later.byBucket {
		for _, storedEdit := range list {
			e.add(bucket(b), storedEdit.key, storedEdit.value)
		}
	}
}

// runCounts returns the mutable counts of job id.
func (w *writer) runCounts(id job.ID) *runCounts {
	if w.runCountsByJob[id] == nil {
		w.runCountsByJob[id] = new(w.reader.runCounts(id))
		w.storedUsage[id] = w.runCountsByJob[id].outputSize
	}
	return w.runCountsByJob[id]
}

// putRunCounts stores the counts of job id and updates its entry in the usage index.
func (w *writer) putRunCounts(id job.ID, counts runCounts) {
	header := counts.encode()
	if w.format == 1 {
		header = header[:format1RunCountsSize]
	} else if stored := w.storedUsage[id]; stored != counts.outputSize {
		if stored > 0 {
			w.delete(usage, usageKey(stored, id))
		}
		if counts.outputSize > 0 {
			w.put(usage, usageKey(counts.outputSize, id), nil, nil)
		}
	}
	if counts == (runCounts{}) {
		w.delete(history, pairKey(id, maxRunID))
	} else {
		w.put(history, pairKey(id, maxRunID), header, nil)
	}
}

func (w *writer) commit() error {
	for id, counts := range w.runCountsByJob {
		w.putRunCounts(id, *counts)
	}
	for b, s := range w.summaries {
		if s.rowCount == 0 {
			w.delete(blocks, idKey(b))
		} else {
			w.put(blocks, idKey(b), s.encode(), nil)
		}
	}
	w.put(meta, countersKey, w.counters.encode(), nil)
	for b, edits := range w.byBucket {
		if len(edits) == 0 {
			continue
		}
		tree := w.bucket(bucket(b))
		tree.FillPercent = buckets[b].fill
		slices.SortStableFunc(edits, func(x, y edit) int { return bytes.Compare(x.key, y.key) })
		for i, e := range edits {
			var err error
			switch {
			case i+1 < len(edits) && bytes.Equal(e.key, edits[i+1].key):
			case e.value == nil:
				err = tree.Delete(e.key)
			default:
				err = tree.Put(e.key, e.value)
			}
			if err != nil {
				return err
			}
		}
	}
	return w.tx.Commit()
}

// update commits the edits that plan makes, if any. It calls plan again each time the file must grow.
func (s *Store) update(ctx context.Context, policy reservePolicy, plan func(*writer) error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	// Allow deletions without a migration, so that the user can free the space that it needs.
	if _, err := s.migrateLocked(ctx); err != nil && (policy != useReserve || !errors.Is(err, store.ErrFull)) {
		return err
	}
	sizeBefore := s.size
	for growth := int64(0); ; growth = max(2*growth, minGrowth, s.size/16) {
		err := s.transact(ctx, true, func(r *reader) error {
			if err := s.checkOnce(r, firstWriteCheckLimits); err != nil {
				return err
			}
			w := &writer{
				reader: r, counters: r.counters(), format: s.format,
				runCountsByJob: map[job.ID]*runCounts{}, summaries: map[block]*summary{}, storedUsage: map[job.ID]int64{},
			}
			if err := plan(w); err != nil || w.count == 0 {
				return err
			}
			if err := s.checkFileIntact(); err != nil {
				return err
			}
			grew, err := s.preallocate(w, policy, growth)
			w.counters.fileSize = s.size
			if err == nil {
				err = w.commit()
			}
			if err == nil && s.journal != nil {
				s.journal.append(&w.edits)
			}
			if errors.Is(err, berrors.ErrMaxSizeReached) && (grew || growth == 0) {
				return errFileTooSmall
			}
			if isNoSpace(err) {
				s.truncateFile(sizeBefore)
			}
			return wrapWriteError(s.path, err)
		})
		if !errors.Is(err, errFileTooSmall) {
			return err
		}
	}
}

var errFileTooSmall = errors.New("the file must grow")

// checkFileIntact fails if the file was unlinked or truncated, since a commit would be acknowledged and then lost.
// Reads may miss a truncation: a commit in progress rewrites the pages that the next one reads.
func (s *Store) checkFileIntact() error {
	var stat unix.Stat_t
	switch {
	case unix.Fstat(int(s.file.Fd()), &stat) != nil:
	case stat.Nlink == 0:
		return fmt.Errorf("the database %s was deleted or replaced while in use; "+
			"save its data with: sched db backup FILE && sched stop && sched db restore FILE", s.path)
	case stat.Size < s.size:
		panic(truncatedFile(stat.Size, s.size))
	}
	return nil
}
