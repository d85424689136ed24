package timeheap_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/timeheap"
)

func TestHeapGivesTheEarliestFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var heap timeheap.Heap[job.Instant]
	var held []job.Instant
	for range 5000 {
		if len(held) == 0 || random.IntN(5) < 3 {
			at := job.Instant(1 + random.IntN(200))
			heap.Push(at, at)
			held = append(held, at)
			continue
		}
		slices.Sort(held)
		if next, got := heap.Next(), heap.Pop(); next != held[0] || got != held[0] {
			t.Fatalf("next %d, popped %d, want %d", next, got, held[0])
		}
		held = held[1:]
	}
}
