package bolt

import (
	"bytes"
	"context"
	"errors"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// pruneBatchSize is the maximum number of rows deleted or trimmed per transaction. It limits the write lock to a
// few milliseconds.
const pruneBatchSize = 400

// pruneBatch is one transaction of Prune or TrimOutput.
type pruneBatch struct {
	*writer
	store.PruneResult
	remaining int
}

// reserveRow decrements pb.remaining. If that is zero, it sets pb.More and returns false.
func (pb *pruneBatch) reserveRow() bool {
	if pb.remaining == 0 {
		pb.More = true
		return false
	}
	pb.remaining--
	return true
}

// runPruneBatch commits the deletions of plan. On a full disk it retries with smaller batches until one fits in
// the reserve.
func (s *Store) runPruneBatch(ctx context.Context, plan func(*pruneBatch) error) (store.PruneResult, error) {
	for size := pruneBatchSize; ; size /= 4 {
		var pb pruneBatch
		err := s.update(ctx, useReserve, func(w *writer) error {
			pb = pruneBatch{writer: w, remaining: size}
			return plan(&pb)
		})
		if err == nil {
			return pb.PruneResult, nil
		}
		if size == 1 || !errors.Is(err, store.ErrFull) {
			return store.PruneResult{}, err
		}
	}
}

// Prune implements store.Store.
func (s *Store) Prune(ctx context.Context, retentions []store.Retention) (store.PruneResult, error) {
	// Filter out the jobs with nothing to delete before taking the write lock.
	withExpired, err := s.query(ctx, func(r *reader) (withExpired []store.Retention) {
		seen := map[job.ID]bool{}
		for _, retention := range retentions {
			if len(withExpired) > pruneBatchSize {
				break
			}
			r.visitExpired(retention, func(job.RunID) bool {
				if _, exists := r.get(states, idKey(retention.Job)); exists && !seen[retention.Job] {
					seen[retention.Job] = true
					withExpired = append(withExpired, retention)
				}
				return false
			})
		}
		return withExpired
	})
	if err != nil {
		return store.PruneResult{}, err
	}
	return s.runPruneBatch(ctx, func(pb *pruneBatch) error {
		for _, retention := range withExpired {
			if _, isPurged := pb.get(purged, idKey(retention.Job)); !isPurged && !pb.More {
				pb.visitExpired(retention, pb.deleteRow)
			}
		}
		for entry := range pb.all(purged) {
			if !pb.deletePurgedJob(job.ID(decodeUint64(entry.key, 0))) {
				break
			}
		}
		pb.More = pb.More || len(withExpired) > pruneBatchSize
		return nil
	})
}

// visitExpired calls visit, oldest first and until it returns false, for the finished runs that retention does not
// keep. It skips at most job.KeptFailures+2 retained runs, and corrupt runs, which only Repair removes.
func (r *reader) visitExpired(retention store.Retention, visit func(job.RunID) bool) {
	counts := r.runCounts(retention.Job)
	excess := counts.finished - max(retention.Keep, 0)
	if excess <= 0 {
		return
	}
	lastSuccess := r.findLastSuccess(retention.Job, counts.successBound)
	firstFailure := r.findFailureAfter(retention.Job, lastSuccess)
	for entry := range r.scanJob(history, retention.Job) {
		_, id := readPairKey(entry.key)
		_, readable := r.findRunHeader(id)
		isRetained := id == lastSuccess || id == firstFailure || !readable
		if counts.failures > 0 {
			if _, failed := r.get(failures, entry.key); failed {
				isRetained = isRetained || counts.failures <= job.KeptFailures
				counts.failures--
			}
		}
		excess--
		if !isRetained && !visit(id) || excess == 0 {
			return
		}
	}
}

// findRunHeader returns the header of an indexed row, or false if it is corrupt.
func (r *reader) findRunHeader(id job.RunID) (h runHeader, readable bool) {
	found := catchHistoryCorruption(func() { h = r.require(runs, idKey(id)).header })
	return h, found == ""
}

// findLastSuccess returns the job's last successful row with an ID of at most bound, or zero.
func (r *reader) findLastSuccess(owner job.ID, bound job.RunID) job.RunID {
	for entry := range r.descend(history, idKey(owner), pairKey(owner, bound+1)) {
		_, id := readPairKey(entry.key)
		if h, readable := r.findRunHeader(id); readable && h.status() == job.OK {
			return id
		}
	}
	return 0
}

// findFailureAfter returns the job's first failed row with an ID above after, or zero.
func (r *reader) findFailureAfter(owner job.ID, after job.RunID) job.RunID {
	for entry := range r.ascend(failures, idKey(owner), pairKey(owner, after+1)) {
		_, id := readPairKey(entry.key)
		return id
	}
	return 0
}

// deleteRow deletes run id. It returns false if the batch is full.
func (pb *pruneBatch) deleteRow(id job.RunID) bool {
	h, readable := pb.findRunHeader(id)
	if !readable {
		return true
	}
	if !pb.reserveRow() {
		return false
	}
	pb.deleteRun(id, h)
	counts := pb.runCounts(h.job())
	counts.prunedUntil = max(counts.prunedUntil, h.lastDueTime())
	if h.hasFlag(flagFile) {
		pb.Files = append(pb.Files, id)
	}
	return true
}

// deletePurgedJob deletes the runs and events of owner. It returns false if the batch is full.
func (pb *pruneBatch) deletePurgedJob(owner job.ID) bool {
	for _, index := range []bucket{live, history} {
		for entry := range pb.scanJob(index, owner) {
			if _, id := readPairKey(entry.key); id != maxRunID && !pb.deleteRow(id) {
				return false
			}
		}
	}
	prefix := idKey(owner)
	for key := range pb.scanRaw(events, prefix) {
		if !bytes.HasPrefix(key, prefix) {
			break
		}
		if !pb.reserveRow() {
			return false
		}
		pb.delete(events, key)
	}
	if !pb.reserveRow() {
		return false
	}
	*pb.runCounts(owner) = runCounts{}
	pb.delete(purged, idKey(owner))
	return true
}

// PrunedUntil implements store.Store.
func (s *Store) PrunedUntil(ctx context.Context, id job.ID) (job.Instant, error) {
	return s.query(ctx, func(r *reader) job.Instant { return r.runCounts(id).prunedUntil })
}
