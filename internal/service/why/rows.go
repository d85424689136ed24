package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/store"
)

const (
	// maxRowsRead limits the rows of one history query.
	maxRowsRead = 2000
	// recentRows is enough to find the latest due time, although rows are only roughly sorted by it.
	recentRows = 20
	// A start is late after lateThreshold, or after lateThresholdWhenBlocked if another run delayed it.
	lateThreshold            = time.Second
	lateThresholdWhenBlocked = 100 * time.Millisecond
)

// explainRows explains the first fire in the interval that has a row. It reports whether there is one.
func (q *explainer) explainRows() bool {
	rows := q.queryRuns(store.RunQuery{Job: q.Job.ID, DueFrom: q.from, DueTo: q.to, Limit: maxRowsRead})
	slices.Reverse(rows)
	var first *job.Run
	for _, row := range rows {
		due := q.dueIn(row)
		// After a clock correction, a missed due time may have occurred again.
		sooner := due < q.answer.Due || due == q.answer.Due && first != nil && first.Status == job.Missed
		// A manual run is the answer only if nothing was due.
		if due != 0 && (first == nil || first.Cause == job.CauseManual || sooner && row.Cause != job.CauseManual) {
			first, q.answer.Due = row, due
		}
	}
	if due := q.firstDue(); first == nil || first.Cause == job.CauseManual && due != 0 && due <= q.Now && !q.Job.Exhausted() {
		return false
	}
	q.answer.Runs = slices.DeleteFunc(rows, func(row *job.Run) bool { return row != first && (row.FireSeq == 0 || row.FireSeq != first.FireSeq) })
	switch {
	case first.Started != 0:
		q.explainRun(first)
	case first.Status == job.Queued:
		q.explainWait(first)
	default:
		q.explainNotStarted(first)
	}
	q.appendFurtherAttempts(q.answer.Runs)
	return true
}

// dueIn returns the first due time of row that is in the interval, or zero.
func (q *explainer) dueIn(row *job.Run) job.Instant {
	if row.Due >= q.from {
		return row.Due
	}
	due := q.schedule.Next(q.from - 1)
	switch {
	case q.isPredictable() && due != 0 && due <= min(q.to, row.LastDue):
		return due
	case row.LastDue <= q.to:
		return row.LastDue
	case !q.isPredictable():
		return q.from // the schedule at that time is unknown
	}
	return 0
}

// subject begins the sentence about a row.
func (q *explainer) subject(row *job.Run) string {
	at := q.formatZonedTime(q.answer.Due)
	switch row.Cause {
	case job.CauseManual:
		return fmt.Sprintf("%s was triggered by hand at %s", q.name, at)
	case job.CauseReboot:
		return fmt.Sprintf("%s was due at %s, after a boot,", q.name, at)
	case job.CauseAfter:
		if after := q.Job.Spec.After; after != "" {
			return fmt.Sprintf("%s was due at %s, when %s succeeded,", q.name, at, after)
		}
	}
	return fmt.Sprintf("%s was due at %s", q.name, at)
}

func (q *explainer) explainRun(run *job.Run) {
	where, outcome := ", on the worker "+run.Worker, fmt.Sprintf("run %d: %s", run.ID, run.Describe(q.Now))
	if q.Shared {
		where += " of the node " + run.Node
	}
	if pause, paused := q.findSuspensionBefore(run); paused {
		q.setCause(Late, "%s and ran %s late, because %s", q.subject(run), text.FormatDuration(run.Started.Sub(run.Due)), pause.text)
		q.appendSentence("It started at %s%s (%s)", q.formatTime(run.Started), where, outcome)
		return
	}
	wait, blocker := run.Started.Sub(run.Ready), q.findBlocker(run)
	if wait < lateThresholdWhenBlocked || wait < lateThreshold && blocker == "" {
		when := "on time"
		switch {
		case run.Attempt > 1:
			when = fmt.Sprintf("as attempt %d", run.Attempt)
		case run.Ready > run.Due:
			when = "after its jitter of " + text.FormatDuration(run.Ready.Sub(run.Due))
		case run.Cause == job.CauseManual:
			when = "at once"
		}
		q.setCause(Ran, "%s and ran %s%s (%s)", q.subject(run), when, where, outcome)
		return
	}

	cause, reasons := Late, []string(nil)
	if outage, down := q.findOutage(run.Ready, run.Started); outage != "" {
		reasons = append(reasons, outage)
		if blocker == "" && down {
			cause = RunnerDown
		}
	}
	switch q.answer.BlockedBy = blocker; {
	case blocker == q.name:
		reasons = append(reasons, "it waited for its own previous run to finish")
	case blocker != "":
		reasons = append(reasons, fmt.Sprintf("%s held the worker it waited for in the pool %s", blocker, run.Pool))
	case len(reasons) > 0:
	case run.Cause == job.CauseCatchUp:
		reasons = append(reasons, job.ReasonRunnerStalled.Text())
	default:
		reasons = append(reasons, fmt.Sprintf("the pool %s had no free worker, or %s", run.Pool, job.ReasonRunnerStalled.Text()))
	}
	q.setCause(cause, "%s and ran %s late, because %s", q.subject(run), text.FormatDuration(wait), strings.Join(reasons, ", and "))
	q.appendSentence("It started at %s%s (%s)", q.formatTime(run.Started), where, outcome)
}

