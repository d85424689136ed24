package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

func newKillCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "kill JOB",
		SuggestFor:        []string{"cancel", "abort"},
		Short:             "Terminate a job's running and waiting runs",
		Long:              "Terminate a job's running and waiting runs. Every process of a run gets TERM, then KILL after the job's --kill-after. A killed run is not retried, and the job stays scheduled.",
		Example:           "sched kill backup",
		Args:              expectArgs("JOB"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			progress := app.Err.Progress("Waiting for " + name + " to end")
			if target, err := app.resolveTarget(); err == nil {
				client.InterruptBackoff(cmd.Context(), target)
			}
			runs, err := app.call(cmd, service.Kill, name)
			progress.Stop()
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(runs)
			case len(runs) == 0:
				app.printInfo("%s has no running or waiting run; to pause it: sched pause %[1]s", name)
			}
			for _, run := range runs {
				switch {
				case run.Status.Live():
					err = fmt.Errorf("run %d of %s has not exited yet after the kill request; see: sched history %[2]s", run.ID, name)
				case run.Started == 0:
					app.printSuccess("Cancelled the waiting run %d of %s", run.ID, name)
				case run.Reason.Survivors.Count > 0:
					err = fmt.Errorf("run %d of %s has ended, but %s", run.ID, name, run.Reason.Survivors)
				case run.Status == job.Killed:
					app.printSuccess("Killed run %d of %s", run.ID, name)
				case run.Reason.Code == job.ReasonNodeLost:
					err = fmt.Errorf("run %d of %s may still be running (%s); it is killed when the node returns", run.ID, name, run.Reason)
				case run.Status == job.Interrupted:
					err = fmt.Errorf("run %d of %s could not be killed, and may still be running: %s", run.ID, name, run.Reason)
				default:
					app.printSuccess("Run %d of %s has ended: %s", run.ID, name, run.Describe(app.currentInstant()))
				}
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
