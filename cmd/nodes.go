package cmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store/postgres"
)

func newNodesCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the runners that share the store",
		Long: "List the runners that share the store, with their labels and their number of active runs. " +
			"A node is dead when its lease expires. A node that has been dead or stopped for a day is removed from the list.",
		Example: `sched nodes
sched nodes --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			nodes, err := app.call(cmd, service.Nodes, service.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(nodes)
			case len(nodes) == 0:
				app.printInfo("No runner is running. Start one with: sched start")
			}
			app.printNodes(nodes)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// rejectURLArgs rejects a database URL in args without printing it, because it may contain a password.
func rejectURLArgs(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	if !slices.ContainsFunc(args, postgres.IsURL) {
		return nil
	}
	if cmd.Name() == "copy" {
		return errors.New("a database's URL goes after --to")
	}
	return errors.New("a database's URL goes after --store, or in SCHED_STORE")
}

func (a *App) printNodes(nodes []service.NodeView) {
	table := console.NewTable(a.Out,
		console.Column{Title: "NODE"},
		console.Column{Title: "STATE", NoTruncate: true},
		console.Column{Title: "BUSY", NoTruncate: true, AlignRight: true},
		console.Column{Title: "SEEN", NoTruncate: true},
		console.Column{Title: "STARTED", NoTruncate: true, Optional: true},
		console.Column{Title: "VERSION", Optional: true},
		console.Column{Title: "LABELS", OmitEmpty: true},
	)
	for _, node := range nodes {
		style := console.Green
		switch {
		case node.Draining:
			style = console.Yellow
		case !node.Alive:
			style = console.Red
		}
		table.AddRow(
			console.Cell{Text: node.Name, Style: console.Bold},
			console.Cell{Text: node.State, Style: style},
			console.Text(strconv.Itoa(node.Busy)),
			console.Text(a.formatRelativeTime(node.LastHeartbeat)), console.Text(a.formatRelativeTime(node.Started)),
			console.Text(node.Version), console.Text(strings.Join(node.Labels, ",")),
		)
	}
	table.Flush()
}
