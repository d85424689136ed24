package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// maxRecentOutcomes is the capacity of State.Recent.
const maxRecentOutcomes = 20

// jobEntry is a loaded job with its scheduling data.
type jobEntry struct {
	*job.Job
	// schedule is nil if the job's zone or calendar cannot be loaded.
	schedule *job.Schedule
	modified bool
	// written holds the job's first two runs in the change.
	written [2]*job.Run
	// purged marks a placeholder for a job that no longer exists. It is never written.
	purged bool
	// previousSkipRow is the skip row before the newest fire. It is extended if the pool discards that fire.
	previousSkipRow *job.Run

	// Only the Engine uses the remaining fields.
	queues     map[*job.Run]*queue // where its runs wait for a worker
	activeRuns []*ActiveRun
	// delivering holds the stored alerts that this engine has emitted.
	delivering []job.AlertKey
	// reservedPool is the pool in which reservedWorkers are kept free for the next fire.
	reservedPool    *pool
	reservedWorkers int
	justLoaded      bool // loaded since the last step
	pending         bool // to be evaluated in the next step
}

// changeBuilder applies the per-job rules and collects the store.Change. The Editor and the Engine share it.
type changeBuilder struct {
	now     job.Instant
	catalog *job.Catalog
	// node is the name that new rows get. nodes are the targets of a broadcast.
	node  string
	nodes []job.Node
	// shared is true if other machines, with their own clocks, also write the jobs.
	shared bool
	// simulated is true in a forecast, which stores no alerts.
	simulated bool

	change   store.Change
	modified []*jobEntry
	// written holds the runs in change that do not fit in jobEntry.written.
	written   map[*job.Run]bool
	runEvents []job.RunEvent
	freeRuns  freeList[job.Run]
}

func (b *changeBuilder) compileSchedule(e *jobEntry) error {
	var err error
	e.schedule, err = e.Spec.Schedule(e.State.Anchor, b.catalog)
	return err
}

// markModified adds the job to the change. A change to one of its runs requires this too, since the job's version
// guards its runs.
func (b *changeBuilder) markModified(e *jobEntry) {
	if !e.modified {
		e.modified, e.written, e.State.UpdatedAt = true, [2]*job.Run{}, b.now
		b.modified = append(b.modified, e)
	}
}

func (b *changeBuilder) writeRun(e *jobEntry, run *job.Run) {
	b.markModified(e)
	switch {
	case b.isWritten(e, run):
		return
	case e.written[0] == nil:
		e.written[0] = run
	case e.written[1] == nil:
		e.written[1] = run
	case b.written == nil:
		b.written = map[*job.Run]bool{run: true}
	default:
		b.written[run] = true
	}
	b.change.Runs = append(b.change.Runs, run)
}

func (b *changeBuilder) isWritten(e *jobEntry, run *job.Run) bool {
	return e.written[0] == run || e.written[1] == run || len(b.written) > 0 && b.written[run]
}

// isPurgeable reports whether a purged job has nothing left that needs its record.
func (e *jobEntry) isPurgeable() bool { return e.State.Purging && len(e.Live)+len(e.State.Alerts) == 0 }

// deleteRun deletes a live run and its row.
func (b *changeBuilder) deleteRun(e *jobEntry, run *job.Run) {
	b.markModified(e)
	e.removeLiveRun(run)
	if b.isWritten(e, run) {
		b.change.Runs = remove(b.change.Runs, run)
	}
	if run.ID != 0 {
		b.change.DeletedRuns = append(b.change.DeletedRuns, run.ID)
	}
}

func (b *changeBuilder) recordEvent(e *jobEntry, event job.Event) {
	event.Job, event.At = e.ID, b.now
	b.change.Events = append(b.change.Events, event)
}

func (b *changeBuilder) newRun(e *jobEntry, due job.Instant, cause job.Cause) *job.Run {
	run := b.freeRuns.allocate()
	*run = job.Run{
		JobID: e.ID, Job: e.Spec.Name, Status: job.Queued, Due: due, Ready: due, Cause: cause,
		ExitCode: job.NoExit, Pool: e.Spec.Pool, Attempt: 1, Count: 1, Node: b.node,
	}
	return run
}

// recordSkip records a skipped due time. It extends the last row if that is a skip with the same reason.
func (b *changeBuilder) recordSkip(e *jobEntry, due job.Instant, cause job.Cause, reason job.Reason) *job.Run {
	return b.recordSkipInScope(e, allNodes, due, cause, reason)
}

func (b *changeBuilder) recordSkipInScope(e *jobEntry, scope overlapScope, due job.Instant, cause job.Cause, reason job.Reason) *job.Run {
	row := e.State.Skips
	if row != nil && scopeOf(row) == scope && row.Reason == reason && row.Cause == cause && due >= row.LastDueTime() {
		row.Count++
		row.LastDue = due
	} else {
		row = b.newRun(e, due, cause)
		row.Status, row.Reason = job.Skipped, reason
		scope.pinRun(row)
		e.State.Skips = row
		e.appendOutcome(row)
	}
	b.writeRun(e, row)
	b.runEvents = append(b.runEvents, job.RunEvent{Spec: &e.Spec, Run: row, Count: 1, Final: true})
	return row
}

// recordMissed records count due times, from first to last, as one row.
func (b *changeBuilder) recordMissed(e *jobEntry, first, last job.Instant, count int, reason job.Reason) {
	row := b.newRun(e, first, job.CauseSchedule)
	row.Status, row.Reason, row.Count = job.Missed, reason, count
	if count > 1 {
		row.LastDue = last
	}
	e.State.Skips = nil
	e.appendOutcome(row)
	b.writeRun(e, row)
	b.runEvents = append(b.runEvents, job.RunEvent{Spec: &e.Spec, Run: row, Count: count, Final: true})
}

// removeLiveRun removes run from the live list and from its pool's queue.
func (e *jobEntry) removeLiveRun(run *job.Run) {
	e.Live = remove(e.Live, run)
	e.dequeueRun(run)
}

func (e *jobEntry) appendOutcome(run *job.Run) {
	recent := e.State.Recent
	if len(recent) >= maxRecentOutcomes {
		recent = recent[1:]
	}
	e.State.Recent = append(recent, job.Outcome{Status: run.Status, Duration: run.Duration(run.Finished)})
}

func (e *jobEntry) moveAnchor(anchor job.Instant) {
	e.State.Anchor = anchor
	if e.schedule != nil {
		e.schedule.MoveAnchor(anchor)
	}
}

// queuedRuns returns a copy of the list of the job's queued runs.
func (e *jobEntry) queuedRuns() []*job.Run {
	return slices.DeleteFunc(slices.Clone(e.Live), func(run *job.Run) bool { return run.Status != job.Queued })
}

func remove[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
