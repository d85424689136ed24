package cmd

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/initsystem"
	"github.com/sched/sched/internal/service"
)

func newServiceCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Start the runner at boot, through systemd or launchd",
		Long:  "Install the runner as a systemd or launchd service, so that it starts at boot and after a crash. Once it is installed, 'sched start' uses the service.",
		Example: `sched service install
sched service print --system
sched service uninstall`,
	}
	cmd.AddCommand(newServiceInstallCommand(app), newServicePrintCommand(app), newServiceUninstallCommand(app))
	return cmd
}

// unitOptions holds the flags of the service subcommands.
type unitOptions struct {
	user, system, systemd, launchd bool
	identity                       home.Identity
}

func (o *unitOptions) addScopeFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.system, "system", false, "use a system unit (the default for root)")
	cmd.Flags().BoolVar(&o.user, "user", false, "use a user unit (the default for other users)")
	cmd.MarkFlagsMutuallyExclusive("system", "user")
}

// resolveUnit returns the unit that the flags select, and the installed unit or nil.
func (o *unitOptions) resolveUnit(dir string) (selected, installed *initsystem.Unit, err error) {
	machine, err := initsystem.DetectMachine()
	switch {
	case o.systemd:
		machine.Manager = initsystem.Systemd{}
	case o.launchd:
		machine.Manager = initsystem.Launchd{}
	case err != nil:
		return nil, nil, err
	}
	scope := machine.DefaultScope()
	installed = machine.Installed(dir)
	switch {
	case o.system:
		scope = initsystem.System
	case o.user:
		scope = initsystem.User
	case installed != nil:
		scope = installed.Scope
	}
	return machine.Unit(dir, scope), installed, nil
}

func (o *unitOptions) buildRunnerConfig(app *App, cmd *cobra.Command, selected *initsystem.Unit) (runner initsystem.Runner, err error) {
	if err := setNodeFlagsFromEnv(app, cmd); err != nil {
		return runner, err
	}
	last, err := readLastIdentity(app, selected)
	if err != nil {
		return runner, err
	}
	identity, err := o.identity.Merge(last)
	if err != nil {
		return runner, err
	}
	catalog, err := app.call(cmd, service.Catalog, service.None{})
	if err != nil {
		return runner, err
	}
	runner, err = initsystem.NewRunner(catalog)
	runner.Flags = identity.Flags()
	return runner, err
}

// readLastIdentity returns the node name, labels and lease from the unit file or, if there is none, from the home.
func readLastIdentity(app *App, selected *initsystem.Unit) (last home.Identity, err error) {
	if _, err := os.Stat(selected.Path); err == nil {
		parser := new(cobra.Command)
		addNodeFlags(parser, &last)
		err = parser.ParseFlags(slices.Concat(selected.Flags("node"), selected.Flags("label"), selected.Flags("lease")))
		return last, err
	}
	target, err := app.resolveTarget()
	if err != nil {
		return last, err
	}
	return target.Home.Identity()
}

func newServicePrintCommand(app *App) *cobra.Command {
	var options unitOptions
	cmd := &cobra.Command{
		Use:   "print",
		Short: "Print the unit that install would write",
		Example: `sched service print
sched service print --system | sudo tee /etc/systemd/system/sched.service`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := app.resolveHome()
			if err != nil {
				return err
			}
			selected, _, err := options.resolveUnit(dir)
			if err != nil {
				return err
			}
			runner, err := options.buildRunnerConfig(app, cmd, selected)
			if err != nil {
				return err
			}
			app.Out.Printf("%s", selected.Render(runner))
			if err := runner.CheckPersistent(); err != nil {
				app.printWarning("%v", err)
			}
			return nil
		},
	}
	options.addScopeFlags(cmd)
	addNodeFlags(cmd, &options.identity)
	cmd.Flags().BoolVar(&options.systemd, "systemd", false, "print a systemd unit, on any platform")
	cmd.Flags().BoolVar(&options.launchd, "launchd", false, "print a launchd plist, on any platform")
	cmd.MarkFlagsMutuallyExclusive("systemd", "launchd")
	return cmd
}
