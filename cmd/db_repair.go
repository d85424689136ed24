package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/dbadmin"
	"github.com/sched/sched/store/bolt"
)

// repairReport is the result of db repair.
type repairReport struct {
	dbReport
	// Repaired is false if the database was intact.
	Repaired bool                  `json:"repaired"`
	Lost     []bolt.Loss           `json:"lost"`
	Paused   []service.RepairPause `json:"paused"`
}

func newRepairCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Recover the readable records of a corrupt database",
		Long: "Copy every readable record of a corrupt database to a new file, and list what was lost. " +
			"The corrupt file is kept under another name. Jobs that depend on lost data are paused. " +
			"An intact database is not changed. The runner must be stopped.",
		Example: "sched stop && sched db repair && sched start",
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := app.Err.Progress("Repairing")
			report, err := repairDatabase(cmd.Context(), app)
			progress.Stop()
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(report)
			}
			printRepairReport(app, report)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func repairDatabase(ctx context.Context, app *App) (repairReport, error) {
	target, err := app.resolveOfflineTarget("repaired", "repair && sched start")
	if err != nil {
		return repairReport{}, err
	}
	result, paused, err := dbadmin.Repair(ctx, target)
	report := repairReport{
		dbReport: newDBReport(target.Home.Database(), result.Counts),
		Repaired: result.OldFilePath != "",
		Lost:     result.Losses,
		Paused:   paused,
	}
	report.PreviousFile = result.OldFilePath
	return report, err
}

func printRepairReport(app *App, report repairReport) {
	if !report.Repaired {
		app.printSuccess("%s is intact and was not changed: %s", report.File, report.formatCounts())
		return
	}
	app.printSuccess("Repaired %s: it contains %s", report.File, report.formatCounts())
	if len(report.Lost) == 0 {
		fmt.Fprintln(app.Out, "Nothing was lost.")
	}
	for _, loss := range report.Lost {
		fmt.Fprintln(app.Out, "Lost:", text.SanitizeLine(loss.Detail))
	}
	for _, pause := range report.Paused {
		fmt.Fprintln(app.Out, text.SanitizeLine(fmt.Sprintf("Paused %s because %s; check it, then run: sched resume %[1]s", pause.Job,
			pause.Reason)))
	}
	fmt.Fprintln(app.Out, "The corrupt file is kept as", text.SanitizeLine(report.PreviousFile))
}
