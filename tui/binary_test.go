package tui

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// binaryFixture runs the real binary with its own home and temporary directory.
type binaryFixture struct {
	*testing.T
	binary, tempDir string
	env             []string
}

func newBinaryFixture(t *testing.T) *binaryFixture {
	t.Parallel()
	dir := t.TempDir()
	m := &binaryFixture{T: t, binary: clitest.Binary(t), tempDir: t.TempDir()}
	m.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "SCHED_CGROUP=off", "SCHED_HOME=" + filepath.Join(dir, "home"), "TMPDIR=" + m.tempDir,
		"TERM=xterm-256color", "LANG=C.UTF-8", "TZ=UTC",
	}
	t.Cleanup(func() { m.sched("stop", "--now") })
	return m
}

func (m *binaryFixture) command(program string, args ...string) *exec.Cmd {
	// The test's context is already cancelled during cleanup.
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env, cmd.Dir = m.env, "/"
	return cmd
}

func (m *binaryFixture) output(program string, args ...string) string {
	m.Helper()
	var stderr strings.Builder
	cmd := m.command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		m.Fatalf("%s %q: %v\n%s", program, args, err, &stderr)
	}
	return string(out)
}

func (m *binaryFixture) sched(args ...string) string {
	m.Helper()
	return m.output(m.binary, args...)
}

// runJSON runs sched with args and --json, and decodes the output.
func runJSON[T any](m *binaryFixture, args ...string) (value T) {
	m.Helper()
	must(0, json.Unmarshal([]byte(m.sched(append(args, "--json")...)), &value))
	return value
}

func (m *binaryFixture) runnerPID(flags ...string) int {
	m.Helper()
	return runJSON[struct{ PID int }](m, append(flags, "status")...).PID
}

// waitUntil is wait.Until with the result of diagnostics in the failure message.
func (m *binaryFixture) waitUntil(description string, condition func() bool, diagnostics func() string) {
	m.Helper()
	if !wait.Poll(condition) {
		m.Fatalf("timed out waiting for %s:\n%s", description, diagnostics())
	}
}
