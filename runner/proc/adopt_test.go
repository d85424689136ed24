package proc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/wait"
)

// helpers are the subprocess modes of the test binary, by the value of PROC_HELPER.
var helpers = map[string]func(dir string){
	// crash starts the line in $LINE, prints its identity and waits to be killed.
	"crash": func(dir string) {
		r := startRun(must(NewManager(dir)), Command{Line: os.Getenv("LINE"), Dir: dir, Worker: "w"})
		r.waitForOutput("ready")
		fmt.Println(r.Identity().PID, r.Identity().StartToken)
		time.Sleep(wait.Timeout)
	},
	// exec re-executes the process with one live run and one zombie.
	"exec": func(dir string) {
		m := must(NewManager(dir))
		early := startRun(m, Command{Line: waitForFileCommand(dir+"/frozen") + "; echo early; exit 7", Worker: "early"})
		late := startRun(m, Command{Line: waitForFileCommand(dir+"/adopted") + "; echo late; exit 8", Worker: "late"})
		m.Freeze()
		createFile(dir + "/frozen")
		wait.Until(panicT{}, "a zombie", func() bool { return !isAlive(early.id.PID) })
		ids := fmt.Sprint("IDS=", early.id.PID, early.id.StartToken, late.id.PID, late.id.StartToken)
		panic(syscall.Exec(must(os.Executable()), os.Args, []string{"PROC_HELPER=executed", ids, "GORACE=atexit_sleep_ms=0"}))
	},
	"executed": func(dir string) {
		var earlyID, lateID Identity
		must(fmt.Sscan(os.Getenv("IDS"), &earlyID.PID, &earlyID.StartToken, &lateID.PID, &lateID.StartToken))
		m := must(NewManager(dir))
		early, _ := adoptRun(m, earlyID, "early")
		late, _ := adoptRun(m, lateID, "late")
		createFile(dir + "/adopted")
		fmt.Print(early.waitForExit().Code, " ", early.output(), late.waitForExit().Code, " ", late.output())
	},
}

// startRunAndKillRunner returns the identity of a run whose runner was killed with SIGKILL.
func startRunAndKillRunner(t *testing.T, dir, line string) (id Identity) {
	cmd := newHelperCommand(t, "crash", dir)
	cmd.Env = append(cmd.Env, "LINE="+line)
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	must(fmt.Fscan(out, &id.PID, &id.StartToken))
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	t.Cleanup(func() { terminateWithoutManager(id, dir, "w", 0) })
	return id
}

// withAndWithoutPID runs a test for a run whose pid was stored, and for one where it was not.
func withAndWithoutPID(t *testing.T, test func(t *testing.T, stored func(Identity) Identity)) {
	t.Run("stored", func(t *testing.T) { test(t, func(id Identity) Identity { return id }) })
	if runtime.GOOS == "linux" {
		t.Run("lost", func(t *testing.T) { test(t, func(Identity) Identity { return Identity{} }) })
	}
}

func TestAdoptAfterKill9(t *testing.T) {
	withAndWithoutPID(t, func(t *testing.T, stored func(Identity) Identity) {
		forEachPoller(t, func(t *testing.T, m *Manager) {
			id := startRunAndKillRunner(t, m.dir, "echo ready; "+waitForFileCommand(m.dir+"/dead")+"; echo alone >/dev/stderr; touch wrote; "+
				waitForFileCommand(m.dir+"/adopted")+"; echo adopted; exit 3")
			createFile(m.dir + "/dead")
			wait.Until(t, "a write with no runner", func() bool { return fileExists(m.dir + "/wrote") })
			r, ok := adoptRun(m, stored(id), "w")
			if !ok || r.Identity().PID != id.PID {
				t.Fatalf("adopted: %v", ok)
			}
			createFile(m.dir + "/adopted")
			if e := expectExit(t, r, 0, "alone\nadopted\n"); !e.Unknown {
				t.Errorf("%+v", e)
			}
			if _, ok := adoptRun(m, stored(id), "w"); ok {
				t.Error("adopted a finished run")
			}
		})
	})
}

