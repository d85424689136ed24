//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
)

// killScheduler kills the scheduling process, and sets r.Process to the next as soon as that exists.
func (r *runner) killScheduler() {
	r.s.Helper()
	r.s.requireNoError(r.Kill())
	r.waitForNewProcess()
}

func (r *runner) waitForNewProcess() {
	r.s.Helper()
	previous := r.Pid
	_ = r.Release()
	wait.Until(r.s, "there is a new scheduling process", func() bool {
		r.endBackoff()
		pid := r.findScheduler()
		if pid == 0 || pid == previous {
			return false
		}
		r.Process = must(os.FindProcess(pid))
		return true
	})
}

// enterBackoff kills each scheduling process until the backoff is long enough for a busy machine to observe.
func (r *runner) enterBackoff() {
	r.s.Helper()
	wait.Until(r.s, "the backoff is 16s", func() bool {
		if slices.ContainsFunc(r.s.readLines("runner.log"), func(line string) bool { return strings.HasSuffix(line, "restart_in=16s") }) {
			return true
		}
		if pid := r.findScheduler(); pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return false
	})
	wait.Until(r.s, "status shows the crash loop", func() bool { return r.s.readStatus().CrashLoop })
}

func TestResultsSurviveSchedulerCrash(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("retried --in 10ms --retries 1 --retry-delay 10ms --on-failure env>>alert",
		"echo $$ >> pid; echo before; "+blockCommand+"; echo after; exit 7")
	s.addJob("talkative --in 10ms", logStartCommand+"; "+blockCommand+"; yes | head -c 500000")
	s.addJob("follower --after talkative", logStartCommand)
	wait.Until(s, "both have started", func() bool { return len(s.readLines("pid")) == 1 && len(s.readStarts("talkative")) == 1 })

	r.killScheduler()
	s.requireNoError(r.Signal(syscall.SIGSTOP))
	open()
	wait.Until(s, "the supervisor has reaped the run", func() bool { return syscall.Kill(must(strconv.Atoi(s.readLines("pid")[0])), 0) != nil })
	reapedAt := job.InstantOf(time.Now())
	time.Sleep(200 * time.Millisecond)
	s.requireNoError(r.Signal(syscall.SIGCONT))

	wait.Until(s, "the alert and the dependent have run", func() bool {
		return slices.Contains(s.readLines("alert"), "SCHED_EXIT_CODE=7") && s.countRuns("follower", job.OK) == 1
	})
	rows := s.readHistory("retried")
	if len(rows) != 2 || rows[0].Status != job.Failed || rows[0].ExitCode != 7 || rows[0].Finished > reapedAt {
		t.Errorf("expected two attempts, the first ending with exit code 7 by %v; got %+v", reapedAt.Time(), rows)
	}
	if output := s.runSched("logs", "retried", "--run", fmt.Sprint(rows[0].ID)); output != "before\nafter\n" {
		t.Errorf("the output is %q", output)
	}
	if size := len(s.runSched("logs", "talkative")); size != 500000 {
		t.Errorf("the verbose job kept %d bytes, expected 500000", size)
	}
}

// A run kills the scheduling process while that is forking the others.
func TestCrashDuringBurstOfStarts(t *testing.T) {
	t.Parallel()
	const jobCount, roundCount = 24, 8
	s := newFixture(t)
	r := s.startRunner()
	s.addJob("trigger @yearly", logStartCommand)
	for index := range jobCount {
		command := codedCommand
		if index == jobCount/4 {
			command = "read pid < scheduler; kill -9 $pid; " + codedCommand
		}
		s.addJob(fmt.Sprintf("coded-%d --after trigger", index), command)
	}
	for round := range roundCount {
		s.requireNoError(os.WriteFile(s.path("scheduler"), fmt.Appendln(nil, r.Pid), 0o644))
		s.trySched("run", "trigger") // The crash may precede the answer.
		r.waitForNewProcess()
		wait.Until(s, "every run has ended", func() bool {
			rows := s.readHistory()
			return len(rows) == (round+1)*(jobCount+1) && !slices.ContainsFunc(rows, func(row job.Run) bool { return row.Status.Live() })
		})
	}
	rows := s.readHistory()
	s.checkStarts(rows)
	s.checkResults(rows)
	if count := len(s.readStarts("")); count != len(rows) {
		t.Errorf("%d runs started, expected %d", count, len(rows))
	}
}

func TestRecordedRunStartsOnceAfterCrash(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	variables := s.path("variables")
	s.requireNoError(os.WriteFile(variables, nil, 0o600))
	s.addJob("blocked @yearly --env-file "+variables, logStartCommand)
	// A write lease blocks the runner's open, which comes between the record and the fork.
	file := must(os.OpenFile(variables, os.O_RDWR, 0))
	defer file.Close()
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETLEASE, syscall.F_WRLCK); errno != 0 {
		t.Skip("the file system does not support leases: ", errno)
	}
	s.runSched("run", "blocked")
	wait.Until(s, "the run is recorded", func() bool { return s.countRuns("blocked", job.Running) == 1 })
	r.killScheduler()
	s.requireNoError(file.Close())
	if row := s.waitForFirstResult("blocked"); row.Status != job.OK || len(s.readStarts("blocked")) != 1 || len(s.readHistory("blocked")) != 1 {
		t.Errorf("the job started %d times, and the history is %+v", len(s.readStarts("blocked")), s.readHistory("blocked"))
	}
}

