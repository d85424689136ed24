package enginetest

import (
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Store is the part of store.Store that a Simulator needs.
type Store interface {
	Commit(ctx context.Context, change *store.Change) error
	Load(ctx context.Context, ids []job.ID) ([]*job.Job, error)
	Runs(ctx context.Context, query store.RunQuery) ([]*job.Run, error)
	Run(ctx context.Context, id job.RunID) (*job.Run, error)
	NewJobIDs(ctx context.Context, n int) ([]job.ID, error)
}

// memory is an in-memory Store that copies every record.
type memory struct {
	jobs    map[job.ID]*job.Job
	live    map[job.ID][]job.RunID
	rows    []*job.Run // by ID, from 1; nil once deleted
	lastJob job.ID
}

// NewMemory returns an empty store. Its Runs reads only the query's Job.
func NewMemory() Store {
	return &memory{jobs: map[job.ID]*job.Job{}, live: map[job.ID][]job.RunID{}}
}

func (m *memory) NewJobIDs(_ context.Context, n int) ([]job.ID, error) {
	ids := make([]job.ID, n)
	for i := range ids {
		m.lastJob++
		ids[i] = m.lastJob
	}
	return ids, nil
}

func (m *memory) Commit(_ context.Context, change *store.Change) error {
	for _, j := range slices.Concat(change.Jobs, change.Defined, change.Purged) {
		stored := m.jobs[j.ID]
		if stored == nil && (j.Version != 0 || !slices.Contains(change.Defined, j)) || stored != nil && stored.Version != j.Version {
			return store.ErrConflict
		}
	}
	for _, run := range change.Runs {
		if run.ID == 0 {
			m.rows = append(m.rows, nil)
			run.ID = job.RunID(len(m.rows))
		}
	}
	for _, j := range change.Defined {
		m.jobs[j.ID] = &job.Job{ID: j.ID, Definition: j.Definition}
	}
	for _, j := range slices.Concat(change.Jobs, change.Defined) {
		j.Version++
		m.jobs[j.ID].Version, m.jobs[j.ID].State = j.Version, (&job.Job{State: j.State}).Clone().State
	}
	for _, j := range change.Purged {
		delete(m.jobs, j.ID)
	}
	for _, run := range change.Runs {
		if m.jobs[run.JobID] == nil {
			continue
		}
		m.rows[run.ID-1] = new(*run)
		if at, found := slices.BinarySearch(m.live[run.JobID], run.ID); !found && run.Status.Live() {
			m.live[run.JobID] = slices.Insert(m.live[run.JobID], at, run.ID)
		}
	}
	for _, id := range change.DeletedRuns {
		m.rows[id-1] = nil
	}
	return nil
}

func (m *memory) Load(_ context.Context, ids []job.ID) ([]*job.Job, error) {
	jobs := make([]*job.Job, len(ids))
	for i, id := range ids {
		stored := m.jobs[id]
		if stored == nil {
			continue
		}
		j := stored.Clone()
		m.live[id] = slices.DeleteFunc(m.live[id], func(id job.RunID) bool { return m.rows[id-1] == nil || !m.rows[id-1].Status.Live() })
		for _, run := range m.live[id] {
			j.Live = append(j.Live, new(*m.rows[run-1]))
		}
		jobs[i] = j
	}
	return jobs, nil
}

func (m *memory) Runs(_ context.Context, query store.RunQuery) ([]*job.Run, error) {
	var runs []*job.Run
	for _, run := range slices.Backward(m.rows) {
		if run != nil && (query.Job == 0 || run.JobID == query.Job) {
			runs = append(runs, new(*run))
		}
	}
	return runs, nil
}

func (m *memory) Run(_ context.Context, id job.RunID) (*job.Run, error) {
	if id == 0 || int(id) > len(m.rows) || m.rows[id-1] == nil {
		return nil, store.ErrNotFound
	}
	return new(*m.rows[id-1]), nil
}
