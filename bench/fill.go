//go:build linux

package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

const (
	day       = 24 * time.Hour
	fillBatch = 20_000
)

// task is a scheduler-independent job definition.
type task struct {
	name    string
	expr    string // with seconds, in UTC
	command string
}

// newIdleTasks returns daily jobs, of which none is due within two hours.
func newIdleTasks(prefix string, n int) []task {
	tasks, hour := make([]task, n), time.Now().UTC().Hour()
	for i := range tasks {
		tasks[i] = task{
			name:    fmt.Sprintf("%s-%06d", prefix, i),
			expr:    fmt.Sprintf("0 %d %d * * *", i%60, (hour+3+i/60%20)%24),
			command: fmt.Sprintf("/bin/echo report for account %d", i),
		}
	}
	return tasks
}

// addJobs stores tasks as the add command does, with fillBatch jobs per commit.
func addJobs(ctx context.Context, db store.Store, tasks []task, created time.Time) ([]*job.Job, error) {
	catalog, err := db.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var jobs []*job.Job
	for batch := range slices.Chunk(tasks, fillBatch) {
		ids, err := db.NewJobIDs(ctx, len(batch))
		if err != nil {
			return nil, err
		}
		editor := engine.NewEditor(catalog, nil, job.InstantOf(time.Now()))
		for i, t := range batch {
			spec := job.NewSpec(t.name)
			spec.Cron, spec.TZ, spec.Command.Line = t.expr, "UTC", t.command
			if err := spec.Resolve(catalog); err != nil {
				return nil, err
			}
			j := editor.Add(ids[i], job.Definition{Spec: spec, Source: job.SourceAdd}, "")
			j.Created = job.InstantOf(created)
			jobs = append(jobs, j)
		}
		if err := db.Commit(ctx, editor.Change()); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// fill adds count idle jobs named job-000000 and so on, each with one run per day for days days.
func (h *home) fill(count, days int) error {
	defer debug.FreeOSMemory() // Otherwise garbage collection could overlap a later measurement.
	ctx := h.harness.ctx
	return h.withStore(func(db *bolt.Store) error {
		jobs, err := addJobs(ctx, db, newIdleTasks("job", count), time.Now().Add(-time.Duration(days)*day))
		if err != nil {
			return err
		}
		var runs []*job.Run
		for ago := days; ago > 0; ago-- {
			for _, j := range jobs {
				if runs = append(runs, newPastRun(j, ago)); len(runs) == fillBatch {
					if err := db.Commit(ctx, &store.Change{Runs: runs}); err != nil {
						return err
					}
					runs = nil
				}
			}
		}
		return db.Commit(ctx, &store.Change{Runs: runs, Jobs: jobs})
	})
}

// newPastRun returns the run of the daily job j from ago days ago, and records it in j.State.
func newPastRun(j *job.Job, ago int) *job.Run {
	const took, recent = 3 * time.Second, 10
	due := j.State.Next.Add(-time.Duration(ago) * day)
	output := fmt.Appendf(nil, "report of %s written\n", j.Spec.Name)
	run := &job.Run{
		JobID: j.ID, Job: j.Spec.Name, Status: job.OK, Cause: job.CauseSchedule, Attempt: 1, Count: 1,
		Due: due, Ready: due, Started: due.Add(time.Millisecond), Finished: due.Add(took),
		Pool: job.DefaultPool, Worker: job.DefaultPool + "-1", PID: 1000 + ago,
		Output: job.Output{Inline: output, Size: int64(len(output)), Total: int64(len(output))},
	}
	if ago <= recent {
		j.State.Recent = append(j.State.Recent, job.Outcome{Status: job.OK, Duration: took})
	}
	j.State.Last, j.State.LastDue = run, due
	return run
}