func TestTerminateAnAdoptedRun(t *testing.T) {
	withAndWithoutPID(t, func(t *testing.T, stored func(Identity) Identity) {
		forEachPoller(t, func(t *testing.T, m *Manager) {
			id := startRunAndKillRunner(t, m.dir, "(trap '' TERM; echo ready; exec sleep 300 >/dev/null 2>&1) & exec sleep 300 >/dev/null 2>&1")
			r, ok := adoptRun(m, stored(id), "w")
			if !ok {
				t.Fatal("not adopted")
			}
			r.Terminate(20 * time.Millisecond)
			r.waitForExit()
			expectEmptySession(t, id.PID)
		})
	})
}

func TestTerminateWithNoRunner(t *testing.T) {
	withAndWithoutPID(t, func(t *testing.T, stored func(Identity) Identity) {
		dir := t.TempDir()
		id := startRunAndKillRunner(t, dir, "trap '' TERM; echo ready; sleep 300 | cat")
		if !terminateWithoutManager(stored(id), dir, "w", 20*time.Millisecond) {
			t.Error("it was not found alive")
		}
		expectEmptySession(t, id.PID)
		if terminateWithoutManager(stored(id), dir, "w", 0) {
			t.Error("it was found alive after its end")
		}
	})
}

func TestOrphanedChildIsNotAdopted(t *testing.T) {
	withAndWithoutPID(t, func(t *testing.T, stored func(Identity) Identity) {
		dir := t.TempDir()
		id := startRunAndKillRunner(t, dir, "echo ready; "+waitForFileCommand(dir+"/dead")+"; echo last; ("+waitForFileCommand(dir+"/go")+"; echo orphan; touch wrote) &")
		createFile(dir + "/dead")
		wait.Until(t, "the leader to exit", func() bool { return !isAlive(id.PID) })
		m := newTestManager(t, dir, newPoller)
		if r, ok := adoptRun(m, stored(id), "w"); ok || r.output() != "last\n" {
			t.Errorf("adopted: %v, output %q", ok, r.output())
		}
		expectExit(t, startRun(m, Command{Line: "touch go; " + waitForFileCommand(dir+"/wrote"), Dir: dir, Worker: "w"}), 0, "")
	})
}

func TestAnUnadoptedRunDoesNotShareItsFIFO(t *testing.T) {
	dir := t.TempDir()
	startRunAndKillRunner(t, dir, "echo ready; "+waitForFileCommand(dir+"/go")+"; echo orphan; touch wrote")
	expectExit(t, startRun(newTestManager(t, dir, newPoller), Command{Line: "touch go; " + waitForFileCommand(dir+"/wrote"), Dir: dir, Worker: "w"}), 0, "")
}

func TestUnknownWriterIsMonitoredByFIFO(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		m.Prepare(Command{Worker: "w"})
		writer := must(os.OpenFile(fifoPath(m.dir, "w"), os.O_RDWR, 0)) // The scan skips this process's session.
		r, ok := adoptRun(m, Identity{}, "w")
		if !ok {
			t.Fatal("not adopted")
		}
		r.Terminate(0)
		must(writer.WriteString("text"))
		writer.Close()
		expectExit(t, r, 0, "text")
	})
}

func expectHelper(t *testing.T, cmd *exec.Cmd, expected string) {
	t.Helper()
	if actual, err := cmd.Output(); err != nil || strings.TrimSpace(string(actual)) != expected {
		t.Errorf("got %q, %v; expected %q", actual, err, expected)
	}
}

func TestAdoptAfterExec(t *testing.T) {
	expectHelper(t, newHelperCommand(t, "exec", t.TempDir()), "7 early\n8 late")
}

func TestFreezeLosesNoOutput(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		const lines = 300000
		before := startRun(m, Command{Line: fmt.Sprint("seq ", lines, "; ", waitForFileCommand(m.dir+"/frozen"))})
		before.waitForOutput("1\n")
		m.Freeze()
		createFile(m.dir + "/frozen")
		_, err := tryStart(m, Command{Line: "date"})
		expectStartError(t, err, 126, "stopping")

		after, _ := adoptRun(newTestManager(t, m.dir, newPoller), before.Identity(), "")
		e := after.waitForExit()
		if expected := must(exec.Command("seq", fmt.Sprint(lines)).Output()); before.output()+after.output() != string(expected) || e.Unknown || len(before.exit) > 0 {
			t.Errorf("%d+%d bytes of %d, %+v", len(before.output()), len(after.output()), len(expected), e)
		}
	})
}
