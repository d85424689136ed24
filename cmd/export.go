package cmd

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

func newExportCommand(app *App) *cobra.Command {
	var (
		format, group string
		asJSON        bool
	)
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the jobs, pools and calendars as TOML or as a crontab",
		Long: `Write the jobs, pools and calendars as a TOML file for 'sched apply', or the jobs as a crontab.

Variable values are not masked. Keep secrets in an --env-file if you commit the export to version control.

A crontab cannot express every job option. Each omitted job or option is reported on stderr and in a comment.`,
		Example: `sched export > jobs.toml
sched export --group reports
sched export --format crontab > crontab.txt`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case format != "toml" && format != "crontab":
				return usageErrorf(cmd, "--format is toml or crontab, not %q", format)
			case asJSON && cmd.Flags().Changed("format"):
				return usageErrorf(cmd, "give --format or --json, not both")
			}
			catalog, specs, finished, err := readExport(app, cmd, group)
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(buildExportJSON(catalog, specs))
			case format == "crontab":
				return exportCrontab(app, specs)
			}
			return exportTOML(app, catalog, specs, finished)
		},
	}
	cmd.Flags().StringVar(&format, "format", "toml", "write `toml|crontab`")
	cmd.Flags().StringVar(&group, "group", "", "only the jobs in `GROUP`")
	registerFlagCompletion(cmd, "format", completeWords("toml", "crontab"))
	registerFlagCompletion(cmd, "group", app.completeNames("group"))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// readExport returns the catalog, the specs of group, and the names of the jobs that have no fire left.
func readExport(app *App, cmd *cobra.Command, group string) (catalog *job.Catalog, specs []*job.Spec, finished map[string]bool, err error) {
	finished = map[string]bool{}
	conn, err := app.connect()
	if err != nil {
		return nil, nil, nil, err
	}
	for page, err := range service.Pages(cmd.Context(), conn, service.Jobs, store.JobQuery{Group: group}, func(j *job.Job) string { return j.Spec.Name }) {
		if err != nil {
			return nil, nil, nil, err
		}
		for _, j := range page {
			specs = append(specs, &j.Spec)
			finished[j.Spec.Name] = j.Finished()
		}
	}
	if group != "" && len(specs) == 0 {
		return nil, nil, nil, job.Invalidf("no job is in the group %q; see the groups with: sched list", group)
	}
	catalog, err = service.Catalog.Call(cmd.Context(), conn, service.None{})
	return catalog, specs, finished, err
}

func exportTOML(app *App, catalog *job.Catalog, specs []*job.Spec, finished map[string]bool) error {
	var file jobfile.Writer
	file.Catalog(catalog)
	for _, spec := range specs {
		// apply accepts a schedule that never fires only if the job is paused.
		spec.Paused = spec.Paused || crontab.NeverFires(spec)
		if err := file.Job(spec); err != nil {
			return err
		}
		if finished[spec.Name] {
			file.Done()
		}
	}
	return app.printFile(file.String())
}

func exportCrontab(app *App, specs []*job.Spec) error {
	table, losses := crontab.Write(specs, crontab.Machine{Zone: job.MachineZone(), User: crontab.OwnUser()})
	for _, loss := range losses {
		app.printWarning("%s", loss)
	}
	return app.printFile(table)
}

func buildExportJSON(catalog *job.Catalog, specs []*job.Spec) map[string]map[string]map[string]any {
	jobs, pools, calendars := map[string]map[string]any{}, map[string]map[string]any{}, map[string]map[string]any{}
	for _, spec := range specs {
		jobs[spec.Name] = buildOptionsJSON(job.JobOptions, spec)
	}
	for name, pool := range catalog.Pools {
		pools[name] = buildOptionsJSON(job.PoolOptions, &pool)
	}
	for name, calendar := range catalog.Calendars {
		calendars[name] = buildOptionsJSON(job.CalendarOptions, &calendar)
	}
	return map[string]map[string]map[string]any{"jobs": jobs, "pools": pools, "calendars": calendars}
}

// printFile writes content to stdout, with control characters escaped on a terminal.
func (a *App) printFile(content string) error {
	if a.Out.Terminal {
		content = text.SanitizeText(content)
	}
	_, err := io.WriteString(a.Out, content)
	return err
}
