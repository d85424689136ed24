package service

import (
	"context"
	"fmt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
)

// HistoryChecker is a store that can report corrupt history records.
type HistoryChecker interface{ HistoryCorruption() error }

// describeHistoryCorruption returns "" unless the database file is known to have corrupt history.
func (s *Service) describeHistoryCorruption() string {
	if file, ok := s.Store.(HistoryChecker); ok && file.HistoryCorruption() != nil {
		return file.HistoryCorruption().Error()
	}
	return ""
}

// transactAll applies change to every job, including removed ones, in several commits. It is not atomic, so it is
// only for a temporary database that a crash discards.
func (s *Service) transactAll(ctx context.Context, change func(*txn, *job.Job) error) error {
	var ids []job.ID
	if err := s.Store.ScanIndex(ctx, func(head job.IndexEntry) { ids = append(ids, head.ID) }); err != nil {
		return err
	}
	return s.transactJobs(ctx, ids, pagesPerCommit*jobsPerCommit, change)
}

// RecordRestore records, in a restored copy of a backup, every due time since the backup as missed.
func (s *Service) RecordRestore(ctx context.Context) error {
	if err := s.Recover(ctx); err != nil {
		return err
	}
	return s.transactAll(ctx, func(t *txn, j *job.Job) error {
		t.RecordRestore(j, t.boot)
		return nil
	})
}

// RepairPause names a job that a repair paused, with the reason.
type RepairPause struct {
	Job    string `json:"job"`
	Reason string `json:"reason"`
}

// RecordRepair pauses the jobs that could fire at a wrong time because a repair lost their data, and links --after
// jobs to their parents again. lostState and lostRun contain the jobs that lost their state or a run.
func (s *Service) RecordRepair(ctx context.Context, lostState, lostRun map[job.ID]bool) ([]RepairPause, error) {
	var paused []RepairPause
	err := s.transactAll(ctx, func(t *txn, j *job.Job) error {
		reason := findMissingCatalogEntry(t.catalog, &j.Spec)
		if j.Spec.After != "" && j.Removed == 0 {
			parents, err := t.lookup(j.Spec.After)
			if err != nil {
				return err
			}
			if parents[0] == nil {
				reason = fmt.Sprintf("its --after job %s was lost", j.Spec.After)
			} else if lostState[parents[0].ID] {
				t.AddDependent(parents[0], j.ID)
			}
		}
		switch {
		case lostState[j.ID]:
			j.State.Anchor = j.Spec.Anchor(j.Created)
			reason = "its scheduling state was lost"
		case j.Removed != 0:
			return nil
		case lostRun[j.ID] && j.Spec.FixedDelay != 0 && j.State.Next == 0 && len(j.Live) == 0 && !j.Exhausted():
			reason = "the run from which its --fixed-delay counts was lost"
		}
		if reason != "" {
			t.Pause(j, engine.Own, job.Forever)
			paused = append(paused, RepairPause{Job: j.Spec.Name, Reason: reason})
		}
		return nil
	})
	return paused, err
}

// findMissingCatalogEntry describes the pool or calendar of spec that catalog lacks, or returns "".
func findMissingCatalogEntry(catalog *job.Catalog, spec *job.Spec) string {
	if _, found := catalog.Calendars[spec.Calendar]; !found && spec.Calendar != "" {
		return fmt.Sprintf("its calendar %s was lost", spec.Calendar)
	}
	if _, found := catalog.Pools[spec.Pool]; !found && spec.Pool != "" && spec.Pool != job.DefaultPool {
		return fmt.Sprintf("its pool %s was lost", spec.Pool)
	}
	return ""
}
