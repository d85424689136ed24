//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// scheduler is sched or a peer.
type scheduler struct {
	name  string
	start func([]task) (*instance, error)
}

// instance is a scheduler that is running.
type instance struct {
	pids []int
	// ready is the time from exec until scheduling starts, or zero if unknown.
	ready nanos
	// finish stops it and returns what its jobs printed.
	finish func() (string, error)
}

// schedScheduler returns sched on a new home.
func (l *harness) schedScheduler() scheduler {
	return scheduler{"sched", func(tasks []task) (*instance, error) {
		h, err := l.newHome()
		if err != nil {
			return nil, err
		}
		return h.schedule(tasks)
	}}
}

// scheduler is sched on this home.
func (h *home) scheduler() scheduler { return scheduler{"sched", h.schedule} }

func (h *home) schedule(tasks []task) (in *instance, err error) {
	var jobs []*job.Job
	if err := h.withStore(func(db *bolt.Store) error {
		jobs, err = addJobs(h.harness.ctx, db, tasks, time.Now())
		return err
	}); err != nil {
		return nil, err
	}
	in = &instance{finish: func() (string, error) { return h.recordedOutput(jobs) }}
	if in.ready, err = h.timeSched("start"); err == nil {
		in.pids, err = h.runnerPIDs()
	}
	return in, err
}

// recordedOutput stops the runner and reads the jobs' output from their history,
// so that only runs that were recorded count.
func (h *home) recordedOutput(jobs []*job.Job) (string, error) {
	if err := h.stop(); err != nil {
		return "", err
	}
	var output strings.Builder
	err := h.withStore(func(db *bolt.Store) error {
		for _, j := range jobs {
			runs, err := db.Runs(h.harness.ctx, store.RunQuery{Job: j.ID})
			if err != nil {
				return err
			}
			for _, run := range runs {
				if run.Status != job.OK {
					return fmt.Errorf("a run of %s is %s: %s", run.Job, run.Status, run.Reason)
				}
				if run, err = db.Run(h.harness.ctx, run.ID); err != nil {
					return err
				}
				output.Write(run.Output.Inline)
			}
		}
		return nil
	})
	return output.String(), err
}

// peer returns robfig/cron, which passes each command to the shell as cron does.
func (l *harness) peer() scheduler { return l.newRobfigScheduler("robfig") }

// noShellScheduler returns robfig/cron executing a program path without a shell. It is a baseline for the cost of starting a
// process.
func (l *harness) noShellScheduler() scheduler {
	return l.newRobfigScheduler("robfig, no shell", "-direct")
}

// peers returns the schedulers that sched is compared with.
func (l *harness) peers() []scheduler {
	if l.supercronic == "" {
		return []scheduler{l.peer()}
	}
	return []scheduler{l.peer(), {"supercronic", l.startSupercronic}}
}

func (l *harness) newRobfigScheduler(name string, flags ...string) scheduler {
	return scheduler{name, func(tasks []task) (*instance, error) {
		table, err := l.writeTable(tasks, "%s\t%s\n")
		if err != nil {
			return nil, err
		}
		defer table.Close()
		cmd := exec.Command(l.robfig, flags...)
		cmd.Stdin = table
		return l.startPeer(cmd, true)
	}}
}

func (l *harness) startSupercronic(tasks []task) (*instance, error) {
	table, err := l.writeTable(tasks, "%s * %s\n") // supercronic accepts a seconds field only with a year field.
	if err != nil {
		return nil, err
	}
	defer table.Close()
	return l.startPeer(exec.Command(l.supercronic, "-quiet", "-passthrough-logs", "-no-reap", table.Name()), false)
}

// writeTable returns a file with a line for each task, open at its start.
func (l *harness) writeTable(tasks []task, format string) (*os.File, error) {
	f, err := os.CreateTemp(l.dir, "table-")
	if err != nil {
		return nil, err
	}
	w := bufio.NewWriter(f)
	for _, t := range tasks {
		fmt.Fprintf(w, format, t.expr, t.command)
	}
	err = w.Flush()
	_, seekErr := f.Seek(0, io.SeekStart)
	return f, errors.Join(err, seekErr)
}

// startPeer gives the peer a session of its own, like sched's runner, and a
// file to print to, so that no reader competes with it for a core.
func (l *harness) startPeer(cmd *exec.Cmd, printsReady bool) (*instance, error) {
	path := l.dir + "/printed-" + strconv.FormatInt(time.Now().UnixNano(), 10)
	out, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = l.environment(), l.dir, out, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	startTime := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	end := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	l.addCleanup(end)
	in := &instance{pids: []int{cmd.Process.Pid}, finish: func() (string, error) {
		end()
		output, err := os.ReadFile(path)
		return strings.TrimPrefix(string(output), "ready\n"), err
	}}
	for printsReady && in.ready == 0 {
		if info, err := out.Stat(); err == nil && info.Size() > 0 {
			in.ready = since(startTime)
		} else if time.Since(startTime) > time.Minute || l.sleep(time.Millisecond) != nil {
			return nil, fmt.Errorf("%s did not report readiness", cmd.Path)
		}
	}
	return in, nil
}
