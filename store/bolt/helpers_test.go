package bolt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

const epoch job.Instant = 1_800_000_000_000_000_000

func at(seconds int) job.Instant { return epoch.Add(time.Duration(seconds) * time.Second) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDatabasePath(t testing.TB) string { return filepath.Join(t.TempDir(), "sched.db") }

func openStore(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path, Options{})
	requireNoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func writeTempDatabase(t testing.TB, content []byte) string {
	path := tempDatabasePath(t)
	requireNoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func newJobs(s *Store, n int) (jobs []*job.Job) {
	for _, id := range must(s.NewJobIDs(context.Background(), n)) {
		j := &job.Job{ID: id, State: job.State{Next: at(int(id % 3600)), NextStartAt: at(int(id % 3600)), UpdatedAt: epoch}}
		j.Spec = job.NewSpec(fmt.Sprint("job-", id))
		j.Spec.Cron, j.Spec.TZ, j.Spec.Command.Line = "7 * * * *", "UTC", "/usr/local/bin/report --all"
		jobs = append(jobs, j)
	}
	return jobs
}

func newRun(j *job.Job, status job.Status, due job.Instant) *job.Run {
	r := &job.Run{JobID: j.ID, Job: j.Spec.Name, Status: status, Due: due, Ready: due, Started: due, Pool: "default", Worker: "default-1", Attempt: 1, Count: 1}
	if !status.Live() {
		r.Finished, r.Output = due+1000, job.Output{Inline: []byte("done\n"), Size: 5, Total: 5}
	}
	return r
}

// populate adds jobCount jobs with runsPerJob runs each, an hour apart. One run in 1,000 fails.
func populate(t testing.TB, s *Store, jobCount, runsPerJob int) []*job.Job {
	jobs := newJobs(s, jobCount)
	requireNoError(t, s.Commit(context.Background(), &store.Change{Defined: jobs}))
	for iteration := range runsPerJob {
		var change store.Change
		for i, j := range jobs {
			status := job.OK
			if (iteration*jobCount+i)%1000 == 0 {
				status = job.Failed
			}
			change.Runs = append(change.Runs, newRun(j, status, at(3600*(iteration-runsPerJob))))
		}
		requireNoError(t, s.Commit(context.Background(), &change))
	}
	return jobs
}
