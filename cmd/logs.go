package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

type logsOptions struct {
	selector  service.PickRequest
	tail      int // negative for all lines
	raw, json bool
}

func newLogsCommand(app *App) *cobra.Command {
	var opts logsOptions
	cmd := &cobra.Command{
		Use:        "logs JOB",
		Aliases:    []string{"log"},
		SuggestFor: []string{"output", "tail"},
		Short:      "Print a run's output",
		Long: `Print the output of a job's latest run: stdout and stderr, in the order they were written. A line about the run goes to stderr.

On a terminal, control characters are shown as escapes. A pipe gets the exact bytes.`,
		Example: `sched logs backup
sched logs backup --failed --tail 20
sched logs backup -f
sched logs --run 42 > run-42.log`,
		Args:              expectArgs("[JOB]"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.selector.Name = strings.Join(args, "")
			switch {
			case cmd.Flags().Changed("run") && opts.selector.Run == 0:
				return job.Invalidf("there is no run 0; see the runs with: sched history")
			case len(args) == 0 && opts.selector.Run == 0:
				return usageErrorf(cmd, "missing JOB")
			case opts.selector.Run != 0 && opts.selector.Failed:
				return usageErrorf(cmd, "--run and --failed cannot be combined")
			case !cmd.Flags().Changed("tail"):
				opts.tail = -1
			}
			return runLogs(cmd.Context(), app, &opts)
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var((*uint64)(&opts.selector.Run), "run", 0, "print the run with this `ID`, from 'sched history'")
	flags.BoolVar(&opts.selector.Failed, "failed", false, "print the latest run that failed")
	addCountFlag(cmd, &opts.tail, "tail", "n", "print only the last N lines")
	flags.BoolVarP(&opts.selector.Wait, "follow", "f", false, "print new output until the run ends; if there is no run yet, wait for one")
	addRawFlag(cmd, &opts.raw)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func runLogs(ctx context.Context, app *App, opts *logsOptions) error {
	conn, err := app.connect()
	if err != nil {
		return err
	}
	selection, err := opts.selectRun(ctx, app, conn)
	if err != nil {
		return err
	}
	out, captured, run := app.Out, new(strings.Builder), selection.Run
	if opts.json {
		out = &console.Stream{Writer: captured}
	}
	if run == nil {
		app.printInfo("%s", describeMissingRun(app, selection.Job, opts.selector.Failed))
	} else {
		printRunHeader(app, run)
		wasLive := run.Status.Live()
		printer := newOutputPrinter(out, opts.raw)
		run, err = opts.streamOutput(ctx, app, conn, printer, run.ID)
		if err = cmp.Or(err, printer.finish()); err != nil {
			return err
		}
		if wasLive && !run.Status.Live() {
			printRunHeader(app, run)
		}
		if note := describeMissingOutput(selection.Job, run); note != "" {
			app.printInfo("%s", note)
		}
	}
	if opts.json {
		return app.Out.PrintJSON(map[string]any{"run": run, "output": captured.String()})
	}
	return nil
}

// selectRun returns the run to print. With --follow, it prefers a queued run to a finished one, and waits if the
// job has no run.
func (opts *logsOptions) selectRun(ctx context.Context, app *App, conn service.Conn) (service.PickResult, error) {
	immediate := opts.selector
	immediate.Wait = false
	selection, err := service.PickRun.Call(ctx, conn, immediate)
	if err != nil || !opts.selector.Wait || opts.selector.Run != 0 || selection.Run != nil && selection.Run.Status.Live() {
		return selection, err
	}
	summary := service.Summarize(selection.Job, app.currentInstant())
	waiting := slices.IndexFunc(selection.Job.Live, func(run *job.Run) bool { return run.Status == job.Queued })
	switch {
	case waiting >= 0 && !opts.selector.Failed:
		selection.Run = selection.Job.Live[waiting]
	case selection.Run == nil && (summary.State == job.Active || summary.State == job.Paused):
		defer app.Err.Progress("Waiting for a run of " + summary.Name).Stop()
		return service.PickRun.Call(ctx, conn, opts.selector)
	}
	return selection, nil
}

func (opts *logsOptions) streamOutput(ctx context.Context, app *App, conn service.Conn, printer *outputPrinter, id job.RunID) (*job.Run, error) {
	if opts.tail >= 0 {
		printer.tail = &tailBuffer{lineCount: opts.tail}
	}
	if opts.tail >= 0 || !opts.selector.Wait {
		run, err := service.Stream(ctx, conn, id, false, printer.writeChunk)
		if err = cmp.Or(err, printer.flushTail()); err != nil || !opts.selector.Wait || !run.Status.Live() {
			return run, err
		}
	}
	return app.followOutput(ctx, conn, id, printer)
}

func printRunHeader(app *App, run *job.Run) {
	header := fmt.Sprintf("%s, run %d", run.Job, run.ID)
	if run.Attempt > 1 {
		header += fmt.Sprintf(", attempt %d", run.Attempt)
	}
	if run.Started != 0 {
		header += ", started " + text.FormatShortTime(run.Started.Time(), app.Now())
	}
	style := console.Faint
	if run.Status.Failure() {
		style = console.Red
	}
	app.Err.PrintWrapped("", app.Err.Colorize(style, text.SanitizeLine(header+": "+run.Describe(app.currentInstant()))))
}

func describeMissingRun(app *App, j *job.Job, failed bool) string {
	switch name := j.Spec.Name; {
	case failed:
		return name + " has no failed run."
	case j.State.NextStartAt != 0:
		return fmt.Sprintf("%s has not run yet; it is due %s. Run it now with: sched run %[1]s --wait", name,
			app.formatTimeUntil(j.State.NextStartAt))
	default:
		return name + " has not run yet."
	}
}

// describeMissingOutput returns the reason why a finished run has no output, or "".
func describeMissingOutput(j *job.Job, run *job.Run) string {
	switch {
	case run.Output.Dropped:
		return "The output was dropped to keep within the output-budget setting."
	case run.Status.Live() || run.Started == 0 || run.Output.Total > 0:
		return ""
	}
	if target := findRedirectTarget(j.Spec.Command.Line); target != "" {
		return "There is no output, because the command redirects it to " + target + ". Remove the redirection to let sched capture it."
	}
	return "The run printed nothing."
}
