package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// ActiveRun is a run that holds a worker of this node. The driver uses it as a handle to report on the run's
// process.
type ActiveRun struct {
	// Spec is the job's spec at the start. It is immutable.
	Spec *job.Spec
	// Run is the run's row, which the engine continues to modify.
	Run *job.Run

	entry  *jobEntry
	pool   *pool // nil once the worker is released
	worker int
	// lost is true if the store no longer records the run as running on this node.
	lost bool
	// actions are the requests that a decision has already passed to the driver.
	actions controlActions

	state runState
	// reported is true while state, launch or result are not committed.
	reported bool
	launch   Launch
	result   Result
}

// runState is the state of an active run's process. docs/architecture.md has the diagram.
type runState uint8

const (
	stateRecorded runState = iota
	stateRunning
	stateExited
	stateCancelled
)

func (s runState) isFinal() bool { return s >= stateExited }

type controlActions uint8

const (
	actionStop controlActions = 1 << iota
	actionCancelStart
)

// Launch is the start of a run's process.
type Launch struct {
	At    job.Instant
	PID   int
	Birth uint64
}

func (en *Engine) newActiveRun(e *jobEntry, run *job.Run, p *pool, worker int) *ActiveRun {
	active := en.freeActiveRuns.allocate()
	*active = ActiveRun{Spec: &e.Spec, Run: run, entry: e, pool: p, worker: worker}
	e.activeRuns = append(e.activeRuns, active)
	return active
}

func (e *jobEntry) findActiveRun(run *job.Run) *ActiveRun {
	if i := slices.IndexFunc(e.activeRuns, func(active *ActiveRun) bool { return active.Run == run }); i >= 0 {
		return e.activeRuns[i]
	}
	return nil
}

// Launched reports that the process of active has started.
func (en *Engine) Launched(active *ActiveRun, launch Launch) {
	active.state, active.launch = max(active.state, stateRunning), launch
	en.queueReport(active)
}

// Ended reports that the process of active has ended, or could not start.
func (en *Engine) Ended(active *ActiveRun, result Result) {
	active.state, active.result = stateExited, result
	active.releaseWorker(result.Finished)
	en.queueReport(active)
}

// StartCancelled reports that the process of active has not started and never will.
func (en *Engine) StartCancelled(active *ActiveRun) {
	active.state = stateCancelled
	active.releaseWorker(0)
	en.queueReport(active)
}

func (en *Engine) queueReport(active *ActiveRun) {
	if !active.reported {
		active.reported = true
		en.reports = append(en.reports, active)
	}
}

func (active *ActiveRun) releaseWorker(at job.Instant) {
	if active.pool != nil {
		active.pool.release(active.worker, workerUse{active.Spec.Name, active.Run.Started, at})
		active.pool = nil
	}
}

// HasWaiters reports whether another run waits for this run's worker or its end. Its result should then be
// committed immediately.
func (active *ActiveRun) HasWaiters() bool {
	e := active.entry
	return active.pool != nil && len(active.pool.queue)+len(active.pool.callerQueue) > 0 ||
		len(e.Live) > 1 || len(e.State.Dependents) > 0 || e.Spec.FixedDelay != 0 || e.Spec.Retries > 0
}

// applyReport writes the report of active into its row. It is repeated after a failed commit.
func (en *Engine) applyReport(active *ActiveRun) {
	e, run := active.entry, active.Run
	if active.launch.At != 0 {
		run.Started, run.PID, run.StartToken, run.Prerecorded = active.launch.At, active.launch.PID, active.launch.Birth, false
		run.Wait = job.Seconds(max(0, run.Started.Sub(run.Ready)))
	}
	switch {
	case active.lost && active.state == stateExited && !active.result.Lost:
		// The result is stored already if only the reply to its commit was lost.
		active.result.writeTo(run, active.Spec)
		en.change.Runs = append(en.change.Runs, run)
		if last := e.State.Last; last != nil && last.ID == run.ID {
			e.State.Last = withoutInline(run)
			en.markModified(e)
		}
	case active.lost:
	case active.state == stateCancelled && run.Reinstated:
		en.finishWithoutResult(e, run, job.Interrupted, job.Reason{Code: job.ReasonNodeLost, Node: run.Node})
	case active.state == stateCancelled:
		en.rollBackStart(e, run)
	case active.state == stateExited:
		active.result.writeTo(run, active.Spec)
		if en.finishRun(e, run) {
			en.fireDependents(e, run)
		}
	default:
		en.writeRun(e, run)
	}
	en.markPending(e)
}

func (en *Engine) fireDependents(e *jobEntry, run *job.Run) {
	for _, id := range e.State.Dependents {
		if dependent := en.jobs[id]; dependent != nil && dependent.Spec.After == e.Spec.Name {
			en.fireUntimed(dependent, en.clampEndTime(run), job.CauseAfter)
			en.markPending(dependent)
		}
	}
}

// rollBackStart undoes a start that did not happen. A prerecorded run is deleted, and its due time is decided
// again; any other run is queued again.
func (en *Engine) rollBackStart(e *jobEntry, run *job.Run) {
	state := &e.State
	// A run that waits only for its jitter is already due, and keeps its row.
	notYetDue := run.Prerecorded && (run.Due == run.Ready || run.Due > en.now)
	if notYetDue && run.Stop == "" && run.FireSeq == state.FireCount && state.LastDue <= run.Due && e.schedule != nil {
		en.deleteRun(e, run)
		state.FireCount--
		state.StartedCount--
		// LastDue is the run's due time, adjusted for any backward clock step.
		if due := state.LastDue; due != 0 {
			state.LastDue--
			if e.schedule.Next(due-1) == due {
				state.Next = job.Earliest(state.Next, due)
			}
		}
		en.replanNextFire(e)
		return
	}
	if run.Attempt == 1 && run.Shards == 0 && !run.Pinned && run.Cause != job.CauseManual && run.Number == state.StartedCount {
		run.Number = 0
		state.StartedCount--
		en.replanNextFire(e)
	}
	run.Ready = min(run.Ready, en.now.Add(en.config.Lookahead))
	run.Status, run.QueueState, run.Prerecorded = job.Queued, e.nextQueueState(run), false
	run.Worker, run.Started, run.Wait = "", 0, 0
	en.writeRun(e, run)
	switch {
	case run.Stop != "":
		en.dropRun(e, run, job.Killed, run.Stop.Reason())
	case e.Removed != 0:
		en.dropRun(e, run, job.Skipped, job.ReasonRemoved.Reason())
	case e.PausedUntil() > en.now && e.survivesPause(run) && run.Cause != job.CauseManual:
		en.suspendRun(e, run)
	case e.PausedUntil() > en.now && run.Cause != job.CauseManual:
		en.dropRun(e, run, job.Skipped, job.ReasonPaused.Reason())
	}
}

// adoptRun assigns a worker to a run that an earlier runner started on this node.
func (en *Engine) adoptRun(e *jobEntry, run *job.Run) *ActiveRun {
	p := en.poolOf(run.Pool)
	worker := p.def.WorkerNumber(run.Worker)
	switch {
	case run.Worker == p.def.CallerName() && !p.callerBusy:
		worker = callerSlot
	case worker == 0 || p.lowestFreeWorker(worker) != worker:
		worker = p.lowestFreeWorker(1)
	}
	p.acquire(worker)
	active := en.newActiveRun(e, run, p, worker)
	en.decision.Adopt = append(en.decision.Adopt, active)
	return active
}
