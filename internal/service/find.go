package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// jobsPerPage bounds what one read holds in memory.
const jobsPerPage = 1000

// find returns the job with that name, which must exist.
func (s *Service) find(ctx context.Context, name string) (*job.Job, error) {
	jobs, err := s.Store.Find(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if jobs[0] == nil {
		return nil, s.newJobNotFoundError(ctx, name)
	}
	return jobs[0], nil
}

// findIncludingRemoved is like find, but falls back to the most recently removed job with that name.
func (s *Service) findIncludingRemoved(ctx context.Context, name string) (*job.Job, error) {
	j, err := s.find(ctx, name)
	if isNotFound(err) {
		if removed := s.findLastRemoved(ctx, name); removed != nil {
			return removed, nil
		}
	}
	return j, err
}

// findLastRemoved returns the most recently removed job with that name, or nil. It is a fallback, so it ignores errors.
func (s *Service) findLastRemoved(ctx context.Context, name string) *job.Job {
	removedJobs, _ := s.listRestorableJobs(ctx, store.RemovedJobQuery{Name: name})
	if name == "" || len(removedJobs) == 0 {
		return nil
	}
	return removedJobs[0]
}

func (s *Service) newJobNotFoundError(ctx context.Context, name string) error {
	if s.findLastRemoved(ctx, name) != nil {
		return &job.InputError{NotFound: true, Message: fmt.Sprintf("no job named %q: it was removed; restore it with: sched restore %s", name, name)}
	}
	names, err := s.Store.Names(ctx, store.JobQuery{})
	if err != nil {
		return err
	}
	return job.NewNotFoundError("job", name, names, "see the jobs with: sched list")
}

func (s *Service) newGroupNotFoundError(ctx context.Context, name string) error {
	groups, err := s.listGroups(ctx)
	if err != nil {
		return err
	}
	return job.NewNotFoundError("group", name, groups, "put a job in one with: sched edit JOB --group NAME")
}

func (s *Service) listGroups(ctx context.Context) ([]string, error) {
	groups := map[string]bool{}
	err := s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) { groups[j.Spec.Group] = true })
	delete(groups, "")
	return slices.Sorted(maps.Keys(groups)), err
}

func isNotFound(err error) bool {
	input, ok := errors.AsType[*job.InputError](err)
	return ok && input.NotFound || errors.Is(err, store.ErrNotFound)
}

// forEachJob calls visit for each job that query selects, sorted by name.
func (s *Service) forEachJob(ctx context.Context, query store.JobQuery, visit func(*job.Job)) error {
	for page, err := range Pages(ctx, s, Jobs, query, func(j *job.Job) string { return j.Spec.Name }) {
		if err != nil {
			return err
		}
		for _, j := range page {
			visit(j)
		}
	}
	return nil
}
