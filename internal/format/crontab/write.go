package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// Machine describes the host on which a generated crontab will be installed.
type Machine struct {
	// Zone is the host's time zone, and User is the default user for jobs.
	Zone, User string
}

// Write formats specs as a crontab, with a user column if any spec has a user. losses lists the jobs and options
// that a crontab cannot express; table repeats them as comments.
func Write(specs []*job.Spec, machine Machine) (table string, losses []string) {
	w := writer{Machine: machine, assigned: map[string]string{}}
	w.system = slices.ContainsFunc(specs, func(spec *job.Spec) bool { return spec.User != "" })
	if w.system {
		w.out.WriteString("# This table has a user column, as /etc/crontab does.\n\n")
	}
	// A crontab cannot unset a variable, so one is assigned only if all the jobs
	// below have it, and is otherwise set in the command.
	specs = slices.SortedStableFunc(slices.Values(specs), func(a, b *job.Spec) int { return len(a.Env) - len(b.Env) })
	shared := make([]map[string]string, len(specs))
	for i, spec := range slices.Backward(specs) {
		shared[i] = maps.Clone(spec.Env)
		maps.DeleteFunc(shared[i], func(name, value string) bool {
			_, assignable := formatAssignment(name, value)
			if i+1 == len(specs) || !assignable {
				return !assignable
			}
			_, below := shared[i+1][name]
			return !below
		})
	}
	for i, spec := range specs {
		if err := w.writeJob(spec, shared[i]); err != nil {
			w.recordLoss("%s is left out: %v", spec.Name, err)
		}
	}
	return strings.TrimSuffix(w.out.String(), "\n"), w.losses
}

type writer struct {
	Machine
	system bool
	out    strings.Builder
	losses []string
	// assigned holds the current value of each variable written so far.
	assigned map[string]string
}

func (w *writer) recordLoss(format string, args ...any) {
	loss := fmt.Sprintf(format, args...)
	w.losses = append(w.losses, loss)
	w.out.WriteString("# " + text.SanitizeLine(loss) + "\n\n")
}

func (w *writer) writeJob(spec *job.Spec, shared map[string]string) error {
	schedule, err := formatSchedule(spec)
	if err != nil {
		return err
	}
	settings := w.buildCronVariables(spec)
	command, err := formatCommand(spec, func(name string) bool {
		_, isShared := shared[name]
		_, isSetting := settings[name]
		return isShared || isSetting
	})
	if err != nil {
		return err
	}
	assigned := maps.Clone(settings)
	for name, value := range shared {
		if _, isSetting := settings[name]; !isSetting {
			assigned[name] = value
		}
	}
	lines, err := w.formatAssignments(assigned)
	if err != nil {
		return err
	}
	if lost := listLostOptions(spec); len(lost) > 0 {
		w.recordLoss("%s loses %s", spec.Name, strings.Join(lost, ", "))
	}
	if w.system {
		schedule += " " + cmp.Or(spec.User, w.User)
	}
	if spec.Paused {
		schedule = "# " + schedule
	}
	fmt.Fprintf(&w.out, "%s# %s\n%s %s\n\n", lines, text.SanitizeLine(cmp.Or(spec.Description, spec.Name)), schedule, command)
	return nil
}

// buildCronVariables returns cron's own variables for spec. A variable with its default value is omitted unless an earlier
// job changed it.
func (w *writer) buildCronVariables(spec *job.Spec) map[string]string {
	settings := map[string]string{}
	minutes := 0
	if job.JitterOption.IsCrontabCompatible(spec) {
		minutes = int(spec.Jitter.Minutes())
	}
	for _, s := range []struct{ name, value, otherwise string }{
		{shellVariable, spec.Shell, job.DefaultShell},
		{pathVariable, cmp.Or(spec.Env[pathVariable], spec.Path, job.DefaultPath), job.DefaultPath},
		{mailVariable, spec.MailTo, ""},
		{zoneVariable, spec.TZ, w.Zone},
		{delayVariable, strconv.Itoa(minutes), "0"},
	} {
		_, changed := w.assigned[s.name]
		if _, own := spec.Env[s.name]; changed || own || s.value != s.otherwise {
			settings[s.name] = s.value
		}
	}
	return settings
}

// formatAssignments returns the lines that assign variables, omitting unchanged values.
func (w *writer) formatAssignments(variables map[string]string) (string, error) {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		line, ok := formatAssignment(name, variables[name])
		if !ok {
			return "", fmt.Errorf("a crontab cannot hold the value of its %s", name)
		}
		if old, set := w.assigned[name]; !set || old != variables[name] {
			lines.WriteString(line + "\n")
		}
	}
	maps.Copy(w.assigned, variables)
	return lines.String(), nil
}

// formatAssignment returns a line that is read back as that name and value.
func formatAssignment(name, value string) (string, bool) {
	if strings.ContainsAny(value, "\r\n") || strings.ContainsAny(name[:1], `#"'`) || strings.ContainsFunc(name, unicode.IsSpace) {
		return "", false
	}
	for _, written := range []string{value, `"` + value + `"`, "'" + value + "'"} {
		if read, ok := unquote(strings.Trim(written, " \t")); ok && read == value && written != "" {
			return name + "=" + written, true
		}
	}
	return "", false
}

func formatSchedule(spec *job.Spec) (string, error) {
	switch spec.Cron {
	case job.Reboot:
		return job.Reboot, nil
	case "":
		return "", fmt.Errorf("cron has no schedule such as %q", spec.ScheduleText())
	}
	parsed, err := cronexpr.Parse(spec.Cron, spec.Dialect)
	if err != nil {
		return "", err
	}
	expr := parsed.String()
	if parsed.Dialect() != cronexpr.Unix {
		if expr, err = parsed.Translate(cronexpr.Unix); err != nil {
			return "", err
		}
	}
	if describeCronDifference(strings.Fields(expr)) == "" {
		return expr, nil
	}
	// Written out as lists, a wrapping range means the same to cron.
	if plain := expandToLists(expr); plain != "" {
		return plain, nil
	}
	return "", fmt.Errorf("cron cannot read %q", expr)
}

func formatCommand(spec *job.Spec, assigned func(variable string) bool) (string, error) {
	var command string
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if !assigned(name) {
			command += "export " + shellescape.Quote(name+"="+spec.Env[name]) + "; "
		}
	}
	if spec.Dir != "" {
		command += "cd " + shellescape.Quote(spec.Dir) + " || exit; "
	}
	command = strings.TrimSpace(command + spec.Command.String())
	line := joinPercent(command, spec.Stdin)
	readCommand, readStdin := splitPercent(line)
	switch {
	case strings.ContainsAny(line, "\r\n"):
		return "", errors.New("its command or a variable has several lines; put it in a script")
	case readCommand != command || readStdin != spec.Stdin && readStdin != spec.Stdin+"\n":
		return "", errors.New("a crontab cannot hold a backslash before a % or at the end of a line of input")
	}
	return line, nil
}

func listLostOptions(spec *job.Spec) (lost []string) {
	for _, option := range job.JobOptions.ListNonDefault(spec) {
		if !option.IsCrontabCompatible(spec) {
			lost = append(lost, "--"+option.Name)
		}
	}
	if spec.Overlap == "" {
		lost = append(lost, "its overlap policy")
	}
	return lost
}
