//go:build linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

// binaryVariable passes the path of the built binary to a test in a mount namespace.
const binaryVariable = "SCHED_TEST_BINARY"

// newTmpfsFixture returns a fixture whose home is on a tmpfs. The parent process reruns the test in a private mount
// namespace and returns nil.
func newTmpfsFixture(t *testing.T) *fixture {
	if os.Getenv(binaryVariable) != "" {
		s := newFixture(t)
		disk := s.path("disk")
		s.requireNoError(os.Mkdir(disk, 0o700))
		if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=4m"); err != nil {
			clitest.SkipUnlessCI(t, "this test needs the right to mount a tmpfs")
		}
		t.Cleanup(func() { s.requireNoError(syscall.Unmount(disk, syscall.MNT_DETACH)) })
		s.home = disk + "/home"
		return s
	}
	cmd := exec.Command(must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), binaryVariable+"="+clitest.Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	switch {
	case cmd.ProcessState == nil, strings.Contains(string(out), "--- SKIP"):
		clitest.SkipUnlessCI(t, "this test needs a mount namespace")
	case err != nil:
		t.Errorf("%s", out)
	}
	return nil
}

// fillDisk allocates all free disk space, and returns a function that frees it.
func (s *fixture) fillDisk() (free func()) {
	filler := s.path("disk/filler")
	if os.WriteFile(filler, make([]byte, 8<<20), 0o600) == nil {
		s.Fatal("the disk is not full")
	}
	return func() { s.requireNoError(os.Remove(filler)) }
}

// fillDatabase adds jobs until the database has used its preallocated space.
func (s *fixture) fillDatabase() (added map[string]string) {
	added = map[string]string{}
	for size := 32 << 10; size > 0; {
		name := fmt.Sprint("ballast-", len(added))
		r := s.trySched("add", name, "@yearly", "--group", "ballast", "--", ": "+strings.Repeat("x", size))
		if r.code == 0 {
			added[name] = "ballast"
			continue
		}
		if r.code != 1 || !strings.Contains(r.err, "no space left") || !strings.Contains(r.err, s.database()) {
			s.Fatalf("adding a job on a full disk: %v", r)
		}
		size /= 8
	}
	return added
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s := newTmpfsFixture(t)
	if s == nil {
		return
	}
	r := s.startRunner()
	waitForMoreStarts := s.addIntervalJob()
	blockCommand, open := s.newBlockingCommand("gate")
	s.addJob("held --in 10ms", logStartCommand+"; "+blockCommand+"; head -c 3000000 /dev/zero; echo >> printed; exit 7")
	wait.Until(s, "the long run has started", func() bool { return len(s.readStarts("held")) == 1 })
	waitForMoreStarts()

	free := s.fillDisk()
	added := s.fillDatabase()
	wait.Until(s, "status says why nothing starts", func() bool { return strings.Contains(s.readStatus().StartError, "no space left") })
	wait.Until(s, "it says so in words too", func() bool { return strings.Contains(s.trySched("status").out, "no space left") })
	open()
	wait.Until(s, "output that cannot be kept has not blocked the job", func() bool { return len(s.readLines("printed")) == 1 })
	s.checkGroups(added)
	r.requireAlive()

	free()
	waitForMoreStarts()
	wait.Until(s, "status reports no error", func() bool { return s.readStatus().StartError == "" })
	s.pauseAndDrain()
	if rows := s.readHistory("held"); len(rows) != 1 || rows[0].ExitCode != 7 {
		t.Errorf("the result that was held became %+v", rows)
	}
	if output := s.runSched("logs", "held"); !strings.Contains(output, "could not be written") {
		t.Errorf("the lost output has no mark: %.200q", output)
	}
	s.checkStarts(s.readHistory())
	s.checkDueTimeCoverage("tick", 50*time.Millisecond)
	s.checkGroups(added)
	s.runSched("db", "check")
}

func TestStartAndFreeSpaceOnFullDisk(t *testing.T) {
	t.Parallel()
	s := newTmpfsFixture(t)
	if s == nil {
		return
	}
	waitForMoreStarts := s.addIntervalJob()
	s.runSched("add", "big", "@yearly", "--", ": "+strings.Repeat("x", 60_000))
	free := s.fillDisk()
	added := s.fillDatabase()
	s.checkGroups(added)
	s.runSched("db", "check")
	s.runSched("rm", "--purge", "big")

	s.startBackgroundRunner()
	free()
	waitForMoreStarts()
	s.runSched("stop")
	if s.countRuns("tick", job.OK) == 0 {
		t.Error("no run was recorded")
	}
}
