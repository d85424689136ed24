package cmd

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/initsystem"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// rejectJobArg rejects any argument, and suggests the command alternative for a single job.
func rejectJobArg(alternative string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return fmt.Errorf("%s applies to the runner; for one job, use: sched %s %s", cmd.Name(), alternative, args[0])
	}
}

func newStartCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start the runner in the background",
		Long: `Start the runner in the background, and return once it is scheduling.

A command that schedules a run also starts the runner, unless 'sched stop' stopped it or SCHED_AUTOSTART is 0. To start it at boot, see 'sched service install'.

The name, labels and lease of the home's previous runner are reused unless flags set them; --label '' clears the labels.`,
		Example: `sched start
sched start --store postgres://sched@db/sched --node gpu-1 --label gpu`,
		Args: rejectJobArg("run"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := app.resolveTarget()
			if err != nil {
				return err
			}
			hasNodeFlags, err := exportNodeFlags(cmd)
			if err != nil {
				return err
			}
			if hasNodeFlags && initsystem.Installed(string(target.Home)) != nil {
				return job.Invalidf("the runner starts as a service, so these flags have no effect; pass them to: sched service install")
			}
			progress := app.Err.Progress("Starting the runner")
			state, started, err := client.Start(cmd.Context(), target)
			progress.Stop()
			switch {
			case err != nil:
				return err
			case asJSON:
				err = app.Out.PrintJSON(state)
			case started:
				app.printSuccess("Started the runner (pid %d)", state.PID)
			default:
				app.printInfo("The runner is already running (pid %d)", state.PID)
			}
			if hasNodeFlags && !started {
				app.printWarning("it keeps its name (%s), labels and lease; to change them, first run: sched stop", state.Node)
			}
			app.warnIfStalled(&state)
			app.warnIfOutdated(&state)
			return err
		},
	}
	addNodeFlags(cmd, new(home.Identity))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newStopCommand(app *App) *cobra.Command {
	var (
		await       time.Duration
		now, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stop the runner",
		Long: `Stop the runner. It starts no new runs and waits for active runs, then sends them TERM and finally KILL.

No command starts the runner again until 'sched start'. To end one job's run instead, use 'sched kill'.`,
		Example: `sched stop
sched stop --await 10m
sched stop --now`,
		Args: rejectJobArg("kill"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var request service.StopRequest
			switch hasAwait := cmd.Flags().Changed("await"); {
			case hasAwait && now:
				return usageErrorf(cmd, "--await and --now cannot be combined")
			case hasAwait || now:
				request.Await = &await
			}
			target, err := app.resolveTarget()
			if err != nil {
				return err
			}
			progress := app.Err.Progress("Waiting for active runs to end ('sched stop --now' does not wait)")
			stopped, err := client.Stop(cmd.Context(), target, request)
			progress.Stop()
			if _, statErr := os.Stat(target.PendingFile()); statErr == nil && err == nil && stopped {
				app.printWarning("the runner could not write to its store; its uncommitted results are saved in %s, and the next start commits them",
					target.PendingFile())
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(map[string]bool{"running": false, "was_running": stopped})
			case stopped && target.Shared() && mayHaveLiveNodes(cmd.Context(), app):
				app.printSuccess("Stopped the runner on this machine; other nodes continue to run the jobs (see: sched nodes)")
			case stopped:
				app.printSuccess("Stopped the runner; nothing will fire until you run: sched start")
			case target.Shared() && mayHaveLiveNodes(cmd.Context(), app):
				app.printInfo("The runner is not running on this machine; other nodes continue to run the jobs (see: sched nodes)")
			default:
				app.printInfo("The runner is not running")
			}
			return nil
		},
	}
	addDurationFlag(cmd, &await, "await", "wait up to D for active runs (default: the await setting)")
	cmd.Flags().BoolVar(&now, "now", false, "do not wait for active runs")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// mayHaveLiveNodes returns false only if the shared store reports zero live nodes within 2 s.
func mayHaveLiveNodes(ctx context.Context, app *App) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := app.connect()
	if err != nil {
		return true
	}
	state, err := service.Status.Call(ctx, conn, service.None{})
	return err != nil || state.LiveNodes > 0
}

func newRestartCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:        "restart",
		SuggestFor: []string{"reload"},
		Short:      "Switch the runner to this binary",
		Long:       "Make the runner re-execute as this binary, for example after an upgrade. Its pid does not change, and active runs continue. A stopped runner is started.",
		Example:    "sched restart",
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := app.resolveTarget()
			if err != nil {
				return err
			}
			progress := app.Err.Progress("Restarting the runner")
			state, inPlace, err := client.Restart(cmd.Context(), target)
			progress.Stop()
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(state)
			case inPlace:
				app.printSuccess("Restarted the runner (pid %d, version %s)", state.PID, state.Version)
			default:
				app.printSuccess("Started the runner (pid %d), which was not running", state.PID)
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
