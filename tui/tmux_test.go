package tui

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store/postgres/pgtest"
)

// pane is `sched tui` in a tmux server of its own.
type pane struct {
	*binaryFixture
	socket string
}

func (m *binaryFixture) openPane(columns, rows int) *pane {
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") != "true" {
		m.Skip("tmux is not installed")
	}
	// The path of t.TempDir can be too long for a socket.
	dir := must(os.MkdirTemp("/tmp", "sched-tmux-"))
	m.Cleanup(func() { os.RemoveAll(dir) })
	p := &pane{m, filepath.Join(dir, "socket")}
	p.tmux("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows),
		"/bin/sh", "-c", `echo "before"; "$0" tui; echo "ended with $?"; read -r _`, m.binary)
	m.Cleanup(func() { p.tmux("kill-server") })
	p.waitForMatch("Overview")
	return p
}

func (p *pane) tmux(args ...string) string {
	p.Helper()
	return p.output("tmux", append([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args...)...)
}

func (p *pane) screen() string { return p.tmux("capture-pane", "-p") }

// sendKeys sends text and tmux key names.
func (p *pane) sendKeys(keys ...string) *pane {
	p.Helper()
	p.tmux(append([]string{"send-keys"}, keys...)...)
	return p
}

// waitForMatch waits for each regular expression to match the screen.
func (p *pane) waitForMatch(patterns ...string) {
	p.Helper()
	for _, pattern := range patterns {
		p.waitUntil(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(p.screen()) }, p.screen)
	}
}

// newBarrier returns a shell command that blocks until release is called.
func (m *binaryFixture) newBarrier() (waitCommand string, release func()) {
	path := filepath.Join(m.TempDir(), "barrier")
	return "until [ -e " + path + " ]; do sleep 0.1; done", func() { must(0, os.WriteFile(path, nil, 0o600)) }
}

func (m *binaryFixture) jobStates() string {
	var states []string
	for _, j := range runJSON[[]struct{ Name, State string }](m, "list") {
		states = append(states, j.Name+" "+j.State)
	}
	return strings.Join(states, ", ")
}

func TestJobLifecycleInTmux(t *testing.T) {
	p := newBinaryFixture(t).openPane(80, 24)
	assertJobStates := func(expected string) {
		t.Helper()
		if got := p.jobStates(); got != expected {
			t.Fatalf("sched list has %q, expected %q", got, expected)
		}
	}
	waitCommand, release := p.newBarrier()
	p.waitForMatch("No jobs yet", "stopped")
	p.sendKeys("n", "备份", "Enter", "0 0 29 2 *").waitForMatch("At 00:00 on .*February")
	p.sendKeys("Enter", `printf 'one\033[2J\033]2;taken\007\n'; `+waitCommand+`; echo "run $((6 * 7))"`, "Enter").waitForMatch("备份 .* in ", "● running")
	assertJobStates("备份 active")

	p.sendKeys("t").waitForMatch("default-1 ● 备份")
	p.sendKeys("l").waitForMatch(`1  one\\x1b\[2J`, "following")
	release()
	p.waitForMatch("2  run 42", "✓ ok")
	if title := p.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "taken") {
		t.Error("the job's output set the terminal's title")
	}

	p.sendKeys("1", "s").waitForMatch("‖ 备份 .*paused")
	assertJobStates("备份 paused")
	p.sendKeys("d").waitForMatch(`Delete 备份\?`)
	p.sendKeys("y").waitForMatch("No jobs yet")
	assertJobStates("")
	p.sendKeys("u").waitForMatch("‖ 备份 .*paused +✓ ok")
	assertJobStates("备份 paused")

	p.sendKeys("q").waitForMatch(`^before\nended with 0\n\s*$`)
	if p.runnerPID() == 0 {
		t.Error("quitting stopped the runner")
	}
}

func TestTimelineShowsPoolModesInTmux(t *testing.T) {
	m := newBinaryFixture(t)
	waitCommand, _ := m.newBarrier()
	m.sched("pool", "add", "p", "--mode", "single")
	p := m.openPane(80, 24).sendKeys("2")
	for _, name := range []string{"one", "two", "three"} {
		m.sched("add", name, "--every", "1h", "--pool", "p", "--", waitCommand)
	}
	p.waitForMatch("single: one run at a time", `p-1 .*●`, `└ waiting .*◌`, `◌ two .*behind one`, `◌ three .*behind one`)
	m.sched("pool", "edit", "p", "--mode", "fixed", "--size", "3")
	p.waitForMatch("fixed: 3 workers", `p-1 .*one.*●`, `p-2 .*two.*●`, `p-3 .*three.*●`, "No run is waiting")
}

func TestReconnectingInTmux(t *testing.T) {
	m := newBinaryFixture(t)
	m.sched("add", "first", "@yearly", "--", "true")
	p := m.openPane(80, 24)
	p.waitForMatch("● running", "first")

	m.sched("stop")
	m.sched("add", "while-down", "@yearly", "--", "true")
	p.waitForMatch("S starts it", "while-down")
	p.sendKeys("S").waitForMatch("● running")

	must(0, syscall.Kill(runJSON[service.State](m, "status").SupervisorPID, syscall.SIGKILL))
	p.waitForMatch("○ stopped")
	m.sched("start")
	p.waitForMatch("● running")

	m.sched("restart")
	m.sched("add", "after-restart", "@yearly", "--", "true")
	p.waitForMatch("● running", "after-restart")

	p.tmux("resize-window", "-x", "20", "-y", "5")
	p.waitForMatch(`^ sched .*\n.*after.*\n.*first.*\n.*whil.*\n.*quit\n$`)
}

func TestClusterWithoutLocalRunnerInTmux(t *testing.T) {
	m := newBinaryFixture(t)
	m.env = append(m.env, "SCHED_STORE="+pgtest.NewServer(t).Database(t))
	for _, node := range []string{"east", "west"} {
		home := t.TempDir()
		m.sched("start", "--home", home, "--node", node, "--label", node)
		t.Cleanup(func() { m.sched("stop", "--now", "--home", home) })
	}
	p := m.openPane(80, 24)
	p.waitForMatch("● 2 nodes")
	waitCommand, release := m.newBarrier()
	for _, node := range []string{"west", "east"} {
		m.sched("add", "on-"+node, "--every", "1h", "--on", node, "--", "echo on $((6 * 7)); "+waitCommand)
	}
	p.waitForMatch(`│ east .*\n.*default-1 ● on-east.*\n.*│ west .*\n.*default-1 ● on-west`)
	p.sendKeys("2").waitForMatch(`east default .*\n.*default-1 .*on-east.*●(?s:.*)west default .*\n.*default-1 .*on-west.*●`)
	p.sendKeys("Enter").waitForMatch("on east/default-1", "1  on 42")
	release()
	p.waitForMatch("✓ ok")
}
