package engine_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine/enginetest"
)

// jobModel is the expected state of a job, computed independently of the engine.
type jobModel struct {
	name              string
	trigger           job.Trigger
	period            time.Duration
	calendar, limited bool
	purged, broadcast bool
	everRemoved       bool
	// activeIntervals are those in which the job was active.
	activeIntervals []activeInterval
	// allowsOverlap is true if the job may overlap itself.
	allowsOverlap bool
}

type activeInterval struct {
	from, to job.Instant
	period   time.Duration
}

func (m *jobModel) onGrid() bool { return m.trigger == job.OnCron || m.trigger == job.OnEvery }

// update records the effect of a command.
func (m *jobModel) update(j *job.Job, now job.Instant) {
	if last := len(m.activeIntervals) - 1; last >= 0 {
		m.activeIntervals[last].to = min(m.activeIntervals[last].to, now)
	}
	if j.Removed == 0 && j.PausedUntil() != job.Forever {
		m.activeIntervals = append(m.activeIntervals, activeInterval{max(now, j.PausedUntil()), job.Forever, m.period})
	}
	m.everRemoved = m.everRemoved || j.Removed != 0
	m.allowsOverlap = j.Spec.Overlap == job.OverlapAllow
}

func (m *jobModel) dueTimes() []job.Instant {
	var dues []job.Instant
	for _, s := range m.activeIntervals {
		for due := s.from.Add(s.period - time.Duration(s.from)%s.period); due <= s.to; due = due.Add(s.period) {
			if seconds := due.Time().Second(); !m.calendar || seconds < 20 || seconds >= 40 {
				dues = append(dues, due)
			}
		}
	}
	return dues
}

func (s *simulation) modelOf(name string) *jobModel {
	return s.jobs[slices.IndexFunc(s.jobs, func(m *jobModel) bool { return m.name == name })]
}

func (s *simulation) fail(p *enginetest.Process, format string, args ...any) {
	s.t.Helper()
	s.t.Errorf("at %s, run %d of %s, due %s: %s", formatOffset(s.Now), p.Run.ID, p.Run.Job, formatOffset(p.Run.Due), fmt.Sprintf(format, args...))
}

// checkStart checks the pool's limits when a run gets a worker.
func (s *simulation) checkStart(p *enginetest.Process) {
	pool, busy := s.Catalog.Pools[p.Run.Pool], 0
	for _, other := range p.Node.Processes {
		if other.Run.Pool != p.Run.Pool {
			continue
		}
		if other != p && other.Run.Worker == p.Run.Worker {
			s.fail(p, "%s is held by run %d", p.Run.Worker, other.Run.ID)
		}
		if other.Run.Worker != pool.CallerName() {
			busy++
		}
	}
	if most := pool.Limits().Max; busy > most && p.Run.Worker != pool.CallerName() {
		s.fail(p, "%d runs in a pool of %d", busy, most)
	}
}

// checkLaunch checks the per-job invariants when a process starts.
func (s *simulation) checkLaunch(p *enginetest.Process) {
	m, run := s.modelOf(p.Run.Job), &p.Run
	if m.purged {
		return
	}
	if stored, err := s.Store.Run(s.t.Context(), run.ID); err != nil || stored.Status != job.Running {
		s.fail(p, "started without a record")
	}
	// An edit between a run's commit and its start does not apply to that run.
	forbidden := !m.allowsOverlap && (run.Prerecorded || p.Spec.Overlap != job.OverlapAllow)
	for _, node := range s.Nodes {
		for _, other := range node.Processes {
			if other.Run.Job == m.name && other.Run.FireSeq != run.FireSeq && other.Started != 0 && forbidden && (!run.Pinned || node == p.Node) {
				s.fail(p, "overlaps run %d", other.Run.ID)
			}
		}
	}
	if p.Spec.Count > 0 && run.Number > p.Spec.Count && run.Cause != job.CauseManual {
		s.fail(p, "is number %d of %d", run.Number, p.Spec.Count)
	}
	if s.clockSetBack {
		return
	}
	if s.Now < run.Ready || s.Now < run.Due {
		s.fail(p, "started early")
	}
	if key := fmt.Sprint(m.name, run.Due, run.Attempt, run.Shard); isScheduled(run) {
		if run.Pinned {
			key += run.Node
		}
		if s.started[key] {
			s.fail(p, "started twice")
		}
		s.started[key] = true
	}
	if m.trigger == job.OnFixedDelay && isScheduled(run) && run.Attempt == 1 {
		for _, earlier := range s.Launches {
			if earlier.Run.Job == m.name && earlier.Run.FireSeq != run.FireSeq && s.Now.Sub(earlier.Ended) < m.period {
				s.fail(p, "started too soon after run %d", earlier.Run.ID)
			}
		}
	}
}

func isScheduled(run *job.Run) bool {
	return run.Cause == job.CauseSchedule || run.Cause == job.CauseCatchUp
}

// checkAlive fails if an active job no longer fires.
func (s *simulation) checkAlive(m *jobModel, launches []*enginetest.Process) {
	j := s.Job(m.name)
	if j.Removed != 0 || j.PausedUntil() > s.Now || j.Exhausted() || m.trigger == job.OnSuccess || m.trigger == job.OnceAt {
		return
	}
	rows := s.Rows(m.name)
	started := slices.ContainsFunc(launches, func(p *enginetest.Process) bool { return p.Run.Job == m.name })
	if !started && (len(rows) == 0 || j.State.LastDue > s.Now || s.Now.Sub(j.State.LastDue) > 30*second || len(j.Live) > 0) {
		s.t.Errorf("%s no longer fires: next %s, %d live runs", m.name, formatOffset(j.State.Next), len(j.Live))
	}
}

// checkIdle fails if a run or a worker is left over once all jobs are paused.
func (s *simulation) checkIdle() {
	for _, row := range s.Rows("") {
		if row.Status.Live() && !s.modelOf(row.Job).purged {
			s.t.Errorf("run %d of %s is left %s", row.ID, row.Job, row.Status)
		}
	}
	for _, node := range s.Nodes {
		for _, load := range node.Engine.Loads(nil) {
			if load.Busy+load.Waiting != 0 {
				s.t.Errorf("an idle pool has the load %+v", load)
			}
		}
		if wake := node.Engine.NextWakeTime(); wake != 0 {
			s.t.Errorf("an idle engine wakes at %s", formatOffset(wake))
		}
	}
}

// checkDueTimesRecorded fails unless each due time of a job is in exactly one row.
func (s *simulation) checkDueTimesRecorded(m *jobModel) {
	rows := slices.DeleteFunc(s.Rows(m.name), func(row *job.Run) bool { return row.Attempt > 1 || row.Shard > 0 || !isScheduled(row) })
	dues := m.dueTimes()
	slices.SortFunc(rows, func(a, b *job.Run) int { return int(a.Due - b.Due) })
	for _, row := range rows {
		if row.Status == job.Interrupted && !slices.Contains(dues, row.Due) && row.PID == 0 {
			continue // prerecorded by a runner that crashed before it could cancel the start
		}
		if len(dues) < row.Count || dues[0] != row.Due || dues[row.Count-1] != row.LastDueTime() {
			s.t.Errorf("%s has the row %d (%s) where %d due times from %s are left", m.name, row.ID, describeRow(row), len(dues), formatOffset(append(dues, 0)[0]))
			return
		}
		dues = dues[row.Count:]
	}
	if len(dues) > 0 && !s.Job(m.name).Exhausted() {
		s.t.Errorf("%s has no row for %s", m.name, formatOffset(dues[0]))
	}
}
