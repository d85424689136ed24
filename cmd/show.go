package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// recentRunCount is the number of runs that show lists.
const recentRunCount = 5

type showOptions struct{ all, reveal, json bool }

func newShowCommand(app *App) *cobra.Command {
	var opts showOptions
	cmd := &cobra.Command{
		Use:        "show JOB",
		SuggestFor: []string{"view", "get", "info", "describe", "inspect"},
		Short:      "Show a job's settings and latest runs",
		Example: `sched show backup
sched show backup --all --reveal
sched show backup --json | jq .next`,
		Args:              expectArgs("JOB"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE:              func(cmd *cobra.Command, args []string) error { return runShow(app, cmd, &opts, args[0]) },
	}
	cmd.Flags().BoolVar(&opts.all, "all", false, "also show the options that have their default values")
	addRevealFlag(cmd, &opts.reveal)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func runShow(app *App, cmd *cobra.Command, opts *showOptions, name string) error {
	j, err := app.call(cmd, service.Get, name)
	if err != nil {
		return err
	}
	alerts, err := app.call(cmd, service.FailedNotifications, []job.ID{j.ID})
	if err != nil {
		return err
	}
	alert, hasFailedAlert := alerts[j.ID]
	if opts.json {
		object, err := app.buildJobJSON(j, opts.reveal)
		if err != nil {
			return err
		}
		if hasFailedAlert {
			object["alert"] = alert
		}
		return app.Out.PrintJSON(object)
	}
	runs, err := app.call(cmd, service.History, service.HistoryRequest{Query: store.RunQuery{Job: j.ID, Limit: recentRunCount}})
	if err != nil {
		return err
	}
	fields := buildOptionFields(resolveEffectiveSpec(j, opts.reveal), opts.all)
	if hasFailedAlert {
		fields = append(fields, console.Field{Label: "alert", Text: alert.Detail + ", " + app.formatFullTime(alert.At, j.Spec.Zone()),
			Style: console.Red})
	}
	printJob(app, j, fields, runs)
	return nil
}

func printJob(app *App, j *job.Job, options []console.Field, runs []*job.Run) {
	out, summary := app.Out, service.Summarize(j, app.currentInstant())
	state := newStateCell(&summary)
	if summary.PausedUntil != 0 {
		state.Text += " until " + app.formatFullTime(summary.PausedUntil, j.Spec.Zone())
	}
	out.PrintWrapped(out.Colorize(console.Bold, text.SanitizeLine(j.Spec.Name))+"  ", out.Colorize(state.Style, state.Text))
	if j.Spec.Description != "" {
		out.PrintWrapped("", text.SanitizeText(j.Spec.Description))
	}
	out.Printf("\n")
	added := text.FormatTimestamp(j.Created.In(j.Spec.Zone()))
	if j.Source != job.SourceAdd {
		added += " from " + string(j.Source)
	}
	out.PrintFields("  ", slices.Concat(
		[]console.Field{newField("command", j.Spec.Command.String())}, app.buildScheduleFields(j), options,
		[]console.Field{newField("added", added)})...)
	if len(runs) > 0 {
		out.Printf("\n")
		table := app.newRunTable(true)
		for _, run := range runs {
			table.add(run)
		}
		table.Flush()
	}
}

// buildOptionFields returns the non-default options of spec, or every option if all is true. It omits those in
// printJob's header.
func buildOptionFields(spec *job.Spec, all bool) (fields []console.Field) {
	nonDefault := job.JobOptions.ListNonDefault(spec)
	for _, option := range job.JobOptions.All {
		if option.Transient || option.Display == job.DisplayInHeader {
			continue
		}
		value := strings.Join(option.Values(spec), "\n")
		switch {
		case slices.Contains(nonDefault, option) || option.Display == job.DisplayAlways:
			fields = append(fields, newField(option.Name, value))
		case all && !option.Trigger:
			fields = append(fields, console.Field{Label: option.Name, Text: cmp.Or(value, "-"), Style: console.Faint})
		}
	}
	return fields
}
