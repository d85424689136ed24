package jobcheck

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/internal/format/envfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/notify/sendmail"
	"github.com/sched/sched/runner/proc"
)

// checkHost finds problems that would prevent the job or its hooks from starting on c.Host.
func (c *Checker) checkHost(edit *change) []Finding {
	if c.Host == nil {
		return nil
	}
	spec := edit.spec
	findings := slices.Concat(c.checkUser(edit), c.checkResources(edit), c.checkEnvFile(edit), c.checkDirectory(edit))
	// Those failures would be reported again for each program.
	if c.Host.Command != nil && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Fails }) && !isStream(spec.EnvFile) {
		findings = append(findings, c.checkPrograms(edit)...)
	}
	if spec.MailTo != "" && edit.affects(job.AffectsAlerts|job.AffectsStart) {
		findings = append(findings, c.checkSendmail(spec)...)
	}
	return findings
}

func (c *Checker) checkUser(edit *change) []Finding {
	name := edit.spec.User
	if name == "" || c.Host.CheckUser == nil || !edit.includes(job.UserOption) {
		return nil
	}
	err := c.users.get(name, func() error { return c.Host.CheckUser(name) })
	if err == nil {
		return nil
	}
	return []Finding{{
		Kind: KindEnvironment, Option: job.UserOption, Message: err.Error(), Fix: "sched edit JOB --user USER", Fails: true, rejects: !c.DryRun,
	}}
}

func (c *Checker) checkResources(edit *change) []Finding {
	if c.Host.CheckResources == nil || !edit.spec.HasResourceOptions() {
		return nil
	}
	rejection := c.Host.CheckResources(edit.spec)
	if rejection == nil {
		return nil
	}
	option, err := job.JobOptions.Find(rejection.Option)
	if err != nil {
		option = job.CommandOption
	}
	return []Finding{{
		Kind: KindResources, Option: option, Message: rejection.Message, Fix: "sched edit JOB --" + option.Name + " ''",
		Fails: true, rejects: !c.DryRun && edit.includes(option),
	}}
}

// envFile is the result of checking an --env-file.
type envFile struct {
	reserved []string
	err      error
}

