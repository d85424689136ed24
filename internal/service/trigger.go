package service

import (
	"context"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
)

// admissionTimeout bounds the wait for a runner's decision on a manual run.
const admissionTimeout = 2 * time.Second

// Trigger fires a job manually and returns the rows of that fire: queued runs, which start once a runner is
// running, or finished rows with the reason for the rejection.
var Trigger = Declare("trigger", func(s *Service, ctx context.Context, name string) (rows []*job.Run, err error) {
	runnerUp := s.Runner != nil
	err = s.transact(ctx, func(t *txn) error {
		j, err := t.find(name)
		if err == nil {
			rows = t.Trigger(j)
			runnerUp = runnerUp || slices.ContainsFunc(t.nodes, func(node job.Node) bool { return node.Alive })
		}
		return err
	})
	if err == nil && runnerUp {
		s.awaitAdmission(ctx, rows)
	}
	return rows, err
})

// awaitAdmission replaces each row that its pool rejects with the stored row. The runs are already committed, so a
// timeout is not an error.
func (s *Service) awaitAdmission(ctx context.Context, rows []*job.Run) {
	ctx, cancel := context.WithTimeout(ctx, admissionTimeout)
	defer cancel()
	for i, row := range rows {
		if row.QueueState != job.WaitReadyTime {
			continue
		}
		_ = s.waitUntil(ctx, func() (bool, error) {
			stored, err := s.Store.Run(ctx, row.ID)
			if err != nil {
				return false, err
			}
			if !stored.Status.Live() && stored.Started == 0 {
				rows[i] = stored
			}
			return stored.QueueState != job.WaitReadyTime || stored.Reason.Code != "", nil
		})
	}
}
