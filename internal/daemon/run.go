// Package daemon is the runner process. It wires the store, the runner, the service and its socket
// together under a supervisor, and handles signals and restarts.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/supervisor"
	"github.com/sched/sched/internal/version"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store/bolt"
)

// Options configures Run.
type Options struct {
	home.Target
	home.Identity
	// JobsFiles are TOML files or crontabs to load now, and again on SIGHUP.
	JobsFiles []string
	// InheritEnv passes the runner's environment variables to runs.
	InheritEnv bool
	// Echo, if not nil, receives the output of runs, each line prefixed with the job name.
	Echo io.Writer
	// Log receives the runner's log messages.
	Log io.Writer
}

// daemon is the state of either runner process. The supervisor uses only Options, log and instance.
type daemon struct {
	Options
	// configuredIdentity is Identity before Node defaults to the host name.
	configuredIdentity home.Identity
	log                *slog.Logger
	instance           *instanceLock
	link               *supervisor.Link
	signals            chan os.Signal
	// config is the service configuration, with a nil Runner.
	config service.Config
	runner *runner.Runner
	// flushAlerts waits for pending alerts before a restart.
	flushAlerts func()
	// successor is the path of the binary that a restart requested.
	successor atomic.Pointer[string]
	// restartError is the error that left a process on the old binary in the last restart.
	restartError string
	// stopping is the pending stop request. signalled is true once a signal has requested a stop.
	stopping  atomic.Pointer[service.StopRequest]
	signalled bool
	// unpaired is the last SIGTERM or SIGINT that only one of the two processes has received.
	unpaired receivedSignal
}

// Run runs the supervisor or the scheduling process until a command, a signal or the cancellation of ctx stops it.
// On a restart it executes another program and does not return.
func Run(ctx context.Context, options Options) (err error) {
	d := &daemon{Options: options}
	// A closed log pipe must not terminate the runner.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if home.IsDetached() || isSameFile(os.Stderr, d.Home.Log()) { // launchd redirects to that file too.
		d.Log = &rotatingLog{file: os.Stderr, path: d.Home.Log()}
	}
	d.log = slog.New(slog.NewTextHandler(d.Log, nil))
	if d.link, err = supervisor.Connect(); err != nil {
		return err
	}
	if d.link == nil {
		return d.runSupervisor(ctx)
	}
	err = d.runScheduler(ctx)
	d.link.ReportExit(err) // Not deferred: a panic is a crash.
	return err
}

// resolveIdentity sets d.Identity. A background runner reuses the saved identity. A foreground runner uses only
// its flags.
func (d *daemon) resolveIdentity() (err error) {
	var last home.Identity
	if home.IsDetached() {
		if last, err = d.Home.Identity(); err != nil {
			return err
		}
	}
	if d.configuredIdentity, err = d.Merge(last); err != nil {
		return err
	}
	d.Identity = d.configuredIdentity
	if d.Node == "" {
		d.Node, err = os.Hostname()
	}
	return err
}

// runScheduler is the main loop of the scheduling process.
func (d *daemon) runScheduler(ctx context.Context) (err error) {
	d.signals = make(chan os.Signal, 8)
	d.notifySignals()
	defer signal.Stop(d.signals)
	d.stopping.Store(takeInheritedStop())
	if d.link.Stop != nil {
		d.stopping.Store(&service.StopRequest{Await: home.ParseStopTimeout(*d.link.Stop)})
		d.signalled = d.link.Signalled
	}
	if err := d.resolveIdentity(); err != nil {
		return err
	}
	if d.instance, err = joinInstanceLock(d.Home, d.link.Resumed); err != nil {
		return err
	}
	defer releaseMemoryWhenIdle()()
	for {
		if d.instance.resumed {
			d.Store = "" // Use the saved URL, which may have a new password.
		}
		switch err := d.serve(ctx); {
		case errors.Is(err, runner.ErrHandedOver):
			d.execSuccessor()
		case err == nil && d.stopping.Load() == nil && d.instance.IsLost():
			return fmt.Errorf("the home %s or its lock was deleted or replaced", d.Home)
		default:
			return err
		}
	}
}

// execSuccessor executes d.successor. If that fails, it prepares this program to adopt the runs again.
func (d *daemon) execSuccessor() {
	binary := *d.successor.Swap(nil)
	d.log.Info("restarting", "binary", binary)
	d.saveStopForExec()
	args, env := d.instance.PrepareExec(true)
	err := syscall.Exec(binary, args, append(env, d.link.PrepareExec(binary)))
	d.restartError = fmt.Sprintf("cannot execute %s: %v", binary, err)
	d.log.Error("continuing with the old binary", "cause", d.restartError)
	os.Unsetenv(stopVariable)
	d.notifySignals()
	d.runner.Processes.Close()
	_ = d.instance.listener.SetDeadline(time.Time{}) // Closing the server has set one.
	d.instance.resumed = true
}

