package engine_test

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// The invariants that no work and no alert is lost. They are checked once every job is resumed and idle.

// checkOneOffs fails unless the due time of each one-off job has exactly one row.
func (s *simulation) checkOneOffs(m *jobModel) {
	rows := slices.DeleteFunc(s.Rows(m.name), func(row *job.Run) bool { return row.Attempt > 1 || row.Shard > 0 || !isScheduled(row) })
	switch {
	case len(rows) == 0 && !s.Job(m.name).Exhausted():
		s.t.Errorf("the one-off job %s has no row", m.name)
	case len(rows) > 1 && !m.broadcast:
		s.t.Errorf("the one-off job %s has %d rows", m.name, len(rows))
	}
}

// checkDependentFires fails unless each success of the parent has a row of the
// dependent, other than those in which the dependent was removed or done.
func (s *simulation) checkDependentFires(m *jobModel) {
	if m.limited || m.everRemoved || m.broadcast || s.jobs[0].purged {
		return
	}
	expected := map[uint64]bool{}
	for _, fire := range s.lastAttempts("j0") {
		succeeded := !slices.ContainsFunc(fire, func(row *job.Run) bool { return row.Status != job.OK || row.SiblingFailed })
		if succeeded && slices.ContainsFunc(fire, func(row *job.Run) bool { return row.Finished > s.Job(m.name).Created }) {
			expected[fire[0].FireSeq] = true
		}
	}
	fireCount := 0
	for _, row := range s.Rows(m.name) {
		if row.Cause == job.CauseAfter && row.Attempt == 1 && row.Shard == 0 {
			fireCount += row.Count
		}
	}
	// A success just before the dependent was added can be committed after it.
	if fireCount < len(expected) || fireCount > len(expected)+2 {
		s.t.Errorf("%s has %d fires for %d successes of its parent", m.name, fireCount, len(expected))
	}
}

// lastAttempts returns, by fire, the last attempt of each shard.
func (s *simulation) lastAttempts(name string) map[uint64][]*job.Run {
	fires := map[uint64][]*job.Run{}
	for _, row := range s.Rows(name) {
		if row.FireSeq == 0 {
			continue
		}
		isEarlierAttempt := func(other *job.Run) bool { return other.Shard == row.Shard && (!row.Pinned || other.Node == row.Node) }
		fires[row.FireSeq] = append(slices.DeleteFunc(fires[row.FireSeq], isEarlierAttempt), row)
	}
	return fires
}

// checkAlerts fails unless each final failure, and nothing else, was alerted exactly once.
func (s *simulation) checkAlerts(m *jobModel) {
	for _, fire := range s.lastAttempts(m.name) {
		for _, row := range fire {
			expected := 0
			if row.Failure() || row.Attempt > 1 && row.Started == 0 {
				expected = 1
			}
			count := s.Delivered[job.AlertKey{Job: row.JobID, Run: row.ID, Kind: job.AlertFailure}]
			if count != expected && !row.Reinstated && row.Reason.Code != job.ReasonLateSuccess {
				s.t.Errorf("run %d of %s (%s) has %d failure alerts, expected %d", row.ID, m.name, describeRow(row), count, expected)
			}
		}
	}
	if alerts := s.Job(m.name).State.Alerts; len(alerts) > 0 {
		s.t.Errorf("%s has %d undelivered alerts", m.name, len(alerts))
	}
}

// checkReasons fails if a row that did not start has no reason.
func (s *simulation) checkReasons(m *jobModel) {
	for _, row := range s.Rows(m.name) {
		if row.Started == 0 && row.Reason.Code == "" {
			s.t.Errorf("run %d of %s (%s) has no reason", row.ID, m.name, describeRow(row))
		}
	}
}

func (s *simulation) checkNothingLost(m *jobModel) {
	if m.purged {
		if s.Job(m.name) != nil {
			s.t.Errorf("the purged job %s is still stored", m.name)
		}
		return
	}
	s.checkAlerts(m)
	s.checkReasons(m)
	switch {
	case s.clockSetBack:
	case m.trigger == job.OnceAt:
		s.checkOneOffs(m)
	case m.trigger == job.OnSuccess:
		s.checkDependentFires(m)
	}
}
