package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/version"
)

func newStatusCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the runner's status",
		Long:  "Show the runner's status. The exit code is 3 if it is not running.",
		Example: `sched status
sched status >/dev/null || sched start`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := app.call(cmd, service.Status, service.None{})
			if err == nil {
				state.Home, err = app.resolveHome()
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				err = app.Out.PrintJSON(state)
			default:
				printState(app, &state)
			}
			app.warnIfOutdated(&state)
			if err == nil && !state.Running {
				return exitCode(exitRunnerDown)
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *App) warnIfOutdated(state *service.State) {
	if state.Running && state.Version != version.String() {
		a.printWarning("the runner is version %s and this command is %s; update the runner with: sched restart", state.Version, version.String())
	}
}

func printState(app *App, state *service.State) {
	out := app.Out
	switch {
	case state.Stopping:
		out.PrintWrapped("", out.Colorize(console.Yellow, "The runner is stopping")+" after its active runs end.")
	case state.StartError != "":
		out.PrintWrapped("", out.Colorize(console.Red, "The runner is running, but nothing can start")+": "+text.SanitizeLine(state.StartError))
	case state.Overdue != 0:
		out.PrintWrapped("", out.Colorize(console.Red, "The runner is running, but a fire is overdue")+". See: sched doctor")
	case state.Running && state.Paused:
		out.PrintWrapped("", out.Colorize(console.Yellow, "The runner is running, but all jobs are paused")+", so nothing will fire.")
	case state.Running:
		out.PrintWrapped("", out.Colorize(console.Green, "The runner is running")+".")
	case state.CrashLoop:
		out.PrintWrapped("", out.Colorize(console.Red, "The runner is in a crash loop")+", and backs off before its next restart. "+
			"See its log; to restart it now: sched start")
	case state.LiveNodes > 0:
		out.PrintWrapped("", out.Colorize(console.Yellow, "The runner is not running")+" on this machine; other nodes fire the jobs.")
	default:
		out.PrintWrapped("", out.Colorize(console.Red, "The runner is not running")+", so nothing will fire. Start it with: sched start")
	}
	var fields []console.Field
	add := func(applies bool, label, format string, args ...any) {
		if applies {
			fields = append(fields, newField(label, fmt.Sprintf(format, args...)))
		}
	}
	zone := app.Now().Location()
	add(state.Running, "process", "pid %d, version %s", state.PID, state.Version)
	add(state.CrashLoop, "process", "supervisor pid %d", state.SupervisorPID)
	add(state.Crashes > 0, "crashes", "%d; the last: %s, %s", state.Crashes, app.formatFullTime(state.LastCrash, zone),
		text.SanitizeLine(state.LastCrashCause))
	add(state.RestartAt != 0, "restart", "%s", app.formatFullTime(state.RestartAt, zone))
	add(state.Running, "since", "%s", app.formatFullTime(state.Started, zone))
	add(!state.Paused, "jobs", "%d", state.Jobs)
	add(state.Paused, "jobs", "%d, all paused%s; resume them with: sched resume --all", state.Jobs, formatUntil(app, state.PausedUntil))
	add(state.Running || state.Busy+state.Waiting > 0, "runs", "%d running, %d waiting", state.Busy, state.Waiting)
	add(state.Overdue != 0, "overdue", "%s, %s", state.OverdueJob, app.formatFullTime(state.Overdue, zone))
	add(state.Next != state.Overdue && state.Next != 0, "next fire", "%s, %s", state.NextJob, app.formatFullTime(state.Next, zone))
	add(state.Runs > 0, "history", "%s, %s of output", text.Plural(state.Runs, "run"), text.FormatBytes(int64(state.Output)))
	add(state.HistoryDamage != "", "corruption", "%s", state.HistoryDamage)
	add(true, "home", "%s", state.Home)
	add(state.Shared, "store", "%s", state.Store)
	add(state.Shared, "nodes", "%d live", state.LiveNodes)
	add(state.Shared && state.Running, "this node", "%s", state.Node)
	out.PrintFields("  ", fields...)
}
