package daemon

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/supervisor"
)

// stopFileSignal requests the stop described in the stop file. Unlike SIGTERM, it carries a timeout and is idempotent.
const stopFileSignal = supervisor.SignalReadStop

// duplicateSignalWindow is the time within which a signal to each process counts
// as one. A terminal, pkill and a service manager signal both.
const duplicateSignalWindow = time.Second

type receivedSignal struct {
	signal os.Signal
	// forwarded is true if the supervisor received the signal.
	forwarded bool
	at        time.Time
}

func (d *daemon) notifySignals() {
	signal.Notify(d.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, stopFileSignal)
}

// handleSignals handles signals until ended yields the runner's result.
func (d *daemon) handleSignals(ctx context.Context, svc *service.Service, ended <-chan error) error {
	for cancelled := ctx.Done(); ; {
		select {
		case err := <-ended:
			return err
		case <-cancelled:
			cancelled = nil
			d.stop("cancelled", service.StopRequest{})
		case received := <-d.signals:
			d.handleSignal(ctx, svc, received, false)
		case <-d.link.Readable():
			for _, received := range d.link.ReceiveSignals() {
				d.handleSignal(ctx, svc, received, true)
			}
		}
	}
}

func (d *daemon) handleSignal(ctx context.Context, svc *service.Service, received os.Signal, forwarded bool) {
	if received != syscall.SIGHUP {
		d.handleStopSignal(received, forwarded)
	} else if len(d.JobsFiles) > 0 {
		if err := loadJobsFiles(ctx, svc, d.JobsFiles, d.log); err != nil {
			d.log.Error("keeping the old jobs", "cause", err)
		}
	}
}

// isDuplicate reports whether current is the other process's copy of the last signal.
func (d *daemon) isDuplicate(current receivedSignal) bool {
	last := d.unpaired
	d.unpaired = current
	if last.signal != current.signal || last.forwarded == current.forwarded || current.at.Sub(last.at) > duplicateSignalWindow {
		return false
	}
	d.unpaired = receivedSignal{}
	return true
}

func (d *daemon) handleStopSignal(received os.Signal, forwarded bool) {
	switch {
	case received == stopFileSignal:
		if timeout, found := d.Home.ReadStopFile(); found {
			d.stop("sched stop", service.StopRequest{Await: timeout})
		}
	case d.isDuplicate(receivedSignal{received, forwarded, time.Now()}):
	case d.signalled: // The first signal waits for running jobs. The second kills them.
		d.stop(received.String(), service.StopRequest{Await: new(time.Duration)})
	default:
		d.signalled = true
		d.link.ReportSignalled()
		d.stop(received.String(), service.StopRequest{})
	}
}

func (d *daemon) stop(cause string, request service.StopRequest) {
	d.log.Info("stopping", "cause", cause)
	if request.Await != nil {
		d.stopping.Store(&request)
	} else {
		d.stopping.CompareAndSwap(nil, &request)
	}
	d.link.ReportStopping(home.FormatStopTimeout(d.stopping.Load().Await))
	d.runner.Stop(request.Await)
}

// saveStopForExec passes a stop request that arrived during a restart to the next program, which is the only one
// that can still wait for the runs.
func (d *daemon) saveStopForExec() {
	// SIGHUP would kill the next program before it installs its handlers, and it reloads JobsFiles anyway.
	signal.Ignore(syscall.SIGHUP)
	for len(d.signals) > 0 {
		if received := <-d.signals; received != syscall.SIGHUP {
			d.handleStopSignal(received, false)
		}
	}
	if request := d.stopping.Load(); request != nil {
		os.Setenv(stopVariable, home.FormatStopTimeout(request.Await))
	}
}

// takeInheritedStop returns and unsets the request that saveStopForExec stored, or returns nil.
func takeInheritedStop() *service.StopRequest {
	text, found := os.LookupEnv(stopVariable)
	if !found {
		return nil
	}
	os.Unsetenv(stopVariable)
	return &service.StopRequest{Await: home.ParseStopTimeout(text)}
}
