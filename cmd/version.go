package cmd

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/version"
)

func newVersionCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version",
		Long:  "Show the version of this binary. 'sched status' shows the runner's.",
		Example: `sched version
sched version --json`,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return app.Out.PrintJSON(build)
			}
			app.Out.Printf("sched %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