// findBlocker returns the name of the job that delayed run, or "". After a restart BlockedBy is empty, so it
// searches the history.
func (q *explainer) findBlocker(run *job.Run) string {
	outage, _ := q.findOutage(run.Ready, run.Started)
	if run.BlockedBy != "" || run.Cause == job.CauseCatchUp || q.Shared || outage == "" {
		return run.BlockedBy
	}
	for _, other := range q.queryRuns(store.RunQuery{Worker: run.Worker, Before: run.ID, Started: true, Limit: 1}) {
		if other.Started <= run.Ready && other.Finished > run.Ready {
			return other.Job
		}
	}
	return ""
}

func (q *explainer) explainWait(run *job.Run) {
	prefix := q.subject(run) + " and is still waiting"
	switch {
	case run.QueueState == job.WaitResume:
		q.setCause(Paused, "%s and will run when the job is resumed: it is paused%s", q.subject(run), q.pauseEnd())
	case run.QueueState == job.WaitPreviousRun:
		q.answer.BlockedBy = q.name
		q.setCause(Waiting, "%s for its own previous run to finish (overlap %s)", prefix, q.Job.Spec.OverlapPolicy())
	case run.Ready > q.Now:
		q.setCause(Waiting, "%s, until %s", prefix, q.formatTime(run.Ready))
	case !q.RunnerUp:
		q.setCause(RunnerDown, "%s, because %s", prefix, q.describeRunnerDown())
	case q.StartError != "":
		q.setCause(Waiting, "%s, because nothing can start: %s", prefix, q.StartError)
	default:
		var holders []string
		for _, other := range slices.Backward(q.queryRuns(store.RunQuery{Statuses: []job.Status{job.Running}})) {
			// Each node has its own pools.
			if other.Pool == run.Pool && (!q.Shared || run.Node == "" || other.Node == run.Node) {
				if holders = append(holders, other.Job+" holds "+other.Worker); len(holders) == 1 {
					q.answer.BlockedBy = other.Job
				}
			}
		}
		if len(holders) > 0 {
			q.setCause(Waiting, "%s for a worker of the pool %s: %s", prefix, run.Pool, text.Summarize(holders))
		} else {
			q.setCause(Waiting, "%s for a runner to take it", prefix)
		}
	}
}

