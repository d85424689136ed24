// Package present defines the words, symbols and colors for jobs and runs that the CLI and the dashboard share.
package present

import (
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

// MinReportedDelay is the shortest delay that is reported as a wait or as overdue.
const MinReportedDelay = time.Second

// Overdue describes a fire whose due time has passed without a start.
const Overdue = "overdue"

// Label is a job state or a run status. Symbol identifies it without color, and may be empty for a job state.
type Label struct {
	Symbol, Word string
	Style        console.Style
}

// String returns the symbol followed by the word.
func (l Label) String() string { return l.Symbol + " " + l.Word }

// The job states.
var (
	Active  = Label{"", string(job.Active), console.Plain}
	Running = Label{"●", string(job.Running), console.Cyan}
	Waiting = Label{"◌", "waiting", console.Yellow}
	Paused  = Label{"‖", string(job.Paused), console.Yellow}
	Done    = Label{"", string(job.Done), console.Faint}
	Removed = Label{"", string(job.Removed), console.Faint}
	Stuck   = Label{"!", "stuck", console.Red}
)

// RunStatus returns the label of status.
func RunStatus(status job.Status) Label {
	switch status {
	case job.OK:
		return Label{"✓", string(status), console.Green}
	case job.Running:
		return Running
	case job.Queued:
		return Label{Waiting.Symbol, string(status), Waiting.Style}
	case job.Skipped, job.Missed:
		return Label{"»", string(status), console.Faint}
	case job.Killed:
		return Label{"■", string(status), console.Yellow}
	}
	return Label{"✗", string(status), console.Red}
}

// RunNotes lists how run differs from a single scheduled run that started on time.
func RunNotes(run *job.Run) (notes []string) {
	addNote := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	addNote(run.Count > 1, "%d fires", run.Count)
	addNote(run.Attempt > 1, "attempt %d", run.Attempt)
	addNote(run.Shards > 0, "shard %d of %d", run.Shard, run.Shards)
	addNote(run.Cause == job.CauseManual, "manual run")
	addNote(run.Cause == job.CauseAfter, "after another job")
	addNote(run.Cause == job.CauseReboot, "at boot")
	addNote(run.Cause == job.CauseCatchUp && run.Started != 0, "catching up")
	addNote(run.Reason.Code != "", "%s", run.Reason)
	if wait := time.Duration(run.Wait); wait >= MinReportedDelay {
		addNote(run.BlockedBy == "", "waited %s", text.FormatDuration(wait))
		addNote(run.BlockedBy != "", "waited %s for %s", text.FormatDuration(wait), run.BlockedBy)
	}
	return notes
}

// WaitReason completes the phrase "waits for" for a queued run. It names the runner only if runnerDown is true.
func WaitReason(run *job.Run, now job.Instant, runnerDown bool) string {
	switch {
	case run.QueueState == job.WaitResume:
		return "the job to be resumed"
	case run.QueueState == job.WaitPreviousRun:
		return "its own previous run"
	case run.Ready > now && run.Attempt > 1:
		return fmt.Sprintf("attempt %d, %s", run.Attempt, text.FormatRelative(run.Ready.Time(), now.Time()))
	case runnerDown:
		return "the runner"
	case run.Ready > now:
		return "its jitter to end " + text.FormatRelative(run.Ready.Time(), now.Time())
	case run.BlockedBy != "" && run.QueueState == job.WaitWorker:
		return "a worker, behind " + run.BlockedBy
	}
	return "a worker"
}
