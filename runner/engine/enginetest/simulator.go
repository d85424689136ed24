// Package enginetest drives engines on a fake clock with simulated processes, for tests of the engine and of code
// that reads its records.
package enginetest

import (
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Epoch is the start time of a simulation: Monday 2027-03-01 00:00 UTC.
const Epoch = job.Instant(1803859200 * time.Second)

// At returns Epoch plus d.
func At(d time.Duration) job.Instant { return Epoch.Add(d) }

// Fault is an injected failure of a runner's commit.
type Fault uint8

// The faults.
const (
	NoFault Fault = iota
	// FailedWrite stores nothing. LostReply stores all and reports a failure.
	FailedWrite
	LostReply
	CrashBefore
	CrashAfter
)

// Behavior returns the duration and the exit code of a run's process.
type Behavior func(run *job.Run) (time.Duration, job.ExitCode)

// Simulator is a store, a clock and the nodes that use them.
type Simulator struct {
	Store   Store
	Catalog *job.Catalog
	Now     job.Instant
	Nodes   []*Node
	// Lookahead applies to the nodes that start from now on.
	Lookahead time.Duration
	// Behaviors are by job name. A job without one takes no time and succeeds.
	Behaviors map[string]Behavior
	// Launches holds every process that has started, in order.
	Launches []*Process
	// Delivered counts the deliveries of each stored alert.
	Delivered map[job.AlertKey]int

	// BeforeCommit is called between a node's decision and its commit.
	BeforeCommit func(*Node, *store.Change) Fault
	// OnStart is called when a node has given a run a worker, and OnLaunch when
	// the run's process starts.
	OnStart, OnLaunch func(*Process)

	t   testing.TB
	ids map[string]job.ID
	all []job.ID
	// elapsed is the monotonic clock, by which processes end.
	elapsed time.Duration
}

// New returns a simulator at Epoch with its nodes started. Named nodes share the store; with no names there is one
// node.
func New(t testing.TB, s Store, lookahead time.Duration, nodes ...string) *Simulator {
	w := &Simulator{
		Store: s, Catalog: job.NewCatalog(), Now: Epoch, Lookahead: lookahead,
		Behaviors: map[string]Behavior{}, Delivered: map[job.AlertKey]int{}, t: t, ids: map[string]job.ID{},
	}
	for _, name := range nodes {
		w.Nodes = append(w.Nodes, &Node{Name: name, simulator: w, shared: true})
	}
	if len(nodes) == 0 {
		w.Nodes = []*Node{{simulator: w}}
	}
	for _, node := range w.Nodes {
		node.Start()
	}
	return w
}

// SetDuration makes the job's runs take d. They exit with codes in order, repeating the last; with no codes they
// succeed.
func (w *Simulator) SetDuration(name string, d time.Duration, codes ...job.ExitCode) {
	var code job.ExitCode
	w.Behaviors[name] = func(*job.Run) (time.Duration, job.ExitCode) {
		if len(codes) > 0 {
			code, codes = codes[0], codes[1:]
		}
		return d, code
	}
}

// RunTo advances the clock to Epoch plus d, inclusive.
func (w *Simulator) RunTo(d time.Duration) { w.Run(At(d).Sub(w.Now)) }

// Run advances the clock by d.
func (w *Simulator) Run(d time.Duration) {
	w.t.Helper()
	for end := w.elapsed + d; ; {
		w.runUntilIdle()
		if w.elapsed >= end {
			return
		}
		wait := end - w.elapsed
		for _, node := range w.Nodes {
			wait = node.idleDuration(wait)
		}
		w.elapsed += wait
		w.Now = w.Now.Add(wait)
	}
}

// runUntilIdle processes everything that is due at the current instant.
func (w *Simulator) runUntilIdle() {
	const endless = 100_000
	for rounds, busy := 0, true; busy; rounds++ {
		if rounds == endless {
			w.t.Fatalf("the engine never becomes idle at %s", w.Now.Sub(Epoch))
		}
		busy = false
		for _, node := range w.Nodes {
			busy = node.runDueWork() || busy
		}
	}
}

// Freeze advances the clock while no runner acts, as under SIGSTOP.
func (w *Simulator) Freeze(d time.Duration) {
	w.elapsed += d
	w.Now = w.Now.Add(d)
}

// StepClock sets the wall clock forward or back. A suspend is a step forward.
func (w *Simulator) StepClock(by time.Duration) {
	w.Now = w.Now.Add(by)
	for _, node := range w.Nodes {
		node.handleClockStep(by)
	}
}

// Job returns the stored job, or nil once it is purged.
func (w *Simulator) Job(name string) *job.Job { return w.load([]job.ID{w.ids[name]})[0] }

// Rows returns the history of the job, or of all for "", oldest first.
func (w *Simulator) Rows(name string) []*job.Run {
	rows, err := w.Store.Runs(w.t.Context(), store.RunQuery{Job: w.ids[name]})
	w.must(err)
	slices.Reverse(rows)
	return rows
}

func (w *Simulator) load(ids []job.ID) []*job.Job {
	jobs, err := w.Store.Load(w.t.Context(), ids)
	w.must(err)
	return jobs
}

// commit stores a change, and notifies every node except author.
func (w *Simulator) commit(change *store.Change, author *Node) error {
	if err := w.Store.Commit(w.t.Context(), change); err != nil {
		return err
	}
	runEvent := change.Notification()
	for _, node := range w.Nodes {
		if node != author && node.Engine != nil {
			node.Engine.Changed(runEvent.Jobs)
			node.retryAt = 0
		}
	}
	return nil
}

// cluster returns the nodes as the store of a cluster would.
func (w *Simulator) cluster() []job.Node {
	var nodes []job.Node
	for _, node := range w.Nodes {
		if node.shared {
			nodes = append(nodes, job.Node{Name: node.Name, Alive: !node.expired})
		}
	}
	return nodes
}

func (w *Simulator) announceNodes() {
	for _, node := range w.Nodes {
		if node.shared && node.Engine != nil {
			node.Engine.SetNodes(w.cluster(), w.Now)
		}
	}
}

func (w *Simulator) must(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatal(err)
	}
}
