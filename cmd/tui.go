package cmd

import (
	"context"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/tui"
)

func newTUICommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "tui",
		Aliases: []string{"dashboard"},
		Short:   "Open the live dashboard",
		Long: `Open the live dashboard: jobs with their countdowns, workers on a timeline, the next week, and history with each run's output. Jobs can be added, edited, triggered and paused from it.

? lists the keys, and q quits. Quitting leaves the runner running.`,
		Example: `sched tui
sched tui --home /var/lib/sched`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := app.requireTerminal(); err != nil {
				return err
			}
			target, err := app.resolveTarget()
			if err != nil {
				return err
			}
			ctx, stop := cancelOnSignal(cmd.Context())
			defer stop()
			return app.showDashboard(ctx, target, "")
		},
	}
}

func (a *App) requireTerminal() error {
	if !a.InTerminal || !a.Out.Terminal || a.Getenv("TERM") == "dumb" {
		return errors.New("the dashboard needs a terminal; for plain text use: sched list")
	}
	return nil
}

// cancelOnSignal returns a context that is cancelled by a termination signal.
func cancelOnSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
}

func (a *App) showDashboard(ctx context.Context, target home.Target, greeting string) error {
	blank := job.NewSpec("")
	var err error
	if blank.TZ, err = job.LocalZone(); err != nil {
		return err
	}
	// On error, Dir is empty and new jobs run in the user's home directory.
	blank.Dir, _ = a.Getwd()
	blank.Path = a.Getenv("PATH")
	conn := client.Connect(target)
	defer conn.Close()
	return tui.Run(ctx, tui.Config{
		Conn: conn, Now: a.Now, DefaultSpec: blank, Greeting: greeting,
		Start: func(ctx context.Context) error {
			_, _, err := client.Start(ctx, target)
			return err
		},
		Autostart: func(ctx context.Context) error {
			_, err := client.Autostart(ctx, target, a.Getenv)
			return err
		},
	}, a.In, a.Out.Writer)
}
