package bolt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// requireRun returns the run record that an index entry refers to.
func (r *reader) requireRun(entry record) record { return r.require(runs, entry.key[8:]) }

func decodeRun(row record) *job.Run {
	run := new(job.Run)
	decodeBody(row, run)
	return run
}

func (r *reader) decodeRunWithOutput(row record) *job.Run {
	run := decodeRun(row)
	if runHeader(row.header).hasFlag(flagOutput) {
		run.Output.Inline = bytes.Clone(r.require(outputs, row.key).body())
	}
	return run
}

// Run implements store.Store.
func (s *Store) Run(ctx context.Context, id job.RunID) (run *job.Run, err error) {
	err = s.view(ctx, func(r *reader) error {
		row, ok := r.get(runs, idKey(id))
		if !ok {
			return fmt.Errorf("run %d: %w", id, store.ErrNotFound)
		}
		run = r.decodeRunWithOutput(row)
		return nil
	})
	return run, err
}

// Runs implements store.Store.
func (s *Store) Runs(ctx context.Context, q store.RunQuery) (found []*job.Run, err error) {
	err = s.view(ctx, func(r *reader) error {
		scanned := 0
		for row := range r.scanCandidates(&q) {
			if scanned++; scanned%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if !matchesHeader(&q, row.header) || !r.matchesStatus(&q, row) {
				continue
			}
			if found = append(found, decodeRun(row)); len(found) == q.Limit {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func matchesHeader(q *store.RunQuery, h runHeader) bool {
	return (q.Since == 0 || h.lastActivityAt() >= q.Since) &&
		(q.DueFrom == 0 || h.lastDueTime() >= q.DueFrom) &&
		(q.DueTo == 0 || h.due() <= q.DueTo) &&
		(!q.Started || h.hasFlag(flagStarted)) &&
		(q.Worker == "" || q.Worker == string(h.worker()))
}

func (r *reader) matchesStatus(q *store.RunQuery, row record) bool {
	h := runHeader(row.header)
	switch {
	case slices.Contains(q.Statuses, h.status()):
		return true
	case !q.Failures:
		return len(q.Statuses) == 0
	case h.status() == job.Killed && r.format() == 1: // its header has no flagFailure
		return decodeRun(row).Failure()
	}
	return h.isFailure()
}

// scanCandidates yields the runs of q.Job between q.After and q.Before in the order of q, from the narrowest indexes
// that cover its statuses.
func (r *reader) scanCandidates(q *store.RunQuery) iter.Seq[record] {
	ids := idRange{uint64(min(q.After, maxRunID-1)) + 1, uint64(cmp.Or(q.Before, maxRunID)), q.Ascending}
	selects := func(predicate func(job.Status) bool) bool {
		return len(q.Statuses) == 0 && !q.Failures || slices.ContainsFunc(q.Statuses, predicate)
	}
	selectsOthers := selects(func(s job.Status) bool { return !s.Live() && !s.Failure() })
	// The index of failures in format 1 lacks the runs that a stop killed.
	selectsOthers = selectsOthers || q.Failures && r.format() == 1
	if selectsOthers && q.Job == 0 {
		return r.scanBlocks(q, ids)
	}
	finished := slices.Values([]record(nil))
	if selectsOthers {
		finished = r.scanRange(history, idKey(q.Job), ids)
	} else if q.Failures || selects(job.Status.Failure) {
		finished = r.scanRange(failures, idKey(q.Job), ids)
	}
	var unfinished []job.RunID
	if selects(job.Status.Live) {
		unfinished = r.listLiveRuns(q.Job, ids)
	}
	return func(yield func(record) bool) {
		for entry := range finished {
			_, id := readPairKey(entry.key)
			for ; len(unfinished) > 0 && (unfinished[0] < id) == q.Ascending; unfinished = unfinished[1:] {
				if !yield(r.require(runs, idKey(unfinished[0]))) {
					return
				}
			}
			if !yield(r.requireRun(entry)) {
				return
			}
		}
		for _, id := range unfinished {
			if !yield(r.require(runs, idKey(id))) {
				return
			}
		}
	}
}

// listLiveRuns returns the live runs of owner, or of all jobs if owner is zero, within ids and in its order.
func (r *reader) listLiveRuns(owner job.ID, ids idRange) (found []job.RunID) {
	entries := r.all(live)
	if owner != 0 {
		entries = r.scanJob(live, owner)
	}
	for entry := range entries {
		if _, id := readPairKey(entry.key); ids.contains(uint64(id)) {
			found = append(found, id)
		}
	}
	slices.Sort(found)
	if !ids.ascending {
		slices.Reverse(found)
	}
	return found
}

// Events implements store.Store.
func (s *Store) Events(ctx context.Context, id job.ID) ([]job.Event, error) {
	return s.query(ctx, func(r *reader) (found []job.Event) {
		for entry := range r.scanJob(events, id) {
			found = append(found, job.Event{})
			decodeBody(entry, &found[len(found)-1])
		}
		return found
	})
}
