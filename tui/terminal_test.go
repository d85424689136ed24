package tui

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"
)

// terminal runs sched on a pseudo-terminal that answers no queries.
type terminal struct {
	*binaryFixture
	cmd          *exec.Cmd
	master       *os.File
	initialState term.State
	closed       atomic.Bool

	mu      sync.Mutex
	written strings.Builder
}

func (m *binaryFixture) startOnTerminal(args ...string) *terminal {
	master, tty, err := pty.Open()
	must(0, err)
	defer tty.Close()
	must(0, pty.Setsize(master, &pty.Winsize{Cols: 80, Rows: 24}))
	t := &terminal{binaryFixture: m, cmd: m.command(m.binary, args...), master: master}
	t.initialState = *must(term.GetState(int(tty.Fd())))
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = tty, tty, tty
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(0, t.cmd.Start())
	go func() {
		defer t.closed.Store(true)
		_, _ = io.Copy(t, master) // on Linux, the last read returns EIO
	}()
	m.Cleanup(func() {
		_ = t.cmd.Process.Kill()
		_ = t.cmd.Wait()
		master.Close()
	})
	return t
}

func (t *terminal) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written.Write(data)
}

func (t *terminal) received() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written.String()
}

func (t *terminal) quotedOutput() string { return fmt.Sprintf("%q", t.received()) }

func (t *terminal) waitForText(text string) {
	t.Helper()
	t.waitUntil(text, func() bool { return strings.Contains(t.received(), text) }, t.quotedOutput)
}

func (t *terminal) signal(signal os.Signal) { must(0, t.cmd.Process.Signal(signal)) }

func (t *terminal) waitForExit() error {
	t.Helper()
	t.waitUntil("the process to exit", t.closed.Load, t.quotedOutput)
	return t.cmd.Wait()
}

func (t *terminal) inRawMode() bool {
	return *must(term.GetState(int(t.master.Fd()))) != t.initialState
}

// exitMethods returns the keys and catchable signals that end the dashboard.
func exitMethods() map[string]func(*terminal) {
	methods := map[string]func(*terminal){
		"q":      func(t *terminal) { must(t.master.WriteString("q")) },
		"ctrl+c": func(t *terminal) { must(t.master.WriteString("\x03")) },
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		methods[signal.String()] = func(t *terminal) { t.signal(signal) }
	}
	return methods
}

func TestTerminalIsRestored(t *testing.T) {
	for name, exit := range exitMethods() {
		t.Run(name, func(t *testing.T) {
			tty := newBinaryFixture(t).startOnTerminal("tui")
			tty.waitForText("No jobs yet.")
			if !tty.inRawMode() {
				t.Fatal("the dashboard did not enable raw mode")
			}
			exit(tty)
			if err := tty.waitForExit(); err != nil || tty.inRawMode() {
				t.Errorf("ended with %v; raw mode: %v", err, tty.inRawMode())
			}
			for enable, disable := range map[string]string{
				ansi.SetModeAltScreenSaveCursor: ansi.ResetModeAltScreenSaveCursor,
				ansi.SetModeBracketedPaste:      ansi.ResetModeBracketedPaste,
				ansi.HideCursor:                 ansi.ShowCursor,
			} {
				if index := strings.LastIndex(tty.received(), enable); index < 0 || !strings.Contains(tty.received()[index:], disable) {
					t.Errorf("no %q after %q in %s", disable, enable, tty.quotedOutput())
				}
			}
		})
	}
}

func TestListDoesNotStallOnATerminalThatAnswersNoQuery(t *testing.T) {
	m := newBinaryFixture(t)
	m.sched("add", "nightly", "@daily", "--", "true")
	tty := m.startOnTerminal("list")
	must(0, tty.waitForExit())
	if text := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(tty.received(), ""); !strings.Contains(text, "nightly") || strings.Contains(text, "\x1b") {
		t.Errorf("expected the list, with no escape sequence but colours: %s", tty.quotedOutput())
	}
}