// serve opens the store, then schedules jobs and serves requests until the runner ends.
func (d *daemon) serve(ctx context.Context) error {
	opened, err := d.Open(ctx, home.LockTimeout)
	if err != nil {
		return err
	}
	defer opened.Close()
	d.config = machine.NewServiceConfig(d.Target, opened)
	d.config.Command = machine.NewCommandBuilder(d.Target, d.InheritEnv)
	if err := d.prepareStore(ctx); err != nil {
		return err
	}
	processes, err := proc.NewManager(d.Home.FIFODir())
	if err != nil {
		return err
	}
	processes.SetParent(d.link)
	processes.UseCgroups()
	config := runner.Config{
		Store: opened, Output: d.config.Output, Processes: processes, Environment: machine.NewEnvironment(d.Target, d.InheritEnv), Log: d.log,
		Clock: runner.SystemClock(), Node: job.Node{Name: d.Node, Labels: d.Labels, Version: version.String()},
		Lease: d.Lease, PendingFile: d.PendingFile(), Resumed: d.instance.resumed, LockLost: d.instance.IsLost,
	}
	if d.Echo != nil {
		echo := newEcho(d.Echo)
		defer echo.close()
		config.Echo = echo.newWriter
	}
	if d.runner, err = runner.New(ctx, config); err == nil {
		err = d.schedule(ctx)
	}
	if !errors.Is(err, runner.ErrHandedOver) {
		processes.Close()
	}
	return err
}

// prepareStore migrates the store, recovers the journal and loads JobsFiles before the first fire.
func (d *daemon) prepareStore(ctx context.Context) error {
	if err := d.migrateSharedStore(ctx); err != nil {
		return err
	}
	if file, ok := d.config.Store.(*bolt.Store); ok {
		if err := prepareDatabase(ctx, file, d.log); err != nil {
			return err
		}
	}
	if err := d.SaveStoreURL(); err != nil {
		return err
	}
	svc := service.New(d.config)
	defer svc.Close()
	if err := svc.Recover(ctx); err != nil {
		d.log.Error("cannot finish an interrupted change", "cause", err)
	}
	if d.instance.resumed {
		d.JobsFiles = slices.DeleteFunc(d.JobsFiles, isPipe) // A pipe that has been read would now declare no jobs.
	}
	if len(d.JobsFiles) == 0 {
		return nil
	}
	err := loadJobsFiles(ctx, svc, d.JobsFiles, d.log)
	if err != nil && d.instance.resumed {
		d.log.Error("keeping the old jobs", "cause", err)
		return nil
	}
	return err
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

func (d *daemon) schedule(ctx context.Context) error {
	ended := make(chan error, 1)
	observers, closeObservers := d.startObservers()
	defer closeObservers()
	go func() { ended <- d.runner.Run(context.WithoutCancel(ctx), observers...) }()
	select {
	case err := <-ended:
		return err
	case <-d.runner.Ready():
	}
	if request := d.stopping.Load(); request != nil {
		d.stop("requested before the restart", *request)
	}
	if err := d.link.UpgradeSupervisor(); err != nil {
		d.restartError = err.Error()
		d.log.Error("the supervisor continues with the old binary", "cause", err)
	}
	config := d.config
	config.Runner = runnerHost{d.runner, d}
	svc := service.New(config)
	defer rpc.Serve(d.instance.listener, svc, rpc.Hello{Version: version.String(), Store: config.StoreName}).Close()
	defer svc.Close()
	defer closeObservers() // before the server closes, since a hook may call sched
	d.log.Info("scheduling", "pid", os.Getpid(), "version", version.String(), "node", d.Node, "store", config.StoreName)
	if err := d.Home.SaveIdentity(d.configuredIdentity); err != nil {
		d.log.Warn("cannot save the node name and labels", "cause", err)
	}
	d.link.ReportReady()
	defer d.followZoneData(ctx, svc)()
	defer watchHome(d.Home, func() {
		if d.instance.IsLost() {
			time.Sleep(time.Second) // A stop may write to the home, which would make a running rm -r fail.
			d.runner.Sync(ctx)      // This wakes the runner, which then detects the lost lock.
		}
	})()
	return d.handleSignals(ctx, svc, ended)
}
