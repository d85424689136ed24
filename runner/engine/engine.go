// Package engine makes every scheduling decision: triggers, overlap, missed
// fires, retries and pools. It does no I/O, reads no clock and starts no
// goroutine, so the runner, the forecast and the simulation all drive the same
// code, in rounds:
//
//	for ids := en.JobsToLoad(now); len(ids) > 0; ids = en.JobsToLoad(now) {
//		en.Load(ids, <those jobs from the store>)
//	}
//	decision := en.Step(now)
//	<commit decision.Change>, then en.Confirm() and start decision.Starts,
//	or en.Rollback() if the commit failed
//	<sleep until en.NextWakeTime(), or until there is something to report>
//
// The store holds the truth. After a failed commit, an edit or a crash the
// engine reads the jobs concerned again and decides anew.
package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/timeheap"
	"github.com/sched/sched/store"
)

// Config describes the node on which an engine runs.
type Config struct {
	Node   string
	Labels []string
	// Shared is true if other nodes use the same store.
	Shared bool
	// Started is the runner's start time. Resumed is true if it replaced another runner without downtime.
	Started job.Instant
	Resumed bool
	// Boot identifies the machine's current boot, and Booted is its time.
	Boot   string
	Booted job.Instant
	// Lookahead is how long before its start time a run may be recorded.
	Lookahead time.Duration
	// Resident keeps every job that was loaded, for a driver that has no store.
	Resident bool
}

// Decision is the result of one step. It is valid until the next step.
type Decision struct {
	// Adopt are runs from an earlier runner, whose processes must be found.
	Adopt []*ActiveRun
	// Stop are runs whose processes must be ended, for the reason in Run.Stop.
	Stop []*ActiveRun
	// CancelStarts are runs that must not start, if their processes have not started yet.
	CancelStarts []*ActiveRun
	// Errors has one error for each job that cannot be scheduled.
	Errors []error

	// Change must be committed before the following fields are acted on.
	Change *store.Change
	// Starts are runs whose processes must start, and not before Run.Started.
	Starts []*ActiveRun
	// Completed are the active runs whose end Change records.
	Completed []*ActiveRun
	RunEvents []job.RunEvent
}

// Engine is the scheduler of one node. It is not safe for concurrent use.
type Engine struct {
	changeBuilder
	config Config
	self   job.Node

	jobs      map[job.ID]*jobEntry
	timers    timers
	pools     map[string]*pool
	poolOrder []*pool

	// pendingLoads are jobs to load before the next step. changed are idle jobs that can be loaded in batches.
	pendingLoads map[job.ID]struct{}
	changed      []job.ID
	// dueJobsCollected is true once this round has taken its batch of timers and changes.
	dueJobsCollected bool
	pending          []*jobEntry
	reports          []*ActiveRun
	backwardSteps    map[job.ID]time.Duration

	draining        bool
	catalogChanged  bool
	missReason      job.ReasonCode
	missReasonUntil job.Instant
	nodesAsOf       job.Instant

	// Temporary lists of one step.
	evaluated []*jobEntry
	readyRuns []queuedRun
	nearlyDue []*jobEntry
	decision  Decision

	freeActiveRuns freeList[ActiveRun]
}

// New returns an engine with no jobs.
func New(config Config, catalog *job.Catalog) *Engine {
	en := &Engine{
		node: config.Node, shared: config.Shared, simulated: config.Resident,
		config: config, self: job.Node{Name: config.Node, Labels: config.Labels},
		jobs: map[job.ID]*jobEntry{}, timers: timers{armed: map[job.ID]job.Instant{}}, pools: map[string]*pool{},
		pendingLoads: map[job.ID]struct{}{}, backwardSteps: map[job.ID]time.Duration{},
	}
	en.Configure(catalog)
	return en
}

// Configure applies a catalog. Pools change immediately; running runs are not affected.
func (en *Engine) Configure(catalog *job.Catalog) {
	en.catalog, en.catalogChanged = catalog, true
	for name, def := range catalog.Pools {
		if en.pools[name] == nil {
			en.pools[name] = &pool{}
		}
		en.pools[name].configure(def)
	}
	maps.DeleteFunc(en.pools, func(name string, p *pool) bool {
		_, defined := catalog.Pools[name]
		return !defined && p.busy+p.waitingCount() == 0 && !p.callerBusy
	})
	en.poolOrder = nil
	for _, name := range slices.Sorted(maps.Keys(en.pools)) {
		en.poolOrder = append(en.poolOrder, en.pools[name])
	}
	for _, e := range en.jobs {
		_ = en.compileSchedule(e) // evaluateJob reports the error
	}
}

