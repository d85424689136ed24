package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/service"
)

// resolveTarget returns the home directory and store URL from flags and the environment.
func (a *App) resolveTarget() (home.Target, error) {
	dir, err := a.resolveHome()
	return home.Target{Home: home.Dir(dir), Store: a.storeURL()}, err
}

// hasStore reports whether a database exists or a shared store is configured.
func (a *App) hasStore() bool {
	target, err := a.resolveTarget()
	return err == nil && target.Exists()
}

func (a *App) usesSharedStore() bool {
	target, err := a.resolveTarget()
	return err == nil && target.Shared()
}

// connect returns a connection to the service, which works with or without a runner. Run closes it.
func (a *App) connect() (service.Conn, error) {
	if a.conn == nil {
		target, err := a.resolveTarget()
		if err != nil {
			return nil, err
		}
		a.conn = client.Connect(target)
	}
	return a.conn, nil
}

// call connects to the service and calls op with request.
func (a *App) call[Request, Response any](cmd *cobra.Command, op service.Op[Request, Response], request Request) (Response, error) {
	conn, err := a.connect()
	if err != nil {
		var none Response
		return none, err
	}
	return op.Call(cmd.Context(), conn, request)
}

// ensureRunner starts the runner if it is not running. If autostart is disabled or fails, it prints a warning and
// returns false.
func (a *App) ensureRunner(ctx context.Context) bool {
	if a.conn != nil {
		a.conn.Close() // The runner needs the exclusive database lock.
	}
	var outcome client.AutostartResult
	target, err := a.resolveTarget()
	if err == nil {
		outcome, err = client.Autostart(ctx, target, a.Getenv)
	}
	switch {
	case err != nil:
		a.printWarning("nothing will fire: %v", err)
	case outcome == client.KeptStopped:
		a.printWarning("the runner was stopped, so nothing will fire until you run: sched start")
	case outcome == client.Disabled:
		a.printWarning("the runner is not running and SCHED_AUTOSTART is 0, so nothing will fire until you run: sched start")
	case outcome == client.Started:
		a.printInfo("Started the runner. To start it at boot: sched service install")
		return true
	default:
		return true
	}
	return false
}

// warnIfStalled prints a warning if state shows that no run can start.
func (a *App) warnIfStalled(state *service.State) {
	switch {
	case state.StartError != "":
		a.printWarning("nothing can start: %s", state.StartError)
	case !state.Running && state.LiveNodes == 0:
		a.printWarning("the runner is not running, so nothing will fire until you run: sched start")
	}
}
