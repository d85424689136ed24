package notify

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/runner/proc"
)

// hookOutputLimit is the maximum number of output bytes on a hook's standard input.
const hookOutputLimit = 16 << 10

func (n *Notifier) runHook(ctx context.Context, worker, line string, event job.RunEvent) error {
	spec, run := *event.Spec, cmp.Or(event.Failed, event.Run)
	if event.Alert == job.AlertStuck {
		run = n.findStuckRun(ctx, run)
	}
	if event.Alert != job.AlertRecovery && spec.OnFailure == "" {
		// The on-failure setting is shared by all jobs, so it uses the default shell.
		spec.Shell = job.DefaultShell
	}
	tail := n.readOutputTail(ctx, run, hookOutputLimit)
	return n.runProcess(ctx, &spec, run, func(c *proc.Command) {
		c.Line, c.Args, c.Stdin, c.Worker = line, nil, string(tail), worker
		c.Env = append(c.Env, buildHookEnv(event.Alert, run, time.Now())...)
	})
}

// findStuckRun returns the subject of a stuck alert, given the alert's row: either that run or the skipped fires that
// it caused.
func (n *Notifier) findStuckRun(ctx context.Context, skips *job.Run) *job.Run {
	if skips.Status == job.Running {
		run := *skips
		run.Reason = job.Reason{Message: "still running, far longer than usual, while later fires started"}
		return &run
	}
	run, err := n.host.Oldest(ctx, skips.JobID)
	if err != nil || run == nil || run.ID > skips.ID {
		return skips
	}
	run.Reason = job.Reason{Message: fmt.Sprintf("still %s after %d fires in a row were skipped", run.Status, job.StuckSkipCount)}
	return run
}

// readOutputTail returns the last size bytes of the output of run. A read error does not prevent the alert.
func (n *Notifier) readOutputTail(ctx context.Context, run *job.Run, size int64) []byte {
	tail, err := n.host.Tail(ctx, run, size)
	if err != nil {
		return fmt.Appendf(tail, "[the output could not be read: %v]\n", err)
	}
	return tail
}

// buildHookEnv returns the environment variables that a hook receives in addition to those of run.
func buildHookEnv(alert job.AlertKind, run *job.Run, now time.Time) []string {
	status, code := string(run.Status), ""
	if alert == job.AlertStuck {
		status = string(alert)
	}
	if run.ExitCode != job.NoExit {
		code = strconv.Itoa(int(run.ExitCode))
	}
	var duration string
	if run.Status != job.Interrupted {
		duration = strconv.FormatFloat(run.Duration(job.InstantOf(now)).Seconds(), 'f', 3, 64)
	}
	stamp := func(at job.Instant) string {
		if at == 0 {
			return ""
		}
		return at.Time().Format(time.RFC3339Nano)
	}
	return []string{
		proc.AlertVariable + "=" + string(alert),
		"SCHED_STATUS=" + status,
		"SCHED_REASON=" + text.SanitizeLine(run.Reason.String()),
		"SCHED_EXIT_CODE=" + code,
		"SCHED_STARTED=" + stamp(run.Started),
		"SCHED_FINISHED=" + stamp(run.Finished),
		"SCHED_DURATION=" + duration,
		"SCHED_POOL=" + run.Pool,
		"SCHED_HOSTNAME=" + hostname(),
	}
}

func hostname() string {
	name, _ := os.Hostname() // On error the alert is sent with an empty host name.
	return name
}

// lookupEnv returns the effective value of name in env.
func lookupEnv(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}