func TestNonTerminalErrorSuggestsList(t *testing.T) {
	m := newBinaryFixture(t)
	for _, name := range []string{"tui", "demo"} {
		cmd := m.command(m.binary, name)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "sched list") {
			t.Errorf("sched %s: %v, %q", name, cmd.ProcessState, out)
		}
	}
}

func TestSuspendedDashboardDoesNotBlockRuns(t *testing.T) {
	m := newBinaryFixture(t)
	m.sched("add", "quick", "--every", "10ms", "--count", "200", "--paused", "--", "true")
	m.sched("start")
	tty := m.startOnTerminal("tui")
	tty.waitForText("quick")
	tty.signal(syscall.SIGSTOP)
	m.sched("resume", "quick")
	m.waitUntil("200 runs", func() bool { return m.jobStates() == "quick done" }, m.jobStates)
	m.sched("add", "meanwhile", "@yearly", "--", "true")
	tty.signal(syscall.SIGCONT)
	tty.waitForText("meanwhile")
}

// openDemo starts the demo with a SCHED_STORE that it must ignore, and returns its terminal and home.
func (m *binaryFixture) openDemo() (*terminal, string) {
	withStore := *m
	withStore.env = append(slices.Clone(m.env), "SCHED_STORE=postgres:///sched?host="+m.TempDir())
	tty := withStore.startOnTerminal("demo")
	tty.waitForText("backup")
	return tty, filepath.Join(m.tempDir, must(os.ReadDir(m.tempDir))[0].Name())
}

func TestDemoCleansUp(t *testing.T) {
	methods := exitMethods()
	methods["killed"] = func(t *terminal) { t.signal(syscall.SIGKILL) }
	for name, exit := range methods {
		t.Run(name, func(t *testing.T) {
			m := newBinaryFixture(t)
			tty, home := m.openDemo()
			runner := m.runnerPID("--home", home)
			exit(tty)
			listTempDir := func() string { return fmt.Sprint(must(os.ReadDir(m.tempDir))) }
			if err := tty.waitForExit(); name != "killed" && (err != nil || listTempDir() != "[]") {
				t.Errorf("ended with %v, leaving %s: %s", err, listTempDir(), tty.quotedOutput())
			}
			m.waitUntil("the home to be deleted", func() bool { return listTempDir() == "[]" }, listTempDir)
			// An unreaped process remains as a zombie.
			state := func() string {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", runner))
				return string(stat)
			}
			m.waitUntil("the runner to exit", func() bool { return state() == "" || strings.Contains(state(), ") Z ") }, state)
			if states := m.jobStates(); states != "" {
				t.Errorf("the user's own home has %s", states)
			}
		})
	}
}

func TestDemoCleansUpWhenTerminatedDuringStartup(t *testing.T) {
	m := newBinaryFixture(t)
	tty := m.startOnTerminal("demo")
	listTempDir := func() string { return fmt.Sprint(must(os.ReadDir(m.tempDir))) }
	m.waitUntil("a home", func() bool { return listTempDir() != "[]" }, tty.quotedOutput)
	tty.signal(syscall.SIGTERM)
	if err := tty.waitForExit(); err != nil || listTempDir() != "[]" {
		t.Errorf("ended with %v, leaving %s: %s", err, listTempDir(), tty.quotedOutput())
	}
}

func TestDemoProducesEveryDocumentedRunKind(t *testing.T) {
	m := newBinaryFixture(t)
	tty, home := m.openDemo()
	var missing []string
	m.waitUntil("all kinds of run", func() bool {
		missing = []string{"default ok", "reports ok", "io ok", "media ok", "media-2", "default failed", "default skipped", "ok at attempt 2"}
		for _, run := range runJSON[[]struct {
			Pool, Status, Worker string
			Attempt              int
		}](m, "history", "--limit", "0", "--home", home) {
			missing = slices.DeleteFunc(missing, func(kind string) bool {
				return kind == run.Pool+" "+run.Status || kind == run.Worker || kind == fmt.Sprint(run.Status, " at attempt ", run.Attempt)
			})
		}
		return len(missing) == 0
	}, func() string { return fmt.Sprint("missing: ", missing) })
	exitMethods()["q"](tty)
	must(0, tty.waitForExit())
}
