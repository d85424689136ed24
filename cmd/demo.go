package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/demo"
)

func newDemoCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Open the dashboard with sample jobs",
		Long: `Open the dashboard on a temporary home with a separate runner. Its jobs only print and sleep; they show each pool mode, a failure, a retry and a skip.

Your own jobs are not affected; --home and --store are ignored. On exit, the runner is stopped and the home is deleted.`,
		Example: `sched demo`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := app.requireTerminal(); err != nil {
				return err
			}
			ctx, stop := cancelOnSignal(cmd.Context())
			defer stop()
			// Do not pass ctx: startup is short, and a signal during it closes the dashboard.
			show, err := demo.Start(cmd.Context())
			if err != nil {
				return err
			}
			err = app.showDashboard(ctx, show.Target, "A demo in a temporary home: try anything. 2 shows the workers.")
			return errors.Join(err, show.Close())
		},
	}
}
