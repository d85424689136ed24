package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/doctor"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

// maxFindingsPerCheck limits the text output. JSON has all findings.
const maxFindingsPerCheck = 10

func newDoctorCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check for problems that prevent jobs from running",
		Long: `Check the runner, the start at boot, the home's permissions, your shell, and each job's program, directory, alerts and duration. Each finding includes a fix. Nothing is changed.

The exit code is 1 if there is a problem, and 0 if there are only warnings.`,
		Example: `sched doctor
sched doctor --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := app.runDoctorChecks(cmd)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = app.Out.PrintJSON(findings)
			default:
				app.printResourceControl(cmd)
				app.printFindings(findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Severity == doctor.Problem }) {
				return exitCode(exitFailed)
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *App) runDoctorChecks(cmd *cobra.Command) ([]doctor.Finding, error) {
	dir, err := a.resolveHome()
	if err != nil {
		return nil, err
	}
	conn, err := a.connect()
	if err != nil {
		return nil, err
	}
	defer a.Err.Progress("Checking").Stop()
	return doctor.RunChecks(cmd.Context(), doctor.Config{
		Home: dir, Shared: a.usesSharedStore(), Conn: conn, Getenv: a.Getenv, Now: a.currentInstant(),
		Command: machine.NewCommandBuilder(home.Target{Home: home.Dir(dir)}, false),
	}), nil
}

func (a *App) printResourceControl(cmd *cobra.Command) {
	conn, err := a.connect()
	if err != nil {
		return // runDoctorChecks has reported the error.
	}
	if description := doctor.DescribeResourceControl(cmd.Context(), conn); description != "" {
		a.Out.PrintWrapped("", text.SanitizeLine(description))
		a.Out.Printf("\n")
	}
}

func (a *App) printFindings(findings []doctor.Finding) {
	if len(findings) == 0 {
		a.printSuccess("No problems found.")
		return
	}
	styles := map[doctor.Severity]console.Style{doctor.Problem: console.Red, doctor.Warning: console.Yellow}
	countByCheck, countBySeverity, hidden := map[doctor.Check]int{}, map[doctor.Severity]int{}, 0
	for _, f := range findings {
		countBySeverity[f.Severity]++
		countByCheck[f.Check]++
		if countByCheck[f.Check] > maxFindingsPerCheck {
			hidden++
			continue
		}
		if len(f.Jobs) > 0 {
			f.Message = text.Summarize(f.Jobs) + ": " + f.Message
		}
		a.Out.PrintWrapped(a.Out.Colorize(styles[f.Severity], string(f.Severity)+":")+" ", text.SanitizeLine(f.Message))
		// The fix is not wrapped, so that it can be copied.
		a.Out.Printf("   %s %s\n\n", a.Out.Colorize(console.Faint, "fix:"), text.SanitizeLine(f.Fix))
	}
	a.Out.Printf("%s, %s", text.Plural(countBySeverity[doctor.Problem], "problem"), text.Plural(countBySeverity[doctor.Warning], "warning"))
	if hidden > 0 {
		a.Out.Printf("; --json also lists the %d not shown", hidden)
	}
	a.Out.Printf(".\n")
}
