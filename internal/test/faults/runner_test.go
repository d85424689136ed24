//go:build linux

package faults

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sched/sched/internal/supervisor"
	"github.com/sched/sched/internal/test/wait"
)

// runner is a "sched daemon" process that the test started.
type runner struct {
	// Process is the one that status reports: the scheduling process.
	*os.Process
	supervisor *os.Process
	s          *fixture
	ended      chan struct{}
}

// spawnRunner starts a runner and does not wait for it.
func (s *fixture) spawnRunner() *runner {
	log := must(os.OpenFile(s.path("runner.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	cmd := s.newCommand(context.Background(), "daemon")
	cmd.Stdout, cmd.Stderr = log, log
	s.requireNoError(cmd.Start())
	r := &runner{supervisor: cmd.Process, s: s, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(r.ended)
	}()
	return r
}

// startRunner starts a runner, waits until it responds, and stops it at the end of the test.
func (s *fixture) startRunner() *runner {
	s.Helper()
	r := s.spawnRunner()
	s.Cleanup(func() {
		if r.isAlive() {
			_ = r.supervisor.Signal(syscall.SIGCONT)
			if r.Process != nil {
				_ = r.Signal(syscall.SIGCONT)
			}
			s.trySched("stop", "--now")
			r.crash()
		}
		if log := s.readLines("runner.log"); s.Failed() {
			s.Logf("the runner's log ends with:\n%.20000s", strings.Join(log[max(0, len(log)-100):], "\n"))
		}
	})
	r.waitForScheduler()
	return r
}

// waitForScheduler sets r.Process to the scheduling process, once one other than the last answers.
func (r *runner) waitForScheduler() {
	r.s.Helper()
	wait.Until(r.s, "the runner answers", func() bool {
		state := r.s.readStatus()
		// The previous release has one process.
		if !state.Running || cmp.Or(state.SupervisorPID, state.PID) != r.supervisor.Pid || r.Process != nil && state.PID == r.Pid {
			return !r.isAlive()
		}
		r.Process = must(os.FindProcess(state.PID))
		return true
	})
	r.requireAlive()
}

// crashScheduler kills the scheduling process, and waits for the next.
func (r *runner) crashScheduler() {
	r.s.Helper()
	r.s.requireNoError(r.Kill())
	r.waitForScheduler()
}

// endBackoff sends the signal that "sched start" sends, without waiting.
func (r *runner) endBackoff() { r.s.requireNoError(r.supervisor.Signal(supervisor.SignalEndBackoff)) }

// findScheduler returns the pid of the scheduling process even while it is starting, or 0.
func (r *runner) findScheduler() int {
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.supervisor.Pid))) {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); string(args) == r.s.binary+"\x00daemon\x00" && isMultithreaded(child) {
				return must(strconv.Atoi(child))
			}
		}
	}
	return 0
}

// isMultithreaded distinguishes the scheduling process from an orphaned fork of its predecessor, which has the
// same arguments until it executes its job.
func isMultithreaded(pid string) bool {
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	return len(threads) > 1
}

// hasExited is true for a zombie too.
func hasExited(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return err != nil
}

// startBackgroundRunner runs "sched start", and stops that runner at the end of the test.
func (s *fixture) startBackgroundRunner() *runner {
	s.Helper()
	s.Cleanup(func() { s.trySched("stop", "--now") })
	s.runSched("start")
	state := s.readStatus()
	return &runner{Process: must(os.FindProcess(state.PID)), supervisor: must(os.FindProcess(state.SupervisorPID)), s: s}
}

func (r *runner) isAlive() bool {
	select {
	case <-r.ended:
		return false
	default:
		return true
	}
}

func (r *runner) requireAlive() {
	r.s.Helper()
	if !r.isAlive() {
		r.s.Fatal("the runner has ended")
	}
}

// crash kills the supervisor, and with it the scheduling process.
func (r *runner) crash() {
	_ = r.supervisor.Kill()
	<-r.ended
	wait.Until(r.s, "the scheduler has exited", func() bool { return r.Process == nil || hasExited(r.Pid) })
}

// suspend stops the runner for at least length, and returns an interval during which it was stopped.
func (r *runner) suspend(length time.Duration) (from, to time.Time) {
	r.s.requireNoError(r.Signal(syscall.SIGSTOP))
	wait.Until(r.s, "the runner is stopped", func() bool { return r.readStatusField("State") == "T" })
	from = time.Now()
	time.Sleep(length)
	to = time.Now()
	r.s.requireNoError(r.Signal(syscall.SIGCONT))
	return from, to
}

func (r *runner) readStatusField(name string) string {
	words := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Pid)))))
	return words[slices.Index(words, name+":")+1]
}

// readMemory returns the /proc status field name, such as RssAnon, in bytes.
func (r *runner) readMemory(name string) int64 {
	return must(strconv.ParseInt(r.readStatusField(name), 10, 64)) << 10
}

// listDescriptors returns the targets of the runner's open file descriptors.
func (r *runner) listDescriptors() (targets []string) {
	for _, link := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", r.Pid))) {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}
