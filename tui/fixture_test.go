package tui

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// fixture is a real service on a real store, with a fake clock. No process runs: tests record runs directly.
type fixture struct {
	testing.TB
	*service.Service
	clock atomic.Int64

	mu    sync.Mutex
	calls map[string]int
	// injectedErr, if set, is returned by every call.
	injectedErr error
}

type idleRunner struct{ service.Runner }

func (idleRunner) Status() service.RunnerStatus {
	return service.RunnerStatus{PID: 1, Node: &job.Node{Name: "here"}}
}
func (idleRunner) Sync(context.Context)                         {}
func (idleRunner) LockCommits() func()                          { return func() {} }
func (idleRunner) Pools() ([]job.PoolLoad, map[string][]string) { return nil, nil }

type stubMachine struct{ service.Machine }

func (stubMachine) Boot() string { return "boot" }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t testing.TB) *fixture {
	dir := t.TempDir()
	db := must(bolt.Open(filepath.Join(dir, "sched.db"), bolt.Options{}))
	h := &fixture{TB: t, calls: map[string]int{}}
	h.clock.Store(time.Date(2027, 3, 3, 9, 20, 0, 0, time.UTC).UnixNano())
	h.Service = service.New(service.Config{
		Store: db, Output: output.NewDir(filepath.Join(dir, "output")), Machine: stubMachine{}, Runner: idleRunner{}, Home: dir, Now: h.now,
	})
	t.Cleanup(func() {
		h.Close()
		db.Close()
	})
	return h
}

func (h *fixture) now() time.Time { return h.instantAfter(0).In(must(job.LoadZone("Europe/Berlin"))) }

func (h *fixture) instantAfter(seconds float64) job.Instant {
	return job.Instant(h.clock.Load()).Add(time.Duration(seconds * float64(time.Second)))
}

// Do encodes each request and response, as the socket does.
func (h *fixture) Do(ctx context.Context, call *service.Call) error {
	h.mu.Lock()
	h.calls[call.Name]++
	injectedErr := h.injectedErr
	h.mu.Unlock()
	if injectedErr != nil {
		return injectedErr
	}
	response, err := h.Handle(ctx, call.Name, must(call.Encode()))
	if err != nil {
		return err
	}
	return call.Decode(response)
}

func (h *fixture) callCount(operation string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[operation]
}

func (h *fixture) injectError(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.injectedErr = err
}

func parseAssignments(options []string) (assignments []job.Assignment) {
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		assignments = append(assignments, job.Assignment{Name: name, Value: value})
	}
	return assignments
}

func (h *fixture) addJob(name string, options ...string) *job.Job {
	spec := job.NewSpec(name)
	spec.TZ, spec.Command.Line = "Europe/Berlin", "./"+name
	must(0, job.JobOptions.Apply(&spec, parseAssignments(options), job.Context{Now: h.now()}))
	return must(service.Add.Call(h.Context(), h, spec)).Job
}

func (h *fixture) addPool(name string, options ...string) {
	must(service.PutPool.Call(h.Context(), h, service.PutRequest{Name: name, Options: parseAssignments(options), New: true}))
}

func (h *fixture) getJob(name string) *job.Job { return must(service.Get.Call(h.Context(), h, name)) }

// recordRun stores a run. due, started and ended are seconds from now; zero means unset.
func (h *fixture) recordRun(name, worker string, status job.Status, due, started, ended float64, changes ...func(*job.Run)) *job.Run {
	j := h.getJob(name)
	run := &job.Run{
		JobID: j.ID, Job: name, Status: status, Pool: j.Spec.Pool, Worker: worker, Due: h.instantAfter(due), Ready: h.instantAfter(due),
		Attempt: 1, Count: 1, Cause: job.CauseSchedule, ExitCode: job.NoExit,
	}
	if started != 0 {
		run.Started, run.Wait = h.instantAfter(started), job.Seconds(h.instantAfter(started)-h.instantAfter(due))
	}
	if ended != 0 {
		run.Finished, run.ExitCode = h.instantAfter(ended), job.ExitCode(boolToInt(status == job.Failed))
	}
	if status == job.Queued {
		run.QueueState = job.WaitWorker
	}
	for _, change := range changes {
		change(run)
	}
	if !status.Live() {
		j.State.Last, j.State.Recent = run, append(j.State.Recent, job.Outcome{Status: status, Duration: run.Duration(run.Finished)})
	}
	must(0, h.Store.Commit(h.Context(), &store.Change{Jobs: []*job.Job{j}, Runs: []*job.Run{run}}))
	return run
}

func withOutput(text string) func(*job.Run) {
	return func(run *job.Run) {
		run.Output = job.Output{Inline: []byte(text), Size: int64(len(text)), Total: int64(len(text))}
	}
}

func withBlocker(name string) func(*job.Run) { return func(run *job.Run) { run.BlockedBy = name } }

// newBusyFixture has jobs of every kind, with 30 seconds of history.
func newBusyFixture(t testing.TB) *fixture {
	h := newFixture(t)
	h.addPool("reports", "mode=single")
	h.addPool("io", "mode=fixed", "size=2")
	h.addJob("backup", "cron=30 2 * * *", "pool=io", "timeout=2h", "command=pg_dump app > app.sql", "description=Nightly dump")
	h.addJob("heartbeat", "every=5s", "initial-delay=3s")
	h.addJob("invoices", "cron=*/20 9-17 * * MON-FRI", "group=billing")
	h.addJob("newsletter", "cron=0 15 10 ? * FRI#3", "paused=true")
	h.addJob("upload", "after=backup", "pool=io")
	h.addJob("备份数据", "fixed-delay=1h", "initial-delay=10m", "description=每小时 🎉")
	for _, name := range []string{"sales", "stock", "usage"} {
		h.addJob(name, "every=20s", "initial-delay=14s", "pool=reports")
	}
	h.recordRun("backup", "io-1", job.OK, -28, -28, -16, withOutput("dumping users\ndumping orders\n2 tables dumped\n"))
	h.recordRun("sales", "reports-1", job.OK, -26, -26, -21)
	h.recordRun("stock", "reports-1", job.OK, -26, -21, -16, withBlocker("sales"))
	h.recordRun("usage", "reports-1", job.OK, -26, -16, -11, withBlocker("stock"))
	for i, elapsed := range []float64{0.2, 0.6, 0.3, 1.4, 0.5} {
		offset := -22 + 5*float64(i)
		h.recordRun("heartbeat", "default-1", job.OK, offset, offset, offset+elapsed)
	}
	h.recordRun("upload", "io-1", job.Failed, -16, -16, -9, withOutput("connecting\nerror: connection reset\n"))
	h.recordRun("备份数据", "", job.Skipped, -8, 0, 0, func(run *job.Run) { run.Reason, run.Count = job.Reason{Code: job.ReasonOverlap, Message: "overlap"}, 3 })
	h.recordRun("sales", "reports-1", job.Running, -6, -6, 0)
	h.recordRun("stock", "", job.Queued, -6, 0, 0)
	h.recordRun("usage", "", job.Queued, -6, 0, 0)
	return h
}
