package cmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/dbadmin"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

func newDBCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "db",
		Short: "Back up, restore, check, repair or compact the database",
		Example: `sched db backup /srv/backups/sched.backup
sched db check
sched stop && sched db restore /srv/backups/sched.backup && sched start`,
	}
	cmd.AddCommand(newBackupCommand(app), newDBRestoreCommand(app), newCheckCommand(app), newRepairCommand(app),
		newCompactCommand(app), newCopyCommand(app))
	return cmd
}

// dbReport is the JSON output of the db subcommands.
type dbReport struct {
	OK   bool   `json:"ok"`
	File string `json:"file"`
	Jobs int    `json:"jobs"`
	Runs int    `json:"runs"`
	// PreviousFile is the new path of the database that restore or repair replaced.
	PreviousFile string `json:"kept,omitempty"`
}

func newDBReport(file string, counts store.Counts) dbReport {
	return dbReport{OK: true, File: file, Jobs: counts.Jobs, Runs: counts.Runs}
}

func (r dbReport) formatCounts() string {
	return text.Plural(r.Jobs, "job") + " and " + text.Plural(r.Runs, "run")
}

func newCheckCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Verify the database, or a backup",
		Long:  "Read every page, checksum and index of the database, or of a backup, and exit with 1 if any is corrupt. The check is read-only, and jobs keep running.",
		Example: `sched db check
sched db check /srv/backups/sched.backup`,
		Args: expectArgs("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			progress := app.Err.Progress("Checking")
			report, err := checkDatabase(app, cmd, args)
			progress.Stop()
			if err != nil {
				return err
			}
			if asJSON {
				return app.Out.PrintJSON(report)
			}
			app.printSuccess("%s is intact: %s", report.File, report.formatCounts())
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func checkDatabase(app *App, cmd *cobra.Command, args []string) (dbReport, error) {
	if len(args) > 0 {
		contents, err := bolt.Verify(args[0])
		return newDBReport(args[0], contents.Counts), err
	}
	state, err := app.call(cmd, service.Status, service.None{})
	if err != nil {
		return dbReport{}, err
	}
	counts, err := app.call(cmd, dbadmin.CheckDatabase, service.None{})
	return newDBReport(state.Store, counts), err
}

func newCompactCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Shrink the database file",
		Long: "Rewrite the database without its free space. sched reuses free space, so this is needed only after large deletions. " +
			"Jobs keep running. The disk needs free space for the new file.",
		Example: "sched db compact",
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := app.Err.Progress("Compacting")
			sizes, err := app.call(cmd, dbadmin.Compact, service.None{})
			progress.Stop()
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(sizes)
			case sizes.After < sizes.Before:
				app.printSuccess("Compacted the database from %s to %s", text.FormatBytes(int64(sizes.Before)),
					text.FormatBytes(int64(sizes.After)))
			default:
				app.printSuccess("The database is already compact, at %s", text.FormatBytes(int64(sizes.After)))
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// resolveOfflineTarget returns the target if its store is local and no runner uses it. verb and subcommand complete the error.
func (a *App) resolveOfflineTarget(verb, subcommand string) (home.Target, error) {
	target, err := a.resolveTarget()
	if err != nil || target.Shared() {
		return target, cmp.Or[error](err, dbadmin.ErrSharedStore)
	}
	if _, running := target.Home.Runner(); running {
		const format = "the runner is using %s, so nothing was %s; run: sched stop && sched db %s"
		return target, fmt.Errorf(format, target.Home.Database(), verb, subcommand)
	}
	return target, nil
}
