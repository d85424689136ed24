package bolt

import (
	"context"
	"fmt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// TrimOutput implements store.Store.
func (s *Store) TrimOutput(ctx context.Context, budget job.Size, running map[job.ID]job.Size) (store.PruneResult, error) {
	available := int64(budget)
	for _, size := range running {
		available -= int64(size)
	}
	// The usual case does not need the write lock.
	stored, err := s.query(ctx, func(r *reader) int64 { return r.counters().output })
	if err != nil || stored <= available {
		return store.PruneResult{}, err
	}
	return s.runPruneBatch(ctx, func(pb *pruneBatch) error {
		if pb.format < Format {
			return fmt.Errorf("cannot trim output before %s is migrated: %w", s.path, store.ErrFull)
		}
		return pb.trimLargest(available, running)
	})
}

// trimLargest drops finished output until its total size is at most available.
func (pb *pruneBatch) trimLargest(available int64, running map[job.ID]job.Size) error {
	finished := pb.loadFinishedUsage(running)
	for pb.counters.output > available {
		owner := findLargestJob(finished, running)
		if owner == 0 {
			return nil
		}
		if finished[owner] == 0 {
			pb.LargestRunning = owner
			return nil
		}
		run := pb.findOldestOutput(owner)
		if run == nil { // only corrupt rows are left
			finished[owner] = 0
			continue
		}
		if !pb.reserveRow() {
			return nil
		}
		finished[owner] -= run.Output.Size
		if err := pb.trimRun(run); err != nil {
			return err
		}
	}
	return nil
}

// loadFinishedUsage returns the finished output size of each job that can become the largest in this batch.
func (pb *pruneBatch) loadFinishedUsage(running map[job.ID]job.Size) map[job.ID]int64 {
	finished := map[job.ID]int64{}
	for entry := range pb.descend(usage, nil, nil) {
		size, owner := readUsageKey(entry.key)
		finished[owner] = size
		if len(finished) > pb.remaining {
			break
		}
	}
	for owner := range running {
		finished[owner] = pb.reader.runCounts(owner).outputSize
	}
	return finished
}

// findLargestJob returns zero if no job in finished has any output.
func findLargestJob(finished map[job.ID]int64, running map[job.ID]job.Size) (largest job.ID) {
	var largestSize int64
	for owner, size := range finished {
		size += int64(running[owner])
		if size > largestSize || size == largestSize && owner < largest {
			largest, largestSize = owner, size
		}
	}
	return largest
}

// findOldestOutput returns the job's oldest finished and readable run that has output, or nil.
func (pb *pruneBatch) findOldestOutput(owner job.ID) (run *job.Run) {
	for entry := range pb.ascend(history, idKey(owner), pairKey(owner, pb.runCounts(owner).outputBound)) {
		_, id := readPairKey(entry.key)
		if id == maxRunID {
			break
		}
		catchHistoryCorruption(func() {
			row := pb.require(runs, idKey(id))
			if runHeader(row.header).hasFlag(flagOutput) {
				run = decodeRun(row)
			}
		})
		if run != nil {
			break
		}
	}
	return run
}

func (pb *pruneBatch) trimRun(run *job.Run) error {
	if run.Output.File {
		pb.Files = append(pb.Files, run.ID)
	}
	pb.counters.output -= run.Output.Size
	counts := pb.runCounts(run.JobID)
	counts.outputSize -= run.Output.Size
	counts.outputBound = run.ID + 1
	run.Output = batch.TrimOutput(run.Output)
	trimmed, err := batch.EncodeRun(run)
	if err != nil {
		return err
	}
	pb.put(runs, idKey(run.ID), newRunHeader(run, trimmed.StatusCode, false), trimmed.Encoded)
	pb.delete(outputs, idKey(run.ID))
	return nil
}
