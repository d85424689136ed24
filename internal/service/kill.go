package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/store"
)

// killTimeout is how long Kill waits in addition to the job's --kill-after.
const killTimeout = 5 * time.Second

// Kill ends the queued and running runs of the named job, including removed and purged jobs with that name. It
// waits up to --kill-after plus killTimeout and returns the latest state of the runs.
var Kill = Declare("kill", func(s *Service, ctx context.Context, name string) (runs []*job.Run, err error) {
	targets, err := s.Store.RemovedJobs(ctx, store.RemovedJobQuery{Name: name})
	if err != nil {
		return nil, err
	}
	if j, err := s.find(ctx, name); err == nil {
		targets = append(targets, j)
	} else if name == "" || len(targets) == 0 || !isNotFound(err) {
		return nil, err
	}
	for _, target := range targets {
		killed, err := s.kill(ctx, target)
		if err != nil {
			return nil, err
		}
		runs = append(runs, killed...)
	}
	return runs, nil
})

func (s *Service) kill(ctx context.Context, target *job.Job) ([]*job.Run, error) {
	var runs []*job.Run
	err := s.transactJobs(ctx, []job.ID{target.ID}, 1, func(t *txn, j *job.Job) error {
		lost := findLostRunsToKill(j)
		runs = append(lost, t.Kill(j)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !s.canWait() {
		if err := s.killOrphanedRuns(ctx, target, runs); err != nil {
			return nil, err
		}
	}
	waitCtx, cancel := context.WithTimeout(ctx, target.Spec.KillAfter+killTimeout)
	defer cancel()
	for i := range runs {
		err := s.waitUntil(waitCtx, func() (bool, error) {
			if !runs[i].Status.Live() {
				return true, nil
			}
			run, err := s.Store.Run(ctx, runs[i].ID)
			if err == nil {
				runs[i] = run
			} else if target.State.Purging && isNotFound(err) { // the row is deleted as soon as the run ends
				runs[i].Status, runs[i].Reason = job.Killed, job.ReasonKilled.Reason()
			}
			return !runs[i].Status.Live(), err
		})
		// The kill request is committed, so a restarted runner completes it.
		if err != nil && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, rpc.ErrInterrupted) && !isNotFound(err) {
			return nil, err
		}
	}
	if target.State.Purging {
		return runs, s.prune(ctx, target)
	}
	return runs, nil
}

// killOrphanedRuns terminates runs whose runner has exited, and records their results.
func (s *Service) killOrphanedRuns(ctx context.Context, target *job.Job, runs []*job.Run) error {
	var terminations sync.WaitGroup
	survivors := map[job.RunID]*job.Survivors{}
	for _, run := range runs {
		if run.Status == job.Running {
			found := new(job.Survivors)
			survivors[run.ID] = found
			terminations.Go(func() { *found = s.Machine.Terminate(run, target.Spec.KillAfter) })
		}
	}
	terminations.Wait()
	return s.transactJobs(ctx, []job.ID{target.ID}, 1, func(t *txn, j *job.Job) error {
		for _, run := range slices.Clone(j.Live) {
			t.FinishKilledRun(j, run, *cmp.Or(survivors[run.ID], &job.Survivors{}))
		}
		return nil
	})
}
