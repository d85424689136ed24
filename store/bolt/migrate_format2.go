package bolt

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
)

// recordsPerCommit bounds the memory of a commit that migrates or repairs.
const recordsPerCommit = 4096

// migrateToFormat2 stores reasons as codes instead of text, indexes the runs
// that a stop killed as failures, extends the runCounts records, and builds the usage index.
func migrateToFormat2(ctx context.Context, s *Store) error {
	err := s.update(ctx, keepReserve, func(w *writer) error {
		w.put(meta, formatKey, encodeUint64s(2), nil)
		_, err := w.tx.CreateBucket([]byte(buckets[usage].name))
		return err
	})
	if err != nil {
		return err
	}
	if err := s.convertBucket(ctx, runs, (*writer).convertFormat1Run); err != nil {
		return err
	}
	if err := s.convertBucket(ctx, states, (*writer).convertFormat1State); err != nil {
		return err
	}
	return s.extendRunCounts(ctx)
}

// convertBucket calls convert for each record of b, except for corrupt history.
func (s *Store) convertBucket(ctx context.Context, b bucket, convert func(*writer, record) error) error {
	for from := []byte{}; from != nil; {
		var next []byte
		err := s.update(ctx, keepReserve, func(w *writer) (err error) {
			next = nil
			count := 0
			for key, value := range w.scanRaw(b, from) {
				if count++; count > recordsPerCommit {
					next = bytes.Clone(key)
					break
				}
				catchHistoryCorruption(func() { err = convert(w, decodeRecord(b, key, value)) })
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		from = next
	}
	return nil
}

func (w *writer) convertFormat1State(stored record) error {
	state := new(job.State)
	decodeBody(stored, state)
	return w.putIfReencoded(stored, state)
}

func (w *writer) convertFormat1Run(stored record) error {
	run, oldHeader := decodeRun(stored), runHeader(stored.header)
	stored.header = newRunHeader(run, oldHeader[40], oldHeader.hasFlag(flagOutput))
	if run.Failure() && !oldHeader.isFailure() {
		w.updateIndexes(run.ID, oldHeader, -1)
		w.updateIndexes(run.ID, stored.header, +1)
	}
	return w.putIfReencoded(stored, run)
}

// putIfReencoded replaces the record's body with the encoding of value, if they differ.
func (w *writer) putIfReencoded[T any](stored record, value *T) error {
	body, err := codec.Marshal(value)
	if err == nil && !bytes.Equal(body, stored.body()) {
		w.put(stored.bucket, bytes.Clone(stored.key), stored.header, body)
	}
	return err
}

// extendRunCounts computes the fields that the runCounts records of format 1 lack.
func (s *Store) extendRunCounts(ctx context.Context) error {
	computed, err := s.query(ctx, func(r *reader) map[job.ID]runCounts {
		countsByJob := map[job.ID]runCounts{}
		for key, value := range r.scanRaw(runs, nil) {
			row, readable := parseRecord(runs, key, value)
			if h := runHeader(row.header); readable && !h.status().Live() {
				counts := countsByJob[h.job()]
				counts.update(job.RunID(decodeUint64(key, 0)), h, +1)
				countsByJob[h.job()] = counts
			}
		}
		return countsByJob
	})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(computed)), recordsPerCommit) {
		err := s.update(ctx, keepReserve, func(w *writer) error {
			w.put(meta, formatKey, encodeUint64s(2), nil) // update skips a commit that changes only runCounts
			for _, id := range ids {
				counts := w.runCounts(id)
				counts.outputSize = computed[id].outputSize
				counts.successBound = computed[id].successBound
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
