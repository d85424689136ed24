package storetest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// model is a reference implementation of history: a slice of runs, oldest first.
type model struct {
	*rand.Rand
	jobs []*job.Job
	rows []*job.Run
}

// testRandomHistory randomly inserts, replaces, deletes and prunes runs, and compares the results of random
// queries with the model's.
func testRandomHistory(h *harness) {
	m := model{Rand: rand.New(rand.NewPCG(1, 2)), jobs: []*job.Job{h.addJob("a"), h.addJob("b"), h.addJob("c")}}
	for step := range 150 {
		switch step % 10 {
		case 9:
			retention := store.Retention{Job: randomElement(&m, m.jobs).ID, Keep: 1 + m.IntN(40)}
			assertEqual(h, fmt.Sprint("step ", step, ": files"), h.prune(retention), m.prune(retention))
		case 4:
			budget := h.counts().Output * job.Size(7+m.IntN(4)) / 10
			running := map[job.ID]job.Size{randomElement(&m, m.jobs).ID: valueOrZero(&m, job.Size(m.IntN(600)))}
			assertEqual(h, fmt.Sprint("step ", step, ": trimmed"), h.trimWithRunning(budget, running), m.trimOutput(budget, running))
		default:
			h.commit(m.randomChange())
		}
		expected := store.Counts{Jobs: len(m.jobs), Runs: len(m.rows)}
		for _, r := range m.rows {
			expected.Output += job.Size(r.Output.Size)
		}
		assertEqual(h, fmt.Sprint("step ", step, ": counts"), h.counts(), expected)
		for range 4 {
			query := m.randomQuery()
			assertEqual(h, fmt.Sprintf("step %d: %+v", step, query), must(h.store.Runs(h.Context(), query)), m.selectRuns(query))
		}
	}
}

func randomElement[T any](m *model, from []T) T { return from[m.IntN(len(from))] }

// valueOrZero returns value with probability 1/3, and otherwise zero.
func valueOrZero[T any](m *model, value T) (zero T) {
	if m.IntN(3) == 0 {
		return value
	}
	return zero
}

func (m *model) randomInstant() job.Instant { return at(m.IntN(20)) }

func (m *model) randomWorker() string { return fmt.Sprint("w-", m.IntN(2)) }

func (m *model) randomizeRun(r *job.Run) *job.Run {
	r.Status, r.Worker = randomElement(m, job.Statuses), valueOrZero(m, m.randomWorker())
	r.Reason = valueOrZero(m, job.ReasonRunnerStopped.Reason())
	r.Due, r.LastDue = m.randomInstant(), valueOrZero(m, m.randomInstant())
	r.Started, r.Finished = valueOrZero(m, m.randomInstant()), valueOrZero(m, m.randomInstant())
	r.Output = valueOrZero(m, job.Output{Size: 1 + m.Int64N(100), File: true})
	return r
}

func (m *model) randomChange() (change store.Change) {
	if len(m.rows) > 0 {
		change.Runs = append(change.Runs, m.randomizeRun(randomElement(m, m.rows)), m.randomizeRun(randomElement(m, m.rows)))
		if i := m.IntN(3 * len(m.rows)); i < len(m.rows) {
			change.DeletedRuns = []job.RunID{m.rows[i].ID}
			m.rows = slices.Delete(m.rows, i, i+1)
		}
	}
	for range m.IntN(10) {
		r := m.randomizeRun(newRun(randomElement(m, m.jobs), job.OK, 0))
		m.rows, change.Runs = append(m.rows, r), append(change.Runs, r)
	}
	return change
}

func (m *model) prune(retention store.Retention) (files []job.RunID) {
	var lastSuccess, firstFailure *job.Run
	for _, r := range m.rows {
		switch {
		case r.JobID != retention.Job:
		case r.Status == job.OK:
			lastSuccess, firstFailure = r, nil
		case r.Failure() && firstFailure == nil:
			firstFailure = r
		}
	}
	finished, failures := 0, 0
	for i, r := range slices.Backward(m.rows) {
		if r.JobID != retention.Job || r.Status.Live() {
			continue
		}
		finished++
		if r.Failure() {
			failures++
		}
		if finished <= retention.Keep || r.Failure() && failures <= job.KeptFailures || r == lastSuccess || r == firstFailure {
			continue
		}
		if r.Output.File {
			files = slices.Insert(files, 0, r.ID)
		}
		m.rows = slices.Delete(m.rows, i, i+1)
	}
	return files
}

func (m *model) trimOutput(budget job.Size, running map[job.ID]job.Size) (result store.PruneResult) {
	defer func() { slices.Sort(result.Files) }()
	for {
		var total job.Size
		usage := map[job.ID]job.Size{}
		for id, size := range running {
			total += size
			usage[id] = size
		}
		for _, r := range m.rows {
			total += job.Size(r.Output.Size)
			if !r.Status.Live() {
				usage[r.JobID] += job.Size(r.Output.Size)
			}
		}
		largest := slices.MaxFunc(m.jobs, func(x, y *job.Job) int { return cmp.Compare(usage[x.ID], usage[y.ID]) }).ID
		if total <= budget || usage[largest] == 0 {
			return result
		}
		index := slices.IndexFunc(m.rows, func(r *job.Run) bool { return r.JobID == largest && !r.Status.Live() && r.Output.File })
		if index < 0 {
			result.LargestRunning = largest
			return result
		}
		m.rows[index].Output = job.Output{Dropped: true}
		result.Files = append(result.Files, m.rows[index].ID)
	}
}

func (m *model) randomQuery() store.RunQuery {
	query := store.RunQuery{
		Worker: valueOrZero(m, m.randomWorker()), Started: valueOrZero(m, true), Limit: valueOrZero(m, 5), Failures: valueOrZero(m, true),
		Since: valueOrZero(m, m.randomInstant()), DueFrom: valueOrZero(m, m.randomInstant()), DueTo: valueOrZero(m, m.randomInstant()),
	}
	query.Ascending = m.IntN(2) == 0
	if m.IntN(2) == 0 {
		query.Job = randomElement(m, m.jobs).ID
	}
	for range m.IntN(4) {
		query.Statuses = append(query.Statuses, randomElement(m, job.Statuses))
	}
	if len(m.rows) > 0 {
		query.Before, query.After = valueOrZero(m, randomElement(m, m.rows).ID), valueOrZero(m, randomElement(m, m.rows).ID)
	}
	return query
}

func (m *model) selectRuns(q store.RunQuery) (rows []*job.Run) {
	ordered := slices.Backward(m.rows)
	if q.Ascending {
		ordered = slices.All(m.rows)
	}
	for _, r := range ordered {
		switch {
		case q.Job != 0 && r.JobID != q.Job,
			(len(q.Statuses) > 0 || q.Failures) && !slices.Contains(q.Statuses, r.Status) && (!q.Failures || !r.Failure()),
			q.Worker != "" && r.Worker != q.Worker,
			q.Started && r.Started == 0,
			r.LastActivityAt() < q.Since,
			r.LastDueTime() < q.DueFrom,
			q.DueTo != 0 && r.Due > q.DueTo,
			q.Before != 0 && r.ID >= q.Before,
			r.ID <= q.After,
			q.Limit != 0 && len(rows) == q.Limit:
		default:
			rows = append(rows, r)
		}
	}
	return rows
}
