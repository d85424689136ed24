package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/metrics"
	"github.com/sched/sched/internal/notify"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
)

const (
	// alertFlushTimeout limits how long pending alerts delay a stop or restart.
	alertFlushTimeout = 5 * time.Second
	// handoverFlushTimeout replaces alertFlushTimeout once a restart has suspended scheduling.
	handoverFlushTimeout = 500 * time.Millisecond
	// storeTimeout limits recording a failed notification and reading a live run's output.
	storeTimeout = 2 * time.Second
)

// observerSet owns the notifier and the metrics server. It implements notify.Host.
type observerSet struct {
	*runner.Environment
	*acknowledger
	supervisor *proc.Manager
	daemon     *daemon
	service    *service.Service
	alerts     *notify.Notifier
	metrics    *metrics.Server

	commitMu      sync.Mutex
	mu            sync.Mutex
	pendingEvents []job.Event
}

// startObservers returns the runner's observers. Call done after the runner has ended.
func (d *daemon) startObservers() (started []runner.Observer, done func()) {
	o := &observerSet{Environment: d.runner.Environment, supervisor: d.runner.Processes, daemon: d}
	// A restart suspends the runner's process manager while hooks may still start, so hooks use a separate one.
	if hookProcesses, err := proc.NewManager(d.Home.File("alerts")); err == nil {
		hookProcesses.SetParent(d.link)
		o.supervisor = hookProcesses
	}
	o.service = service.New(d.config)
	o.acknowledger = &acknowledger{service: o.service, log: d.log}
	o.alerts = notify.New(o, notify.DefaultLimits())
	loads := func() []job.PoolLoad {
		loads, _ := d.runner.Pools()
		return loads
	}
	o.metrics = metrics.NewServer(d.config.Store, loads, func(detail string) { o.Record(0, detail) })
	d.flushAlerts = o.flushAlerts
	return []runner.Observer{o.alerts, o.metrics}, sync.OnceFunc(o.close)
}

// flushAlerts waits up to alertFlushTimeout for pending alerts. Jobs continue to fire meanwhile.
func (o *observerSet) flushAlerts() {
	ctx, cancel := context.WithTimeout(context.Background(), alertFlushTimeout)
	defer cancel()
	o.alerts.Settle(ctx)
}

func (o *observerSet) close() {
	timeout := alertFlushTimeout
	if o.daemon.successor.Load() != nil && o.daemon.stopping.Load() == nil {
		timeout = handoverFlushTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	o.metrics.Close()
	o.alerts.Close(ctx)
	o.commits.Wait()
	o.service.Close()
	if o.supervisor != o.daemon.runner.Processes {
		o.supervisor.Close()
	}
}

func (o *observerSet) Start(command proc.Command, done func(proc.Exit)) (*proc.Process, error) {
	return o.supervisor.Start(command, done)
}

func (o *observerSet) Oldest(ctx context.Context, id job.ID) (*job.Run, error) {
	jobs, err := o.service.Store.Load(ctx, []job.ID{id})
	if err != nil || jobs[0] == nil || len(jobs[0].Live) == 0 {
		return nil, err
	}
	return jobs[0].Live[0], nil
}

func (o *observerSet) Tail(ctx context.Context, run *job.Run, size int64) (tail []byte, err error) {
	if run.Output.Total == int64(len(run.Output.Inline)) && !run.Status.Live() {
		return run.Output.Inline, nil
	}
	// The output size of a live run is not stored, so its output is read from offset 0.
	request := service.OutputRequest{Run: run.ID}
	if run.Output.Size > size {
		request.Offset = run.Output.Total - size
	}
	// A live run may write output indefinitely.
	for deadline := time.Now().Add(storeTimeout); !run.Status.Live() || time.Now().Before(deadline); {
		chunk, err := service.ReadOutput.Call(ctx, o.service, request)
		if err != nil || chunk.Empty() {
			return tail, err
		}
		tail = append(append(tail, chunk.GapMarker()...), chunk.Data...)
		tail = tail[max(int64(len(tail))-size, 0):]
		request.Offset = chunk.Next
	}
	return tail, nil
}

// Record commits directly, since the runner may have ended. commitMu allows one commit at a time, so that many
// failed notifications do not delay the runner's commits.
func (o *observerSet) Record(id job.ID, detail string) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	log := o.daemon.log
	if jobs, err := o.service.Store.Load(ctx, []job.ID{id}); err == nil && jobs[0] != nil {
		log = log.With("job", jobs[0].Spec.Name)
	}
	log.Warn(detail)

	event := job.Event{Job: id, At: job.InstantOf(time.Now()), Kind: job.EventAlert, Detail: detail, Node: o.daemon.Node}
	o.mu.Lock()
	o.pendingEvents = append(o.pendingEvents, event)
	o.mu.Unlock()

	o.commitMu.Lock()
	defer o.commitMu.Unlock()
	o.mu.Lock()
	change := store.Change{Events: o.pendingEvents}
	o.pendingEvents = nil
	o.mu.Unlock()
	if change.Empty() {
		return
	}
	if err := o.service.Store.Commit(ctx, &change); err != nil {
		o.daemon.log.Error("cannot record a failed notification", "cause", err)
	}
}

// acknowledger deletes delivered alerts from the store. It commits directly, since hooks continue after the
// runner's loop has ended.
type acknowledger struct {
	service *service.Service
	log     *slog.Logger
	// commits tracks the commitPending goroutine. At most one runs at a time.
	commits sync.WaitGroup

	mu         sync.Mutex
	pending    []job.AlertKey
	committing bool
}

// Acknowledge implements notify.Host.
func (a *acknowledger) Acknowledge(key job.AlertKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = append(a.pending, key)
	if !a.committing {
		a.committing = true
		a.commits.Go(a.commitPending)
	}
}

func (a *acknowledger) commitPending() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.pending) > 0 {
		keys := a.pending
		a.pending = nil
		a.mu.Unlock()
		err := a.service.AcknowledgeAlerts(context.Background(), keys)
		a.mu.Lock()
		if err != nil {
			a.log.Error("cannot record that alerts were sent; they may be sent again", "cause", err)
			a.pending = append(keys, a.pending...) // The next Acknowledge retries them.
			break
		}
	}
	a.committing = false
}
