package runner

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/format/envfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/proc"
)

// Environment holds the defaults for the environment variables of all runs.
type Environment struct {
	// SchedHome is the runner's home.
	SchedHome string
	// User and Home are the runner's account, for jobs without --user.
	User, Home string
	Lang       string
	// Inherited are the base variables of every run. Their PATH overrides job.DefaultPath.
	Inherited []string
	// RuntimeRoot holds a directory for each uid that is logged in or lingering. It may be empty.
	RuntimeRoot string
}

// Command builds the command of run, except for Output. It may read files. In Env, the last duplicate wins.
func (e *Environment) Command(spec *job.Spec, run *job.Run) (proc.Command, error) {
	command := proc.Command{Line: spec.Command.Line, Args: spec.Command.Args, Stdin: spec.Stdin, Worker: run.Worker}
	command.Settings = newProcessSettings(spec)
	if spec.Shell != job.DefaultShell {
		command.Shell = spec.Shell
	}
	user, home, uid := e.User, e.Home, os.Geteuid()
	if spec.User != "" {
		owner, err := account.Lookup(spec.User)
		if err != nil {
			return command, err
		}
		command.User, user, home, uid = owner, owner.Name, owner.Home, int(owner.UID)
	}

	env := slices.Grow(e.listBaseVariables(uid), len(spec.Env)+16)
	env = append(env, "HOME="+home, "USER="+user, "LOGNAME="+user, "SHELL="+spec.Shell, "LANG="+e.Lang,
		"PATH="+cmp.Or(spec.Path, lookupPath(e.Inherited), job.DefaultPath))
	if spec.EnvFile != "" {
		variables, err := envfile.Read(spec.EnvFile)
		if err != nil {
			return command, fmt.Errorf("cannot read the --env-file: %w", err)
		}
		env = appendVariables(env, variables)
	}
	command.Env = append(appendVariables(env, spec.Env), e.listRunVariables(spec, run)...)

	command.Dir = spec.Dir
	if command.Dir == "" {
		// As in cron, a job may override HOME. Many system users have no home directory.
		command.Dir = cmp.Or(spec.Env["HOME"], home)
		if _, err := os.Stat(command.Dir); err != nil && command.Dir == home {
			command.Dir = "/"
		}
	}
	return command, nil
}

func (e *Environment) listRunVariables(spec *job.Spec, run *job.Run) []string {
	variables := []string{
		"SCHED_JOB=" + spec.Name,
		proc.RunVariable + "=" + strconv.FormatUint(uint64(run.ID), 10),
		"SCHED_DUE=" + run.Due.In(spec.Zone()).Format(time.RFC3339Nano),
		"SCHED_WORKER=" + run.Worker,
		"SCHED_ATTEMPT=" + strconv.Itoa(run.Attempt),
		"SCHED_COUNT=" + strconv.Itoa(run.Number),
		proc.HomeVariable + "=" + e.SchedHome,
	}
	if run.Shards > 0 {
		variables = append(variables, "SCHED_SHARD="+strconv.Itoa(run.Shard), "SCHED_SHARDS="+strconv.Itoa(run.Shards))
	}
	return variables
}

func appendVariables(env []string, variables map[string]string) []string {
	if len(variables) == 0 {
		return env
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

func lookupPath(env []string) string {
	for _, variable := range slices.Backward(env) {
		if path, found := strings.CutPrefix(variable, "PATH="); found {
			return path
		}
	}
	return ""
}