// Preallocate sizes the timer heap for a number of jobs, before RegisterJob is called for them.
func (en *Engine) Preallocate(jobs int) {
	if len(en.timers.heap) == 0 {
		en.timers = timers{heap: make(timeheap.Heap[job.ID], 0, jobs+jobs/8), armed: make(map[job.ID]job.Instant, jobs)}
	}
}

// RegisterJob arms the timer of a stored job.
func (en *Engine) RegisterJob(indexEntry job.IndexEntry, now job.Instant) {
	switch {
	case en.jobs[indexEntry.ID] != nil:
		en.pendingLoads[indexEntry.ID] = struct{}{}
	case indexEntry.WakeAt == job.WakeImmediately:
		en.timers.set(indexEntry.ID, job.WakeImmediately)
	case indexEntry.UpdatedAt > now.Add(en.clockTolerance()):
		en.changed = append(en.changed, indexEntry.ID)
	case indexEntry.WakeAt != 0:
		en.timers.set(indexEntry.ID, indexEntry.WakeAt.Add(-en.config.Lookahead))
	}
}

// Changed schedules a reload of jobs that another writer has changed or purged.
func (en *Engine) Changed(ids []job.ID) {
	for _, id := range ids {
		if en.jobs[id] != nil {
			en.pendingLoads[id] = struct{}{}
		} else {
			en.changed = append(en.changed, id)
		}
	}
}

// SteppedForward sets a clock step as the reason for fires missed up to now.
func (en *Engine) SteppedForward(now job.Instant) {
	en.missReason, en.missReasonUntil = job.ReasonClockStep, now
}

// Stalled sets a store error as the reason for fires missed up to now.
func (en *Engine) Stalled(now job.Instant) {
	en.missReason, en.missReasonUntil = job.ReasonStoreError, now
}

// SteppedBack reports a backward clock step. ids must list every stored job.
func (en *Engine) SteppedBack(by time.Duration, ids []job.ID) {
	en.config.Started, en.missReasonUntil = en.config.Started.Add(-by), 0
	// Every node of a cluster may see the same step, so there it is detected from each job's UpdatedAt.
	if !en.shared {
		for _, id := range ids {
			en.backwardSteps[id] += by
		}
	}
	en.Changed(ids)
}

// Drain stops all further fires and starts. Results are still recorded.
func (en *Engine) Drain() { en.draining = true }

// NextWakeTime returns when the next round is due: zero for never, job.WakeImmediately for now. It ignores pending
// reports: see PendingReportCount.
func (en *Engine) NextWakeTime() job.Instant {
	switch {
	case len(en.pendingLoads)+len(en.changed)+len(en.pending) > 0 || en.catalogChanged:
		return job.WakeImmediately
	case en.draining:
		return 0
	}
	return en.timers.next()
}

// PendingReportCount returns the number of active runs with an uncommitted report.
func (en *Engine) PendingReportCount() int { return len(en.reports) }

// IdleWorkers lists the idle workers of each pool.
func (en *Engine) IdleWorkers(now job.Instant) map[string][]string {
	idle := make(map[string][]string, len(en.pools))
	for name, p := range en.pools {
		idle[name] = p.idleNames(now)
	}
	return idle
}

// QueuedRunCount counts the runs that wait: for a worker, for their job's earlier run, to retry or for a resume.
func (en *Engine) QueuedRunCount() (count int) {
	for _, e := range en.jobs {
		for _, run := range e.Live {
			if run.Status == job.Queued {
				count++
			}
		}
	}
	return count
}

// Loads appends the load of each pool to into, sorted by name.
func (en *Engine) Loads(into []job.PoolLoad) []job.PoolLoad {
	for _, p := range en.poolOrder {
		into = append(into, job.PoolLoad{Pool: p.def.Name, Busy: p.busy, Max: p.limits.Max, Waiting: p.waitingCount()})
	}
	return into
}
