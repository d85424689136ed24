package bolt

import (
	"bytes"
	"context"
	"iter"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// findJob returns the job with id, or nil.
func (r *reader) findJob(id job.ID) *job.Job {
	state, ok := r.get(states, idKey(id))
	if !ok {
		return nil
	}
	return r.decodeJob(state)
}

// requireJob returns a job that an index refers to, and panics if it is missing.
func (r *reader) requireJob(id job.ID) *job.Job { return r.decodeJob(r.require(states, idKey(id))) }

func (r *reader) decodeJob(state record) *job.Job {
	j := &job.Job{ID: job.ID(decodeUint64(state.key, 0)), Version: readVersion(state)}
	decodeBody(state, &j.State)
	decodeBody(r.require(definitions, state.key), &j.Definition)
	for entry := range r.scanJob(live, j.ID) {
		// Scheduling depends on live runs, so this is more than history corruption.
		found := catchHistoryCorruption(func() { j.Live = append(j.Live, r.decodeRunWithOutput(r.requireRun(entry))) })
		if found != "" {
			panic(corruption(found))
		}
	}
	return j
}

// Load implements store.Store.
func (s *Store) Load(ctx context.Context, ids []job.ID) ([]*job.Job, error) {
	return s.query(ctx, func(r *reader) []*job.Job {
		jobs := make([]*job.Job, len(ids))
		for i, id := range ids {
			jobs[i] = r.findJob(id)
		}
		return jobs
	})
}

// Find implements store.Store.
func (s *Store) Find(ctx context.Context, jobNames []string) ([]*job.Job, error) {
	return s.query(ctx, func(r *reader) []*job.Job {
		jobs := make([]*job.Job, len(jobNames))
		for i, name := range jobNames {
			if entry, ok := r.get(names, []byte(name)); ok {
				id, _ := readNameHeader(entry.header)
				jobs[i] = r.requireJob(id)
			}
		}
		return jobs
	})
}

// Jobs implements store.Store.
func (s *Store) Jobs(ctx context.Context, q store.JobQuery) ([]*job.Job, error) {
	return s.query(ctx, func(r *reader) (jobs []*job.Job) {
		r.selectNames(q, func(_ []byte, id job.ID) { jobs = append(jobs, r.requireJob(id)) })
		return jobs
	})
}

// Names implements store.Store.
func (s *Store) Names(ctx context.Context, q store.JobQuery) ([]string, error) {
	return s.query(ctx, func(r *reader) (found []string) {
		r.selectNames(q, func(name []byte, _ job.ID) { found = append(found, string(name)) })
		return found
	})
}

func (r *reader) selectNames(q store.JobQuery, visit func(name []byte, id job.ID)) {
	text := bytes.ToLower([]byte(q.Contains))
	contains := func(b []byte) bool { return len(text) == 0 || bytes.Contains(bytes.ToLower(b), text) }
	count := 0
	for entry := range r.nameRange(q) {
		id, group := readNameHeader(entry.header)
		if q.Group != "" && q.Group != string(group) || !contains(entry.key) && !contains(group) {
			continue
		}
		visit(entry.key, id)
		if count++; count == q.Limit {
			return
		}
	}
}

func (r *reader) nameRange(q store.JobQuery) iter.Seq[record] {
	// A name followed by a zero byte is the first key after it.
	if !q.Backward {
		from := q.From
		if q.After != "" {
			from = max(from, q.After+"\x00")
		}
		return r.ascend(names, nil, []byte(from))
	}
	var before []byte
	if q.From != "" && (q.After == "" || q.From < q.After) {
		before = []byte(q.From + "\x00")
	} else if q.After != "" {
		before = []byte(q.After)
	}
	return r.descend(names, nil, before)
}

// RemovedJobs implements store.Store.
func (s *Store) RemovedJobs(ctx context.Context, q store.RemovedJobQuery) ([]*job.Job, error) {
	return s.query(ctx, func(r *reader) (jobs []*job.Job) {
		var before []byte
		if q.Before != 0 {
			before = timeKey(q.Before, 0)
		}
		for entry := range r.descend(removedJobs, nil, before) {
			if q.Name != "" && q.Name != string(entry.header) {
				continue
			}
			if jobs = append(jobs, r.requireJob(job.ID(decodeUint64(entry.key, 1)))); len(jobs) == q.Limit {
				break
			}
		}
		return jobs
	})
}

// ScanIndex implements store.Store.
func (s *Store) ScanIndex(ctx context.Context, visit func(job.IndexEntry)) error {
	return s.view(ctx, func(r *reader) error {
		t := r.counters()
		missing := t.jobs + t.removed
		for state := range r.all(states) {
			entry := readIndexEntry(state)
			r.inCallback = true
			visit(entry)
			r.inCallback = false
			missing--
		}
		assertConsistent(missing == 0, states)
		return nil
	})
}

// NextDueJobs implements store.Store.
func (s *Store) NextDueJobs(ctx context.Context, n int) ([]job.ID, error) {
	return s.query(ctx, func(r *reader) (ids []job.ID) {
		for entry := range r.all(fires) {
			if len(ids) >= n {
				break
			}
			ids = append(ids, job.ID(decodeUint64(entry.key, 1)))
		}
		return ids
	})
}
