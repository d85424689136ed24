package notify

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sched/sched/internal/job"
)

func TestFullJobQueueDropsOldestTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorded []string
		var ran []int
		q := newQueue("hook", 4, func(_ job.ID, detail string) { recorded = append(recorded, detail) })
		release := make(chan struct{})
		q.add(1, func(context.Context, string) { <-release })
		synctest.Wait()
		for i := range jobBacklog + 5 {
			q.add(1, func(context.Context, string) { ran = append(ran, i) })
		}
		close(release)
		q.close()
		if len(ran) != jobBacklog || ran[0] != 5 || !slices.IsSorted(ran) {
			t.Errorf("ran %v", ran)
		}
		if expected := []string{"5 hook alerts not sent: too many were waiting"}; !slices.Equal(recorded, expected) {
			t.Errorf("recorded %q", recorded)
		}
	})
}

func TestQueueIsBoundedAndCountsDroppedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorded []string
		var mu sync.Mutex
		workers := map[string]int{}
		q := newQueue("ping", 4, func(_ job.ID, detail string) { recorded = append(recorded, detail) })
		for id := range job.ID(100_000) {
			q.add(id+1, func(ctx context.Context, worker string) {
				mu.Lock()
				workers[worker]++
				mu.Unlock()
				<-ctx.Done()
			})
			if id < 4 {
				synctest.Wait()
			}
		}
		if len(workers) != 4 || q.waiting != totalBacklog || len(q.lanes) != totalBacklog+4 {
			t.Errorf("workers %v, %d waiting in %d lanes", workers, q.waiting, len(q.lanes))
		}
		q.cancelTasks()
		q.close()
		if expected := []string{"99996 ping alerts not sent: the runner stopped"}; !slices.Equal(recorded, expected) {
			t.Errorf("recorded %q", recorded)
		}
	})
}
