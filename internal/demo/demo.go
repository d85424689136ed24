// Package demo runs sample jobs in a temporary home, for display in the dashboard.
package demo

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/service"
)

// Demo is a temporary home with a running runner.
type Demo struct {
	Target home.Target

	cleanupProcess *exec.Cmd
	// cleanupStdin is the write end of cleanupProcess's stdin. The kernel closes it when this process exits.
	cleanupStdin io.Closer
}

// Start creates the home and starts its runner. The caller must call Close.
func Start(ctx context.Context) (*Demo, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(temp, "sched-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Target: home.Target{Home: home.Dir(dir)}}
	if err := d.startCleanupProcess(); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if _, _, err = client.Start(ctx, d.Target); err == nil {
		conn := client.Connect(d.Target)
		defer conn.Close()
		err = populate(ctx, conn, dir)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// startCleanupProcess starts a shell that stops the runner and deletes the home if this process is killed.
func (d *Demo) startCleanupProcess() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	const script = `read -r _; [ -d "$2" ] && "$1" stop --now --home "$2" && rm -rf "$2"; exit 0`
	d.cleanupProcess = exec.Command("/bin/sh", "-c", script, "sh", binary, string(d.Target.Home))
	d.cleanupProcess.Env, d.cleanupProcess.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setsid: true}
	if d.cleanupStdin, err = d.cleanupProcess.StdinPipe(); err != nil {
		return err
	}
	return d.cleanupProcess.Start()
}

// Close stops the runner and its jobs, and deletes the home.
func (d *Demo) Close() error {
	var noWait time.Duration
	_, err := client.Stop(context.Background(), d.Target, service.StopRequest{Await: &noWait})
	if err == nil {
		err = os.RemoveAll(string(d.Target.Home))
	}
	d.cleanupStdin.Close()
	return errors.Join(err, d.cleanupProcess.Wait())
}