// explainNotStarted explains a row that never started.
func (q *explainer) explainNotStarted(row *job.Run) {
	prefix, due := q.subject(row), q.answer.Due
	if row.Pinned && q.Shared {
		prefix += " on the node " + row.Node
	}
	code, reason, overdue := row.Reason.Code, row.Reason.Clause(), row.Reason.Overdue
	switch {
	case row.Status == job.Rejected:
		q.setCause(Rejected, "%s but was rejected, because %s", prefix, reason)
	case code == job.ReasonRunnerDown && row.FireSeq == 0 && q.stoppingAt(due):
		q.setCause(RunnerDown, "%s but was missed, because the runner was stopping, and then %s", prefix, q.describeOutage(due))
	case code == job.ReasonRunnerDown:
		q.setCause(RunnerDown, "%s but was missed, because %s", prefix, q.describeOutage(due))
	case row.Status == job.Missed && overdue && q.downAt(due):
		q.setCause(RunnerDown, "%s but was missed, because %s, and %s", prefix, q.describeOutage(due), reason)
	case row.Status == job.Missed && !overdue && code == job.ReasonPaused:
		q.setCause(Paused, "%s but was missed, because %s", prefix, reason)
	case row.Status == job.Missed && !overdue && code == job.ReasonRemoved:
		q.setCause(Removed, "%s but was missed, because %s", prefix, reason)
	case row.Status == job.Missed:
		q.setCause(Missed, "%s but was missed, because %s", prefix, reason)
	case code == job.ReasonReplaced:
		q.setCause(Overlap, "%s but was skipped: a newer fire replaced it while it waited (overlap replace)", prefix)
	case code.IsOverlap():
		q.answer.BlockedBy = q.name
		q.setCause(Overlap, "%s but was skipped to avoid an overlap: %s%s", prefix, reason, q.describeBlockingRun(due))
	case code == job.ReasonCalendar:
		q.setCause(Calendar, "%s but was skipped, because the calendar %s excludes that time", prefix, q.Job.Spec.Calendar)
	case code == job.ReasonPaused:
		q.setCause(Paused, "%s but was skipped, because the job was paused before it could start", prefix)
	case code == job.ReasonRemoved:
		q.setCause(Removed, "%s but was skipped, because the job was removed before it could start", prefix)
	case code == job.ReasonDiscarded:
		q.setCause(Rejected, "%s but was skipped, because %s and it was discarded", prefix, reason)
	case code == job.ReasonDiscardedOldest:
		q.setCause(Rejected, "%s but was skipped, because %s and it was discarded for a newer run", prefix, reason)
	default:
		q.setCause(Skipped, "%s but never started: %s", prefix, reason)
	}
	if row.Count > 1 {
		q.appendSentence("It is one of %d fires from %s to %s that went that way", row.Count, q.formatTime(row.Due), q.formatTime(row.LastDue))
	}
	if row.Status == job.Missed && !overdue && code != job.ReasonBackupRestored {
		q.appendSentence("The job's --misfire policy is %s, which %s", q.Job.Spec.Misfire, q.misfireRule())
	}
}

func (q *explainer) misfireRule() string {
	switch q.Job.Spec.Misfire {
	case job.MisfireSkip:
		return "runs only a fire that is at most " + job.FormatDuration(q.Job.Spec.Grace) + " late"
	case job.MisfireAll:
		return fmt.Sprintf("runs the last %d missed fires", job.MaxCatchUp)
	}
	return "runs only the latest missed fire"
}

// describeBlockingRun describes the job's run that was running, or else queued, at an instant. It returns "" if
// there was none.
func (q *explainer) describeBlockingRun(at job.Instant) (name string) {
	for _, run := range q.queryRuns(store.RunQuery{Job: q.Job.ID, DueTo: at - 1, Limit: maxRowsRead}) {
		switch {
		case run.Started != 0 && run.Started <= at && (run.Finished == 0 || run.Finished >= at):
			return fmt.Sprintf(" (run %d, started at %s: %s)", run.ID, q.formatTime(run.Started), run.Describe(q.Now))
		case run.Status != job.Queued && run.Started <= at:
		case run.Ready > at && run.Attempt > 1:
			name = fmt.Sprintf(" (run %d was waiting to retry)", run.ID)
		default:
			name = fmt.Sprintf(" (run %d was waiting for a worker of the pool %s)", run.ID, run.Pool)
		}
	}
	return name
}

// appendFurtherAttempts describes the further attempts and shards of a fire.
func (q *explainer) appendFurtherAttempts(rows []*job.Run) {
	switch last := rows[len(rows)-1]; {
	case len(rows) == 1:
	case last.Shards > 0 || last.Pinned && rows[0].Node != last.Node:
		ok := len(slices.DeleteFunc(slices.Clone(rows), func(run *job.Run) bool { return run.Status != job.OK }))
		q.appendSentence("The fire has %d runs, of which %d succeeded", len(rows), ok)
	case last.QueueState == job.WaitResume:
		q.appendSentence("Attempt %d follows when the job is resumed", last.Attempt)
	case last.Status == job.Queued && last.Ready > q.Now:
		q.appendSentence("Attempt %d follows at %s", last.Attempt, q.formatTime(last.Ready))
	default:
		q.appendSentence("Its last attempt, number %d, is run %d: %s", last.Attempt, last.ID, last.Describe(q.Now))
	}
}
