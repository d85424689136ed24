package cmd

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sched/sched/internal/daemon"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/supervisor"
)

func newDaemonCommand(app *App) *cobra.Command {
	var (
		options daemon.Options
		echo    bool
	)
	cmd := &cobra.Command{
		Use:        "daemon",
		SuggestFor: []string{"serve", "server"},
		Short:      "Run the scheduler in the foreground",
		Long: `Run the scheduler in the foreground, for a service manager or a container. It logs to stderr.

TERM and INT stop it as 'sched stop' does. HUP reloads the --jobs files, and keeps the current jobs if a file is invalid.`,
		Example: `sched daemon
sched daemon --jobs /etc/sched/jobs.toml --inherit-env --echo
sched daemon --store postgres://sched@db/sched --node web-1 --label web`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			daemon.ResetInheritedState()
			if err := setNodeFlagsFromEnv(app, cmd); err != nil {
				return err
			}
			if options.Target, err = app.resolveTarget(); err != nil {
				return err
			}
			options.Log = app.Err.Writer
			if echo {
				options.Echo = app.Out.Writer
			}
			err = daemon.Run(cmd.Context(), options)
			if exit, ok := errors.AsType[*supervisor.ExitError](err); ok {
				return exitCode(exit.Code)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.JobsFiles, "jobs", nil, "load the jobs of `FILE`, a TOML file or a crontab; may be repeated")
	flags.BoolVar(&options.InheritEnv, "inherit-env", false, "pass the runner's environment variables to jobs")
	flags.BoolVar(&echo, "echo", false, "print the jobs' output, with the job name before each line")
	addNodeFlags(cmd, &options.Identity)
	return cmd
}

// nodeFlagVariables maps each node flag to the environment variable that provides its default.
var nodeFlagVariables = map[string]string{"node": "SCHED_NODE", "label": "SCHED_LABELS", "lease": "SCHED_LEASE"}

func addNodeFlags(cmd *cobra.Command, id *home.Identity) {
	cmd.Flags().StringVar(&id.Node, "node", "", "this node's `NAME` in a cluster (default: $SCHED_NODE, else the host name)")
	cmd.Flags().StringSliceVar(&id.Labels, "label", nil, "a `LABEL` that --on can select; may be repeated (default: $SCHED_LABELS)")
	addDurationFlag(cmd, &id.Lease, "lease", "treat this node as dead after D without a heartbeat (default: $SCHED_LEASE, else 15s)")
}

// setNodeFlagsFromEnv sets each unset node flag from its environment variable.
func setNodeFlagsFromEnv(app *App, cmd *cobra.Command) error {
	for name, variable := range nodeFlagVariables {
		flag, value := cmd.Flags().Lookup(name), app.Getenv(variable)
		if flag.Changed || value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return job.Invalidf("%s: %v", variable, err)
		}
	}
	return nil
}

// exportNodeFlags copies the node flags that are set to the environment, for a child runner, and reports whether
// any is set.
func exportNodeFlags(cmd *cobra.Command) (anySet bool, err error) {
	for name, variable := range nodeFlagVariables {
		flag := cmd.Flags().Lookup(name)
		value := flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",") + "," // An empty variable would mean unset.
		}
		if flag.Changed {
			anySet, err = true, cmp.Or(err, os.Setenv(variable, value))
		}
	}
	return anySet, err
}
