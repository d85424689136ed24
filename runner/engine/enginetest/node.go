package enginetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// writeRetryDelay is how long a node waits after a failed write.
const writeRetryDelay = 100 * time.Millisecond

// Process is a run that a node has given a worker.
type Process struct {
	// Run is the row as it was committed before the start.
	Run  job.Run
	Spec *job.Spec
	Node *Node
	// Started and Ended are zero until the process starts and ends.
	Started, Ended job.Instant

	activeRun *engine.ActiveRun // nil while no runner knows of the process
	endsAt    time.Duration
	result    engine.Result
}

// Node is a machine and its runner.
type Node struct {
	Name string
	// Engine is nil while the runner is down.
	Engine *engine.Engine
	// Processes are those that have a worker and have not ended.
	Processes []*Process
	// RunEvents are all that the node's runners have committed.
	RunEvents []job.RunEvent

	simulator       *Simulator
	shared, expired bool
	boots           int
	booted          job.Instant
	retryAt         time.Duration
	// undelivered are the stored alerts that the runner has emitted. A crash discards them.
	undelivered []job.AlertKey
}

func (n *Node) bootID() string { return fmt.Sprint(n.Name, "#", n.boots) }

// Start starts the runner.
func (n *Node) Start() {
	w := n.simulator
	n.Engine = engine.New(engine.Config{
		Node: n.Name, Shared: n.shared, Started: w.Now, Boot: n.bootID(), Booted: n.booted, Lookahead: w.Lookahead,
	}, w.Catalog)
	for _, j := range w.load(w.all) {
		if j != nil {
			n.Engine.RegisterJob(j.IndexEntry(), w.Now)
		}
	}
	n.expired = false
	n.recordEvent(job.EventStarted)
	w.announceNodes()
}

// Stop shuts the runner down cleanly, without terminating its processes.
func (n *Node) Stop() {
	n.Engine.Drain()
	n.cancelStarts(func(*Process) bool { return true })
	n.round()
	n.recordEvent(job.EventStopped)
	n.Crash()
}

// StopNow is Stop after ending the running processes.
func (n *Node) StopNow() {
	for _, p := range n.Processes {
		if p.Started != 0 && p.activeRun != nil {
			p.Ended = n.simulator.Now
			n.Engine.Ended(p.activeRun, engine.Result{Finished: p.Ended, ExitCode: exitCodeTerminated, Stop: job.ReasonRunnerStopped})
		}
	}
	n.Processes = slices.DeleteFunc(n.Processes, func(p *Process) bool { return p.Ended != 0 })
	n.Stop()
}

// deliver sends the emitted alerts and acknowledges them.
func (n *Node) deliver() {
	w := n.simulator
	for _, key := range n.undelivered {
		w.Delivered[key]++
		if j := w.load([]job.ID{key.Job})[0]; j != nil {
			ed := engine.NewEditor(w.Catalog, w.cluster(), w.Now)
			ed.Acknowledge(j, key)
			w.must(w.commit(ed.Change(), nil))
		}
	}
	n.undelivered = nil
}

// Crash kills the runner. Its processes keep running.
func (n *Node) Crash() {
	n.Engine, n.undelivered = nil, nil
	n.Processes = slices.DeleteFunc(n.Processes, func(p *Process) bool { return p.Started == 0 })
	for _, p := range n.Processes {
		p.activeRun = nil
	}
}

// PowerOff kills the runner and its processes. The next Start is in a new boot.
func (n *Node) PowerOff() {
	n.Crash()
	for _, p := range n.Processes {
		p.Ended = n.simulator.Now
	}
	n.Processes, n.boots, n.booted = nil, n.boots+1, n.simulator.Now
}

// ExpireLease marks this node as dead for all nodes.
func (n *Node) ExpireLease() {
	n.expired = true
	n.simulator.announceNodes()
}

// RenewLease undoes ExpireLease.
func (n *Node) RenewLease() {
	n.expired = false
	n.simulator.announceNodes()
}

func (n *Node) recordEvent(kind job.EventKind) {
	n.simulator.must(n.simulator.commit(&store.Change{Events: []job.Event{{At: n.simulator.Now, Kind: kind, Node: n.Name}}}, n))
}

func (n *Node) handleClockStep(by time.Duration) {
	switch {
	case n.Engine == nil:
	case by > 0:
		n.cancelStarts(func(*Process) bool { return true })
		n.Engine.SteppedForward(n.simulator.Now)
	default:
		n.Engine.SteppedBack(-by, n.simulator.all)
	}
}

// cancelStarts cancels the chosen processes that have not started.
func (n *Node) cancelStarts(chosen func(*Process) bool) {
	n.Processes = slices.DeleteFunc(n.Processes, func(p *Process) bool {
		if p.Started != 0 || !chosen(p) {
			return false
		}
		n.Engine.StartCancelled(p.activeRun)
		return true
	})
}

