package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/service/dbadmin"
	"github.com/sched/sched/store/postgres"
)

func newCopyCommand(app *App) *cobra.Command {
	var url string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "copy --to URL",
		Short: "Copy this home into an empty PostgreSQL database",
		Long: "Copy the jobs, pools, calendars, settings, history and output of the local database into an empty PostgreSQL database, " +
			"atomically. The home is not changed. Stop its runner first, or due times after the copy will also run in the cluster.",
		Example: `sched stop
sched db copy --to postgres://sched@db.example.com/sched
sched start --store postgres://sched@db.example.com/sched`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if url == "" {
				return usageErrorf(cmd, "name the database with --to postgres://USER:PASSWORD@HOST/DATABASE")
			}
			dir, err := app.resolveHome()
			if err != nil {
				return err
			}
			source := home.Target{Home: home.Dir(dir), Store: home.LocalStore}
			progress := app.Err.Progress("Copying")
			counts, err := dbadmin.Copy(cmd.Context(), source, client.Connect(source), url)
			progress.Stop()
			if err != nil {
				return err
			}
			report := newDBReport(postgres.Redact(url), counts)
			if asJSON {
				err = app.Out.PrintJSON(report)
			} else {
				app.printSuccess("Copied %s to %s", report.formatCounts(), report.File)
			}
			if _, running := source.Home.Runner(); running {
				app.printWarning("the local runner is still running, so jobs may run both here and in the cluster; move it with: sched stop && sched start --store URL")
			} else {
				app.printInfo("Make this machine a node with: sched start --store URL")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&url, "to", "", "the `URL` of the PostgreSQL database")
	addJSONFlag(cmd, &asJSON)
	return cmd
}
