package metrics

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

const epoch = job.Instant(1_800_000_000 * time.Second)

type fixture struct {
	*Server
	t          *testing.T
	store      store.Store
	address    string
	complaints chan string
}

func newFixture(t *testing.T) *fixture {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "sched.db"), bolt.Options{})
	must(t, err)
	f := &fixture{t: t, store: db, complaints: make(chan string, 10)}
	f.Server = NewServer(db, func() []job.PoolLoad { return []job.PoolLoad{{Pool: "io", Busy: 2, Max: 4, Waiting: 7}} },
		func(detail string) { f.complaints <- detail })
	t.Cleanup(func() {
		f.Close()
		db.Close()
	})
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func (f *fixture) setAddress(address string) {
	f.address = address
	f.Configure(&job.Catalog{Settings: job.Settings{Metrics: address}})
}

func (f *fixture) serveOnFreePort() {
	listener := listen(f.t)
	listener.Close()
	f.setAddress(listener.Addr().String())
}

func (f *fixture) addJobs(names ...string) []*job.Job {
	ids, err := f.store.NewJobIDs(context.Background(), len(names))
	must(f.t, err)
	jobs := make([]*job.Job, len(names))
	for i, name := range names {
		jobs[i] = &job.Job{ID: ids[i], Spec: job.NewSpec(name)}
	}
	must(f.t, f.store.Commit(context.Background(), &store.Change{Defined: jobs}))
	return jobs
}

// newFinishedRun returns a run that started 20ms late and took 2s.
func newFinishedRun(id job.ID, status job.Status) *job.Run {
	return &job.Run{JobID: id, Status: status, Pool: "io", Count: 1,
		Ready: epoch.Add(-20 * time.Millisecond), Started: epoch, Finished: epoch.Add(2 * time.Second)}
}

// scrape waits for the server, checks that the response contains lines, and returns its body.
func (f *fixture) scrape(lines ...string) string {
	f.t.Helper()
	var response *http.Response
	var err error
	wait.Poll(func() bool {
		response, err = http.Get("http://" + f.address + "/metrics") //nolint:bodyclose // It is closed below.
		return err == nil
	})
	must(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	page := string(body)
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			f.t.Errorf("no line %s in:\n%.6000s", line, page)
		}
	}
	return page
}

func TestMetricValues(t *testing.T) {
	f := newFixture(t)
	jobs := f.addJobs("备份", "idle")
	f.HandleEvent(job.RunEvent{Run: newFinishedRun(jobs[0].ID, job.Failed), Count: 1}) // The metrics setting is still empty.
	f.serveOnFreePort()
	for _, status := range []job.Status{job.OK, job.OK, job.TimedOut} {
		run := newFinishedRun(jobs[0].ID, status)
		f.Started(nil, *run)
		f.HandleEvent(job.RunEvent{Run: run, Count: 1})
	}
	f.HandleEvent(job.RunEvent{Run: &job.Run{JobID: jobs[0].ID, Status: job.Missed, Pool: "io"}, Count: 480})
	page := f.scrape(
		`sched_jobs 2`,
		`sched_runs_total{job_name="备份",status="ok"} 2`,
		`sched_runs_total{job_name="备份",status="failed"} 0`,
		`sched_runs_total{job_name="备份",status="timeout"} 1`,
		`sched_runs_total{job_name="备份",status="missed"} 480`,
		`sched_job_last_success_timestamp_seconds{job_name="备份"} 1800000002`,
		`sched_job_last_success_timestamp_seconds{job_name="idle"} 0`,
		`sched_run_lateness_seconds_bucket{pool="io",le="0.005"} 0`,
		`sched_run_lateness_seconds_bucket{pool="io",le="0.025"} 3`,
		`sched_run_duration_seconds_bucket{pool="io",le="+Inf"} 3`,
		`sched_run_duration_seconds_sum{pool="io"} 6`,
		`sched_pool_busy_workers{pool="io"} 2`,
		`sched_pool_max_workers{pool="io"} 4`,
		`sched_pool_queue_depth{pool="io"} 7`,
	)
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus' lint: %v %v", problems, err)
	}
}

func TestLastSuccessIsReadFromHistoryAndDeletedWithJob(t *testing.T) {
	f := newFixture(t)
	jobs := f.addJobs("backup")
	runs := []*job.Run{newFinishedRun(jobs[0].ID, job.OK), newFinishedRun(jobs[0].ID, job.Failed)}
	jobs[0].State.Last, jobs[0].State.Failing = runs[1], true
	must(t, f.store.Commit(t.Context(), &store.Change{Jobs: jobs, Runs: runs}))
	f.serveOnFreePort()
	for range 2 {
		f.scrape(`sched_job_last_success_timestamp_seconds{job_name="backup"} 1800000002`,
			`sched_job_failing{job_name="backup"} 1`, `sched_job_last_duration_seconds{job_name="backup"} 2`)
	}
	// Another node succeeds and then fails between two scrapes.
	runs = []*job.Run{newFinishedRun(jobs[0].ID, job.OK), newFinishedRun(jobs[0].ID, job.Failed)}
	runs[0].Finished = runs[0].Finished.Add(time.Minute)
	jobs[0].State.Last = runs[1]
	must(t, f.store.Commit(t.Context(), &store.Change{Jobs: jobs, Runs: runs}))
	f.scrape(`sched_job_last_success_timestamp_seconds{job_name="backup"} 1800000062`)
	must(t, f.store.Commit(t.Context(), &store.Change{Purged: jobs}))
	if page := f.scrape("sched_jobs 0"); strings.Contains(page, "backup") {
		t.Errorf("the job is still there:\n%s", page)
	}
}

func TestSeriesCountIsBoundedAndTotalsArePreserved(t *testing.T) {
	f := newFixture(t)
	names := make([]string, maxJobs+1)
	for i := range names {
		names[i] = fmt.Sprintf("job%06d", i)
	}
	first := f.addJobs(names...)[0].ID
	f.serveOnFreePort()
	for i := range job.ID(100_000) {
		f.HandleEvent(job.RunEvent{Run: newFinishedRun(first+i, job.OK), Count: 1})
	}
	if len(f.collector.jobs) > maxJobs {
		t.Errorf("%d jobs are remembered", len(f.collector.jobs))
	}
	f.scrape(`sched_runs_total{job_name="job001999",status="ok"} 1`, `sched_runs_total{job_name="(other)",status="ok"} 98000`)
}

func TestTheAddressFollowsTheSetting(t *testing.T) {
	f, taken := newFixture(t), listen(t)
	f.setAddress(taken.Addr().String())
	if complaint := <-f.complaints; !strings.Contains(complaint, "address already in use") {
		t.Errorf("complaint: %s", complaint)
	}
	taken.Close()
	f.scrape("sched_jobs 0")

	f.serveOnFreePort()
	f.scrape("sched_jobs 0")
	second := f.address
	<-f.switchAddress("")
	for _, address := range []string{taken.Addr().String(), second} {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		listener.Close()
	}
}
