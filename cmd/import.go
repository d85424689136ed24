package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/loader"
)

type importOptions struct {
	applyOptions
	format crontab.Options
	paused bool
	group  string
}

// importReport is the output of import --json.
type importReport struct {
	Jobs     []*crontab.Entry   `json:"jobs"`
	Changes  []service.Change   `json:"changes"`
	Warnings []string           `json:"warnings"`
	Errors   inputfile.Problems `json:"errors"`
}

func newImportCommand(app *App) *cobra.Command {
	var options importOptions
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Convert the lines of a crontab to jobs",
		Long: `Convert the lines of a crontab to jobs that run as they do under cron.

A job is named after its program and described by the comment above it. Either every line is imported, or none is and each invalid line is reported. Importing a file again changes only the jobs whose lines have changed.

The crontab itself is not changed, so cron keeps running it until you remove it.`,
		Example: `crontab -l | sched import - --dry-run
crontab -l | sched import - --group old
sudo sched import --system /etc/cron.d/backup --paused
sudo sched import --user alice /var/spool/cron/crontabs/alice`,
		Args: expectArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return runImport(app, cmd, args[0], options) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.format.System, "system", false, "a user follows each schedule, as in /etc/crontab and /etc/cron.d")
	flags.BoolVar(&options.format.NoPercent, "no-percent", false, "treat % as plain text, as BusyBox's cron does")
	flags.StringVar(&options.format.User, "user", "", "run the jobs as `USER`; required for a file in cron's spool directory")
	flags.BoolVar(&options.paused, "paused", false, "add new jobs paused")
	flags.StringVar(&options.group, "group", "", "put the jobs in `GROUP`")
	registerFlagCompletion(cmd, "group", app.completeNames("group"))
	options.addFlags(cmd)
	return cmd
}

func runImport(app *App, cmd *cobra.Command, path string, options importOptions) error {
	if options.group != "" {
		if err := job.CheckName("group", options.group); err != nil {
			return err
		}
	}
	source, err := findImportSource(app, cmd, path, options)
	if err != nil {
		return err
	}
	text, err := inputfile.Read(path, app.In)
	if err != nil {
		return err
	}
	var entries []*crontab.Entry
	applied, err := applyWithProgress(app, cmd, "Importing "+inputfile.DisplayName(path), func(conn service.Conn) (service.ApplyResult, error) {
		file, problems := loader.Load(loader.Input{Text: text, Source: source, Crontab: &options.format, Zone: job.MachineZone()})
		if file == nil {
			if jobfile.Recognize(path, text) {
				problems[0].Message += " (for a TOML file, use: sched apply)"
			}
			return service.ApplyResult{Problems: problems}, nil
		}
		configureImport(&file.Request, path, options)
		file.CheckSendmail()
		applied, err := file.Apply(cmd.Context(), conn)
		if len(applied.Problems) == 0 {
			entries = file.Entries
		}
		return applied, err
	})
	if err != nil {
		return err
	}
	if options.asJSON {
		report := importReport{entries, applied.Changes, formatProblems(applied.Warnings), applied.Problems}
		if err := app.Out.PrintJSON(report); err != nil {
			return err
		}
	}
	if err := app.reportApplied(cmd, path, &applied, options.applyOptions); err != nil || len(entries) == 0 {
		return err
	}
	app.printInfo("%s", formatMigrationHint(options, applied.Names))
	return nil
}

// findImportSource returns the job.Source of path. It rejects --system and --user values that contradict how cron
// would read path.
func findImportSource(app *App, cmd *cobra.Command, path string, options importOptions) (job.Source, error) {
	source, _, err := app.resolveSource(cmd, path)
	format := options.format
	owner := crontab.FindSpoolUser(string(source))
	switch {
	case err != nil:
		return "", err
	case format.System && format.User != "":
		return "", usageErrorf(cmd, "give --system or --user, not both: with --system each line names its user")
	case !format.System && crontab.IsSystemPath(string(source)):
		return "", job.Invalidf("cron reads %s with a user after each schedule; import it with --system", path)
	case format.User == "" && owner != "":
		return "", job.Invalidf("cron runs %s as the user %s; import it with --user %[2]s", path, owner)
	case format.User != "" && isPipe(path):
		// One user's table must not match or prune the jobs of another's.
		source += job.Source(" --user " + format.User)
	}
	return options.overrideSource(source)
}

func configureImport(request *service.ApplyRequest, path string, options importOptions) {
	options.configure(request)
	if isPipe(path) && !options.prune && options.source == "" {
		request.Match = service.BySchedule
	}
	for _, d := range request.Jobs {
		d.Spec.Group, d.Spec.Paused = options.group, d.Spec.Paused || options.paused
	}
}

// formatMigrationHint returns instructions to disable the original crontab lines and resume the jobs in names.
func formatMigrationHint(options importOptions, names []string) string {
	const maxNames = 20
	instruction := "remove them from its table with: crontab -e"
	if options.format.User != "" {
		instruction += " -u " + options.format.User
	}
	if options.format.System {
		instruction = "comment them out, or move the file out of /etc/cron.d"
	}
	// The jobs are paused individually, so resume needs --force with --all or --group.
	selector := "--all --force"
	switch {
	case !options.paused:
		return "cron still runs the originals. To avoid duplicate runs, " + instruction
	case options.group != "":
		selector = "--group " + options.group + " --force"
	case len(names) <= maxNames:
		selector = strings.Join(names, " ")
	}
	return "cron still runs the originals. To switch over, " + instruction + "; then run: sched resume " + selector
}
