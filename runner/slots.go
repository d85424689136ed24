package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/runtable"
	"github.com/sched/sched/store"
)

// slotIndex holds the run table's slots that are not assigned to a task. Only the loop uses it.
type slotIndex struct {
	byKey map[runtable.Key]*runtable.Slot
	// byPID holds the runs started by a release without a run table.
	byPID map[int]*runtable.Slot
	// swept is true once the slots of earlier processes have been adopted or freed.
	swept bool
}

func slotKey(run *job.Run) runtable.Key {
	return runtable.Key{
		Job: uint64(run.JobID), FireSeq: run.FireSeq, Due: int64(run.Due), Attempt: int64(run.Attempt), Shard: int64(run.Shard),
	}
}

// loadSlots indexes the slots that earlier scheduling processes allocated.
func (r *Runner) loadSlots() {
	r.slots = slotIndex{byKey: map[runtable.Key]*runtable.Slot{}, byPID: map[int]*runtable.Slot{}}
	for slot := range r.Processes.Table().Slots() {
		if slot.Key == (runtable.Key{}) {
			r.slots.byPID[slot.PID()] = slot
		} else {
			r.slots.add(slot)
		}
	}
}

// add indexes slot. Of two slots with the same key, it frees the older, which belongs to a cancelled start.
func (s *slotIndex) add(slot *runtable.Slot) {
	if other := s.byKey[slot.Key]; other != nil {
		if other.Sequence > slot.Sequence {
			slot, other = other, slot
		}
		other.Free()
	}
	s.byKey[slot.Key] = slot
}

// take removes and returns the slot of run, or returns nil.
func (s *slotIndex) take(run *job.Run) *runtable.Slot {
	key := slotKey(run)
	if slot := s.byKey[key]; slot != nil {
		delete(s.byKey, key)
		return slot
	}
	slot := s.byPID[run.PID]
	delete(s.byPID, run.PID)
	return slot
}

// reserveSlots allocates a NotStarted slot for each of starts. It must precede their commit.
func (r *Runner) reserveSlots(starts []*engine.ActiveRun) {
	for _, active := range starts {
		if slot := r.Processes.Table().Allocate(slotKey(active.Run), runtable.NotStarted); slot != nil {
			r.slots.add(slot)
		}
	}
}

// cancelSlots undoes reserveSlots after a commit has failed with err, unless the commit is in doubt.
func (r *Runner) cancelSlots(starts []*engine.ActiveRun, err error) {
	if errors.Is(err, store.ErrUnreachable) {
		r.slots.swept = r.slots.swept && len(starts) == 0
		return
	}
	for _, active := range starts {
		r.slots.take(active.Run).Free()
	}
}

// sweepSlots frees the slots whose runs are not recorded as running. It follows a successful round.
func (r *Runner) sweepSlots(ctx context.Context) {
	if r.slots.swept || r.Processes.Table() == nil {
		return
	}
	var ids []job.ID
	for key := range r.slots.byKey {
		ids = append(ids, job.ID(key.Job))
	}
	unused := maps.Clone(r.slots.byKey)
	if len(ids) > 0 {
		slices.Sort(ids)
		jobs, err := r.Store.Load(ctx, slices.Compact(ids))
		if err != nil {
			return
		}
		for _, stored := range jobs {
			for index := 0; stored != nil && index < len(stored.Live); index++ {
				if run := stored.Live[index]; run.Status == job.Running {
					delete(unused, slotKey(run))
				}
			}
		}
	}
	for key, slot := range unused {
		delete(r.slots.byKey, key)
		slot.Free()
	}
	for _, slot := range r.slots.byPID {
		slot.Free()
	}
	clear(r.slots.byPID)
	r.slots.swept = true
	if len(r.slots.byKey) == 0 {
		r.Processes.DropUnusedFIFOs()
	}
}
