package proc

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/test/wait"
)

func expectEmptySession(t *testing.T, session int) {
	t.Helper()
	for _, pid := range must(listProcesses()) {
		if sid, _ := unix.Getsid(pid); sid == session && isAlive(pid) {
			t.Errorf("process %d is alive", pid)
		}
	}
}

func terminateWithoutManager(id Identity, dir, worker string, killAfter time.Duration) (wasAlive bool) {
	_, wasAlive = Terminate(id, dir, Run{Worker: worker}, killAfter)
	return wasAlive
}

func TestTerminateEmptiesSession(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Line: "sh -c 'echo $$; exec sleep 300' | cat"})
		sleeper := r.firstPID()
		r.Terminate(time.Hour)
		r.Terminate(time.Hour)
		if e := r.waitForExit(); e.Signal != syscall.SIGTERM || e.Code != 143 || isAlive(sleeper) {
			t.Errorf("%+v, sleep alive: %v", e, isAlive(sleeper))
		}
		expectEmptySession(t, r.Identity().PID)
		r.Terminate(0)
		if len(r.exit) > 0 {
			t.Error("done was called twice")
		}
	})
}

func TestTerminateReachesOtherGroups(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		skipUnlessCI(t, "job control without a terminal needs bash")
	}
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Shell: "bash", Line: "set -m; sleep 300 & echo $!; wait"})
		sleeper := r.firstPID()
		if must(syscall.Getpgid(sleeper)) == r.Identity().PID {
			t.Fatal("the sleep is in the leader's group")
		}
		r.Terminate(time.Hour)
		if r.waitForExit(); isAlive(sleeper) {
			t.Error("the sleep is alive")
		}
	})
}

func TestTerminateContinuesStoppedRun(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Line: "trap 'echo bye; exit 9' TERM; echo $$; while :; do :; done"})
		_ = syscall.Kill(r.firstPID(), syscall.SIGSTOP)
		r.Terminate(time.Hour)
		if e := r.waitForExit(); e.Code != 9 {
			t.Errorf("%+v", e)
		}
		r.waitForOutput("bye")
	})
}

func TestKillFollowsTerm(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Line: "trap '' TERM; echo ready; sleep 300"})
		r.waitForOutput("ready")
		const killAfter = 50 * time.Millisecond
		requestedAt := time.Now()
		r.Terminate(killAfter)
		r.Terminate(time.Hour)
		if e := r.waitForExit(); e.Signal != syscall.SIGKILL || e.At.Sub(requestedAt) < killAfter {
			t.Errorf("%+v after %v", e, e.At.Sub(requestedAt))
		}
	})
}

const ignoreTERMCommand = `sh -c 'trap "" TERM; echo $$; exec sleep 300' & wait`

func TestDoneWaitsForTheLastProcess(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Line: ignoreTERMCommand})
		child := r.firstPID()
		r.Terminate(time.Hour)
		wait.Until(t, "the leader to exit", func() bool { return !isAlive(r.Identity().PID) })
		expectExit(t, startRun(m, Command{Line: "exit 0", Worker: "other"}), 0, "") // Wait for one loop iteration.
		if len(r.exit) > 0 || !isAlive(child) {
			t.Fatalf("done: %v, child alive: %v", len(r.exit) > 0, isAlive(child))
		}
		r.Terminate(0)
		if e := r.waitForExit(); e.Signal != syscall.SIGTERM || isAlive(child) {
			t.Errorf("%+v, child alive: %v", e, isAlive(child))
		}
	})
}

func TestFreezeDuringTerminationKeepsTheStatus(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	r := startRun(m, Command{Line: ignoreTERMCommand})
	child := r.firstPID()
	r.Terminate(time.Hour)
	wait.Until(t, "the leader to exit", func() bool { return !isAlive(r.Identity().PID) })
	m.Freeze()
	defer func() { _ = syscall.Kill(child, syscall.SIGKILL) }()
	adopted, ok := adoptRun(newTestManager(t, m.dir, newPoller), r.Identity(), "")
	if !ok {
		t.Fatal("not adopted")
	}
	expectExit(t, adopted, 143, "")
}

func TestTerminationResumesAfterFreeze(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Line: ignoreTERMCommand})
		child := r.firstPID()
		r.Terminate(time.Hour)
		wait.Until(t, "the leader to exit", func() bool { return !isAlive(r.Identity().PID) })
		m.Freeze()
		adopted := newTestRun()
		if _, ok := newTestManager(t, m.dir, newPoller).AdoptAndTerminate(r.Identity(), Run{}, adopted, adopted.done, 0); !ok {
			t.Fatal("not adopted")
		}
		if expectExit(t, adopted, 143, ""); isAlive(child) {
			t.Error("the rest of the session is alive")
		}
	})
}

func TestReusedPIDIsNotSignalled(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		r := startRun(m, Command{Args: []string{"sleep", "300"}})
		earlier := Identity{r.Identity().PID, r.Identity().StartToken + 1}
		if terminateWithoutManager(earlier, m.dir, "other", 0) {
			t.Error("Terminate matched a reused pid")
		}
		if _, ok := adoptRun(m, earlier, "other"); ok {
			t.Error("Adopt matched a reused pid")
		}
		pending := termination{tree: &processTree{leader: earlier}}
		if new(terminationPoller).scanAndSignal(&pending); !pending.done {
			t.Error("the termination matched the session of a reused pid")
		}
		r.Terminate(time.Hour)
		expectExit(t, r, 143, "") // 137 would mean that KILL was sent.
	})
}
