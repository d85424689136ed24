package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/supervisor"
)

// runSupervisor is the process that the user or the service manager started. It forks runScheduler.
func (d *daemon) runSupervisor(ctx context.Context) (err error) {
	config := supervisor.Config{FIFODir: d.Home.FIFODir(), Log: d.log, Signals: supervisor.NotifySignals()}
	if request := takeInheritedStop(); request != nil {
		config.Stop = new(home.FormatStopTimeout(request.Await))
	}
	config.ReportStart = func(error) {}
	if home.IsDetached() && os.Getenv(instanceVariable) == "" {
		config.ReportStart = newReadinessReporter(os.NewFile(3, "readiness"))
	}
	defer func() {
		if err != nil {
			config.ReportStart(err)
		}
	}()

	if os.Getenv(instanceVariable) == "" {
		if err := d.resolveIdentity(); err != nil {
			return err
		}
	}
	if d.instance, err = acquireInstanceLock(d.Home, home.IsDetached()); err != nil {
		return err
	}
	defer d.instance.release()
	config.Home, config.Resumed = d.instance, d.instance.resumed
	return supervisor.Run(ctx, config)
}

// newReadinessReporter returns a function whose first call writes home.ReadyMessage or its error to pipe and closes pipe.
func newReadinessReporter(pipe *os.File) func(error) {
	syscall.CloseOnExec(int(pipe.Fd()))
	var once sync.Once
	return func(err error) {
		message := home.ReadyMessage
		if err != nil {
			message = err.Error()
		}
		once.Do(func() {
			_, _ = pipe.WriteString(message) // The command may have exited.
			pipe.Close()
		})
	}
}

// ReadStop implements supervisor.Home.
func (l *instanceLock) ReadStop() (string, bool) {
	timeout, found := l.dir.ReadStopFile()
	return home.FormatStopTimeout(timeout), found
}

// BeginBackoff implements supervisor.Home.
func (l *instanceLock) BeginBackoff(crashes supervisor.Crashes) {
	os.Remove(l.dir.SuccessorFile())
	// On a full disk, commands see the backoff without its details.
	if encoded, err := json.Marshal(crashes); err == nil {
		_ = os.WriteFile(l.dir.CrashFile(), encoded, 0o600)
	}
	_ = home.SetLock(l.file, home.BackoffLock, syscall.F_WRLCK) // Only the holder of RunnerLock acquires it.
	l.closeSocket()
}

// EndBackoff implements supervisor.Home.
func (l *instanceLock) EndBackoff() (binary string, err error) {
	if l.IsLost() {
		return "", errors.New("the home or its lock was deleted")
	}
	if err := l.openSocket(); err != nil {
		return "", err
	}
	successor, _ := os.ReadFile(l.dir.SuccessorFile())
	os.Remove(l.dir.SuccessorFile())
	err = home.SetLock(l.file, home.BackoffLock, syscall.F_UNLCK)
	os.Remove(l.dir.CrashFile())
	return string(successor), err
}
