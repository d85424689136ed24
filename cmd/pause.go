package cmd

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

func addSelectionFlags(app *App, cmd *cobra.Command, selection *service.Selection) {
	cmd.Args, cmd.ValidArgsFunction = expectArgs("[JOB...]"), app.completeNames("job")
	cmd.Flags().StringVar(&selection.Group, "group", "", cmd.Name()+" the jobs of `GROUP`")
	registerFlagCompletion(cmd, "group", app.completeNames("group"))
	cmd.Flags().BoolVar(&selection.All, "all", false, cmd.Name()+" every job")
}

func newPauseCommand(app *App) *cobra.Command {
	var (
		request service.PauseRequest
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:        "pause {JOB... | --group GROUP | --all}",
		SuggestFor: []string{"disable", "suspend"},
		Short:      "Pause jobs",
		Long:       "Pause jobs. A run in progress continues, and waiting fires of a recurring schedule are skipped. A retry, an --after fire and the time of a one-off job wait for the resume. A pause with --group or --all also applies to jobs that are added during it.",
		Example: `sched pause backup
sched pause --group reports --for 2h
sched pause --all`,
		RunE: func(cmd *cobra.Command, names []string) error {
			request.Names = names
			if cmd.Flags().Changed("for") && request.For == 0 {
				return job.Invalidf("--for 0s would pause nothing; omit it to pause until 'sched resume'")
			}
			results, err := app.call(cmd, service.Pause, request)
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(results)
			case len(names) == 0:
				until := job.Forever
				if request.For > 0 {
					until = app.currentInstant().Add(request.For)
				}
				app.printSuccess("Paused %s%s", describeSelection(len(results), request.Selection), formatUntil(app, until))
			default:
				for _, result := range results {
					app.printSuccess("Paused %s%s", result.Name, formatUntil(app, result.Until))
				}
			}
			return nil
		},
	}
	addSelectionFlags(app, cmd, &request.Selection)
	addDurationFlag(cmd, &request.For, "for", "resume automatically after D")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func formatUntil(app *App, until job.Instant) string {
	if until == job.Forever || until == 0 {
		return ""
	}
	return " until " + text.FormatTimestamp(until.In(app.Now().Location()))
}

func describeSelection(n int, selection service.Selection) string {
	if selection.Group != "" {
		return text.Plural(n, "job") + " of the group " + selection.Group
	}
	return text.Plural(n, "job")
}

func newResumeCommand(app *App) *cobra.Command {
	var (
		request service.ResumeRequest
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:        "resume {JOB... | --group GROUP | --all}",
		SuggestFor: []string{"enable", "unpause"},
		Short:      "Resume paused jobs",
		Long:       "Resume paused jobs. A recurring schedule does not catch up; a retry, an --after fire or a one-off job that became due during the pause runs now. A job that was paused by name stays paused after --group or --all, and a paused group stays paused after --all, unless --force is given.",
		Example: `sched resume backup
sched resume --group reports
sched resume --all --force`,
		RunE: func(cmd *cobra.Command, names []string) error {
			request.Names = names
			requestedAt := app.currentInstant()
			results, err := app.call(cmd, service.Resume, request)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = app.Out.PrintJSON(results)
			case len(names) == 0:
				reportBulkResume(app, results, request.Selection)
			default:
				reportResumed(app, results, requestedAt)
			}
			if slices.ContainsFunc(results, func(result service.PauseResult) bool { return result.State == job.Active }) {
				app.ensureRunner(cmd.Context())
			}
			return err
		},
	}
	addSelectionFlags(app, cmd, &request.Selection)
	cmd.Flags().BoolVar(&request.Force, "force", false,
		"with --group or --all, also resume the jobs that were paused by name or with their group")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// reportResumed prints each result. Only a fire before requestedAt was due during the pause; a later one may
// also be in the past by now.
func reportResumed(app *App, results []service.PauseResult, requestedAt job.Instant) {
	for _, result := range results {
		switch {
		case result.PreviousState != job.Paused:
			app.printInfo("%s was not paused", result.Name)
		case result.State == job.Done:
			app.printSuccess("Resumed %s, but it has no fire left; run it now with: sched run %[1]s", result.Name)
		case result.Next != 0 && result.Next <= requestedAt:
			app.printSuccess("Resumed %s; it was due during the pause, so its --misfire policy applies now", result.Name)
		case result.Next == 0:
			app.printSuccess("Resumed %s", result.Name)
		default:
			app.printSuccess("Resumed %s; next fire %s", result.Name, app.formatFullTime(result.Next, app.Now().Location()))
		}
	}
}

func reportBulkResume(app *App, results []service.PauseResult, selection service.Selection) {
	resumed, stillPaused, pausedGroups := 0, []string(nil), map[string]bool{}
	for _, result := range results {
		if result.PausedGroup != "" {
			pausedGroups[result.PausedGroup] = true
		} else if result.State == job.Paused {
			stillPaused = append(stillPaused, result.Name)
		} else if result.PreviousState == job.Paused {
			resumed++
		}
	}
	app.printSuccess("Resumed %s", describeSelection(resumed, selection))
	if len(pausedGroups) > 0 {
		app.printInfo("Groups that are still paused: %s. To resume those too, add --force",
			text.Summarize(slices.Sorted(maps.Keys(pausedGroups))))
	}
	if len(stillPaused) > 0 {
		app.printInfo("Jobs that were paused by name are still paused: %s. To resume those too, add --force", text.Summarize(stillPaused))
	}
}
