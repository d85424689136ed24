package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/internal/host/initsystem"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/version"
)

func (in *inspector) checkRunner() {
	in.checkCrashes()
	switch state := in.state; {
	case state.CrashLoop:
	case !state.Running && state.LiveNodes > 0:
		in.addFinding(diagnostic{Warning, CheckRunner, "the runner is not running on this machine, so only other nodes run jobs", "sched start"})
	case !state.Running && state.Jobs == 0:
		in.addFinding(diagnostic{Warning, CheckRunner, "the runner is not running", "sched start"})
	case !state.Running:
		in.addFinding(diagnostic{Problem, CheckRunner, "the runner is not running, so nothing fires", "sched start"})
	case state.StartError != "":
		in.addFinding(diagnostic{Problem, CheckRunner, "the runner starts nothing: " + state.StartError,
			"remove the cause, and it resumes automatically"})
	case state.Stopping:
		in.addFinding(diagnostic{Problem, CheckRunner, "the runner is stopping, and starts nothing new", "sched stop && sched start"})
	case state.Overdue != 0:
		message := fmt.Sprintf("a fire is overdue by %s, although the runner is running", text.FormatDuration(in.Now.Sub(state.Overdue)))
		in.addFinding(diagnostic{Problem, CheckRunner, message, "read the runner's log, then: sched restart"}, state.OverdueJob)
	case state.Version != version.String():
		in.addFinding(diagnostic{Warning, CheckRunner,
			fmt.Sprintf("the runner is version %s, and this is %s", state.Version, version.String()), "sched restart"})
	}
	if inherited := in.state.Inherited; len(inherited) > 0 {
		message := "jobs inherit settings of the starting shell that the runner is not permitted to reset: " + strings.Join(inherited, ", ")
		in.addFinding(diagnostic{Warning, CheckEnvironment, message, "sched service install, or from a new login: sched stop && sched start"})
	}
}

func (in *inspector) checkBoot(ctx context.Context) {
	if in.state.PID == 1 || in.state.SupervisorPID == 1 {
		return // The runner is a container's init process.
	}
	installed := initsystem.Installed(in.Home)
	if installed == nil {
		in.addFinding(diagnostic{Warning, CheckBoot, "no service starts the runner at boot", "sched service install"})
		return
	}
	for _, obstacle := range installed.FindStartupProblems(ctx) {
		in.addFinding(diagnostic{Warning, CheckBoot, "the runner will not start at boot: " + obstacle.Description, obstacle.Remedy})
	}
	if runner, err := initsystem.NewRunner(in.catalog); err == nil && runner.CheckPersistent() == nil && installed.Outdated(runner) {
		in.addFinding(diagnostic{Warning, CheckBoot,
			installed.Path + " is from an older release, names another sched program, or has a stop timeout too short for await",
			"sched service install --" + string(installed.Scope)})
	}
}

// checkPermissions checks the home and its direct entries. If those are private, deeper files are inaccessible.
func (in *inspector) checkPermissions() {
	paths := []string{in.Home}
	entries, _ := os.ReadDir(in.Home) // checkStore reports an unreadable home.
	for _, entry := range entries {
		paths = append(paths, filepath.Join(in.Home, entry.Name()))
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || info.Mode().Perm()&0o077 == 0 || !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		expectedMode := fs.FileMode(0o600)
		if info.IsDir() {
			expectedMode = 0o700
		}
		in.addFinding(diagnostic{Problem, CheckPermissions,
			fmt.Sprintf("%s has permissions %04o, which give other users access", path, info.Mode().Perm()),
			fmt.Sprintf("chmod %o %s", expectedMode, shellescape.Quote(path))})
	}
}

func (in *inspector) checkZsh() {
	if filepath.Base(in.Getenv("SHELL")) != "zsh" {
		return
	}
	workaround := regexp.MustCompile(`(?m)^[^#\n]*\b(disable\s[^#\n]*\bsched\b|alias\s+sched=)`)
	dir := cmp.Or(in.Getenv("ZDOTDIR"), in.Getenv("HOME"))
	for _, file := range []string{dir + "/.zshrc", dir + "/.zshenv", "/etc/zshrc", "/etc/zshenv", "/etc/zsh/zshrc", "/etc/zsh/zshenv"} {
		if content, err := os.ReadFile(file); err == nil && workaround.Match(content) {
			return
		}
	}
	in.addFinding(diagnostic{Warning, CheckZsh, "zsh has a builtin named sched, which hides this program",
		"echo 'disable sched' >> " + shellescape.Quote(dir+"/.zshrc")})
}

// recentCrashWindow is how long a crash that the runner has recovered from is reported.
const recentCrashWindow = 24 * time.Hour

func (in *inspector) checkCrashes() {
	state := &in.state
	history := fmt.Sprintf("%s, the last: %s", text.Plural(state.Crashes, "time"), state.LastCrashCause)
	switch {
	case state.CrashLoop:
		message := "the scheduler is in a crash loop, so nothing fires here during the backoff; it has crashed " + history
		in.addFinding(diagnostic{Problem, CheckRunner, message, "read runner.log or the service's log, then: sched start"})
	case state.Crashes > 0 && in.Now.Sub(state.LastCrash) < recentCrashWindow:
		in.addFinding(diagnostic{Warning, CheckRunner, "the scheduler has crashed " + history, "read runner.log or the service's log"})
	}
}

// DescribeResourceControl describes how the runner enforces limits. It returns "" if that is unknown.
func DescribeResourceControl(ctx context.Context, conn service.Conn) string {
	control, err := service.Resources.Call(ctx, conn, service.None{})
	switch {
	case err != nil || control == nil:
		return ""
	case control.Mode == service.ResourceModeSampling:
		return "Resource control: memory is sampled and --cpu-limit is refused; there is no cgroup because " + control.NoCgroupCause + "."
	case control.CPULimitError != "":
		return "Resource control: cgroup v2 for memory; " + control.CPULimitError + "."
	}
	return "Resource control: cgroup v2 for memory and CPU."
}
