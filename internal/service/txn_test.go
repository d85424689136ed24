package service_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// listingStore calls listed once it has read a page of jobs.
type listingStore struct {
	store.Store
	listed func()
}

func (s listingStore) Jobs(ctx context.Context, query store.JobQuery) ([]*job.Job, error) {
	defer s.listed()
	return s.Store.Jobs(ctx, query)
}

func TestPauseAndResumeAllCoverConcurrentAdd(t *testing.T) {
	f := newFixture(t)
	all, plain := service.Selection{All: true}, f.Store
	for i, step := range []struct {
		command  func()
		expected string
	}{
		{func() { mustCall(f, service.Pause, service.PauseRequest{Selection: all}) }, "job0:paused"},
		{func() { mustCall(f, service.Resume, service.ResumeRequest{Selection: all}) }, "job0:active job1:active"},
	} {
		spec, added := f.newSpec(fmt.Sprint("job", i), "cron=@daily"), make(chan struct{})
		f.Store = listingStore{plain, sync.OnceFunc(func() {
			go func() {
				defer close(added)
				if _, err := service.Add.Call(t.Context(), f, spec); err != nil {
					t.Error(err)
				}
			}()
			// Allow time for the add, which must block until the command has finished.
			select {
			case <-added:
			case <-time.After(100 * time.Millisecond):
			}
		})}
		step.command()
		<-added
		f.assertStates(step.expected)
	}
}
