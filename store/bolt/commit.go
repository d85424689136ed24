package bolt

import (
	"context"
	"fmt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, change *store.Change) error {
	if change.Empty() {
		return nil
	}
	newRuns := batch.RunsWithoutID(change)
	last := s.lastRunID.Add(uint64(len(newRuns)))
	for i, r := range newRuns {
		r.ID = job.RunID(last) - job.RunID(len(newRuns)-1-i)
	}
	b, err := batch.Encode(change)
	if err != nil {
		return err
	}
	policy := keepReserve
	if len(change.Jobs)+len(change.Defined)+len(change.Runs) == 0 && len(change.Purged)+len(change.DeletedRuns) > 0 {
		policy = useReserve
	}
	if err := s.update(ctx, policy, func(w *writer) error { return w.apply(change, b, last) }); err != nil {
		return err
	}
	b.IncrementVersions()
	s.watchers.Notify(change.Notification())
	return nil
}

func (w *writer) apply(change *store.Change, b *batch.Batch, lastRunID uint64) error {
	if change.Catalog != nil {
		if w.catalogVersion() != change.Catalog.Version {
			return fmt.Errorf("the pools, calendars or settings were %w", store.ErrConflict)
		}
		w.put(meta, catalogKey, encodeUint64s(change.Catalog.Version+1), b.Catalog)
	}
	if err := w.putJobs(b.Jobs); err != nil {
		return err
	}
	exists := w.newExistenceCheck(b.Jobs)
	for _, r := range b.Runs {
		if exists(r.JobID) {
			w.putRun(r)
		}
	}
	for _, id := range b.DeletedRuns {
		if row, ok := w.get(runs, idKey(id)); ok {
			w.deleteRun(id, row.header)
		}
	}
	w.counters.lastRunID = max(w.counters.lastRunID, lastRunID)
	counts := map[job.ID]uint64{}
	for _, e := range b.Events {
		if e.Job == 0 || exists(e.Job) {
			counts[e.Job] = w.putEvent(e, counts[e.Job])
		}
	}
	for key, value := range change.Blobs {
		if value == nil {
			w.delete(blobs, blobKey(key))
		} else {
			w.put(blobs, blobKey(key), nil, value)
		}
	}
	return nil
}

// newExistenceCheck returns a function that reports whether a job exists after jobs are written.
func (w *writer) newExistenceCheck(jobs []batch.Job) func(job.ID) bool {
	known := make(map[job.ID]bool, len(jobs))
	for _, j := range jobs {
		known[j.ID] = j.Action != batch.Purge
	}
	return func(id job.ID) bool {
		exists, ok := known[id]
		if !ok {
			_, exists = w.get(states, idKey(id))
			known[id] = exists
		}
		return exists
	}
}

