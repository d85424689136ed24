package notify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/runner/proc"
)

// killTimeout is how long to wait after KILL for a process that is stuck in the kernel.
const killTimeout = 5 * time.Second

// runProcess executes the command of run, as modified by adapt, and waits for it to exit.
func (n *Notifier) runProcess(ctx context.Context, spec *job.Spec, run *job.Run, adapt func(*proc.Command)) error {
	var output tailBuffer
	exited := make(chan proc.Exit, 1)
	start := func(spec *job.Spec) (*proc.Process, error) {
		command, err := n.host.Command(spec, run)
		if err != nil {
			return nil, err
		}
		// A hook must be able to report a resource limit that the job exceeded, so it inherits only the umask.
		command.Settings = proc.Settings{Umask: command.Settings.Umask}
		adapt(&command)
		command.Output = &output
		return n.host.Start(command, func(exit proc.Exit) { exited <- exit })
	}
	process, err := start(spec)
	// The alert may be about a missing directory, env file or shell, so each has a fallback. The user has none.
	for _, fallback := range []func(*job.Spec){
		func(s *job.Spec) { s.Dir = "/" },
		func(s *job.Spec) { s.Dir, s.EnvFile, s.Shell = spec.Dir, "", job.DefaultShell },
		func(s *job.Spec) { s.Dir, s.EnvFile, s.Shell = "/", "", job.DefaultShell },
	} {
		if err != nil {
			plainer := *spec
			fallback(&plainer)
			process, err = start(&plainer)
		}
	}
	if err != nil {
		return err
	}

	select {
	case exit := <-exited:
		if exit.Code != 0 {
			return fmt.Errorf("exit code %d%s", exit.Code, output.formatLastLine())
		}
		return nil
	case <-ctx.Done():
		process.Terminate(n.limits.KillAfter)
		select {
		case <-exited:
		case <-time.After(n.limits.KillAfter + killTimeout):
		}
		return context.Cause(ctx)
	}
}

// tailBuffer buffers the end of an alert process's output.
type tailBuffer struct{ data []byte }

func (w *tailBuffer) Write(p []byte) (int, error) {
	const kept = 300
	w.data = append(w.data, p[max(len(p)-kept, 0):]...)
	w.data = w.data[max(len(w.data)-kept, 0):]
	return len(p), nil
}

// formatLastLine returns the last line, formatted as a suffix for an error message.
func (w *tailBuffer) formatLastLine() string {
	output := strings.TrimSpace(string(w.data))
	if output == "" {
		return ""
	}
	return ": " + text.SanitizeLine(output[strings.LastIndexByte(output, '\n')+1:])
}