// isStream reports whether path is a FIFO or a device, which a check must not consume or block on.
func isStream(path string) bool {
	if path == "" {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func (c *Checker) checkEnvFile(edit *change) []Finding {
	path := edit.spec.EnvFile
	if path == "" {
		return nil
	}
	file := c.envFiles.get(path, func() envFile {
		if isStream(path) {
			return envFile{}
		}
		variables, err := envfile.Read(path)
		return envFile{findReserved(variables), err}
	})
	finding := Finding{Kind: KindEnvironment, Option: job.EnvFileOption, Fix: "correct the file, or: sched edit JOB --env-file FILE"}
	switch {
	case file.err != nil:
		finding.Message, finding.Fails = "runs cannot start: cannot read the --env-file: "+file.err.Error(), true
	case len(file.reserved) > 0:
		finding.Message = "the --env-file " + path + " assigns " + strings.Join(file.reserved, ", ") +
			", which sched sets and would overwrite; use another name"
		finding.rejects = edit.includes(job.EnvFileOption)
	default:
		return nil
	}
	return []Finding{finding}
}

// directoryKey contains the inputs that determine a job's working directory and its accessibility.
type directoryKey struct{ path, home, user string }

func (c *Checker) checkDirectory(edit *change) []Finding {
	spec := edit.spec
	findings := c.directories.get(directoryKey{spec.Dir, spec.Env["HOME"], spec.User}, func() []Finding { return c.probeDirectory(spec) })
	if len(findings) > 0 && !edit.includes(job.DirOption) && !edit.includes(job.UserOption) {
		findings = slices.Clone(findings)
		findings[0].rejects = false
	}
	return findings
}

func (c *Checker) probeDirectory(spec *job.Spec) []Finding {
	command := proc.Command{Dir: spec.Dir}
	if c.Host.Command != nil && (spec.Dir == "" && spec.Env["HOME"] != "" || spec.User != "") {
		withoutFile := *spec
		withoutFile.EnvFile = ""
		var err error
		if command, err = c.Host.Command(&withoutFile); err != nil {
			return nil // checkUser or probeProgram reports it
		}
	}
	if command.Dir == "" {
		return nil
	}
	finding := Finding{Kind: KindDirectory, Option: job.DirOption, Fails: true}
	switch info, err := os.Stat(command.Dir); {
	case err != nil || !info.IsDir():
		finding.Message = "the working directory " + command.Dir + " does not exist"
		finding.Fix = "mkdir -p " + shellescape.Quote(command.Dir) + ", or: sched edit JOB --dir DIR"
	case command.IsDirDenied():
		finding.Message = "the user " + spec.User + " has no permission to enter the working directory " + command.Dir +
			"; choose another with --dir"
		finding.Fix, finding.rejects = "sched edit JOB --dir DIR", spec.Dir != ""
	default:
		return nil
	}
	return []Finding{finding}
}

// programKey contains the inputs that determine whether a command can start.
type programKey struct {
	option                                *job.Option[job.Spec]
	program                               string
	dir, path, home, envFile, shell, user string
}

func (c *Checker) checkPrograms(edit *change) (findings []Finding) {
	spec := edit.spec
	if edit.affects(job.AffectsStart) {
		findings = append(findings, c.checkProgram(spec, job.CommandOption, spec.Command)...)
	}
	if !edit.affects(job.AffectsStart|job.AffectsAlerts) || len(findings) > 0 && findings[0].Kind != KindProgram {
		return findings
	}
	if line := cmp.Or(spec.OnFailure, c.Catalog.Settings.OnFailure); line != "" {
		findings = append(findings, c.checkProgram(spec, job.OnFailureOption, job.Command{Line: line})...)
	}
	if spec.OnRecovery != "" {
		findings = append(findings, c.checkProgram(spec, job.OnRecoveryOption, job.Command{Line: spec.OnRecovery})...)
	}
	return findings
}

// checkProgram checks command, which is the value of option: the job's own command or a hook.
func (c *Checker) checkProgram(spec *job.Spec, option *job.Option[job.Spec], command job.Command) []Finding {
	program := (&proc.Command{Line: command.Line, Args: command.Args, Shell: spec.Shell}).Program()
	key := programKey{option, program, spec.Dir, cmp.Or(spec.Env["PATH"], spec.Path), spec.Env["HOME"], spec.EnvFile, spec.Shell, spec.User}
	return c.programs.get(key, func() []Finding {
		variant := *spec
		variant.Command = command
		return c.probeProgram(&variant, option)
	})
}

func (c *Checker) probeProgram(spec *job.Spec, option *job.Option[job.Spec]) []Finding {
	finding := Finding{Option: option, Fails: true}
	command, err := c.Host.Command(spec)
	if err != nil {
		finding.Kind, finding.Message = KindEnvironment, "runs cannot start: "+err.Error()
		finding.Fix = "correct that, or change --env-file or --user with: sched edit JOB"
		return []Finding{finding}
	}
	switch err := command.Check(); {
	case err == nil:
		return nil
	case option.Effects.Has(job.AffectsAlerts):
		finding.Kind, finding.Message = KindAlert, "the "+option.Name+" alert cannot start: "+err.Error()
		finding.Fix = "install the program, or: sched edit JOB --" + option.Name + " CMD"
	default:
		finding.Kind, finding.Message = KindProgram, "the program cannot start: "+err.Error()
		finding.Fix = "install it and make it executable, or: sched edit JOB -- /full/path"
	}
	return []Finding{finding}
}

func (c *Checker) checkSendmail(spec *job.Spec) []Finding {
	err := c.mailers.get(cmp.Or(spec.Env["PATH"], spec.Path), func() error {
		_, err := sendmail.Find(spec)
		return err
	})
	if err == nil {
		return nil
	}
	return []Finding{{
		Kind: KindSendmail, Option: job.MailToOption, Fails: true,
		Message: "no mail will be sent: " + err.Error() + "; install one, such as msmtp-mta or postfix",
		Fix:     "install sendmail, or: sched edit JOB --mailto ''",
	}}
}
