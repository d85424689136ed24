package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/wait"
)

const testPath = "PATH=/usr/local/bin:/usr/bin:/bin"

// TestMain runs one of helpers instead of the tests if PROC_HELPER is set.
func TestMain(m *testing.M) {
	if name := os.Getenv("PROC_HELPER"); name != "" {
		helpers[name](os.Args[1])
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// newHelperCommand returns a command that runs one of helpers on dir, behind an optional wrapper.
func newHelperCommand(t *testing.T, name, dir string, wrapper ...string) *exec.Cmd {
	args := append(wrapper, must(os.Executable()), dir)
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = []string{"PROC_HELPER=" + name, testPath, "GORACE=atexit_sleep_ms=0"}
	cmd.Stderr = os.Stderr
	return cmd
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// testRun collects the output and exit of one process.
type testRun struct {
	*Process
	exit chan Exit

	mu  sync.Mutex
	out bytes.Buffer
}

func newTestRun() *testRun { return &testRun{exit: make(chan Exit, 2)} }

func (r *testRun) done(e Exit) { r.exit <- e }

func (r *testRun) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Write(p)
}

func (r *testRun) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.String()
}

func (r *testRun) waitForExit() Exit {
	select {
	case e := <-r.exit:
		return e
	case <-time.After(wait.Timeout):
		panic(fmt.Sprintf("the run did not end; it printed %q", r.output()))
	}
}

func (r *testRun) waitForOutput(text string) {
	wait.Until(panicT{}, "output "+text, func() bool { return strings.Contains(r.output(), text) })
}

// firstPID waits for the run's first line, which is a pid.
func (r *testRun) firstPID() int {
	r.waitForOutput("\n")
	return must(strconv.Atoi(strings.Fields(r.output())[0]))
}

// panicT lets wait.Until fail in helper subprocesses, which have no testing.T.
type panicT struct{}

func (panicT) Helper()                           {}
func (panicT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// skipUnlessCI skips the test, or fails it if CI=true.
func skipUnlessCI(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func tryStart(m *Manager, c Command) (*testRun, error) {
	r := newTestRun()
	c.Output = r
	if c.Env == nil {
		c.Env = []string{testPath}
	}
	var err error
	r.Process, err = m.Start(c, r.done)
	return r, err
}

func startRun(m *Manager, c Command) *testRun { return must(tryStart(m, c)) }

func adoptRun(m *Manager, id Identity, worker string) (r *testRun, ok bool) {
	r = newTestRun()
	r.Process, ok = m.Adopt(id, Run{Worker: worker}, r, r.done)
	return r, ok
}

func newTestManager(t testing.TB, dir string, poller func() (poller, error)) *Manager {
	m := must(newManager(dir, poller))
	t.Cleanup(func() {
		m.mu.Lock()
		for p := range m.procs {
			if _, err := p.id.lookup(); err == nil {
				_ = syscall.Kill(-p.id.PID, syscall.SIGKILL)
			}
		}
		m.mu.Unlock()
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

// forEachPoller runs test with the native poller and with the portable poller.
func forEachPoller(t *testing.T, test func(t *testing.T, m *Manager)) {
	for name, poller := range map[string]func() (poller, error){"native": newPoller, "portable": newPortablePoller} {
		t.Run(name, func(t *testing.T) { test(t, newTestManager(t, t.TempDir(), poller)) })
	}
}

func isAlive(pid int) bool {
	st, err := readStatus(pid)
	return err == nil && !st.isZombie
}

// waitForFileCommand returns a shell command that waits until file exists or its directory is deleted.
func waitForFileCommand(file string) string {
	return fmt.Sprintf("until [ -e '%s' ] || [ ! -d \"$(dirname '%[1]s')\" ]; do sleep 0.01; done", file)
}

func createFile(file string) { must(os.Create(file)).Close() }

func fileExists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func expectExit(t *testing.T, r *testRun, code int, text string) Exit {
	t.Helper()
	e := r.waitForExit()
	if e.Code != code || r.output() != text {
		t.Errorf("got code %d and %.300q, expected %d and %.300q", e.Code, r.output(), code, text)
	}
	return e
}

func expectStartError(t *testing.T, err error, code int, reason string) {
	t.Helper()
	if e, ok := errors.AsType[*StartError](err); !ok || e.Code != code || !strings.Contains(e.Reason, reason) {
		t.Errorf("got %#v, want code %d and %q", err, code, reason)
	}
}

func writeScript(t *testing.T, file, text string, mode os.FileMode) {
	// A concurrently forked child would inherit the write descriptor, and exec would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(file, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
}
