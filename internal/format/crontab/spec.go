package crontab

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
)

// Spec returns the job that runs as cron would run the line. zone is for a
// line with no CRON_TZ.
func (e *Entry) Spec(zone string) job.Spec {
	spec := job.NewSpec(e.Name)
	spec.Cron, spec.TZ, spec.Jitter, spec.Paused = e.cron, cmp.Or(e.zone, zone), e.jitter, e.neverFires
	spec.Overlap, spec.Misfire = job.OverlapAllow, job.MisfireSkip
	if e.fixedDelay != 0 {
		// FreeBSD's cron also waits that long before the first run.
		spec.FixedDelay, spec.InitialDelay, spec.Overlap = e.fixedDelay, e.fixedDelay, ""
	}
	spec.Command.Line, spec.Stdin, spec.User, spec.Description = e.Command, e.Stdin, e.User, e.Description
	spec.Shell = cmp.Or(e.Env[shellVariable], job.DefaultShell)
	spec.Path, spec.MailTo = e.Env[pathVariable], e.getVariable(mailVariable)
	if len(e.Env) > 0 {
		spec.Env = maps.Clone(e.Env)
		maps.Copy(spec.Env, e.expanded)
		// SHELL and PATH are stored as options, and cron does not allow LOGNAME to be set.
		for _, name := range []string{shellVariable, pathVariable, "LOGNAME"} {
			delete(spec.Env, name)
		}
	}
	return spec
}

// IsSameZone reports whether two zone names differ at most in the prefix "Etc/".
func IsSameZone(a, b string) bool {
	return strings.TrimPrefix(a, "Etc/") == strings.TrimPrefix(b, "Etc/")
}

// getVariable returns the value of a variable after expansion.
func (e *Entry) getVariable(name string) string {
	if value, found := e.expanded[name]; found {
		return value
	}
	return e.Env[name]
}

// Merge returns stored with the values that differ between two versions of its line, so that
// options set by "sched edit" stay. base is the key of the old version; line and key are the new one.
func Merge(stored job.Spec, base Key, line *job.Spec, key Key) job.Spec {
	spec := stored.Clone()
	if base.Schedule != key.Schedule {
		mergeTrigger(&spec, line)
	}
	if base.Text != key.Text {
		spec.Command, spec.Stdin = line.Command, line.Stdin
		// A file that is imported again without --user must not start to run as root.
		spec.User = cmp.Or(line.User, spec.User)
	}
	if base.Description != key.Description && base.Context != key.Context {
		spec.Description = line.Description
	}
	for _, name := range findChangedVariables(base, key, &stored, line) {
		mergeVariable(&spec, line, name)
	}
	if line.Env[zoneVariable] == "" && !base.IsLegacy() && base.Zone != key.Zone {
		spec.TZ = line.TZ
	}
	return spec
}

func mergeTrigger(spec, line *job.Spec) {
	if NeverFires(spec) || NeverFires(line) {
		spec.Paused = line.Paused
	}
	if spec.FixedDelay != 0 || line.FixedDelay != 0 {
		spec.Overlap = line.Overlap
	}
	spec.Cron, spec.Dialect, spec.FixedDelay, spec.InitialDelay = line.Cron, cronexpr.Auto, line.FixedDelay, line.InitialDelay
	spec.Every, spec.At, spec.After = 0, 0, ""
}

// findChangedVariables returns the names that were added, removed or given another value.
func findChangedVariables(base, key Key, stored, line *job.Spec) []string {
	before, after := base.variableDigests(), key.variableDigests()
	var names []string
	switch {
	case base.Variables != unknownVariables:
	case base.Context == key.Context, base.Context == digestContext(rebuildEnv(line, after), stored.Description):
		before = after
	default:
		// The old values are unknown, so the file decides all of them.
		names = slices.AppendSeq([]string{shellVariable, pathVariable}, maps.Keys(stored.Env))
	}
	for name, value := range after {
		// Storage format 1 has the addresses as they were written.
		unexpanded := (name == mailVariable || name == senderVariable) && base.IsLegacy() && strings.Contains(stored.Env[name], "$")
		if before[name] != value || unexpanded {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, found := after[name]; !found {
			names = append(names, name)
		}
	}
	return names
}

// rebuildEnv returns the Entry.Env that line was made from. assigned has the names in it.
func rebuildEnv(line *job.Spec, assigned map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, line.Env)
	for name, value := range map[string]string{shellVariable: line.Shell, pathVariable: line.Path} {
		if _, found := assigned[name]; found {
			env[name] = value
		}
	}
	return env
}

// mergeVariable copies the variable name, and the corresponding option, from line to spec.
func mergeVariable(spec, line *job.Spec, name string) {
	switch name {
	case shellVariable:
		spec.Shell = line.Shell
	case pathVariable:
		spec.Path = line.Path
	case mailVariable:
		spec.MailTo = line.MailTo
	case zoneVariable:
		spec.TZ = line.TZ
	case delayVariable:
		spec.Jitter = line.Jitter
	}
	value, found := line.Env[name]
	if !found {
		delete(spec.Env, name)
		return
	}
	if spec.Env == nil {
		spec.Env = map[string]string{}
	}
	spec.Env[name] = value
}
