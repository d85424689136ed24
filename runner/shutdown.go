package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
)

// maxFinalAttempts is the maximum number of commit attempts at shutdown.
const maxFinalAttempts = 8

// finalRetryTimeout limits those attempts once the results are saved in PendingFile.
const finalRetryTimeout = 2 * time.Second

// ErrHandedOver is returned by Run after Handover.
var ErrHandedOver = errors.New("the runner has handed over")

// shutdownMode is the kind of shutdown in progress.
type shutdownMode uint8

const (
	shutdownNone shutdownMode = iota
	shutdownStop
	shutdownHandover
)

// Stop disables new starts; Run returns when all runs have finished. Runs are terminated after await, or after
// their pool's await if it is nil. A second Stop can shorten the timeout. Stop is ignored once a handover has
// begun; the caller must then stop the successor.
func (r *Runner) Stop(await *time.Duration) {
	r.mu.Lock()
	r.Node.Draining = true
	r.mu.Unlock()
	r.post(func() {
		if r.shutdown == shutdownHandover {
			return
		}
		r.beginShutdown(shutdownStop)
		for _, t := range r.tasks {
			wait := r.catalog.Settings.Await
			if pool, ok := r.catalog.Pools[t.run.Pool]; ok && pool.Await >= 0 {
				wait = pool.Await
			}
			if await != nil {
				wait = *await
			}
			t.addTimer(wait, func() { t.stop(job.ReasonRunnerStopped) })
		}
	})
}

// Handover makes Run return immediately. The successor adopts the runs, with their exit codes and output.
func (r *Runner) Handover() error {
	node, storeErr := r.Status()
	switch {
	case node.Draining:
		return errors.New("the runner is stopping; start it after it has stopped")
	case storeErr != nil:
		return fmt.Errorf("the runner cannot use its store (%w), so its successor could not start; "+
			"fix that first, or run: sched stop && sched start", storeErr)
	}
	r.post(func() {
		if r.shutdown == shutdownNone {
			r.beginShutdown(shutdownHandover)
		}
	})
	return nil
}

func (r *Runner) beginShutdown(mode shutdownMode) {
	r.shutdown = mode
	r.engine.Drain()
	r.cluster.announceDraining()
	r.cancelUnstarted()
}

// tryShutdown completes a requested shutdown if possible, and reports whether it did.
func (r *Runner) tryShutdown(ctx context.Context) (done bool, err error) {
	switch {
	case r.shutdown == shutdownHandover:
		r.launcher.close()
		r.Processes.Freeze()
		for _, t := range r.tasks {
			t.writer.Flush()
		}
		// Hand over even if results were lost, because the live runs need a successor.
		if err := r.commitFinalResults(ctx, "restart"); err != nil {
			r.Log.Error("handing over", "cause", err)
		}
		return true, ErrHandedOver
	case r.shutdown == shutdownStop && r.allTasksReported():
		return true, r.commitFinalResults(ctx, "")
	}
	return false, nil
}

// allTasksReported reports whether the engine has received the outcome of every task.
func (r *Runner) allTasksReported() bool {
	for _, t := range r.tasks {
		if !t.reported {
			return false
		}
	}
	return true
}

// commitFinalResults commits the remaining results and the stop event. If that fails, it saves them in
// PendingFile.
func (r *Runner) commitFinalResults(ctx context.Context, detail string) error {
	r.recordEvent(job.Event{Kind: job.EventStopped, Detail: detail})
	var saveErr error
	var deadline time.Time
	for r.failureCount = 0; len(r.events) > 0 && r.failureCount < maxFinalAttempts; {
		// Saving precedes the retries, during which a service manager may time out and kill the process.
		if r.retryAt != 0 && deadline.IsZero() {
			saveErr, deadline = r.savePending(), time.Now().Add(finalRetryTimeout)
		} else if r.retryAt != 0 && saveErr == nil && time.Now().After(deadline) {
			break
		}
		if r.retryAt != 0 {
			time.Sleep(r.retryAt.Sub(r.now()))
		}
		r.runRound(ctx)
	}
	if len(r.events) == 0 {
		return nil
	}
	// The last rounds may have received further results.
	saveErr = r.savePending()
	_, storeErr := r.Status()
	switch {
	case r.engine.PendingReportCount() == 0:
	case saveErr != nil:
		return fmt.Errorf("the last results could not be stored (%w) or saved in the home (%w), and will show as interrupted",
			storeErr, saveErr)
	default:
		r.Log.Warn("the last results are saved in the home, and the next start commits them", "file", r.PendingFile, "cause", storeErr)
	}
	return nil
}
