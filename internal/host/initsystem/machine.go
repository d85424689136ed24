package initsystem

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/job"
)

// Manager is a service manager: Systemd or Launchd.
type Manager interface {
	locate(m Machine, scope Scope, stem string) (name, path string)
	render(u *Unit, runner Runner) string
	// isUpToDate reports whether the unit file content starts runner.Program and has a sufficient stop timeout.
	isUpToDate(content string, runner Runner) bool
	enable(ctx context.Context, u *Unit) error
	remove(ctx context.Context, u *Unit) error
	start(ctx context.Context, u *Unit) error
	// formatStartCommand returns the shell command with which root starts the unit.
	formatStartCommand(u *Unit) string
	isActive(ctx context.Context, u *Unit) bool
	findProblems(ctx context.Context, u *Unit) []StartupProblem
}

// Machine holds the service manager, the user and the directories that determine the paths of unit files.
type Machine struct {
	Manager Manager
	// Root is the path prefix of system units.
	Root string
	// UserHome and UserConfig are $HOME and $XDG_CONFIG_HOME.
	UserHome, UserConfig string
	UID                  int
}

// DetectMachine returns the current machine and user. If no service manager is found, it returns an error and still
// sets the other fields.
func DetectMachine() (Machine, error) {
	home, config := os.Getenv("HOME"), os.Getenv("XDG_CONFIG_HOME")
	if home == "" {
		_, home = account.LookupSelf()
	}
	// A service manager does not resolve paths against this process's working directory.
	if !filepath.IsAbs(config) {
		config = filepath.Join(home, ".config")
	}
	m := Machine{Root: "/", UserHome: home, UserConfig: config, UID: os.Geteuid()}
	switch runtime.GOOS {
	case "linux":
		m.Manager = Systemd{}
	case "darwin":
		m.Manager = Launchd{}
	default:
		return m, fmt.Errorf("%s has neither systemd nor launchd; run `sched start` from /etc/rc.local", runtime.GOOS)
	}
	return m, nil
}

// DefaultScope is System for root and User for everyone else.
func (m Machine) DefaultScope() Scope {
	if m.UID == 0 {
		return System
	}
	return User
}

func (Machine) userName() string {
	name, _ := account.LookupSelf()
	return name
}

// Runner is the command that a unit starts. Unit files are world-readable, so it must contain no secret.
type Runner struct {
	Program string
	// Flags follow "daemon --home HOME".
	Flags []string
	// Await is the maximum time that a stop waits for active runs.
	Await time.Duration
}

// NewRunner returns the Runner for the current executable, with the longest await in catalog.
func NewRunner(catalog *job.Catalog) (Runner, error) {
	runner := Runner{Await: catalog.Settings.Await}
	for _, pool := range catalog.Pools {
		runner.Await = max(runner.Await, pool.Await)
	}
	var err error
	runner.Program, err = findExecutable()
	return runner, err
}

// findExecutable returns the executable's path. It prefers the PATH entry to its symlink target, which a package upgrade
// may move.
func findExecutable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the sched program: %w", err)
	}
	if onPath, err := exec.LookPath("sched"); err == nil && resolveSymlinks(onPath) == resolveSymlinks(self) {
		return onPath, nil
	}
	return self, nil
}

// CheckPersistent returns an error if r.Program is a temporary file that will not exist after a reboot.
func (r Runner) CheckPersistent() error {
	if strings.Contains(r.Program, "/go-build") {
		return errors.New("this is a temporary build made by `go run`; run `go install .` and use the installed sched")
	}
	return nil
}

func (r Runner) args(verb, home string) []string { return []string{r.Program, verb, "--home", home} }

// stopTimeoutSeconds returns the unit's stop timeout: r.Await plus a margin for SIGTERM, SIGKILL and pending alerts.
func (r Runner) stopTimeoutSeconds() int { return int(r.Await.Seconds()) + 60 }

// parseNumberAfter returns the number that follows the key in content, or zero.
func parseNumberAfter(content, key string) (n int) {
	_, rest, _ := strings.Cut(content, key)
	_, _ = fmt.Sscanf(rest, "%d", &n)
	return n
}
