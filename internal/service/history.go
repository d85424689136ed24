package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// HistoryRequest selects history rows. Paginate with Query.Limit and Query.Before.
type HistoryRequest struct {
	// Name, if not empty, sets Query.Job. It may name a removed job.
	Name  string
	Query store.RunQuery
}

// History returns rows, newest first. It omits runs that were recorded ahead of their due time.
var History = Declare("history", func(s *Service, ctx context.Context, request HistoryRequest) ([]*job.Run, error) {
	if request.Name != "" {
		j, err := s.findIncludingRemoved(ctx, request.Name)
		if err != nil {
			return nil, err
		}
		request.Query.Job = j.ID
	}
	return s.listRuns(ctx, request.Query)
})

func (s *Service) listRuns(ctx context.Context, query store.RunQuery) ([]*job.Run, error) {
	var rows []*job.Run
	for {
		page, err := s.Store.Runs(ctx, query)
		if err != nil || len(page) == 0 {
			return rows, err
		}
		last := len(page) < query.Limit || query.Limit == 0
		if query.Ascending {
			query.After = page[len(page)-1].ID
		} else {
			query.Before = page[len(page)-1].ID
		}
		now := s.now()
		page = slices.DeleteFunc(page, func(run *job.Run) bool { return run.Reserved(now) })
		rows = append(rows, page...)
		query.Limit -= len(page)
		if last || query.Limit == 0 {
			return rows, nil
		}
	}
}

// PickRequest selects the run whose output to show.
type PickRequest struct {
	// Name may name a removed job. It may be empty if Run is set.
	Name string
	// Run is a run ID. Zero selects the latest started run or, with Failed, the latest failed run.
	Run    job.RunID
	Failed bool
	// Wait blocks until a matching run exists, provided that a runner could create one.
	Wait bool
}

// PickResult is a run with its job. Run is nil if no run matches.
type PickResult struct {
	Job *job.Job
	Run *job.Run
}

// PickRun returns the run that request selects.
var PickRun = Declare("pick-run", func(s *Service, ctx context.Context, request PickRequest) (picked PickResult, err error) {
	if request.Name != "" || request.Run == 0 {
		if picked.Job, err = s.findIncludingRemoved(ctx, request.Name); err != nil {
			return picked, err
		}
	}
	if request.Run != 0 {
		return s.pickByID(ctx, picked.Job, request.Run)
	}
	query := store.RunQuery{Job: picked.Job.ID, Started: true, Failures: request.Failed, Limit: 1}
	err = s.waitUntil(ctx, func() (bool, error) {
		rows, err := s.listRuns(ctx, query)
		if len(rows) > 0 {
			picked.Run = rows[0]
		}
		return picked.Run != nil || !request.Wait, err
	})
	return picked, err
}).Idempotent()

func (s *Service) pickByID(ctx context.Context, named *job.Job, id job.RunID) (PickResult, error) {
	run, err := s.getRun(ctx, id)
	if err != nil {
		return PickResult{}, err
	}
	if named != nil && named.ID != run.JobID {
		return PickResult{}, job.Invalidf("run %d belongs to %s, not to %s; see: sched history %[3]s", id, run.Job, named.Spec.Name)
	}
	jobs, err := s.Store.Load(ctx, []job.ID{run.JobID})
	if err != nil {
		return PickResult{}, err
	}
	if jobs[0] == nil {
		return PickResult{}, newRunNotFoundError(id)
	}
	return PickResult{jobs[0], run}, nil
}

func (s *Service) getRun(ctx context.Context, id job.RunID) (*job.Run, error) {
	run, err := s.Store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, newRunNotFoundError(id)
	}
	return run, err
}

func newRunNotFoundError(id job.RunID) error {
	return &job.InputError{NotFound: true, Message: fmt.Sprintf("there is no run %d; it may have been pruned. See the runs with: sched history", id)}
}

// NextAttempt returns the retry or rerun that follows a finished run, or nil.
var NextAttempt = Declare("next-attempt", func(s *Service, ctx context.Context, run *job.Run) (*job.Run, error) {
	rows, err := s.Store.Runs(ctx, store.RunQuery{Job: run.JobID, DueFrom: run.Due, DueTo: run.Due})
	for _, row := range rows {
		if row.FireSeq == run.FireSeq && row.Shard == run.Shard && row.Attempt == run.Attempt+1 && (!run.Pinned || row.Node == run.Node) {
			return row, nil
		}
	}
	return nil, err
}).Idempotent()
