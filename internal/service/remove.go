package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/jobcheck"
	"github.com/sched/sched/store"
)

// RemoveRequest names the jobs to remove atomically.
type RemoveRequest struct {
	Names []string
	// Purge permanently deletes the jobs, previously removed jobs with the same names, and all their history and output.
	Purge bool
}

// Remove removes jobs and returns them. Their Live runs continue.
var Remove = Declare("remove", func(s *Service, ctx context.Context, request RemoveRequest) (removed []*job.Job, err error) {
	plan := func(dryRun *txn) (steps []step, err error) {
		present, removedJobs, err := dryRun.findToRemove(request)
		if err != nil {
			return nil, err
		}
		if err := dryRun.remove(present); err != nil {
			return nil, err
		}
		removed, steps = slices.Concat(present, removedJobs), removalSteps(present)
		if request.Purge {
			for _, j := range removed {
				steps = append(steps, step{Kind: stepPurge, Name: j.Spec.Name, PurgeID: j.ID})
			}
		}
		return steps, nil
	}
	err = s.changeMany(ctx, plan, func(*txn) error { return nil })
	if err == nil && request.Purge {
		err = s.deleteHistory(ctx, removed)
	}
	return removed, err
})

// findToRemove returns the named jobs and, for a purge, the removed jobs of those names.
func (t *txn) findToRemove(request RemoveRequest) (present, removedJobs []*job.Job, err error) {
	for _, name := range deduplicate(request.Names) {
		var earlier []*job.Job
		if request.Purge {
			if earlier, err = t.lookupRemoved(name); err != nil {
				return nil, nil, err
			}
		}
		removedJobs = append(removedJobs, earlier...)
		j, err := t.find(name)
		if err == nil {
			present = append(present, j)
		} else if len(earlier) == 0 || !isNotFound(err) {
			return nil, nil, err
		}
	}
	return present, removedJobs, nil
}

// removalSteps returns steps that remove each job before its --after parent.
func removalSteps(jobs []*job.Job) (steps []step) {
	parents, depths := map[string]string{}, map[string]int{}
	for _, j := range jobs {
		parents[j.Spec.Name] = j.Spec.After
	}
	for _, j := range jobs {
		computeDepths(j.Spec.Name, parents, depths)
		steps = append(steps, step{Kind: stepRemove, Name: j.Spec.Name})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(depths[b.Name], depths[a.Name]) })
	return steps
}

// purge purges a job, unless it has been restored since the change was planned.
func (t *txn) purge(id job.ID) error {
	jobs, err := t.load([]job.ID{id})
	if err == nil && jobs[0] != nil && jobs[0].Removed != 0 {
		t.Purge(jobs[0])
	}
	return err
}

// deleteHistory deletes the rows and the output of purged jobs. A job that is
// still stored keeps only its unfinished runs and the rows of its undelivered alerts.
func (s *Service) deleteHistory(ctx context.Context, purged []*job.Job) error {
	for _, j := range purged {
		if len(j.Live)+len(j.State.Alerts) == 0 {
			continue
		}
		finished := slices.DeleteFunc(slices.Clone(job.Statuses), job.Status.Live)
		query := store.RunQuery{Job: j.ID, Statuses: finished, Limit: jobsPerPage}
		for {
			rows, err := s.Store.Runs(ctx, query)
			if err != nil {
				return err
			}
			if len(rows) == 0 {
				break
			}
			query.Before = rows[len(rows)-1].ID
			if err := s.deleteRows(ctx, j, rows); err != nil {
				return err
			}
		}
	}
	return s.prune(ctx, purged...)
}

func (s *Service) deleteRows(ctx context.Context, j *job.Job, rows []*job.Run) error {
	var change store.Change
	var files []uint64
	for _, row := range rows {
		if !slices.ContainsFunc(j.State.Alerts, func(alert job.Alert) bool { return alert.Run.FireSeq == row.FireSeq }) {
			change.DeletedRuns, files = append(change.DeletedRuns, row.ID), append(files, uint64(row.ID))
		}
	}
	if err := s.Store.Commit(ctx, &change); err != nil {
		return err
	}
	return s.Output.Remove(files)
}

