package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/test/wait"
)

func TestOutputAndExitCode(t *testing.T) {
	big := strings.Repeat("0123456789abcde\n", 1<<16)
	tests := []struct {
		c        Command
		code     int
		expected string
	}{
		{Command{Line: "echo a; echo b >&2; echo c >/dev/stderr; echo d >/dev/stdout; exit 3"}, 3, "a\nb\nc\nd\n"},
		{Command{Line: "kill -9 $$"}, 137, ""},
		{Command{Line: "exec >/dev/null 2>&1; sleep 0.02; exit 4"}, 4, ""},
		{Command{Args: []string{"printf", "[%s]", "a b", "", "$HOME"}}, 0, "[a b][][$HOME]"},
		{Command{Line: "cat"}, 0, ""},
		{Command{Line: "cat /dev/stdin", Stdin: "small\n"}, 0, "small\n"},
		{Command{Line: "cat", Stdin: big}, 0, big},
		{Command{Line: "exit 5", Stdin: big}, 5, ""},
		{Command{Args: []string{"/usr/bin/env"}, Dir: "/", Env: []string{"A=1", "B=2", "A=3", "PWD=/x"}}, 0, "B=2\nA=3\nPWD=/\n"},
		{Command{Line: "echo $0", Shell: "sh"}, 0, "sh\n"},
		{Command{Line: "echo ok", Worker: "../" + strings.Repeat("池/", 40)}, 0, "ok\n"},
	}
	forEachPoller(t, func(t *testing.T, m *Manager) {
		for _, tt := range tests {
			m.Prepare(tt.c)
			before := time.Now()
			e := expectExit(t, startRun(m, tt.c), tt.code, tt.expected)
			if e.Unknown || e.At.Before(before) || (e.Signal == syscall.SIGKILL) != (tt.code == 137) {
				t.Errorf("%s: %+v", tt.c.Line, e)
			}
		}
	})
}

func TestCPUTime(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	if e := startRun(m, Command{Line: "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"}).waitForExit(); e.CPU <= 0 {
		t.Errorf("CPU = %v", e.CPU)
	}
}

func TestStartErrors(t *testing.T) {
	m, dir := newTestManager(t, t.TempDir(), newPoller), t.TempDir()
	writeScript(t, dir+"/data", "x", 0o644)
	writeScript(t, dir+"/crlf", "#!/bin/sh\r\n", 0o755)
	for _, tt := range []struct {
		c      Command
		code   int
		reason string
	}{
		{Command{Args: []string{"no-such-program"}}, 127, "no-such-program: not found in " + testPath},
		{Command{Args: []string{"./missing"}, Dir: dir}, 127, "./missing: no such file"},
		{Command{Args: []string{"./crlf"}, Dir: dir}, 127, "interpreter"},
		{Command{Args: []string{"./data"}, Dir: dir}, 126, "permission denied"},
		{Command{Line: "date", Shell: "/no/shell"}, 127, "/no/shell"},
		{Command{Line: "date", Dir: dir + "/gone"}, 126, dir + "/gone does not exist"},
		{Command{Line: "date", Dir: dir + "/data"}, 126, "not a directory"},
		{Command{Line: "echo \x00"}, 126, "NUL"},
		{Command{Args: []string{"true", strings.Repeat("x", 8<<20)}}, 126, "too long"},
	} {
		_, err := tryStart(m, tt.c)
		expectStartError(t, err, tt.code, tt.reason)
	}
	expectExit(t, startRun(m, Command{Line: "echo fine"}), 0, "fine\n")
}

func TestProgramSearch(t *testing.T) {
	m, dir := newTestManager(t, t.TempDir(), newPoller), t.TempDir()
	for _, sub := range []string{"a/tool", "b", "c"} {
		if err := os.MkdirAll(dir+"/"+sub, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	writeScript(t, dir+"/b/tool", "echo not executable", 0o644)
	writeScript(t, dir+"/c/tool", "echo found $1", 0o755)
	expectExit(t, startRun(m, Command{Args: []string{"tool", "it"}, Dir: dir, Env: []string{"PATH=a:b:c"}}), 0, "found it\n")
}

func TestRunEndsWithItsLeader(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		dir := t.TempDir()
		first := startRun(m, Command{Dir: dir, Line: "(" + waitForFileCommand(dir+"/go") +
			"; head -c 1000000 /dev/zero && echo late >/dev/stderr && touch wrote) & echo hi"})
		expectExit(t, first, 0, "hi\n")
		second := startRun(m, Command{Dir: dir, Line: "touch go; " + waitForFileCommand(dir+"/wrote") + "; echo second"})
		expectExit(t, second, 0, "second\n")
		if first.output() != "hi\n" {
			t.Errorf("output was written after the end: %.50q", first.output())
		}
		wait.Until(t, "the removal of the detached FIFO", func() bool { return len(must(filepath.Glob(m.dir+"/stray-*"))) == 0 })
	})
}

