// Package tui is the live dashboard: jobs, workers, the agenda and history.
//
// Update never blocks. Each screen describes the rows that it shows, a tea.Cmd fetches them in one call, and
// commits only mark them stale. Key latency therefore depends on neither the store size nor the commit rate.
package tui

import (
	"context"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// Config holds the dependencies of the dashboard.
type Config struct {
	Conn service.Conn
	// Now returns the current time in the display time zone.
	Now func() time.Time
	// DefaultSpec is the initial spec of a new job, with its directory, PATH and time zone.
	DefaultSpec job.Spec
	// Start starts the runner. Autostart starts it only if automatic start is enabled.
	Start, Autostart func(context.Context) error
	// Greeting is shown as the first toast.
	Greeting string
}

// Run shows the dashboard until the user quits or ctx is done, and then restores the terminal. The caller handles
// signals.
func Run(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := tea.NewProgram(newModel(work, config), tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler()).Run()
	return err
}
