// Package notify reports run results asynchronously by hook command, HTTP ping or mail.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/runner/proc"
)

// Host is the runner's interface for alerts. Its methods are called from the queues' goroutines.
type Host interface {
	// Command returns the command of run, with its user, directory and environment.
	Command(spec *job.Spec, run *job.Run) (proc.Command, error)
	// Start is proc.Manager.Start.
	Start(command proc.Command, done func(proc.Exit)) (*proc.Process, error)
	// Oldest returns the job's oldest unfinished run, or nil.
	Oldest(ctx context.Context, id job.ID) (*job.Run, error)
	// Tail returns the retained part of the last size bytes of the output of run.
	Tail(ctx context.Context, run *job.Run, size int64) ([]byte, error)
	// Record stores an event about a slow or failed alert. id is zero if the event is not specific to a job.
	Record(id job.ID, detail string)
	// Acknowledge deletes a stored alert that has been sent. It must not block.
	Acknowledge(key job.AlertKey)
}

// Limits holds the timeouts of alerts.
type Limits struct {
	// Slow is the duration above which a successful alert is recorded.
	Slow time.Duration
	// Process is the timeout of a hook or sendmail. KillAfter is the delay from SIGTERM to SIGKILL.
	Process, KillAfter time.Duration
	// Ping is the timeout of a ping including retries. Retry is the delay between them.
	Ping, Retry time.Duration
}

// DefaultLimits returns the limits that docs/alerts.md states.
func DefaultLimits() Limits {
	return Limits{Slow: 5 * time.Second, Process: 30 * time.Second, KillAfter: time.Second, Ping: 10 * time.Second, Retry: time.Second}
}

// Notifier sends the alerts of one runner.
type Notifier struct {
	host     Host
	limits   Limits
	settings atomic.Pointer[job.Settings]
	pinger   *pinger
	// Each kind has its own queue, so that an unresponsive mail server blocks no hook.
	hooks, pings, mails *queue
}

// New returns a notifier, which the caller must Close.
func New(host Host, limits Limits) *Notifier {
	n := &Notifier{
		host: host, limits: limits, pinger: newPinger(limits.Retry),
		hooks: newQueue("hook", 16, host.Record),
		pings: newQueue("ping", 64, host.Record),
		mails: newQueue("mail", 4, host.Record),
	}
	n.settings.Store(&job.Settings{})
	return n
}

// Configure applies the on-failure setting of catalog.
func (n *Notifier) Configure(catalog *job.Catalog) { n.settings.Store(new(catalog.Settings)) }

// Started queues the start ping of run.
func (n *Notifier) Started(spec *job.Spec, run job.Run) {
	// The monitor treats all attempts of a fire as one execution.
	if spec.Ping != "" && run.Attempt == 1 {
		n.enqueuePing(spec.Ping, new(run), pingStart, nil)
	}
}

// HandleEvent queues the alerts for a finished run or a due time that did not run. It retains the pointers in
// event.
func (n *Notifier) HandleEvent(event job.RunEvent) {
	spec, run := event.Spec, event.Run
	delivery := n.newDelivery(&event)
	defer delivery.release()
	if option, line := n.selectHook(event); line != "" {
		n.enqueue(n.hooks, option, run, n.limits.Process, delivery, func(ctx context.Context, worker string) error {
			return n.runHook(ctx, worker, line, event)
		})
	}
	if signal, due := selectResultSignal(event); due && spec.Ping != "" {
		n.enqueuePing(spec.Ping, run, signal, delivery)
	}
	// As in cron, mail is sent only for a run with output.
	if !event.AlertOnly && run.Output.Total > 0 && len(spec.Recipients()) > 0 {
		n.enqueue(n.mails, "mail", run, n.limits.Process, nil, func(ctx context.Context, worker string) error {
			return n.sendMail(ctx, worker, spec, run)
		})
	}
}

func (n *Notifier) selectHook(event job.RunEvent) (option, line string) {
	switch event.Alert {
	case job.AlertFailure, job.AlertStuck:
		return "on-failure", cmp.Or(event.Spec.OnFailure, n.settings.Load().OnFailure)
	case job.AlertRecovery:
		return "on-recovery", event.Spec.OnRecovery
	}
	return "", ""
}

func (n *Notifier) enqueuePing(address string, run *job.Run, signal pingSignal, delivery *delivery) {
	n.enqueue(n.pings, signal.String(), run, n.limits.Ping, delivery, func(ctx context.Context, _ string) error {
		return n.pinger.send(ctx, address, signal)
	})
}

// enqueue queues an alert about a run, to be recorded if it is slow or fails.
func (n *Notifier) enqueue(q *queue, description string, run *job.Run, timeout time.Duration, delivery *delivery, send func(context.Context, string) error) {
	delivery.retain()
	q.add(run.JobID, func(ctx context.Context, worker string) {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", text.FormatDuration(timeout)))
		defer cancel()
		began := time.Now()
		err := send(ctx, worker)
		// An alert canceled by shutdown remains stored, and the next runner sends it.
		if err == nil || q.ctx.Err() == nil {
			delivery.release()
		}
		if err != nil {
			n.host.Record(run.JobID, fmt.Sprintf("%s for run %d failed: %v", description, run.ID, err))
		} else if took := time.Since(began); took > n.limits.Slow {
			n.host.Record(run.JobID, fmt.Sprintf("%s for run %d was slow: it took %s", description, run.ID, text.FormatDuration(took)))
		}
	})
}

// Settle waits until no alert is pending, or ctx is done.
func (n *Notifier) Settle(ctx context.Context) {
	for ctx.Err() == nil && (n.hooks.isBusy() || n.pings.isBusy() || n.mails.isBusy()) {
		time.Sleep(10 * time.Millisecond)
	}
}

// Close sends pending alerts until ctx is done, then cancels and records the rest. The Host must still be usable.
func (n *Notifier) Close(ctx context.Context) {
	queues := []*queue{n.hooks, n.pings, n.mails}
	for _, q := range queues {
		defer context.AfterFunc(ctx, q.cancelTasks)()
	}
	for _, q := range queues {
		q.close()
	}
	n.pinger.client.CloseIdleConnections()
}
