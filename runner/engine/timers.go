package engine

import (
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/timeheap"
)

// timers holds one wake-up per job, which is the only memory that an idle job uses.
type timers struct {
	// heap may hold outdated timers, but not at its top. armed has the valid ones.
	heap  timeheap.Heap[job.ID]
	armed map[job.ID]job.Instant
}

// set replaces a job's timer. Zero clears it.
func (t *timers) set(id job.ID, at job.Instant) {
	old := t.armed[id]
	switch at {
	case old:
		return
	case 0:
		delete(t.armed, id)
	default:
		t.armed[id] = at
		t.heap.Push(at, id)
	}
	if old != 0 {
		t.dropOutdated()
	}
}

// next returns the earliest timer's instant, or zero.
func (t *timers) next() job.Instant { return t.heap.Next() }

// pop clears the earliest timer, and returns its job.
func (t *timers) pop() job.ID {
	id := t.heap.Pop()
	delete(t.armed, id)
	t.dropOutdated()
	return id
}

func (t *timers) dropOutdated() {
	if len(t.heap) > 2*len(t.armed)+1024 {
		t.heap = t.heap[:0]
		for id, at := range t.armed {
			t.heap.Push(at, id)
		}
	}
	for len(t.heap) > len(t.armed) && t.armed[t.heap[0].Value] != t.heap[0].At {
		t.heap.Pop()
	}
}
