package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

func newWhyCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why JOB [TIME]",
		Short: "Explain why a job did or did not run",
		Long: "Explain the outcome of a due time: the job ran, was late, or was skipped, missed or rejected, or it was paused or not due. " +
			"TIME is in the job's zone, and covers the whole second, minute or day that it names. With no TIME, the latest due time is explained.",
		Example: `sched why backup
sched why backup 02:30
sched why backup yesterday 02:30
sched why backup '2027-03-01 09:00' --json`,
		Args:              expectArgs("JOB", "[TIME...]"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := app.call(cmd, service.Why, service.WhyRequest{Name: args[0], Time: strings.Join(args[1:], " ")})
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(answer)
			}
			app.Out.PrintWrapped("", text.SanitizeLine(answer.Text))
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