func TestOrphanedChildOutlivesManager(t *testing.T) {
	for name, stopManager := range map[string]func(*testing.T, *Manager){
		"closed":   func(_ *testing.T, m *Manager) { m.Close() },
		"replaced": func(t *testing.T, m *Manager) { m.Freeze(); newTestManager(t, m.dir, newPoller) },
	} {
		t.Run(name, func(t *testing.T) {
			m, dir := newTestManager(t, t.TempDir(), newPoller), t.TempDir()
			expectExit(t, startRun(m, Command{Dir: dir, Line: "(" + waitForFileCommand(dir+"/go") + "; head -c 1000000 /dev/zero && touch wrote) &"}), 0, "")
			stopManager(t, m)
			createFile(dir + "/go")
			wait.Until(t, "the child to write", func() bool { return fileExists(dir + "/wrote") })
		})
	}
}

func TestConcurrentStartsWithOsExec(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		var wg sync.WaitGroup
		for worker := range 8 {
			wg.Go(func() {
				for i := range 20 {
					line := fmt.Sprintf("echo %d %d; exit %[2]d", worker, i)
					expectExit(t, startRun(m, Command{Line: line, Worker: strconv.Itoa(worker)}), i, fmt.Sprintln(worker, i))
				}
			})
		}
		for range 20 {
			if err := exec.Command("true").Run(); err != nil {
				t.Errorf("os/exec: %v", err)
			}
		}
		wg.Wait()
	})
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) { c.Add(int64(len(p))); return len(p), nil }

func TestHeavyOutputDoesNotStarveOtherRuns(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		var outputSize byteCounter
		writer := newTestRun()
		p := must(m.Start(Command{Args: []string{"cat", "/dev/zero"}, Worker: "writer", Output: &outputSize}, writer.done))
		wait.Until(t, "1 MiB of output", func() bool { return outputSize.Load() > 1<<20 })
		expectExit(t, startRun(m, Command{Line: "echo through"}), 0, "through\n")
		p.Terminate(wait.Timeout)
		writer.waitForExit()
	})
}

func TestDeletedOrBlockedFIFO(t *testing.T) {
	m := newTestManager(t, t.TempDir()+"/fifo", newPoller)
	os.RemoveAll(m.dir)
	expectExit(t, startRun(m, Command{Line: "echo a"}), 0, "a\n")
	writeScript(t, fifoPath(m.dir, "w"), "a plain file", 0o600)
	expectExit(t, startRun(m, Command{Line: "echo b", Worker: "w"}), 0, "b\n")
}

func TestRunAsUser(t *testing.T) {
	nobody, err := account.Lookup("nobody")
	if err != nil {
		skipUnlessCI(t, "no user nobody: %v", err)
	}
	home := t.TempDir() + "/home"
	m := newTestManager(t, home+"/fifo", newPoller)
	if os.Geteuid() != 0 {
		_, err := tryStart(m, Command{Line: "id", User: must(account.Lookup("root"))})
		expectStartError(t, err, 126, "not root")
		return
	}
	nobody.Groups = []uint32{nobody.GID, 4242}
	r := startRun(m, Command{Line: "id -u; id -G >/dev/stderr; cat /dev/stdin", Dir: "/", Stdin: "in\n", User: nobody})
	expectExit(t, r, 0, fmt.Sprintf("%d\n%d 4242\nin\n", nobody.UID, nobody.GID))

	expectExit(t, startRun(m, Command{Line: "id -u"}), 0, "0\n")
	if uid := must(os.Stat(fifoPath(m.dir, ""))).Sys().(*syscall.Stat_t).Uid; uid != 0 {
		t.Errorf("root's run used a FIFO of user %d", uid)
	}
	_, err = tryStart(m, Command{Line: "id", Dir: home, User: nobody})
	expectStartError(t, err, 126, "user nobody may not")
}

func TestBoot(t *testing.T) {
	if BootID() == "" || BootID() != readBootID() {
		t.Errorf("BootID = %q, then %q", BootID(), readBootID())
	}
	if boot := BootTime(); boot.IsZero() || !boot.Before(time.Now()) {
		t.Errorf("BootTime = %v", boot)
	}
}