func TestStartEndsCrashLoopBackoff(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	r.enterBackoff()
	for _, command := range []string{"status", "doctor"} {
		if result := s.trySched(command); result.code == 0 || !strings.Contains(result.out, "crash loop") {
			t.Errorf("%s: %v", command, result)
		}
	}
	var waiting service.State
	s.requireNoError(json.Unmarshal([]byte(s.trySched("status", "--json").out), &waiting))
	started := decode[service.State](s, "start")
	if !started.Running || started.SupervisorPID != r.supervisor.Pid || started.Started >= waiting.RestartAt {
		t.Errorf("the state was %+v, and after start it is %+v", waiting, started)
	}
}

func TestStopDuringBackoffKeepsResults(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("long --in 10ms", logStartCommand+"; "+blockCommand+"; exit 7")
	wait.Until(s, "it has started", func() bool { return len(s.readStarts("long")) == 1 })
	r.enterBackoff()
	open()
	s.runSched("stop")
	wait.Until(s, "the supervisor has exited", func() bool { return !r.isAlive() })
	if rows := s.readHistory("long"); len(rows) != 1 || rows[0].ExitCode != 7 {
		t.Errorf("the history is %+v", rows)
	}
}

func TestKilledSupervisorLeavesNoScheduler(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("long --in 10ms --on-failure env>>alert", logStartCommand+"; "+blockCommand)
	wait.Until(s, "it has started", func() bool { return len(s.readStarts("long")) == 1 })
	s.runSched("restart")
	s.requireNoError(r.Signal(syscall.SIGSTOP)) // It cannot exit by itself.
	r.crash()
	open()

	s.startRunner()
	wait.Until(s, "the alert has no duration", func() bool { return slices.Contains(s.readLines("alert"), "SCHED_DURATION=") })
	rows := decode[[]map[string]any](s, "history", "long")
	if len(rows) != 1 || rows[0]["status"] != "interrupted" || rows[0]["duration_seconds"] != nil {
		t.Errorf("the history is %+v", rows)
	}
	if shown := s.runSched("show", "long") + s.runSched("why", "long"); strings.Contains(shown, "interrupted after") {
		t.Errorf("a duration is shown:\n%s", shown)
	}
}

func TestSignalToBothProcessesCountsOnce(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.runSched("config", "set", "await", "1h")
	blockCommand, _ := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("long --in 10ms", logStartCommand+"; "+blockCommand)
	wait.Until(s, "it has started", func() bool { return len(s.readStarts("long")) == 1 })
	s.requireNoError(errors.Join(r.supervisor.Signal(syscall.SIGINT), r.Signal(syscall.SIGINT)))
	wait.Until(s, "the runner is stopping", func() bool { return decode[service.State](s, "status").Stopping })

	r.crashScheduler()
	if !decode[service.State](s, "status").Stopping || s.countRuns("long", job.Running) != 1 {
		t.Fatalf("after a crash the stop is not waiting for the run: %+v", s.readHistory())
	}
	s.requireNoError(r.supervisor.Signal(syscall.SIGTERM))
	wait.Until(s, "a second signal has ended the runner", func() bool { return !r.isAlive() })
	if s.countRuns("long", job.Killed) != 1 {
		t.Errorf("the history is %+v", s.readHistory())
	}
}

func TestFailedExecKeepsRunner(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("long --in 10ms", logStartCommand+"; echo before; "+blockCommand+"; echo after; exit 7")
	wait.Until(s, "it has started", func() bool { return len(s.readStarts("long")) == 1 })
	// The new binary passes the preflight check, and is deleted before the exec.
	if result := runCommand(s.newProcess(t.Context(), "sh", "-c", `printf '#!/bin/sh\nrm "$0"\n' > successor; chmod +x successor`)); result.code != 0 {
		t.Fatal(result)
	}
	client := service.Client{Path: s.socket()}
	defer client.Close()
	must(service.RestartRunner.Call(t.Context(), &client, s.path("successor")))
	wait.Until(s, "status has the error", func() bool { return strings.Contains(decode[service.State](s, "status").RestartError, "successor") })
	open()
	if row, output := s.waitForFirstResult("long"), s.runSched("logs", "long"); row.ExitCode != 7 || output != "before\nafter\n" {
		t.Errorf("the run became %+v, and printed %q", row, output)
	}
	if state := s.readStatus(); state.PID != r.Pid || state.Crashes != 0 {
		t.Errorf("the state is %+v, expected pid %d and no crash", state, r.Pid)
	}
}

func TestKillDuringBackoffKeepsOutput(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, _ := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("long --in 10ms", "echo before; "+logStartCommand+"; "+blockCommand)
	wait.Until(s, "it has started", func() bool { return len(s.readStarts("long")) == 1 })
	r.enterBackoff()
	s.runSched("kill", "long")
	if rows := s.readHistory("long"); len(rows) != 1 || rows[0].ExitCode != 143 || !strings.Contains(s.runSched("logs", "long"), "before") {
		t.Errorf("the history is %+v", rows)
	}
}

func TestCrashDuringTerminationKeepsEndTime(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	// The child reports TERM and outlives the leader until the gate opens.
	s.addJob("long --in 10ms --timeout 2s --kill-after 1h", "(trap 'echo term >>term' TERM; sleep 300; "+blockCommand+") & sleep 300")
	wait.Until(s, "the child has received TERM", func() bool { return len(s.readLines("term")) > 0 })
	s.requireNoError(r.Signal(syscall.SIGKILL))
	wait.Until(s, "the next scheduler has sent TERM", func() bool { return len(s.readLines("term")) > 1 })
	released := job.InstantOf(time.Now())
	open()
	wait.Until(s, "the run has ended", func() bool { return !s.readHistory("long")[0].Status.Live() })
	if run := s.readHistory("long")[0]; run.Status != job.TimedOut || run.Finished < released {
		t.Errorf("the run is %+v, expected a timeout that ends after %d", run, released)
	}
}