// listRestorableJobs returns the removed jobs that are not being purged, the latest removal first.
func (s *Service) listRestorableJobs(ctx context.Context, query store.RemovedJobQuery) ([]*job.Job, error) {
	jobs, err := s.Store.RemovedJobs(ctx, query)
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return j.State.Purging }), err
}

// lookupRemoved returns the removed jobs of that name, the latest first.
func (t *txn) lookupRemoved(name string) ([]*job.Job, error) {
	if name == "" {
		return nil, nil
	}
	jobs, err := t.s.listRestorableJobs(t.ctx, store.RemovedJobQuery{Name: name})
	for i, j := range jobs {
		jobs[i] = t.track(j)
	}
	return jobs, err
}

// prune applies the jobs' retention now.
func (s *Service) prune(ctx context.Context, jobs ...*job.Job) error {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return err
	}
	retentions := make([]store.Retention, len(jobs))
	for i, j := range jobs {
		retentions[i] = store.Retention{Job: j.ID, Keep: catalog.Settings.KeepFor(&j.Spec)}
	}
	return store.PruneAll(s.Output, func() (store.PruneResult, error) { return s.Store.Prune(ctx, retentions) })
}

// RemovedJobs lists the jobs that can be restored, the latest removal first.
var RemovedJobs = Declare("trash", func(s *Service, ctx context.Context, query store.RemovedJobQuery) ([]*job.Job, error) {
	return s.listRestorableJobs(ctx, query)
})

// Restore restores the most recently removed job with that name.
var Restore = Declare("restore", func(s *Service, ctx context.Context, name string) (saved SaveResult, err error) {
	err = s.transact(ctx, func(t *txn) error {
		removedJobs, err := t.lookupRemoved(name)
		if err != nil {
			return err
		}
		taken, err := t.lookup(name)
		switch {
		case err != nil:
			return err
		case taken[0] != nil && len(removedJobs) == 0:
			return job.Invalidf("%s has not been removed", name)
		case taken[0] != nil:
			return job.Invalidf("another job is now named %q, so the removed job cannot be restored", name)
		case len(removedJobs) == 0:
			return s.newRemovedJobNotFoundError(ctx, name)
		}
		saved = SaveResult{Job: removedJobs[0], Warnings: jobcheck.Messages(t.newChecker().Inspect(&removedJobs[0].Spec))}
		if spec := removedJobs[0].Spec.Clone(); spec.Calendar != "" && !removedJobs[0].Finished() && spec.At == 0 {
			// A calendar edit is not checked against removed jobs.
			if err := t.newChecker().CheckSchedule(nil, &spec); err != nil {
				saved.Warnings = append(saved.Warnings, err.Error())
			}
		}
		return t.restore(removedJobs[0])
	})
	return saved, err
})

// restore restores the removed job j, whose name must be unused.
func (t *txn) restore(j *job.Job) error {
	if err := j.Spec.Resolve(t.catalog); err != nil {
		return job.WrapInput("cannot restore "+j.Spec.Name, err)
	}
	t.Restore(j, t.boot)
	t.byName[j.Spec.Name] = j
	return t.linkToParent(j)
}

func (s *Service) newRemovedJobNotFoundError(ctx context.Context, name string) error {
	removedJobs, err := s.listRestorableJobs(ctx, store.RemovedJobQuery{Limit: 1000})
	if err != nil {
		return err
	}
	names := make([]string, len(removedJobs))
	for i, j := range removedJobs {
		names[i] = j.Spec.Name
	}
	return job.NewNotFoundError("removed job", name, names, "a job can be restored for 30 days, unless it was purged")
}

// deduplicate returns names without duplicates, in the same order.
func deduplicate(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}