// idleDuration returns the time until the node's next event, up to limit.
func (n *Node) idleDuration(limit time.Duration) time.Duration {
	w := n.simulator
	for _, p := range n.Processes {
		if p.Started == 0 {
			limit = min(limit, p.Run.Started.Sub(w.Now))
		} else {
			limit = min(limit, p.endsAt-w.elapsed)
		}
	}
	switch {
	case n.Engine == nil:
	case n.retryAt > w.elapsed:
		limit = min(limit, n.retryAt-w.elapsed)
	case n.Engine.NextWakeTime() != 0:
		limit = min(limit, n.Engine.NextWakeTime().Sub(w.Now))
	}
	return limit
}

// runDueWork does what is due on the node, and reports whether there was anything.
func (n *Node) runDueWork() bool {
	w := n.simulator
	n.deliver()
	for _, p := range n.Processes {
		if p.Started == 0 && (!p.Run.Prerecorded || p.Run.Started <= w.Now) {
			n.launch(p)
		}
	}
	n.Processes = slices.DeleteFunc(n.Processes, func(p *Process) bool {
		if p.Started == 0 || p.endsAt > w.elapsed {
			return false
		}
		p.Ended = w.Now.Add(p.endsAt - w.elapsed)
		if p.result.Finished = p.Ended; p.activeRun != nil {
			n.Engine.Ended(p.activeRun, p.result)
		}
		return true
	})
	if n.Engine == nil || n.retryAt > w.elapsed {
		return false
	}
	if wake := n.Engine.NextWakeTime(); n.Engine.PendingReportCount() == 0 && (wake == 0 || wake > w.Now) {
		return false
	}
	n.round()
	return true
}

func (n *Node) launch(p *Process) {
	w := n.simulator
	var duration time.Duration
	if behavior := w.Behaviors[p.Run.Job]; behavior != nil {
		duration, p.result.ExitCode = behavior(&p.Run)
	}
	if p.Spec.Timeout != 0 && duration > p.Spec.Timeout {
		duration, p.result = p.Spec.Timeout, engine.Result{ExitCode: exitCodeTerminated, TimedOut: true}
	}
	p.Started, p.endsAt = w.Now, w.elapsed+duration
	w.Launches = append(w.Launches, p)
	n.Engine.Launched(p.activeRun, engine.Launch{At: w.Now, PID: len(w.Launches)})
	if w.OnLaunch != nil {
		w.OnLaunch(p)
	}
}

// exitCodeTerminated is the exit code after a TERM.
const exitCodeTerminated = 143

func (n *Node) round() {
	w, en := n.simulator, n.Engine
	for ids := en.JobsToLoad(w.Now); len(ids) > 0; ids = en.JobsToLoad(w.Now) {
		en.Load(ids, w.load(ids))
	}
	decision := en.Step(w.Now)
	w.must(errors.Join(decision.Errors...))
	committed := n.commit(decision.Change)
	switch {
	case n.Engine == nil:
		return
	case committed:
		en.Confirm()
		n.applyDecision(decision)
	default:
		en.Rollback()
	}
	n.applyControlActions(decision)
}

func (n *Node) commit(change *store.Change) bool {
	w, fault := n.simulator, NoFault
	if change.Empty() {
		return true
	}
	if w.BeforeCommit != nil {
		fault = w.BeforeCommit(n, change)
	}
	var err error
	if fault != FailedWrite && fault != CrashBefore {
		if err = w.commit(change, n); !errors.Is(err, store.ErrConflict) {
			w.must(err)
		}
	}
	switch fault {
	case FailedWrite, LostReply:
		n.retryAt = w.elapsed + writeRetryDelay
		n.Engine.Stalled(w.Now.Add(writeRetryDelay))
	case CrashBefore, CrashAfter:
		n.Crash()
	}
	return err == nil && fault == NoFault
}

func (n *Node) applyDecision(decision *engine.Decision) {
	for _, runEvent := range decision.RunEvents {
		runEvent.Run = new(*runEvent.Run)
		n.RunEvents = append(n.RunEvents, runEvent)
		if runEvent.Stored {
			n.undelivered = append(n.undelivered, runEvent.Key())
		}
	}
	for _, f := range decision.Starts {
		p := &Process{Run: *f.Run, Spec: f.Spec, Node: n, activeRun: f}
		n.Processes = append(n.Processes, p)
		if n.simulator.OnStart != nil {
			n.simulator.OnStart(p)
		}
	}
}

func (n *Node) applyControlActions(decision *engine.Decision) {
	for _, f := range decision.Adopt {
		if i := slices.IndexFunc(n.Processes, func(p *Process) bool { return p.Run.ID == f.Run.ID }); i >= 0 {
			n.Processes[i].activeRun, n.Processes[i].result = f, unknownResult()
		} else {
			result := unknownResult()
			result.Finished = n.simulator.Now
			n.Engine.Ended(f, result)
		}
	}
	n.cancelStarts(func(p *Process) bool {
		return slices.Contains(decision.CancelStarts, p.activeRun) || slices.Contains(decision.Stop, p.activeRun)
	})
	for _, p := range n.Processes {
		if slices.Contains(decision.Stop, p.activeRun) {
			p.endsAt, p.result = n.simulator.elapsed, engine.Result{ExitCode: exitCodeTerminated, Stop: p.activeRun.Run.Stop}
		}
	}
}

func unknownResult() engine.Result {
	return engine.Result{ExitCode: job.NoExit, Lost: true, Reason: job.ReasonRunnerDied.Reason()}
}