func (w *writer) putJobs(jobs []batch.Job) error {
	taken := map[string]bool{} // names assigned (true) or released (false) in this change
	for _, j := range jobs {
		key := idKey(j.ID)
		var version uint64
		var oldFire job.Instant
		if state, ok := w.get(states, key); ok {
			version, oldFire = readVersion(state), readIndexEntry(state).NextStartAt
		}
		if version != j.Version || version == 0 && j.Action != batch.Define {
			return fmt.Errorf("the job %s was %w", j.Spec.Name, store.ErrConflict)
		}
		if version != 0 && j.Action != batch.Update {
			w.deleteNameEntry(j.ID, taken)
		}
		if j.Action == batch.Purge {
			w.delete(states, key)
			w.delete(definitions, key)
			w.put(purged, key, nil, nil)
			w.updateFireIndex(j.ID, oldFire, 0)
		} else {
			entry := j.IndexEntry()
			w.put(states, key, stateHeader(version+1, entry), j.EncodedState)
			w.updateFireIndex(j.ID, oldFire, entry.NextStartAt)
		}
	}
	for _, j := range jobs {
		if j.Action == batch.Define {
			if err := w.putDefinition(j, taken); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) updateFireIndex(id job.ID, from, to job.Instant) {
	if from != to && from != 0 {
		w.delete(fires, timeKey(from, id))
	}
	if from != to && to != 0 {
		w.put(fires, timeKey(to, id), nil, nil)
	}
}

// deleteNameEntry deletes the job's entry from the names or removedJobs index.
func (w *writer) deleteNameEntry(id job.ID, taken map[string]bool) {
	var old job.Definition
	decodeBody(w.require(definitions, idKey(id)), &old)
	if old.Removed != 0 {
		w.delete(removedJobs, timeKey(old.Removed, id))
		w.counters.removed--
		return
	}
	w.delete(names, []byte(old.Spec.Name))
	w.counters.jobs--
	taken[old.Spec.Name] = false
}

func (w *writer) putDefinition(j batch.Job, taken map[string]bool) error {
	w.put(definitions, idKey(j.ID), nil, j.EncodedDefinition)
	w.counters.lastJobID = max(w.counters.lastJobID, uint64(j.ID))
	name := []byte(j.Spec.Name)
	if j.Removed != 0 {
		w.put(removedJobs, timeKey(j.Removed, j.ID), name, nil)
		w.counters.removed++
		return nil
	}
	isTaken, known := taken[j.Spec.Name]
	if !known {
		_, isTaken = w.get(names, name)
	}
	if isTaken {
		return fmt.Errorf("the name %s is taken: %w", name, store.ErrConflict)
	}
	taken[j.Spec.Name] = true
	w.put(names, name, nameHeader(j.ID, j.Spec.Group), nil)
	w.counters.jobs++
	return nil
}

// putRun writes a run. A live run is added only to the small live index, so the commit before a start writes few pages.
func (w *writer) putRun(r batch.Run) {
	key := idKey(r.ID)
	if uint64(r.ID) <= w.counters.lastRunID {
		if old, ok := w.get(runs, key); ok {
			w.deleteRun(r.ID, old.header)
		}
	}
	hasOutput := batch.HasOutput(&r.Output)
	header := newRunHeader(r.Run, r.StatusCode, hasOutput)
	w.put(runs, key, header, r.Encoded)
	w.summary(r.ID).add(header)
	if hasOutput {
		w.put(outputs, key, nil, r.Output.Inline)
	}
	w.counters.runs++
	w.counters.output += r.Output.Size
	w.counters.lastRunID = max(w.counters.lastRunID, uint64(r.ID))
	w.updateIndexes(r.ID, header, +1)
}

func (w *writer) deleteRun(id job.RunID, h runHeader) {
	w.delete(runs, idKey(id))
	if h.hasFlag(flagOutput) {
		w.delete(outputs, idKey(id))
	}
	w.summary(id).rowCount--
	w.counters.runs--
	w.counters.output -= h.outputSize()
	w.updateIndexes(id, h, -1)
}

// updateIndexes inserts the run's index entries if step is +1, and deletes them if step is -1.
func (w *writer) updateIndexes(id job.RunID, h runHeader, step int) {
	for b, key := range indexEntries(id, h) {
		if step > 0 {
			w.put(b, key, nil, nil)
		} else {
			w.delete(b, key)
		}
	}
	if !h.status().Live() {
		w.runCounts(h.job()).update(id, h, step)
	}
}

// putEvent stores e as the job's event number count+1, and returns that number. If count is zero, it is read from
// the bucket.
func (w *writer) putEvent(e batch.Event, count uint64) uint64 {
	if count == 0 {
		count = w.lastEventNumber(e.Job)
	}
	count++
	w.put(events, encodeUint64s(uint64(e.Job), count), nil, e.Encoded)
	if count > store.MaxEventCount {
		w.delete(events, encodeUint64s(uint64(e.Job), count-store.MaxEventCount))
	}
	return count
}

// lastEventNumber returns the number of the job's latest event, or zero. It
// verifies no checksum, so that a corrupt old event cannot block a commit.
func (r *reader) lastEventNumber(id job.ID) uint64 {
	cursor := r.bucket(events).Cursor()
	next, _ := cursor.Seek(pairKey(id, maxRunID))
	key, _ := stepBack(cursor, next)
	if len(key) != 16 || job.ID(decodeUint64(key, 0)) != id {
		return 0
	}
	return decodeUint64(key, 1)
}
