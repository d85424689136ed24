package service

import (
	"context"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// FollowZoneData recomputes the next due times that differ under the current time zone data, and returns the
// number of changed jobs. It is idempotent, so it needs no journal.
func (s *Service) FollowZoneData(ctx context.Context) (int, error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return 0, err
	}
	var stale []job.ID
	err = s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) {
		if schedule, err := j.Spec.Schedule(j.State.Anchor, catalog); err == nil && engine.HasStaleZoneData(j, schedule) {
			stale = append(stale, j.ID)
		}
	})
	if err != nil {
		return 0, err
	}
	return len(stale), s.transactJobs(ctx, stale, jobsPerCommit, func(t *txn, j *job.Job) error {
		if j.Removed == 0 {
			t.FollowZoneData(j)
		}
		return nil
	})
}
