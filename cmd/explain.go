package cmd

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/explain"
)

// maxFireCount is the maximum value of -n.
const maxFireCount = 100_000

type explainOptions struct {
	assignments []job.Assignment
	from, to    string
	fireCount   int
	json        bool
}

func newExplainCommand(app *App) *cobra.Command {
	opts := explainOptions{fireCount: 5}
	cmd := &cobra.Command{
		Use:   "explain [EXPR | JOB]",
		Short: "Describe a schedule and list its next fires",
		Long: `Describe a schedule, list its next fires, and warn about likely mistakes.

The schedule is a quoted cron expression (unix, Spring or Quartz), the name of a job, or trigger flags as for 'sched add'. With a job's name, flags preview a change without saving it.`,
		Example: `sched explain '*/15 9-17 * * MON-FRI'
sched explain '30 2 * * *' --tz America/New_York -n 10
sched explain '0 15 10 ? * 6#3' --dialect quartz --to unix
sched explain --every 90m --start 'tomorrow 08:00'
sched explain backup`,
		Args:              expectArgs("[EXPR...]"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkSplitDuration(app.args, args); err != nil {
				return err
			}
			if len(args) > 1 {
				return app.newUnquotedError(args)
			}
			if strings.Join(args, "") == "" && !assignsTrigger(opts.assignments) {
				return usageErrorf(cmd, "nothing to explain; give a quoted cron expression, a job's name or a trigger flag")
			}
			return runExplain(app, cmd, &opts, args)
		},
	}
	cmd.Flags().StringVar(&opts.from, "from", "", "list the fires after `T` (default: now)")
	addCountFlag(cmd, &opts.fireCount, "next", "n", "how many fires to list")
	cmd.Flags().StringVar(&opts.to, "to", "", "print the expression in another `DIALECT`: unix, spring or quartz")
	registerFlagCompletion(cmd, "to", completeWords("unix", "spring", "quartz"))
	addJSONFlag(cmd, &opts.json)
	app.addOptionFlags(cmd, &opts.assignments, job.JobOptions, nil, func(option *job.Option[job.Spec]) bool {
		return option.Section == job.SectionTrigger || option.Section == job.SectionSchedule
	})
	return cmd
}

func runExplain(app *App, cmd *cobra.Command, opts *explainOptions, args []string) error {
	if opts.fireCount > maxFireCount {
		return job.Invalidf("-n is %d; the limit is %d", opts.fireCount, maxFireCount)
	}
	subject, err := resolveExplainJob(app, cmd, opts, args)
	if err != nil {
		return err
	}
	assignments, err := resolveZoneOption(opts.assignments, subject.Spec.TZ == "")
	if err != nil {
		return err
	}
	projection, err := explain.NewProjection(subject, assignments, opts.from, app.Now())
	if err != nil {
		return err
	}
	catalog, err := loadExplainCatalog(app, cmd, &subject.Spec)
	if err != nil {
		return err
	}
	result, err := projection.Explain(catalog, opts.fireCount, opts.to)
	switch {
	case err != nil:
		return err
	case opts.json:
		return app.Out.PrintJSON(result)
	case opts.to != "":
		app.Out.Printf("%s\n", result.Readings[0].Translation)
	default:
		printExplanation(app.Out, result, projection.From, opts.from == "")
	}
	return nil
}

// resolveExplainJob returns the stored job that args names, or otherwise a new job. It appends an expression in
// args to opts.assignments.
func resolveExplainJob(app *App, cmd *cobra.Command, opts *explainOptions, args []string) (*job.Job, error) {
	if len(args) == 1 {
		// An expression contains a space or @, so it is never a valid name.
		if job.CheckName("job", args[0]) == nil {
			return getJobToExplain(app, cmd, args[0])
		}
		if err := checkExpressionMistakes(args[0], true); err != nil {
			return nil, err
		}
		opts.assignments = append(opts.assignments, job.CronOption.Assign(args[0]))
	}
	return &job.Job{Spec: job.NewSpec("")}, nil
}

func getJobToExplain(app *App, cmd *cobra.Command, name string) (j *job.Job, err error) {
	err = job.NewNotFoundError("job", name, nil, "to explain an expression, put it in quotes: '30 2 * * *'")
	if app.hasStore() {
		j, err = app.call(cmd, service.Get, name)
	}
	if input, ok := errors.AsType[*job.InputError](err); ok && input.NotFound {
		err = cmp.Or(checkExpressionMistakes(name, true), err)
	}
	return j, err
}

// loadExplainCatalog reads the stored catalog only if spec depends on it, so that a plain expression needs no
// home.
func loadExplainCatalog(app *App, cmd *cobra.Command, spec *job.Spec) (*job.Catalog, error) {
	if spec.Calendar != "" && app.hasStore() {
		return app.call(cmd, service.Catalog, service.None{})
	}
	if spec.Dialect == cronexpr.Auto && cronexpr.FieldCount(spec.Cron) == 6 && app.hasStore() {
		catalog, err := app.call(cmd, service.Catalog, service.None{})
		if err == nil {
			return catalog, nil
		}
		app.printWarning("ignoring the dialect setting, which cannot be read: %v", err)
	}
	return job.NewCatalog(), nil
}

// printExplanation prints due times relative to from. isNow is false if from was set with --from.
func printExplanation(out *console.Stream, e *explain.Explanation, from time.Time, isNow bool) {
	for i, r := range e.Readings {
		if i > 0 {
			out.Printf("\n")
		}
		prefix := ""
		if len(e.Readings) > 1 {
			prefix = out.Colorize(console.Cyan, "As "+r.Dialect+" reads it:") + " "
		}
		out.PrintWrapped(prefix, out.Colorize(console.Bold, text.SanitizeLine(r.Description)))
		printCronFields(out, &r)
		printDueTimes(out, &r, from, isNow)
		if r.DaylightSaving != "" {
			out.Printf("\n")
			out.PrintWrapped(out.Colorize(console.Cyan, "Daylight saving:")+" ", r.DaylightSaving+".")
		}
	}
	for _, warning := range e.Warnings {
		out.Printf("\n")
		out.PrintWrapped(out.Colorize(console.Yellow, "warning:")+" ", text.SanitizeLine(warning))
	}
}

func printCronFields(out *console.Stream, r *explain.Reading) {
	if len(r.Fields) == 0 {
		return
	}
	const maxTextWidth = 24 // A longer field is not aligned with the others.
	nameWidth, textWidth := 0, 0
	for _, field := range r.Fields {
		nameWidth, textWidth = max(nameWidth, len(field.Name)), max(textWidth, min(len(field.Text), maxTextWidth))
	}
	out.Printf("\n%s\n", out.Colorize(console.Faint, "Fields ("+r.Dialect+")"))
	for _, field := range r.Fields {
		value := console.Pad(out.Colorize(console.Cyan, field.Text), textWidth)
		out.PrintWrapped("  "+console.Pad(field.Name, nameWidth)+"  "+value+"  ", field.Meaning)
	}
}

func printDueTimes(out *console.Stream, r *explain.Reading, from time.Time, isNow bool) {
	if len(r.Next) == 0 {
		return
	}
	heading := "Next fires (" + text.SanitizeLine(r.TZ) + ")"
	if !isNow {
		heading += " from " + text.FormatTimestamp(from)
	}
	out.Printf("\n%s\n", out.Colorize(console.Faint, heading))
	for _, fire := range r.Next {
		out.Printf("  %s  %s\n", text.FormatTimestamp(fire.Time), out.Colorize(console.Faint, text.FormatRelative(fire.Time, from)))
	}
}
