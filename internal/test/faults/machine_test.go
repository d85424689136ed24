//go:build linux

package faults

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

func TestStalledClients(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	waitForMoreStarts := s.addIntervalJob()
	blockCommand, open := s.newBlockingCommand("gate")
	s.addJob("talker --in 10ms", "echo first; "+blockCommand+"; yes | head -c 100000000")
	wait.Until(s, "it has printed", func() bool { return s.trySched("logs", "talker").out != "" })

	// One client never reads, one is suspended, one sends nothing and one sends a partial request.
	for _, suspend := range []bool{false, true} {
		follower := s.newCommand(t.Context(), "logs", "talker", "-f")
		printed := must(follower.StdoutPipe())
		s.requireNoError(follower.Start())
		t.Cleanup(func() { _ = follower.Wait() })
		must(printed.Read(make([]byte, 1)))
		if suspend {
			s.requireNoError(follower.Process.Signal(syscall.SIGSTOP))
		}
	}
	for _, request := range []string{"", "\x82\x01"} {
		conn := must(net.Dial("unix", s.socket()))
		defer conn.Close()
		must(conn.Write([]byte(request)))
	}
	open()
	wait.Until(s, "the job is over", func() bool { return s.countRuns("talker", job.OK) == 1 })
	waitForMoreStarts()
	s.runSched("db", "compact")
	s.runSched("stop")
	wait.Until(s, "the runner has ended", func() bool { return !r.isAlive() })
}

func TestStaleSocket(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	waitForMoreStarts := s.addIntervalJob()
	r.crash()
	must(os.Stat(s.socket()))
	if response := s.trySched("status"); response.code != 3 {
		t.Errorf("status: %v", response)
	}
	s.addJob("direct @yearly", "true")
	s.startBackgroundRunner()
	waitForMoreStarts()
}

func TestSecondRunnerIsRefused(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	if second := s.trySched("daemon"); second.code != 1 || !strings.Contains(second.err, fmt.Sprint(r.Pid)) {
		t.Errorf("a second runner: %v", second)
	}
	if pid := s.readStatus().PID; pid != r.Pid {
		t.Errorf("the runner is %d, not %d", pid, r.Pid)
	}
}

func TestSIGTERMWaitsThenEndsRuns(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.runSched("config", "set", "await", "1h")
	s.runSched("pool", "add", "hasty", "--mode", "async", "--await", "0s")
	r := s.startRunner()
	blockCommand, open := s.newBlockingCommand("gate")
	never, _ := s.newBlockingCommand("never")
	s.addJob("awaited --in 10ms", logStartCommand+"; "+blockCommand)
	s.addJob("follower --after awaited", logStartCommand)
	s.addJob("willing --in 10ms --pool hasty --kill-after 1h", logStartCommand+"; "+never)
	s.addJob("stubborn --in 10ms --pool hasty --kill-after 10ms", "trap '' TERM; "+logStartCommand+"; "+never)
	wait.Until(s, "they have started", func() bool { return len(s.readStarts("")) == 3 })

	s.requireNoError(r.supervisor.Signal(syscall.SIGTERM))
	for name, code := range map[string]job.ExitCode{"willing": 143, "stubborn": 137} {
		if row := s.waitForFirstResult(name); row.Status != job.Killed || row.ExitCode != code {
			t.Errorf("%s ended as %s, with the code %d", name, row.Status, row.ExitCode)
		}
	}
	open()
	wait.Until(s, "the runner has ended", func() bool { return !r.isAlive() })
	if s.countRuns("awaited", job.OK) != 1 || s.countRuns("follower", job.Queued) != 1 || len(s.readStarts("follower")) != 0 {
		t.Errorf("the history is %+v", s.readHistory())
	}
	s.startRunner()
	wait.Until(s, "the fire that waited has run", func() bool { return s.countRuns("follower", job.OK) == 1 })
}

// installBinary replaces the binary with a copy of from, as a package manager does.
func (s *fixture) installBinary(from string) {
	// cp, since a file that this process has open for writing cannot be executed.
	if r := runCommand(s.newProcess(s.Context(), "cp", from, "sched.new")); r.code != 0 {
		s.Fatal(r)
	}
	s.binary = s.path("sched")
	s.requireNoError(os.Rename(s.path("sched.new"), s.binary))
}

func TestUpgradeInPlace(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	built := s.binary
	s.installBinary(built)
	r := s.startBackgroundRunner()
	waitForMoreStarts := s.addIntervalJob()
	blockCommand, open := s.newBlockingCommand("gate")
	s.addJob("long --in 10ms", logStartCommand+"; echo before; "+blockCommand+"; echo after; exit 7")
	wait.Until(s, "the long run has started", func() bool { return len(s.readStarts("long")) == 1 })

	for range 5 {
		s.installBinary(built)
		waitForMoreStarts()
		s.runSched("restart")
		if exe := must(os.Readlink(fmt.Sprintf("/proc/%d/exe", r.Pid))); exe != s.binary || s.readStatus().PID != r.Pid {
			t.Fatalf("process %d runs %s, and the runner is %d", r.Pid, exe, s.readStatus().PID)
		}
		if exe := must(os.Readlink(fmt.Sprintf("/proc/%d/exe", r.supervisor.Pid))); exe != s.binary {
			t.Fatalf("the supervisor runs %s", exe)
		}
	}
	open()
	s.pauseAndDrain()
	if rows, output := s.readHistory("long"), s.runSched("logs", "long"); len(rows) != 1 || rows[0].ExitCode != 7 || output != "before\nafter\n" {
		t.Errorf("the long run became %+v, and printed %q", rows, output)
	}
	if lost := s.countRuns("tick", job.Interrupted); lost > 0 {
		t.Errorf("%d exit codes were lost", lost)
	}
	s.checkStarts(s.readHistory())
}

func TestDeletedWorkingDirectory(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	waitForMoreStarts := s.addIntervalJob()
	gone := s.path("gone")
	s.requireNoError(os.Mkdir(gone, 0o700))
	s.addJob("homeless @yearly --dir "+gone, "true")
	// The runner and a client are started from a directory that is then deleted.
	t.Cleanup(func() { s.trySched("stop", "--now") })
	if r := runCommand(s.newProcess(t.Context(), "sh", "-c", `cd gone && "$0" start && rmdir ../gone && "$0" list && "$0" restart`, s.binary)); r.code != 0 {
		t.Fatal(r)
	}
	waitForMoreStarts()
	s.runSched("run", "homeless")
	wait.Until(s, "the run has failed", func() bool { return s.countRuns("homeless", job.Failed) == 1 })
	if reason := s.readHistory("homeless")[0].Reason.String(); !strings.Contains(reason, gone) {
		t.Errorf("the reason is %q", reason)
	}
	waitForMoreStarts()
}
