package runner_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// fakeClock changes only when a test calls advance.
type fakeClock struct {
	mu     sync.Mutex
	now    time.Time
	step   time.Duration
	alarms []*fakeAlarm
}

type fakeAlarm struct {
	clock   *fakeClock
	at      time.Time
	signals chan struct{}
}

func (c *fakeClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *fakeClock) Check() (step time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	step, c.step = c.step, 0
	return step
}

func (c *fakeClock) NewAlarm() (runner.Alarm, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarms = append(c.alarms, &fakeAlarm{clock: c, signals: make(chan struct{}, 1)})
	return c.alarms[len(c.alarms)-1], nil
}

// advance adds delta to the time. If stepped is set, Check reports delta as a clock step.
func (c *fakeClock) advance(delta time.Duration, stepped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(delta)
	if stepped {
		c.step += delta
	}
	for _, a := range c.alarms {
		a.signalIfDue(stepped)
	}
}

func (a *fakeAlarm) signalIfDue(force bool) {
	due := !a.at.IsZero() && !a.at.After(a.clock.now)
	if due {
		a.at = time.Time{}
	}
	if (due || force) && len(a.signals) == 0 {
		a.signals <- struct{}{}
	}
}

func (a *fakeAlarm) Set(at time.Time) {
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	a.at = at
	a.signalIfDue(false)
}

func (a *fakeAlarm) C() <-chan struct{} { return a.signals }
func (a *fakeAlarm) Close() error       { return nil }

// flakyStore rejects commits while full is set, and reports more rows to prune while pruneBacklog is set.
type flakyStore struct {
	store.Store
	full, pruneBacklog atomic.Bool
	rejected           chan struct{}
}

func (s *flakyStore) Commit(ctx context.Context, change *store.Change) error {
	if s.full.Load() {
		select {
		case s.rejected <- struct{}{}:
		default:
		}
		return store.ErrFull
	}
	return s.Store.Commit(ctx, change)
}

func (s *flakyStore) Prune(ctx context.Context, retentions []store.Retention) (store.PruneResult, error) {
	pruned, err := s.Store.Prune(ctx, retentions)
	pruned.More = pruned.More || s.pruneBacklog.Load()
	return pruned, err
}

// harness is a runner with real processes and a real database, on a fake clock.
type harness struct {
	*testing.T
	*runner.Runner
	dir     string
	clock   *fakeClock
	store   *flakyStore
	service *service.Service
	done    chan error
}

type fakeMachine struct{ service.Machine }

func (fakeMachine) Boot() string { return "boot" }

func newHarness(t *testing.T) *harness {
	t.Parallel()
	h := &harness{T: t, dir: t.TempDir(), clock: &fakeClock{now: noon}}
	database, err := bolt.Open(filepath.Join(h.dir, "sched.db"), bolt.Options{})
	h.check(err)
	t.Cleanup(func() { database.Close() })
	h.store = &flakyStore{Store: database, rejected: make(chan struct{}, 1)}
	outputDir := output.NewDir(filepath.Join(h.dir, "output"))
	h.service = service.New(service.Config{Store: database, Output: outputDir, Machine: fakeMachine{}, Now: h.clock.Now})
	manager, err := proc.NewManager(filepath.Join(h.dir, "workers"))
	h.check(err)
	h.Runner, err = runner.New(t.Context(), runner.Config{
		Store: h.store, Output: h.service.Output, Processes: manager, Clock: h.clock, Log: slog.New(slog.DiscardHandler),
		Environment: &runner.Environment{SchedHome: h.dir, User: "tester", Home: h.dir, Lang: "C"}, Node: job.Node{Name: "here"},
	})
	h.check(err)
	h.runInBackground()
	t.Cleanup(func() {
		h.store.full.Store(false)
		h.Stop(new(time.Duration))
		h.check(<-h.done)
		manager.Close()
	})
	return h
}

// runInBackground runs h.Runner and waits until it is ready. h.done gets its result.
func (h *harness) runInBackground() {
	started, done := h.Runner, make(chan error, 1)
	h.done = done
	go func() {
		done <- started.Run(context.Background())
		close(done)
	}()
	<-h.Ready()
}

func (h *harness) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// addJob adds a job whose options are given as name=value.
func (h *harness) addJob(name, command string, options ...string) {
	h.Helper()
	spec := job.NewSpec(name)
	spec.TZ, spec.Command.Line = "UTC", command
	var assignments []job.Assignment
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		assignments = append(assignments, job.Assignment{Name: key, Value: value})
	}
	h.check(job.JobOptions.Apply(&spec, assignments, job.Context{Now: h.clock.Now()}))
	_, err := service.Add.Call(h.Context(), h.service, spec)
	h.check(err)
	h.Sync(h.Context())
}

// advanceTime advances the clock by d and waits for the runner's next round.
func (h *harness) advanceTime(d time.Duration) {
	h.clock.advance(d, false)
	h.Sync(h.Context())
}

// waitForRuns waits until the stored runs, oldest first, have the expected statuses.
func (h *harness) waitForRuns(expected ...job.Status) []*job.Run {
	h.Helper()
	return h.waitForStatuses(expected, slices.Equal)
}

// waitForLastRun waits until the newest run has the expected status.
func (h *harness) waitForLastRun(expected job.Status) {
	h.Helper()
	h.waitForStatuses([]job.Status{expected}, func(actual, _ []job.Status) bool { return len(actual) > 0 && actual[len(actual)-1] == expected })
}

func (h *harness) waitForStatuses(expected []job.Status, matches func(actual, expected []job.Status) bool) []*job.Run {
	h.Helper()
	var rows []*job.Run
	var actual []job.Status
	matched := wait.Poll(func() bool {
		var err error
		rows, err = h.store.Runs(h.Context(), store.RunQuery{})
		h.check(err)
		slices.Reverse(rows)
		actual = nil
		for _, row := range rows {
			actual = append(actual, row.Status)
		}
		return matches(actual, expected)
	})
	if !matched {
		h.Fatalf("the statuses are %v, expected %v", actual, expected)
	}
	return rows
}

// readMarks returns the lines that jobs wrote to the file "marks".
func (h *harness) readMarks() []string {
	data, _ := os.ReadFile(filepath.Join(h.dir, "marks"))
	return strings.Fields(string(data))
}

func (h *harness) expectMarks(expected ...string) {
	h.Helper()
	if actual := h.readMarks(); !slices.Equal(actual, expected) {
		h.Fatalf("the jobs wrote %v, expected %v", actual, expected)
	}
}

// waitForOutput waits until run id has written output.
func (h *harness) waitForOutput(id job.RunID) {
	h.Helper()
	select {
	case <-h.Runner.Output.Changed(uint64(id), 0):
	case <-time.After(wait.Timeout):
		h.Fatalf("run %d printed nothing", id)
	}
}
