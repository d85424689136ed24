package client

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/supervisor"
)

// exitTimeout limits the wait for the process to exit after it releases the lock. An unreaped zombie never disappears.
const exitTimeout = 100 * time.Millisecond

// Stop stops the runner of target, disables autostart and waits for the runner to exit. stopped is false if none
// was running. Called from one of that runner's jobs, Stop does not wait, since that would deadlock.
func Stop(ctx context.Context, target home.Target, request service.StopRequest) (stopped bool, err error) {
	dir := target.Home
	if err := dir.Prepare(); err != nil {
		return false, err
	}
	// Stop the runner even if the stop file cannot be written.
	stopFileErr := dir.WriteStopFile(request.Await)
	pid, running := dir.Runner()
	if !running {
		return false, stopFileErr
	}
	if err := requestStop(ctx, dir, pid, request); err != nil {
		return false, err
	}
	if os.Getenv("SCHED_RUN") != "" && os.Getenv("SCHED_HOME") == string(dir) {
		return true, stopFileErr
	}
	for holder, held := dir.Runner(); held && holder == pid; holder, held = dir.Runner() {
		if err := sleep(ctx, pollInterval); err != nil {
			return false, err
		}
	}
	for deadline := time.Now().Add(exitTimeout); pid > 0 && syscall.Kill(pid, 0) == nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return true, stopFileErr
}

func requestStop(ctx context.Context, dir home.Dir, pid int, request service.StopRequest) error {
	client := service.Client{Path: dir.Socket()}
	defer client.Close()
	_, err := service.StopRunner.Call(ctx, &client, request)
	if err == nil {
		return nil
	}
	// The socket is missing or unresponsive. Signal pid if it still holds the lock.
	switch holder, running := dir.Runner(); {
	case !running:
		return nil
	case holder != pid || pid <= 0 || ctx.Err() != nil:
		return err
	}
	signal := supervisor.SignalReadStop
	if !dir.Stopped() {
		signal = syscall.SIGTERM
	}
	if err = errors.Join(syscall.Kill(pid, signal), syscall.Kill(pid, syscall.SIGCONT)); errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}
