// Package runner executes the engine's decisions. One loop passes the time, store changes and results to the
// engine, commits each decision, and then starts the processes.
package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
)

// lookahead is how long before its start time a run is committed, so that commit latency does not delay it.
const lookahead = 50 * time.Millisecond

// Config holds a Runner's dependencies and settings. The caller closes the dependencies.
type Config struct {
	Store       store.Store
	Output      *output.Dir
	Processes   *proc.Manager
	Environment *Environment
	Log         *slog.Logger
	// Clock is SystemClock() except in tests.
	Clock Clock
	// Node has the runner's name, labels and version.
	Node job.Node
	// Lease is the node's lease duration; zero means store.DefaultLease.
	Lease time.Duration
	// PendingFile is the path where uncommitted results are saved for the next runner.
	PendingFile string
	// Resumed is true if the runner takes over from a predecessor without downtime.
	Resumed bool
	// LockLost, if set, reports whether the runner has lost the home's lock. It is checked before each round, so
	// that an unreachable runner starts no jobs.
	LockLost func() bool
	// Echo, if set, returns a writer for a copy of run's output. It must not block.
	Echo func(run *job.Run) io.WriteCloser
}

// Observer receives committed events on the runner's loop. It must not block or modify its arguments, but may
// retain them.
type Observer interface {
	Configure(catalog *job.Catalog)
	Started(spec *job.Spec, run job.Run)
	HandleEvent(event job.RunEvent)
}

// Runner fires the jobs of one store. Its methods are safe for concurrent use.
type Runner struct {
	Config
	origin    string
	workQueue workQueue
	launcher  *launcher
	pruner    *pruner
	cluster   *cluster
	ready     chan struct{}
	done      chan struct{}

	// commitMu is held from loading jobs until committing them.
	commitMu sync.Mutex
	// mu guards engine, storeErr and Node. It is never held across I/O.
	mu       sync.Mutex
	engine   *engine.Engine
	storeErr error

	// Only the loop uses the following fields.
	alarm     Alarm
	observers []Observer
	catalog   *job.Catalog
	tasks     map[*engine.ActiveRun]*task
	slots     slotIndex
	// events are stored by the next commit.
	events []job.Event
	// pending is the content of PendingFile.
	pending pendingCommit
	// stale marks the data to reload from the store before the next step.
	stale struct {
		catalog, heads bool
		steppedBack    time.Duration
	}
	// syncWaiters are closed after the next round.
	syncWaiters []chan struct{}
	// commitDeadline is the latest time to commit reported events. retryAt is the retry time after a store error.
	commitDeadline, retryAt job.Instant
	failureCount            int
	shutdown                shutdownMode
}

// New returns a runner; Run starts it.
func New(ctx context.Context, config Config) (*Runner, error) {
	catalog, err := config.Store.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		Config: config, origin: rand.Text(), catalog: catalog, tasks: map[*engine.ActiveRun]*task{},
		workQueue: workQueue{wakeup: make(chan struct{}, 1)}, ready: make(chan struct{}), done: make(chan struct{}),
	}
	r.Node.Started, r.Node.Alive = r.now(), true
	r.pruner, r.cluster = newPruner(r), newCluster(r)
	_, shared := config.Store.(store.Shared)
	r.engine = engine.New(engine.Config{
		Node: r.Node.Name, Labels: r.Node.Labels, Shared: shared, Started: r.Node.Started, Resumed: config.Resumed,
		Boot: proc.BootID(), Booted: job.InstantOf(proc.BootTime()), Lookahead: lookahead,
	}, catalog)
	return r, nil
}

// Run fires jobs until a Stop or Handover completes.
func (r *Runner) Run(ctx context.Context, observers ...Observer) (err error) {
	defer close(r.done)
	if r.alarm, err = r.Clock.NewAlarm(); err != nil {
		return fmt.Errorf("cannot create a timer: %w", err)
	}
	defer r.alarm.Close()
	if r.launcher, err = newLauncher(r); err != nil {
		return fmt.Errorf("cannot create a timer: %w", err)
	}
	defer r.launcher.close()
	defer r.Store.Watch(r.handleNotification)()
	if err := r.cluster.join(ctx); err != nil {
		return err
	}
	defer r.cluster.leave(ctx)

	r.observers = observers
	r.loadPending(ctx)
	r.stale.catalog, r.stale.heads = true, true
	r.recordEvent(job.Event{Kind: job.EventStarted, Detail: r.Node.Version})
	defer r.pruner.start(ctx)()
	return r.loop(ctx)
}

// Ready is closed when the runner has adopted the previous runner's runs and is scheduling.
func (r *Runner) Ready() <-chan struct{} { return r.ready }

// Status returns the runner's node record, and the store error that blocks starts, if any.
func (r *Runner) Status() (node job.Node, storeErr error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Node, r.storeErr
}

// Pools returns the load of each pool, and the idle workers by pool name.
func (r *Runner) Pools() ([]job.PoolLoad, map[string][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.engine.Loads(nil), r.engine.IdleWorkers(r.now())
}

// QueuedRunCount counts the queued runs of all jobs.
func (r *Runner) QueuedRunCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.engine.QueuedRunCount()
}

// Sync blocks until the runner has processed all committed changes.
func (r *Runner) Sync(ctx context.Context) {
	synced := make(chan struct{})
	r.post(func() { r.syncWaiters = append(r.syncWaiters, synced) })
	select {
	case <-synced:
	case <-r.done:
	case <-ctx.Done():
	}
}

// LockCommits blocks the runner's commits until release is called.
func (r *Runner) LockCommits() (release func()) {
	r.commitMu.Lock()
	return r.commitMu.Unlock
}

// maxEvents limits the events that are buffered while commits fail.
const maxEvents = 1000

// recordEvent adds event to the next commit.
func (r *Runner) recordEvent(event job.Event) {
	event.At, event.Node = r.now(), r.Node.Name
	if len(r.events) < maxEvents {
		r.events = append(r.events, event)
	}
}

func (r *Runner) handleNotification(notification store.ChangeNotification) {
	if notification.Origin == r.origin {
		return
	}
	r.post(func() {
		r.engine.Changed(notification.Jobs)
		r.stale.catalog = r.stale.catalog || notification.Catalog || notification.Lost
		r.stale.heads = r.stale.heads || notification.Lost
	})
}

func (r *Runner) setStoreError(storeErr error) {
	r.mu.Lock()
	previous := r.storeErr
	r.storeErr = storeErr
	r.mu.Unlock()
	switch {
	case storeErr == nil && previous != nil:
		r.Log.Info("the store has recovered")
	case storeErr != nil && (previous == nil || storeErr.Error() != previous.Error()):
		r.Log.Error("nothing can start", "cause", storeErr)
	}
}

func (r *Runner) isLockLost() bool { return r.LockLost != nil && r.LockLost() }

func (r *Runner) now() job.Instant { return job.InstantOf(r.Clock.Now()) }

// ReloadZones recompiles the loaded schedules. Call it after the time zone cache is cleared.
func (r *Runner) ReloadZones() {
	r.post(func() { r.stale.catalog = true })
}
