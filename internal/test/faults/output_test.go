//go:build linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/test/wait"
)

func TestLargeOutput(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startRunner()
	s.addJob("quiet --in 10ms", "seq 1000")
	s.waitForFirstResult("quiet")
	before := r.readMemory("VmHWM")
	for name, command := range map[string]string{
		"gigabyte": "dd if=/dev/zero bs=64k count=16384 2>/dev/null", // and one endless line
		"lines":    "yes 'one line of many' | head -c 50000000",
		"not-utf8": `yes "$(printf '\377\300\033[2J\355\240')" | head -c 50000000`,
	} {
		s.addJob(name+" --in 10ms", "echo first; "+command+"; echo last")
		s.waitForFirstResult(name)
		kept := s.runSched("logs", name)
		if len(kept) > 1<<20+100 || !strings.HasPrefix(kept, "first\n") || !strings.Contains(kept, " cut]") || !strings.HasSuffix(kept, "last\n") {
			t.Errorf("%s left %d bytes of output", name, len(kept))
		}
	}
	if grown := r.readMemory("VmHWM") - before; grown > 32<<20 {
		t.Errorf("the runner grew by %d MiB", grown>>20)
	}
	s.addIntervalJob()()
}

// waitForFirstResult waits for the first run of a job to end.
func (s *fixture) waitForFirstResult(name string) job.Run {
	s.Helper()
	var rows []job.Run
	wait.Until(s, name+" is over", func() bool {
		rows = s.readHistory(name)
		return len(rows) > 0 && !rows[0].Status.Live()
	})
	return rows[0]
}

func TestOutputBudget(t *testing.T) {
	t.Parallel()
	const budget, headers = 1 << 20, 4 << 10
	s := newFixture(t)
	s.runSched("config", "set", "output-budget", "1MiB")
	s.startRunner()
	for i := range 5 {
		s.addJob(fmt.Sprintf("talker-%d --in 10ms", i), "yes | head -c 300000")
		s.waitForFirstResult(fmt.Sprint("talker-", i))
	}
	wait.Until(s, "the oldest output is gone", func() bool { return sizeOf(s.home+"/output") <= budget+headers })
	for i, whole := range []bool{false, false, true, true, true} {
		if r := s.trySched("logs", fmt.Sprint("talker-", i)); r.code != 0 || whole != (len(r.out) == 300000) || !whole && !strings.Contains(r.err, "output-budget") {
			t.Errorf("talker-%d has %d bytes: %s", i, len(r.out), r.err)
		}
	}

	s.addJob("greedy --in 10ms --max-output 1GiB", "echo first; yes | head -c 5000000; echo last")
	s.waitForFirstResult("greedy")
	wait.Until(s, "the output fits again", func() bool { return sizeOf(s.home+"/output") <= budget+headers })
	if kept := s.runSched("logs", "greedy"); !strings.HasPrefix(kept, "first\n") || !strings.HasSuffix(kept, "last\n") {
		t.Errorf("a run that is allowed more than the budget kept %.100q", kept)
	}
}

func TestOutputLostWithTheRunnerIsMarked(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("orphan --in 10ms", "echo $$ >> pid; echo before; "+blockCommand+"; echo after")
	wait.Until(s, "it has printed", func() bool { return s.trySched("logs", "orphan").out != "" })
	r.crash()
	open()
	wait.Until(s, "it has ended", func() bool {
		program, _ := os.Readlink("/proc/" + s.readLines("pid")[0] + "/exe") // a zombie has none either
		return program == ""
	})
	s.startRunner()
	if row, kept := s.waitForFirstResult("orphan"), s.runSched("logs", "orphan"); row.Status != job.Interrupted || kept != "before\n"+output.OrphanedMessage {
		t.Errorf("the run is %s, with the output %q", row.Status, kept)
	}
}

func TestRunnersLogIsCapped(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.addJob("idle @yearly", "true")
	s.requireNoError(os.WriteFile(s.home+"/runner.log", []byte(strings.Repeat("old\n", 1<<18)), 0o600))
	s.startBackgroundRunner()
	s.runSched("stop")
	if now, earlier := sizeOf(s.home+"/runner.log"), sizeOf(s.home+"/runner.log.1"); now == 0 || now > 4096 || earlier != 1<<20 {
		t.Errorf("the log has %d bytes, and the one before it %d", now, earlier)
	}
}

func TestRunningOutputCountsTowardBudget(t *testing.T) {
	t.Parallel()
	const budget, headers = 1 << 20, 4 << 10
	s := newFixture(t)
	s.runSched("config", "set", "output-budget", "1MiB")
	s.startRunner()
	s.addJob("quiet --in 10ms", "yes | head -c 50000; exit 1")
	s.waitForFirstResult("quiet")
	blockCommand, open := s.newBlockingCommand("gate")
	names := []string{"noisy-1", "noisy-2", "noisy-3"}
	for _, name := range names {
		s.addJob(name+" --in 10ms", "echo first; yes | head -c 3000000; echo >> printed; "+blockCommand+"; echo last")
	}
	wait.Until(s, "all have printed", func() bool { return len(s.readLines("printed")) == len(names) })
	wait.Until(s, "running output fits in the budget", func() bool { return sizeOf(s.home+"/output") <= budget+headers })
	open()
	for _, name := range names {
		s.waitForFirstResult(name)
	}
	wait.Until(s, "finished output fits in the budget", func() bool { return sizeOf(s.home+"/output") <= budget+headers })
	if size := len(s.runSched("logs", "quiet")); size != 50000 {
		t.Errorf("the quiet job kept %d bytes of output", size)
	}
}

func TestLastSuccessSurvivesFailureStreak(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.startRunner()
	s.runSched("add", "flaky", "--fixed-delay", "10ms", "--count", "40", "--keep", "2", "--", "echo >> runs; [ $(wc -l < runs) -le 3 ]")
	wait.Until(s, "all runs have ended and are pruned", func() bool {
		rows := s.readHistory("flaky")
		return len(s.readLines("runs")) == 40 && len(rows) == job.KeptFailures+2 && !rows[len(rows)-1].Status.Live()
	})
	if rows := s.readHistory("flaky"); rows[0].Status != job.OK || rows[0].ID != 3 || rows[1].ID != 4 {
		t.Errorf("the history begins with %+v", rows[:2])
	}
}
