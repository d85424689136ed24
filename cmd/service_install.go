package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/initsystem"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

func newServiceInstallCommand(app *App) *cobra.Command {
	var options unitOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install the unit, and start the runner through it",
		Long:  "Write a unit for this home, enable it, and start the runner through it. Run it again after moving the binary or raising await. A store's URL is kept in the home, never in the unit. The node's name, labels and lease are unchanged unless flags set them.",
		Example: `sched service install
sched service install --user
sched service install --store postgres://db/sched --label gpu`,
		RunE: func(cmd *cobra.Command, _ []string) error { return app.installService(cmd, &options) },
	}
	options.addScopeFlags(cmd)
	addNodeFlags(cmd, &options.identity)
	return cmd
}

func (a *App) installService(cmd *cobra.Command, options *unitOptions) error {
	ctx := cmd.Context()
	target, err := a.resolveTarget()
	if err != nil {
		return err
	}
	selected, installed, err := options.resolveUnit(string(target.Home))
	if err != nil {
		return err
	}
	if installed != nil && installed.Scope != selected.Scope {
		return job.Invalidf("this home has a %s unit already, %s; first run: sched service uninstall", installed.Scope, installed.Path)
	}
	runner, err := options.buildRunnerConfig(a, cmd, selected)
	if err == nil {
		err = runner.CheckPersistent()
	}
	if err == nil {
		err = selected.Install(ctx, runner)
	}
	if err != nil {
		return err
	}
	a.printSuccess("Installed %s", selected.Path)
	for _, obstacle := range selected.FindStartupProblems(ctx) {
		a.printWarning("%s; run: %s", obstacle.Description, obstacle.Remedy)
	}
	state, err := a.call(cmd, service.Status, service.None{})
	if err != nil {
		return err
	}
	return a.startThroughService(ctx, target, selected, &state)
}

// startThroughService restarts the runner under the installed unit, unless it has active runs.
func (a *App) startThroughService(ctx context.Context, target home.Target, installed *initsystem.Unit, state *service.State) error {
	a.conn.Close() // The runner needs the exclusive database lock.
	switch {
	case !state.Running:
	case installed.Active(ctx):
		a.printInfo("The service is running already (pid %d). New flags apply after: sched stop && sched start", state.PID)
		return nil
	case state.Busy > 0:
		a.printInfo("The runner (pid %d) is busy, so it stays outside the service for now. To move it in: sched stop && sched start", state.PID)
		return nil
	default:
		if _, err := client.Stop(ctx, target, service.StopRequest{}); err != nil {
			return err
		}
	}
	started, _, err := client.Start(ctx, target)
	if err == nil {
		a.printSuccess("The runner is running as %s (pid %d)", installed.Name, started.PID)
	}
	return err
}

func newServiceUninstallCommand(app *App) *cobra.Command {
	var options unitOptions
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Stop the service and remove its unit",
		Long:    "Stop the service, which waits for active runs as 'sched stop' does, and remove its unit. Jobs and history are kept.",
		Example: "sched service uninstall",
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := app.resolveTarget()
			if err != nil {
				return err
			}
			selected, installed, err := options.resolveUnit(string(target.Home))
			if err != nil {
				return err
			}
			if installed == nil || installed.Scope != selected.Scope {
				app.printInfo("No %s unit is installed for %s.", selected.Scope, target.Home)
				return nil
			}
			if err := installed.Uninstall(cmd.Context()); err != nil {
				return err
			}
			app.printSuccess("Removed %s", installed.Path)
			if _, running := target.Home.Runner(); !running {
				app.printInfo("Nothing will fire here until: sched start")
			}
			return nil
		},
	}
	options.addScopeFlags(cmd)
	return cmd
}
