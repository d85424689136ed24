// Package timeheap keeps values in the order of their instants.
package timeheap

import "github.com/sched/sched/internal/job"

// Entry is a value and its instant.
type Entry[T any] struct {
	At    job.Instant
	Value T
}

// Heap has its earliest entry first. It is written out because container/heap
// would allocate for each entry.
type Heap[T any] []Entry[T]

// Next returns the earliest instant, or zero if the heap is empty.
func (h Heap[T]) Next() job.Instant {
	if len(h) == 0 {
		return 0
	}
	return h[0].At
}

// Push adds a value.
func (h *Heap[T]) Push(at job.Instant, value T) {
	heap := append(*h, Entry[T]{})
	i := len(heap) - 1
	for ; i > 0 && at < heap[(i-1)/2].At; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], *h = Entry[T]{at, value}, heap
}

// Pop removes the earliest entry and returns its value.
func (h *Heap[T]) Pop() T {
	heap, size := *h, len(*h)-1
	first, moved := heap[0], heap[size]
	i := 0
	for child := 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && heap[child+1].At < heap[child].At {
			child++
		}
		if moved.At <= heap[child].At {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = moved
	heap[size], *h = Entry[T]{}, heap[:size]
	return first.Value
}
