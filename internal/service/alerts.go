package service

import (
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
)

// FailedNotifications returns each job's latest slow or failed notification since the last edit that may have
// fixed it. ID zero selects the runners' events, for which a runner start counts as such an edit.
var FailedNotifications = Declare("broken-alerts", func(s *Service, ctx context.Context, ids []job.ID) (map[job.ID]job.Event, error) {
	failures := map[job.ID]job.Event{}
	for _, id := range ids {
		events, err := s.Store.Events(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, event := range slices.Backward(events) {
			if event.Kind == job.EventAlert {
				failures[id] = event
			}
			if event.Kind == job.EventAlert || event.Kind == job.EventStarted || mayRepairAlerts(&event) {
				break
			}
		}
	}
	return failures, nil
})

// mayRepairAlerts reports whether event is an edit of the alerts, or of the environment in which hooks run.
func mayRepairAlerts(event *job.Event) bool {
	if event.Options == nil {
		return event.Kind == job.EventEdited // storage format 1 does not record the options
	}
	return event.EditEffects().Has(job.AffectsAlerts | job.AffectsStart)
}

// AcknowledgeAlerts deletes stored alerts that have been delivered.
func (s *Service) AcknowledgeAlerts(ctx context.Context, keys []job.AlertKey) error {
	for batch := range slices.Chunk(keys, jobsPerCommit) {
		ids := make([]job.ID, len(batch))
		for i, key := range batch {
			ids[i] = key.Job
		}
		var purging []*job.Job
		err := s.transact(ctx, func(t *txn) error {
			jobs, err := t.load(ids)
			for i, j := range jobs {
				if j != nil {
					t.Acknowledge(j, batch[i])
				}
			}
			purging = slices.DeleteFunc(jobs, func(j *job.Job) bool { return j == nil || !j.State.Purging })
			return err
		})
		if err == nil && len(purging) > 0 {
			err = s.prune(ctx, purging...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
