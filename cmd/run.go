package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

type runOptions struct{ wait, raw, json bool }

func newRunCommand(app *App) *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:        "run JOB",
		SuggestFor: []string{"trigger", "fire", "exec"},
		Short:      "Run a job now",
		Long: `Run a job now, through the runner, with its environment, pool, overlap policy, timeout and retries.

With --wait, sched streams the output and exits with the code of the last attempt. Interrupting sched does not stop the run; use 'sched kill'.`,
		Example: `sched run backup
sched run backup --wait && echo done`,
		Args:              expectArgs("JOB"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE:              func(cmd *cobra.Command, args []string) error { return runNow(cmd.Context(), app, &opts, args[0]) },
	}
	cmd.Flags().BoolVarP(&opts.wait, "wait", "w", false, "print the output, and exit with the run's code")
	addRawFlag(cmd, &opts.raw)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func runNow(ctx context.Context, app *App, opts *runOptions, name string) error {
	conn, err := app.connect()
	if err != nil {
		return err
	}
	// Look up the job first, so that an unknown name does not start a runner.
	j, err := service.Get.Call(ctx, conn, name)
	if err != nil {
		return err
	}
	if app.ensureRunner(ctx) {
		if err := service.CheckPlacement(ctx, conn, &j.Spec); err != nil {
			return fmt.Errorf("nothing was run: %w", err)
		}
	} else if opts.wait {
		return errors.New("nothing was run: --wait would wait forever without a runner")
	}
	runs, err := service.Trigger.Call(ctx, conn, name)
	if err != nil {
		return err
	}
	code := 0
	for _, run := range runs {
		if opts.wait && run.Status.Live() {
			if run, err = followAttempts(ctx, app, conn, opts, run); err != nil {
				return err
			}
		}
		switch {
		case opts.json:
			if err := app.Out.PrintJSON(run); err != nil {
				return err
			}
		case run.Status.Live():
			app.printSuccess("Triggered run %d of %s; follow it with: sched logs -f %[2]s", run.ID, name)
		}
		if !run.Status.Live() && run.Status != job.OK {
			app.printError(fmt.Errorf("run %d of %s: %s", run.ID, name, run.Describe(app.currentInstant())))
			code = cmp.Or(code, max(int(run.ExitCode), exitFailed))
		}
	}
	if code != 0 {
		return exitCode(code)
	}
	return nil
}

// followAttempts prints the output of run and its retries, and returns the last attempt.
func followAttempts(ctx context.Context, app *App, conn service.Conn, opts *runOptions, run *job.Run) (*job.Run, error) {
	out := app.Out
	if opts.json {
		out = app.Err
	}
	for {
		printer := newOutputPrinter(out, opts.raw)
		finished, err := app.followOutput(ctx, conn, run.ID, printer)
		if err = cmp.Or(err, printer.finish()); err != nil || finished.Status == job.OK {
			return finished, err
		}
		if run, err = service.NextAttempt.Call(ctx, conn, finished); err != nil || run == nil {
			return finished, err
		}
		app.printInfo("Attempt %d %s; trying again %s", finished.Attempt, finished.Describe(app.currentInstant()), app.formatTimeUntil(run.Ready))
	}
}
