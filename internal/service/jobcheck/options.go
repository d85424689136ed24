package jobcheck

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// shellOperators are arguments that were probably meant for a shell. A semicolon is not one: find -exec takes it.
var shellOperators = []string{"|", "||", "&&", ">", ">>", "2>&1"}

// checkOptions finds changed options that are valid but do not do what they suggest.
func checkOptions(edit *change) (findings []Finding) {
	spec := edit.spec
	index := slices.IndexFunc(spec.Command.Args, func(arg string) bool { return slices.Contains(shellOperators, arg) })
	if index >= 0 && edit.includes(job.CommandOption) {
		findings = append(findings, Finding{
			Kind: KindOption, Option: job.CommandOption, Fix: "sched edit JOB -- 'SHELL LINE'",
			Message: "the program gets " + spec.Command.Args[index] +
				" as a plain argument; for a shell to read it, put the whole command in one pair of quotes",
		})
	}
	for _, option := range job.JobOptions.All {
		missing := option.MissingPrerequisite(spec)
		if missing != "" && edit.includes(option) && job.JobOptions.IsNonDefault(option, spec) {
			findings = append(findings, Finding{
				Kind: KindOption, Option: option, Fix: "sched edit JOB --" + option.Name + " ''",
				Message: "--" + option.Name + " has no effect without " + missing,
			})
		}
	}
	return findings
}

// checkVariables refuses a new or changed variable that sched would overwrite.
func checkVariables(edit *change) (findings []Finding) {
	for _, name := range findReserved(edit.spec.Env) {
		if edit.old != nil {
			if value, stored := edit.old.Env[name]; stored && value == edit.spec.Env[name] {
				continue
			}
		}
		findings = append(findings, Finding{
			Kind: KindEnvironment, Option: job.EnvOption, rejects: true,
			Message: "the variable " + name + " is set by sched, which would overwrite the job's value; use another name",
			Fix:     "sched edit JOB --unset-env " + name,
		})
	}
	if _, found := edit.spec.Env["PWD"]; found && edit.includes(job.EnvOption) {
		findings = append(findings, Finding{
			Kind: KindEnvironment, Option: job.EnvOption,
			Message: "the variable PWD is overwritten with the working directory; set that with --dir",
			Fix:     "sched edit JOB --unset-env PWD --dir DIR",
		})
	}
	return findings
}

// findReserved returns the sorted names in variables that sched sets itself.
func findReserved(variables map[string]string) (names []string) {
	for name := range variables {
		if job.IsReservedVariable(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
