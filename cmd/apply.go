package cmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/loader"
)

type applyOptions struct {
	dryRun, prune, reveal, asJSON bool
	// source, if not empty, is used instead of the file's path as the job.Source.
	source string
}

// applyReport is the output of apply --json.
type applyReport struct {
	DryRun    bool               `json:"dry_run"`
	Changes   []service.Change   `json:"changes"`
	Unchanged int                `json:"unchanged"`
	Orphaned  []string           `json:"leftover"`
	Orphans   []service.Orphans  `json:"orphans"`
	Warnings  []string           `json:"warnings"`
	Errors    inputfile.Problems `json:"errors"`
}

func newApplyCommand(app *App) *cobra.Command {
	var options applyOptions
	cmd := &cobra.Command{
		Use:   "apply FILE|-",
		Short: "Add and change jobs, pools and calendars from a TOML file",
		Long: `Update the jobs, pools and calendars to match a TOML file, and show the changes.

The tables are [jobs.NAME], [pools.NAME] and [calendars.NAME]; their keys are the names of the flags. The file is applied atomically. A changed job keeps its history.

Only --prune removes jobs: those that came from this same file and are no longer in it. They can be restored for 30 days. If the path of the file changes, as with a directory per release, name it with --source.`,
		Example: `sched export > jobs.toml
sched apply jobs.toml --dry-run
sched apply jobs.toml --prune
sched apply releases/42/jobs.toml --source shop --prune`,
		Args: expectArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return runApply(app, cmd, args[0], options) },
	}
	options.addFlags(cmd)
	return cmd
}

func (o *applyOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show the changes without applying them")
	cmd.Flags().BoolVar(&o.prune, "prune", false, "remove the jobs that came from this file and are no longer in it")
	cmd.Flags().StringVar(&o.source, "source", "", "identify the file by `NAME` instead of its path")
	addRevealFlag(cmd, &o.reveal)
	addJSONFlag(cmd, &o.asJSON)
}

func (o *applyOptions) configure(request *service.ApplyRequest) {
	request.Prune, request.DryRun, request.Reveal = o.prune, o.dryRun, o.reveal
}

// overrideSource returns the value of --source, or source if that flag is not set.
func (o *applyOptions) overrideSource(source job.Source) (job.Source, error) {
	switch name := job.Source(o.source); {
	case name == "":
		return source, nil
	case name == job.SourceAdd || name.IsTable():
		return "", job.Invalidf("--source %s is reserved for the jobs of another command; choose another name", name)
	case filepath.IsAbs(o.source):
		return job.Source(filepath.Clean(o.source)), nil
	default:
		return name, job.CheckName("source", o.source)
	}
}

func runApply(app *App, cmd *cobra.Command, path string, options applyOptions) error {
	applied, err := applyFile(app, cmd, path, options)
	if err != nil {
		return err
	}
	if options.asJSON {
		err = app.Out.PrintJSON(applyReport{
			DryRun: options.dryRun, Changes: applied.Changes, Unchanged: applied.Unchanged,
			Orphaned: applied.Leftover, Orphans: applied.Orphans,
			Warnings: formatProblems(applied.Warnings), Errors: applied.Problems,
		})
	}
	if err != nil {
		return err
	}
	return app.reportApplied(cmd, path, &applied, options)
}

func applyFile(app *App, cmd *cobra.Command, path string, options applyOptions) (service.ApplyResult, error) {
	text, err := inputfile.Read(path, app.In)
	if err != nil {
		return service.ApplyResult{}, err
	}
	source, dir, err := app.resolveSource(cmd, path)
	if err == nil {
		source, err = options.overrideSource(source)
	}
	if err != nil {
		return service.ApplyResult{}, err
	}
	return applyWithProgress(app, cmd, "Applying "+inputfile.DisplayName(path), func(conn service.Conn) (service.ApplyResult, error) {
		file, problems := loader.Load(loader.Input{Text: text, Source: source, Context: job.Context{Now: app.Now(), Dir: dir}})
		if file == nil {
			if crontab.Recognize(text) {
				problems[0].Message += " (for a crontab, use: sched import)"
			}
			return service.ApplyResult{Problems: problems}, nil
		}
		options.configure(&file.Request)
		applied, err := file.Apply(cmd.Context(), conn)
		for _, orphans := range applied.Orphans {
			const hint = "--prune covers one source, so give each version of a file the same --source NAME"
			applied.Warnings.Add(0, fmt.Errorf("%s; %s", orphans, hint))
		}
		return applied, err
	})
}

// resolveSource returns the job.Source of path, and the base directory for relative paths in the file. All pipes
// share one source per command.
func (a *App) resolveSource(cmd *cobra.Command, path string) (source job.Source, dir string, err error) {
	if isPipe(path) {
		dir, err = a.workingDir()
		return job.Source(cmd.Name() + " -"), dir, err
	}
	path, err = a.resolvePath(path)
	return job.Source(path), filepath.Dir(path), err
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return path == inputfile.Stdin || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || err == nil && !info.Mode().IsRegular()
}

// applyWithProgress calls apply, and shows its progress if stderr is a terminal.
func applyWithProgress(app *App, cmd *cobra.Command, label string, apply func(service.Conn) (service.ApplyResult, error)) (service.ApplyResult, error) {
	conn, err := app.connect()
	if err != nil {
		return service.ApplyResult{}, err
	}
	if !app.Err.Terminal {
		return apply(conn)
	}
	progress := app.Err.Progress(label)
	defer progress.Stop()
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	polling.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// Ignore the error: apply reports the same failure.
				if status, _ := service.GetApplyProgress.Call(ctx, conn, service.None{}); status.Total > 0 {
					progress.Set(status.Done, status.Total)
				}
			}
		}
	})
	return apply(conn)
}
