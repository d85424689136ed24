package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// RepairResult describes the database after Repair.
type RepairResult struct {
	store.Counts
	// OldFilePath is the path of the corrupt file. It is empty if the database was intact.
	OldFilePath string
	Losses      []Loss
}

// Repair copies every readable record of the corrupt database at path to a new file with new indexes, and keeps the old
// file. It calls adjust with the new database before that replaces the old one. An intact database is not changed.
func Repair(ctx context.Context, path string, adjust func(*Store, []Loss) error) (result RepairResult, err error) {
	path = resolveSymlinks(path)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return result, fmt.Errorf("there is no database at %s; check --home or SCHED_HOME", path)
	}
	result.Counts, err = checkFile(ctx, path)
	if _, corrupt := errors.AsType[*CorruptError](err); !corrupt {
		return result, err
	}
	file, err := openLocked(path, os.O_RDWR, lockTimeout)
	if err != nil {
		return result, err
	}
	defer unlockAndClose(file)
	recovered, err := recoverFile(file)
	if err != nil {
		return result, fmt.Errorf("cannot repair %s: %w; use a backup with: sched db restore FILE", path, err)
	}
	if recovered.format > Format {
		return result, &FormatError{path, recovered.format}
	}
	if recovered.format == 0 && len(recovered.jobs)+len(recovered.runs) == 0 {
		return result, fmt.Errorf("cannot repair %s: it has no readable job or run; use a backup with: sched db restore FILE", path)
	}
	result.Losses = recovered.losses
	err = writeAtomically(path, func(temp *os.File) (err error) {
		if result.Counts, err = recovered.writeDatabase(ctx, temp.Name(), adjust); err != nil {
			return err
		}
		// Hold the lock until the rename is durable, as in Restore.
		if err := syscall.Flock(int(temp.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			return err
		}
		result.OldFilePath = unusedName(path + ".before-repair-" + time.Now().Format(fileTimeLayout))
		if err := os.Link(path, result.OldFilePath); err != nil {
			return err
		}
		return os.Rename(temp.Name(), path)
	})
	return result, wrapWriteError(path, err)
}

func checkFile(ctx context.Context, path string) (store.Counts, error) {
	s, err := Open(path, Options{LockTimeout: lockTimeout})
	if err != nil {
		return store.Counts{}, err
	}
	defer s.Close()
	return s.Check(ctx)
}

// writeDatabase fills the empty file at path, and verifies the result.
func (r *recovery) writeDatabase(ctx context.Context, path string, adjust func(*Store, []Loss) error) (store.Counts, error) {
	if err := initializeDatabase(path); err != nil {
		return store.Counts{}, err
	}
	s, err := Open(path, Options{})
	if err != nil {
		return store.Counts{}, err
	}
	defer s.Close()
	err = errors.Join(
		s.putInChunks(ctx, slices.Sorted(maps.Keys(r.jobs)), r.putJob),
		s.putInChunks(ctx, slices.Sorted(maps.Keys(r.runs)), r.putRun),
		s.putInChunks(ctx, r.verbatim, putVerbatim),
		s.update(ctx, keepReserve, r.putMeta),
	)
	if err != nil {
		return store.Counts{}, err
	}
	if err := s.view(ctx, s.loadLastIDs); err != nil {
		return store.Counts{}, err
	}
	if err := adjust(s, r.losses); err != nil {
		return store.Counts{}, err
	}
	return s.Check(ctx)
}

func (s *Store) putInChunks[T any](ctx context.Context, items []T, put func(*writer, T) error) error {
	for chunk := range slices.Chunk(items, recordsPerCommit) {
		err := s.update(ctx, keepReserve, func(w *writer) error {
			for _, item := range chunk {
				if err := put(w, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) putJob(w *writer, id job.ID) error {
	j := r.jobs[id]
	encoded, err := batch.EncodeJob(j, batch.Define)
	if err != nil {
		return err
	}
	entry := j.IndexEntry()
	w.put(states, idKey(id), stateHeader(j.Version, entry), encoded.EncodedState)
	w.updateFireIndex(id, 0, entry.NextStartAt)
	w.runCounts(id).prunedUntil = r.prunedUntil[id]
	return w.putDefinition(encoded, map[string]bool{})
}

func (r *recovery) putRun(w *writer, id job.RunID) error {
	encoded, err := batch.EncodeRun(r.runs[id])
	if err == nil {
		w.putRun(encoded)
	}
	return err
}

func putVerbatim(w *writer, found record) error {
	w.put(found.bucket, found.key, found.header, found.body())
	return nil
}

// putMeta stores the catalog, and prevents reuse of the IDs of lost jobs and runs.
func (r *recovery) putMeta(w *writer) error {
	w.put(meta, formatKey, encodeUint64s(Format), nil)
	if r.catalog != nil {
		w.put(meta, catalogKey, r.catalog.header, r.catalog.body())
	}
	if r.counters != nil {
		w.counters.lastJobID = max(w.counters.lastJobID, r.counters.lastJobID)
		w.counters.lastRunID = max(w.counters.lastRunID, r.counters.lastRunID)
	}
	for id := range r.jobNames {
		w.counters.lastJobID = max(w.counters.lastJobID, uint64(id))
	}
	for id, run := range r.runs {
		w.counters.lastJobID = max(w.counters.lastJobID, uint64(run.JobID))
		w.counters.lastRunID = max(w.counters.lastRunID, uint64(id))
	}
	for _, loss := range r.losses {
		w.counters.lastRunID = max(w.counters.lastRunID, uint64(loss.Run))
	}
	return nil
}
