package machine

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/format/envfile"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
)

// NewEnvironment returns the environment for the runs of target. With inherit, it includes this process's variables.
func NewEnvironment(target home.Target, inherit bool) *runner.Environment {
	// The defaults depend on the account and the system, not on the shell that started the runner.
	name, userHome := account.LookupSelf()
	env := &runner.Environment{
		SchedHome: string(target.Home), User: name, Home: cmp.Or(userHome, os.Getenv("HOME"), "/"),
		Lang: readSystemLocale(localeFiles), RuntimeRoot: "/run/user",
	}
	if !home.IsDetached() {
		env.Home, env.Lang = cmp.Or(os.Getenv("HOME"), env.Home), cmp.Or(os.Getenv("LANG"), fallbackLocale)
	}
	if inherit {
		excluded := []string{"SCHED_STORE", home.DetachedVariable, "SCHED_SHARD", "SCHED_SHARDS"}
		if target.Shared() {
			excluded = append(excluded, "PGPASSWORD", "PGSSLPASSWORD")
		}
		env.Inherited = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return slices.Contains(excluded, name)
		})
	}
	return env
}

// NewCommandBuilder returns a function that builds a job's command in the environment of NewEnvironment.
func NewCommandBuilder(target home.Target, inherit bool) func(*job.Spec) (proc.Command, error) {
	environment := sync.OnceValue(func() *runner.Environment { return NewEnvironment(target, inherit) })
	return func(spec *job.Spec) (proc.Command, error) { return environment().Command(spec, &job.Run{}) }
}

const fallbackLocale = "C.UTF-8"

// localeFiles are where systemd and Debian keep the system's locale.
var localeFiles = []string{"/etc/locale.conf", "/etc/default/locale"}

// readSystemLocale returns LANG from the first of paths that sets it, as a service would get it.
func readSystemLocale(paths []string) string {
	for _, path := range paths {
		if variables, err := envfile.Read(path); err == nil && variables["LANG"] != "" {
			return variables["LANG"]
		}
	}
	return fallbackLocale
}
