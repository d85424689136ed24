package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

func newAddCommand(app *App) *cobra.Command {
	var (
		parsedArgs jobArgs
		asJSON     bool
	)
	cmd := &cobra.Command{
		Use:        "add NAME [EXPR] [flags] -- COMMAND...",
		SuggestFor: []string{"create", "new"},
		Short:      "Add a job",
		Long: `Add a job, and start the runner if it is not running.

A job has one trigger: a quoted cron expression or a trigger flag. After --, one argument is a shell line; several are a program and its exact arguments.

The job stores this shell's directory, PATH and time zone. Other variables must be set with --env.

D is a duration: 500ms, 90s, 1h30m, 2d, 1w. T is a time: 09:00, 'tomorrow 09:00', '2027-03-01 09:00' or RFC 3339.`,
		Example: `sched add backup '30 2 * * *' --timeout 2h -- 'pg_dump app > app-$(date +%F).sql'
sched add hello --every 2s -- date
sched add poll --fixed-delay 30s --pool io -- ./poll --since 'last run'
sched add upload --after backup --retries 3 -- ./upload
sched add tea --in 4m -- notify-send 'Tea is ready'`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := parsedArgs.parseArgs(app, cmd, args); err != nil {
				return err
			}
			spec, err := buildSpec(app, &parsedArgs)
			if err != nil {
				return err
			}
			saved, err := app.call(cmd, service.Add, spec)
			if err != nil {
				return err
			}
			return app.reportSaved(cmd, "Added", saved, asJSON)
		},
	}
	defaults := job.NewSpec("")
	parsedArgs.addFlags(app, cmd, &defaults)
	addRevealFlag(cmd, new(bool))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// buildSpec returns a spec with the options in line, and the current directory, PATH and time zone.
func buildSpec(app *App, parsedArgs *jobArgs) (job.Spec, error) {
	spec := job.NewSpec(parsedArgs.name)
	optionContext, err := app.optionContext()
	if err != nil {
		return spec, err
	}
	spec.Dir, spec.Path = optionContext.Dir, app.Getenv("PATH")
	if parsedArgs.command != nil {
		spec.Command = *parsedArgs.command
	}
	if parsedArgs.assignments, err = resolveZoneOption(parsedArgs.assignments, true); err != nil {
		return spec, err
	}
	return spec, job.JobOptions.Apply(&spec, parsedArgs.assignments, optionContext)
}

// resolveZoneOption appends --tz with the local zone's name if --tz is empty or "Local", or if it is absent and
// required is true.
func resolveZoneOption(assignments []job.Assignment, required bool) ([]job.Assignment, error) {
	if zone, found := job.TZOption.LastValue(assignments); found {
		required = zone == "" || zone == "Local"
	}
	if !required {
		return assignments, nil
	}
	zone, err := job.LocalZone()
	return append(assignments, job.TZOption.Assign(zone)), err
}
