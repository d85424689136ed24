package cmd

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

// Row limits per pool on a terminal.
const (
	maxIdleWorkerRows = 16
	maxQueuedRunRows  = 20
)

func newPoolListCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [NAME]",
		Aliases: []string{"ls", "show"},
		Short:   "List the pools, their workers and their queues",
		Example: `sched pool list
sched pool list io --json`,
		Args:              expectArgs("[NAME]"),
		ValidArgsFunction: app.completeFirstArg("pool"),
		RunE: func(cmd *cobra.Command, args []string) error {
			views, err := app.call(cmd, service.Workers, service.None{})
			if err == nil && len(args) > 0 {
				views, err = filterPoolByName(views, args[0])
			}
			if err != nil {
				return err
			}
			for i := range views {
				addIdleWorkers(&views[i])
			}
			if asJSON {
				return app.Out.PrintJSON(buildPoolViewsJSON(views))
			}
			printPools(app, views)
			printWorkers(app, views)
			printQueues(app, views)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func filterPoolByName(views []service.PoolView, name string) ([]service.PoolView, error) {
	var names []string
	for i, view := range views {
		if view.Pool.Name == name {
			return views[i : i+1], nil
		}
		names = append(names, view.Pool.Name)
	}
	return nil, job.NewNotFoundError("pool", name, names, "see them with: sched pool list")
}

// addIdleWorkers fills in the workers of a single or fixed pool if no runner reported any.
func addIdleWorkers(view *service.PoolView) {
	if pool := &view.Pool; len(view.Workers) == 0 && (pool.Mode == job.Single || pool.Mode == job.Fixed) {
		for n := range pool.Limits().Max {
			view.Workers = append(view.Workers, service.Worker{Name: pool.WorkerName(n + 1)})
		}
	}
}

func buildPoolViewsJSON(views []service.PoolView) (objects []map[string]any) {
	for _, view := range views {
		object := buildPoolJSON(&view.Pool)
		object["busy"], object["workers"] = view.Busy, view.Workers
		object["waiting"], object["queued"] = view.Waiting, view.Queue
		objects = append(objects, object)
	}
	return objects
}

func newCountCell(n int, style console.Style) console.Cell {
	if n == 0 {
		style = console.Faint
	}
	return console.Cell{Text: strconv.Itoa(n), Style: style}
}

func printPools(app *App, views []service.PoolView) {
	table := console.NewTable(app.Out, console.Column{Title: "POOL"}, console.Column{Title: "MODE", NoTruncate: true},
		console.Column{Title: "BUSY", NoTruncate: true, AlignRight: true},
		console.Column{Title: "WAITING", NoTruncate: true, AlignRight: true}, console.Column{Title: "LIMITS"})
	for _, view := range views {
		table.AddRow(console.Cell{Text: view.Pool.Name, Style: console.Bold}, console.Text(string(view.Pool.Mode)),
			newCountCell(view.Busy, console.Cyan), newCountCell(view.Waiting, console.Yellow), console.Text(view.Pool.Describe()))
	}
	table.Flush()
}

func printWorkers(app *App, views []service.PoolView) {
	if !slices.ContainsFunc(views, func(view service.PoolView) bool { return len(view.Workers) > 0 }) {
		return
	}
	app.Out.Printf("\n")
	table := console.NewTable(app.Out, console.Column{Title: "WORKER", NoTruncate: true},
		console.Column{Title: "NODE", OmitEmpty: true}, console.Column{Title: "JOB"},
		console.Column{Title: "RUN", NoTruncate: true, OmitEmpty: true},
		console.Column{Title: "FOR", NoTruncate: true, OmitEmpty: true, AlignRight: true})
	now, idleCell, emptyCell := job.InstantOf(app.Now()), console.Cell{Text: "(idle)", Style: console.Faint}, console.Cell{}
	for _, view := range views {
		idle := 0
		for _, worker := range view.Workers {
			name, node := console.Text(worker.Name), console.Text(worker.Node)
			if run := worker.Run; run != nil {
				table.AddRow(name, node, console.Cell{Text: run.Job, Style: console.Bold}, console.Text(fmt.Sprint(run.ID)),
					console.Text(text.FormatDuration(run.Duration(now))))
				continue
			}
			idle++
			if idle <= maxIdleWorkerRows || !app.Out.Terminal {
				table.AddRow(name, node, idleCell, emptyCell, emptyCell)
			}
		}
		if idle > maxIdleWorkerRows && app.Out.Terminal {
			table.AddRow(console.Text(fmt.Sprintf("%d more", idle-maxIdleWorkerRows)), emptyCell, idleCell, emptyCell, emptyCell)
		}
	}
	table.Flush()
}

func printQueues(app *App, views []service.PoolView) {
	if !slices.ContainsFunc(views, func(view service.PoolView) bool { return len(view.Queue) > 0 }) {
		return
	}
	app.Out.Printf("\n")
	table := console.NewTable(app.Out, console.Column{Title: "QUEUED"}, console.Column{Title: "RUN", NoTruncate: true},
		console.Column{Title: "POOL", Optional: true},
		console.Column{Title: "DUE", NoTruncate: true}, console.Column{Title: "WAITS FOR"})
	for _, view := range views {
		visible := view.Queue
		if app.Out.Terminal {
			visible = visible[:min(len(visible), maxQueuedRunRows)]
		}
		pool, emptyCell := console.Text(view.Pool.Name), console.Cell{}
		for _, run := range visible {
			table.AddRow(console.Cell{Text: run.Job, Style: console.Bold}, console.Text(fmt.Sprint(run.ID)), pool,
				console.Text(app.formatRelativeTime(run.Due)),
				console.Text(present.WaitReason(run, app.currentInstant(), false)))
		}
		if hiddenCount := view.Waiting - len(visible); hiddenCount > 0 {
			table.AddRow(console.Text(fmt.Sprintf("%d more", hiddenCount)), emptyCell, pool, emptyCell, emptyCell)
		}
	}
	table.Flush()
}
