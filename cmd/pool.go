package cmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

const poolModesHelp = `The modes:
  single   one worker; runs wait in order
  fixed    --size workers; runs wait in order
  elastic  fills --core, then --queue, then grows to --max, then applies --reject
  async    a worker for each run, up to --max; then runs wait`

func newPoolCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "pool",
		SuggestFor: []string{"pools", "workers", "threads", "queue"},
		Short:      "Limit how many jobs run at once",
		Long:       "A pool is a set of named workers, each of which executes one run at a time. A job selects one with --pool; the default pool is async.\n\n" + poolModesHelp,
		Example: `sched pool add io --mode fixed --size 4
sched add sync --every 5m --pool io -- ./sync
sched pool list`,
	}
	cmd.AddCommand(newPoolAddCommand(app), newPoolEditCommand(app), newPoolListCommand(app),
		newCatalogRemoveCommand(app, "pool", "io", service.RemovePool))
	return cmd
}

func newPoolAddCommand(app *App) *cobra.Command {
	return configurePoolCommand(app, true, &cobra.Command{
		Use:   "add NAME --mode MODE",
		Short: "Add a pool",
		Long:  "Add a pool.\n\n" + poolModesHelp,
		Example: `sched pool add db --mode single
sched pool add io --mode fixed --size 4 --prefix disk
sched pool add web --mode elastic --core 2 --queue 10 --max 8 --reject caller-runs`,
		ValidArgsFunction: cobra.NoFileCompletions,
	})
}

func newPoolEditCommand(app *App) *cobra.Command {
	return configurePoolCommand(app, false, &cobra.Command{
		Use:   "edit NAME",
		Short: "Change a pool",
		Long:  "Change a pool. The change applies immediately, and runs in progress continue. An empty value restores an option's default.",
		Example: `sched pool edit io --size 8
sched pool edit default --mode fixed --size 2`,
		ValidArgsFunction: app.completeFirstArg("pool"),
	})
}

func configurePoolCommand(app *App, isNew bool, cmd *cobra.Command) *cobra.Command {
	var assignments []job.Assignment
	var asJSON bool
	cmd.Args = expectArgs("NAME")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !isNew && len(assignments) == 0 {
			return usageErrorf(cmd, "nothing to change; give a flag such as --mode or --size")
		}
		result, err := app.call(cmd, service.PutPool, service.PutRequest{Name: args[0], Options: assignments, New: isNew})
		pool := &result.Value
		switch {
		case err != nil:
			return err
		case asJSON:
			return app.Out.PrintJSON(buildPoolJSON(pool))
		case isNew:
			app.printSuccess("Added the pool %s: %s, %s", pool.Name, pool.Mode, pool.Describe())
			app.Out.PrintFields("  ", newField("workers", formatWorkerRange(pool)), newField("use it", "sched edit JOB --pool "+pool.Name))
		case len(result.Changes) == 0:
			app.printInfo("Pool %q is unchanged.", pool.Name)
		default:
			app.printSuccess("Edited the pool %s: %s, %s", pool.Name, pool.Mode, pool.Describe())
			changes := slices.DeleteFunc(result.Changes, func(change job.Difference) bool { return !pool.HasOption(change.Option) })
			app.Out.PrintFields("  ", buildChangeFields(changes)...)
		}
		if pool.Mode == job.Elastic && pool.Max > pool.Core && pool.Queue >= job.NewPool("").Queue {
			app.printInfo("The pool grows past its core only once %d runs are waiting; with --queue 0 it grows immediately.", pool.Queue)
		}
		return nil
	}
	var defaults *job.Pool
	if isNew {
		defaults = new(job.NewPool(""))
	}
	app.addOptionFlags(cmd, &assignments, job.PoolOptions, defaults, nil)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func formatWorkerRange(pool *job.Pool) string {
	if maxWorkers := pool.Limits().Max; maxWorkers > 1 {
		return pool.WorkerName(1) + " to " + pool.WorkerName(maxWorkers)
	}
	return pool.WorkerName(1)
}

// buildPoolJSON returns the effective options of pool. Options of other modes are null.
func buildPoolJSON(pool *job.Pool) map[string]any {
	object := buildOptionsJSON(job.PoolOptions, pool)
	object["size"] = pool.Limits().Max
	for name := range object {
		if !pool.HasOption(name) {
			object[name] = nil
		}
	}
	object["name"], object["max"] = pool.Name, pool.Limits().Max
	return object
}

// newCatalogRemoveCommand returns the rm subcommand of pool or calendar.
func newCatalogRemoveCommand(app *App, kind, example string, remove service.Op[string, service.None]) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "rm NAME",
		Aliases:           []string{"remove"},
		Short:             "Remove a " + kind + " that is not in use",
		Example:           fmt.Sprintf("sched %s rm %s", kind, example),
		Args:              expectArgs("NAME"),
		ValidArgsFunction: app.completeFirstArg(kind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := app.call(cmd, remove, args[0]); err != nil {
				return err
			}
			if asJSON {
				return app.Out.PrintJSON(map[string]string{"removed": args[0]})
			}
			app.printSuccess("Removed the %s %s", kind, args[0])
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
