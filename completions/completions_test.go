package completions

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

var update = flag.Bool("update", false, "rewrite the scripts")

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScriptsAreCurrent(t *testing.T) {
	files := map[string]string{"bash": "sched.bash", "zsh": "_sched", "fish": "sched.fish", "powershell": "sched.ps1"}
	for _, shell := range Shells {
		expected, err := Script(shell)
		if err == nil && *update {
			err = os.WriteFile(files[shell], []byte(expected), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if actual, _ := os.ReadFile(files[shell]); string(actual) != expected {
			t.Errorf("%s is out of date; run: go test ./completions -run Current -update", files[shell])
		}
		if !strings.Contains(expected, "schedctl") {
			t.Errorf("the script for %s does not complete schedctl", shell)
		}
	}
}

// Each shell loads the script from its package location, and receives Tab key presses through tmux.
func TestCompletionInRealShells(t *testing.T) {
	const bashCompletion = "/usr/share/bash-completion/bash_completion"
	for _, c := range []struct {
		dependency, start, setup string
		installed                map[string]string
	}{
		{bashCompletion, "bash --norc", "BASH_COMPLETION_USER_DIR=$HOME; . " + bashCompletion,
			map[string]string{"completions/sched": "sched.bash", "completions/schedctl": "sched.bash"}},
		{"zsh", "zsh -f", "disable sched; fpath=($HOME/functions $fpath); autoload -U compinit; compinit -u",
			map[string]string{"functions/_sched": "_sched"}},
		{"fish", "fish --no-config", "set fish_autosuggestion_enabled 0; set fish_complete_path $HOME/completions",
			map[string]string{"completions/sched.fish": "sched.fish", "completions/schedctl.fish": "sched.fish"}},
	} {
		t.Run(strings.Fields(c.start)[0], func(t *testing.T) {
			t.Parallel()
			requireDependencies(t, "tmux", c.dependency)
			s := newShellFixture(t)
			for name, script := range c.installed {
				s.run("mkdir", "-p", filepath.Join(s.home, filepath.Dir(name)))
				s.run("cp", script, filepath.Join(s.home, name))
			}
			s.runTmux("new-session", "-d", "-x", "200", "-y", "50", "exec "+c.start)
			t.Cleanup(func() { s.runTmux("kill-server") })
			s.runTmux("send-keys", c.setup+"; echo re''ady", "Enter")
			s.waitForText("ready")
			for _, step := range [][2]string{
				{"schedctl logs ni", "schedctl logs nightly"},
				{"sched hist", "sched history"},
				{"sched show ni", "sched show nightly"},
				{"sched add x --pool he", "sched add x --pool heavy"},
				{"sched pause --group re", "sched pause --group reports"},
				{"sched add x --tz Europe/Berl", "sched add x --tz Europe/Berlin"},
			} {
				s.runTmux("send-keys", "C-u", step[0], "Tab")
				s.waitForText(step[1])
			}
		})
	}
}

// shellFixture is a home with a job, a pool and a group, and a private tmux server.
type shellFixture struct {
	t    *testing.T
	home string
	env  []string
}

func newShellFixture(t *testing.T) *shellFixture {
	// t.TempDir can exceed the length limit of a socket path.
	home, err := os.MkdirTemp("/tmp", "shell")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	binary := clitest.Binary(t)
	s := &shellFixture{t, home, []string{"HOME=" + home, "PATH=" + home + ":" + os.Getenv("PATH"), "SCHED_AUTOSTART=0", "TZ=UTC", "LANG=C.UTF-8"}}
	s.run("ln", "-s", binary, home+"/sched")
	s.run("ln", "-s", binary, home+"/schedctl")
	s.run(binary, "pool", "add", "heavy", "--mode", "single")
	s.run(binary, "add", "nightly", "@daily", "--group", "reports", "--", "true")
	return s
}

func (s *shellFixture) run(program string, args ...string) string {
	s.t.Helper()
	command := exec.Command(program, args...)
	command.Env = s.env
	out, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func (s *shellFixture) runTmux(args ...string) string {
	s.t.Helper()
	return s.run("tmux", append([]string{"-S", s.home + "/tmux", "-f", os.DevNull}, args...)...)
}

func (s *shellFixture) waitForText(text string) {
	s.t.Helper()
	var screen string
	found := wait.Poll(func() bool {
		screen = s.runTmux("capture-pane", "-p")
		return strings.Contains(screen, text)
	})
	if !found {
		s.t.Fatalf("timed out waiting for %q on the screen:\n%s", text, strings.TrimSpace(screen))
	}
}

// requireDependencies skips the test, or fails it in CI, if a program or absolute path is missing.
func requireDependencies(t *testing.T, dependencies ...string) {
	for _, dependency := range dependencies {
		_, err := exec.LookPath(dependency)
		if filepath.IsAbs(dependency) {
			_, err = os.Stat(dependency)
		}
		if err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(dependency, "is not installed")
		}
	}
}
