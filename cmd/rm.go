package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/service"
)

func newRmCommand(app *App) *cobra.Command {
	var purge, asJSON bool
	cmd := &cobra.Command{
		Use:        "rm JOB...",
		Aliases:    []string{"remove"},
		SuggestFor: []string{"delete", "del"},
		Short:      "Remove jobs",
		Long:       "Remove jobs. A run in progress continues, and waiting runs are skipped. For 30 days, 'sched restore' can restore a job with its history.",
		Example: `sched rm hello
sched rm --purge old-report older-report`,
		Args:              expectArgs("JOB..."),
		ValidArgsFunction: app.completeNames("job"),
		RunE: func(cmd *cobra.Command, names []string) error {
			jobs, err := app.call(cmd, service.Remove, service.RemoveRequest{Names: names, Purge: purge})
			if err != nil {
				return err
			}
			var removed []service.Summary
			for _, j := range jobs {
				removed = append(removed, service.Summarize(j, app.currentInstant()))
			}
			if asJSON {
				return app.Out.PrintJSON(removed)
			}
			for i, summary := range removed {
				switch name := summary.Name; {
				case !purge:
					app.printSuccess("Removed %s; undo with: sched restore %[1]s", name)
				case !slices.ContainsFunc(removed[:i], func(other service.Summary) bool { return other.Name == name }):
					app.printSuccess("Removed %s permanently, with its history and output", name)
				}
				if summary.Running > 0 {
					app.printInfo("A run of %s is still running; terminate it with: sched kill %[1]s", summary.Name)
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "delete the job, its history and its output permanently")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newRestoreCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:        "restore JOB",
		SuggestFor: []string{"undo", "undelete"},
		Short:      "Restore a removed job",
		Long:       "Restore a job that was removed in the last 30 days, with its history. A recurring schedule does not catch up; a one-off job whose time has passed runs now, under its --misfire policy.",
		Example: `sched list --removed
sched restore hello`,
		Args:              expectArgs("JOB"),
		ValidArgsFunction: app.completeFirstArg(kindRemovedJob),
		RunE: func(cmd *cobra.Command, args []string) error {
			saved, err := app.call(cmd, service.Restore, args[0])
			if err != nil {
				return err
			}
			return app.reportSaved(cmd, "Restored", saved, asJSON)
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
