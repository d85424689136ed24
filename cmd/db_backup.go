package cmd

import (
	"context"
	"errors"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service/dbadmin"
	"github.com/sched/sched/store/bolt"
)

// resolveBackupPath returns the absolute path of file, and rejects "-".
func resolveBackupPath(app *App, cmd *cobra.Command, file string) (string, error) {
	if file == "" || file == "-" {
		return "", usageErrorf(cmd, "a backup cannot use a pipe, because it is verified before use; name a file")
	}
	return app.resolvePath(file)
}

func newBackupCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a backup without stopping jobs",
		Long: "Write the jobs, pools, calendars, settings, history and output to one private file, without stopping jobs. " +
			"The backup is verified before it replaces an earlier one. It contains the values of the jobs' variables.",
		Example: `sched db backup /srv/backups/sched.backup
sched add self-backup @daily -- 'sched db backup /srv/backups/sched-$(date +%a).backup'`,
		Args: expectArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := resolveBackupPath(app, cmd, args[0])
			if err != nil {
				return err
			}
			progress := app.Err.Progress("Backing up")
			contents, err := app.call(cmd, dbadmin.Backup, path)
			progress.Stop()
			if err != nil {
				return err
			}
			report := newDBReport(path, contents.Counts)
			if asJSON {
				return app.Out.PrintJSON(report)
			}
			app.printSuccess("Backed up %s to %s (%s)", report.formatCounts(), args[0], text.FormatBytes(int64(contents.Size)))
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newDBRestoreCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the database with a backup",
		Long: "Verify a backup, then replace the database and the output with it. The previous database is kept under another name, " +
			"and can also be restored. The runner must be stopped. Due times between the backup and the restore may already have run, " +
			"so they are recorded as missed and do not run again, regardless of --misfire.",
		Example: "sched stop && sched db restore /srv/backups/sched.backup && sched start",
		Args:    expectArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := resolveBackupPath(app, cmd, args[0])
			if err != nil {
				return err
			}
			progress := app.Err.Progress("Restoring")
			report, err := restoreDatabase(cmd.Context(), app, path)
			progress.Stop()
			if err != nil {
				return err
			}
			if asJSON {
				return app.Out.PrintJSON(report)
			}
			app.printSuccess("Restored %s from %s", report.formatCounts(), args[0])
			if report.PreviousFile != "" {
				app.printInfo("The previous database is kept as %s", report.PreviousFile)
			}
			app.printInfo("Due times since the backup are recorded as missed and will not run; list them with: sched history --status missed. Next, run: sched start")
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func restoreDatabase(ctx context.Context, app *App, backup string) (dbReport, error) {
	target, err := app.resolveOfflineTarget("restored", "restore "+shellescape.Quote(backup))
	if err != nil {
		return dbReport{}, err
	}
	if err := target.Home.Prepare(); err != nil {
		return dbReport{}, err
	}
	contents, previousFile, err := dbadmin.Restore(ctx, target, backup)
	if _, isCorrupt := errors.AsType[*bolt.CorruptError](err); isCorrupt {
		err = job.Invalidf("%v", err)
	}
	report := newDBReport(backup, contents.Counts)
	report.PreviousFile = previousFile
	return report, err
}
