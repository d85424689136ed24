package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/initsystem"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/supervisor"
)

const (
	// startTimeout limits the wait for a runner that another process is starting.
	startTimeout = 30 * time.Second
	pollInterval = 5 * time.Millisecond
)

// getRunnerStatus returns the state reported by the runner of target, or rpc.ErrNotListening.
func getRunnerStatus(ctx context.Context, target home.Target) (service.State, error) {
	client := service.Client{Path: target.Home.Socket(), CheckHello: newStoreCheck(target)}
	defer client.Close()
	return service.Status.Call(ctx, &client, service.None{})
}

// Start starts a background runner, through the service manager if a unit is installed, and waits until it is
// scheduling. started is false if one was running. If a runner is stopping, Start waits for it to exit.
func Start(ctx context.Context, target home.Target) (state service.State, started bool, err error) {
	return start(ctx, target, startAlways)
}

// startPolicy selects when start launches a runner.
type startPolicy uint8

const (
	// startNever only connects to a running runner.
	startNever startPolicy = iota
	// startUnlessStopped launches a runner unless the stop file exists. It does not wait for a stopping runner,
	// which may be waiting for the job that runs this command.
	startUnlessStopped
	startAlways
)

var errStopping = errors.New("the runner is stopping; start it again with: sched start")

func start(ctx context.Context, target home.Target, policy startPolicy) (state service.State, started bool, err error) {
	dir := target.Home
	for deadline := time.Now().Add(startTimeout); ; {
		state, err = getRunnerStatus(ctx, target)
		pid, running := dir.Runner()
		backoff := machine.ReadBackoff(dir)
		switch {
		case (started || policy != startAlways) && dir.Stopped():
			return state, false, home.ErrStopped
		case err == nil && !state.Stopping:
			if policy == startAlways {
				os.Remove(dir.StopFile())
			}
			return state, started, nil
		case err == nil && policy != startAlways:
			return state, false, errStopping
		case err == nil:
			deadline = time.Now().Add(startTimeout)
		case !errors.Is(err, rpc.ErrNotListening):
			return state, false, err
		case backoff.CrashLoop && (started || policy != startAlways):
			return state, false, newCrashLoopError(dir, backoff)
		case backoff.CrashLoop:
			os.Remove(dir.StopFile())
			if err := endBackoff(ctx, dir, backoff); err != nil {
				return state, false, err
			}
			started = true
		case !running && policy == startNever:
			return state, false, rpc.ErrNotListening
		case !running && !started:
			err := launch(ctx, target, policy)
			started = err == nil
			if !started && !errors.Is(err, home.ErrAlreadyRunning) {
				return state, false, err
			}
			continue
		case running && time.Now().After(deadline):
			return state, false, newNotListeningError(dir, pid)
		case time.Now().After(deadline):
			return state, false, fmt.Errorf("the runner did not start within %s; see %s, or the service's log", startTimeout, dir.Log())
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return state, false, err
		}
	}
}

func launch(ctx context.Context, target home.Target, policy startPolicy) error {
	if err := target.Home.Prepare(); err != nil {
		return err
	}
	if policy == startAlways {
		os.Remove(target.Home.StopFile())
	}
	if err := target.SaveStoreURL(); err != nil {
		return err
	}
	if installed := initsystem.Installed(string(target.Home)); installed != nil {
		return installed.Start(ctx)
	}
	return startDetached(target)
}

// AutostartResult is the state of the runner after Autostart.
type AutostartResult uint8

// No job fires after KeptStopped or Disabled.
const (
	// WasRunning means that this home or another node has a runner.
	WasRunning AutostartResult = iota
	Started
	// KeptStopped means that "sched stop" stopped the runner.
	KeptStopped
	// Disabled means that SCHED_AUTOSTART=0.
	Disabled
)

// Autostart starts a runner unless one is running or the user has disabled autostart. With a shared store it
// starts none while another node is alive.
func Autostart(ctx context.Context, target home.Target, getenv func(string) string) (AutostartResult, error) {
	if target.Shared() {
		conn := Connect(target)
		defer conn.Close()
		state, err := service.Status.Call(ctx, conn, service.None{})
		if err != nil || state.LiveNodes > 1 || state.LiveNodes == 1 && !state.Stopping {
			return WasRunning, err
		}
	}
	policy := startUnlessStopped
	if slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(getenv("SCHED_AUTOSTART")))) {
		policy = startNever
	}
	switch _, started, err := start(ctx, target, policy); {
	case errors.Is(err, rpc.ErrNotListening):
		return Disabled, nil
	case errors.Is(err, home.ErrStopped):
		return KeptStopped, nil
	case started:
		return Started, nil
	default:
		return WasRunning, err
	}
}

func newCrashLoopError(dir home.Dir, backoff service.Supervision) error {
	return fmt.Errorf("the scheduler is in a crash loop (%s); see %s or the service's log, then run: sched start",
		backoff.LastCrashCause, dir.Log())
}

// endBackoff signals the supervisor and waits until the backoff has ended.
func endBackoff(ctx context.Context, dir home.Dir, backoff service.Supervision) error {
	if backoff.SupervisorPID <= 0 {
		return newCrashLoopError(dir, backoff) // It is in another PID namespace.
	}
	if err := syscall.Kill(backoff.SupervisorPID, supervisor.SignalEndBackoff); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("cannot signal the supervisor (pid %d): %w", backoff.SupervisorPID, err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for machine.ReadBackoff(dir) == backoff {
		if sleep(ctx, pollInterval) != nil {
			return newCrashLoopError(dir, backoff)
		}
	}
	return nil
}

// InterruptBackoff starts the scheduler now if its supervisor is backing off. Only a scheduler can commit the
// results that the supervisor holds, so a command that ends runs calls this first.
func InterruptBackoff(ctx context.Context, target home.Target) {
	if machine.ReadBackoff(target.Home).CrashLoop {
		_, _, _ = Start(ctx, target) // if it crashes again, the command works without it
	}
}
