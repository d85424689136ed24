package service_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// crashingStore fails every commit after the first remainingCommits.
type crashingStore struct {
	store.Store
	remainingCommits atomic.Int64
}

var errCrashed = errors.New("the process is dead")

func (d *crashingStore) Commit(ctx context.Context, change *store.Change) error {
	if d.remainingCommits.Add(-1) < 0 {
		return errCrashed
	}
	return d.Store.Commit(ctx, change)
}

// countJobsAndPools counts the jobs by program and the pools by name.
func (f *fixture) countJobsAndPools() map[string]int {
	f.Helper()
	counts := map[string]int{}
	jobs, err := f.Store.Jobs(f.Context(), store.JobQuery{Limit: 10_000})
	if err != nil {
		f.Fatal(err)
	}
	for _, j := range jobs {
		counts[strings.Fields(j.Spec.Command.Line)[0]]++
	}
	for name := range mustCall(f, service.Catalog, service.None{}).Pools {
		counts[name]++
	}
	return counts
}

// idleRunner is a runner without runs.
type idleRunner struct{ service.Runner }

func (idleRunner) Sync(context.Context) {}

func TestLargeApplyIsAtomicAcrossCrashes(t *testing.T) {
	// Nine pages take two commits to store. Applying them takes two commits without a runner and nine with one.
	t.Run("alone", func(t *testing.T) { crashAtEachCommit(t, 2+2, nil) })
	t.Run("in a runner", func(t *testing.T) { crashAtEachCommit(t, 2+9, idleRunner{}) })
}

func crashAtEachCommit(t *testing.T, commits int, runner service.Runner) {
	before, after := map[string]int{"old": 300, "default": 1}, map[string]int{"new": 2000, "default": 1, "io": 1}
	for commitCount := range commits + 1 {
		t.Run(fmt.Sprint(commitCount), func(t *testing.T) {
			f := newFixture(t)
			mustCall(f, service.Apply, newFileRequest(t, "/f", formatNumberedJobs(0, 300, "old")))
			database := &crashingStore{Store: f.Store}
			database.remainingCommits.Store(int64(commitCount))
			crashing := service.New(service.Config{Store: database, Machine: fakeMachine{}, Runner: runner})
			defer crashing.Close()
			_, err := service.Apply.Call(t.Context(), crashing, newFileRequest(t, "/f", "[pools.io]\nmode = 'single'\n"+formatNumberedJobs(150, 2000, "new")))
			if errors.Is(err, errCrashed) != (commitCount < commits) {
				t.Fatalf("got the error %v", err)
			}

			if err := f.Recover(t.Context()); err != nil {
				t.Fatal(err)
			}
			expected := after
			if commitCount < 2 {
				expected = before
			}
			if got := f.countJobsAndPools(); !maps.Equal(got, expected) {
				t.Errorf("got %v, expected %v", got, expected)
			}
			for _, key := range []string{"journal", "journal/0", "journal/8"} {
				if blob, err := f.Store.Blob(t.Context(), key); blob != nil || err != nil {
					t.Errorf("%s was not deleted (%v)", key, err)
				}
			}
		})
	}
}

func TestBulkChangesAreAtomicAcrossCrashes(t *testing.T) {
	const jobCount = 600
	type change struct {
		call    func(context.Context, service.Conn) error
		applied func(*job.Job) bool
	}
	names := make([]string, jobCount)
	var file strings.Builder
	file.WriteString("[calendars.c]\n")
	for i := range names {
		names[i] = fmt.Sprint("j", i)
		fmt.Fprintf(&file, "[jobs.%s]\ncron = '@daily'\ntz = 'UTC'\ncalendar = 'c'\ncommand = 'true'\n", names[i])
	}
	for name, c := range map[string]change{
		"pause": {func(ctx context.Context, conn service.Conn) error {
			_, err := service.Pause.Call(ctx, conn, service.PauseRequest{All: true})
			return err
		}, func(j *job.Job) bool { return j.PausedUntil() != 0 }},
		"calendar edit": {func(ctx context.Context, conn service.Conn) error {
			_, err := service.PutCalendar.Call(ctx, conn, service.PutRequest{Name: "c", Options: parseOptions("date=2027-03-02")})
			return err
		}, func(j *job.Job) bool { return j.State.Next.Time().UTC().Day() == 3 }},
		"purge": {func(ctx context.Context, conn service.Conn) error {
			_, err := service.Remove.Call(ctx, conn, service.RemoveRequest{Names: names, Purge: true})
			return err
		}, func(*job.Job) bool { return false }},
	} {
		t.Run(name, func(t *testing.T) {
			for commitCount, err := 0, errCrashed; errors.Is(err, errCrashed); commitCount++ {
				f := newSerialFixture(t)
				mustCall(f, service.Apply, newFileRequest(t, "/f", file.String()))
				database := &crashingStore{Store: f.Store}
				database.remainingCommits.Store(int64(commitCount))
				crashing := service.New(service.Config{Store: database, Output: f.Service.Output, Machine: fakeMachine{}, Runner: idleRunner{}, Now: f.Now})
				err = c.call(t.Context(), crashing)
				crashing.Close()
				if err := f.Recover(t.Context()); err != nil {
					t.Fatal(err)
				}
				unchanged := len(slices.DeleteFunc(mustCall(f, service.Jobs, store.JobQuery{}), c.applied))
				if unchanged != jobCount && commitCount == 0 || unchanged != 0 && commitCount > 0 {
					t.Fatalf("%d of %d jobs are unchanged after %d commits (%v)", unchanged, jobCount, commitCount, err)
				}
			}
		})
	}
}
