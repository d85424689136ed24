package runner

import (
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
)

// Commit delays for process events. Meanwhile the run is recorded as running, so a later runner can adopt it.
const (
	// launchDelay lets a short run's start and end share a commit.
	launchDelay = 50 * time.Millisecond
	// burstDelay applies while the launcher has a backlog, so that commits do not compete with starts for CPU.
	burstDelay = 250 * time.Millisecond
)

// The following methods are called on the loop.

func (r *Runner) reportLaunch(t *task, launch engine.Launch) {
	t.launch = launch
	r.engine.Launched(t.active, launch)
	r.cluster.startMirroring(t)
	run := t.run
	run.Started, run.PID, run.Prerecorded = launch.At, launch.PID, false
	run.Wait = job.Seconds(max(0, run.Started.Sub(run.Ready)))
	for _, observer := range r.observers {
		observer.Started(t.spec, run)
	}
	r.commitAfterBurst(launchDelay)
}

func (r *Runner) reportResult(t *task, result engine.Result) {
	awaited := t.active.HasWaiters()
	t.reported, t.result = true, &result
	r.engine.Ended(t.active, result)
	if awaited {
		r.commitWithin(0)
	} else {
		r.commitAfterBurst(0)
	}
}

func (r *Runner) reportCancelledStart(t *task) {
	t.reported = true
	r.engine.StartCancelled(t.active)
	r.commitWithin(0)
}

// commitAfterBurst is commitWithin(wait), or commitWithin(burstDelay) while the launcher has a backlog.
func (r *Runner) commitAfterBurst(wait time.Duration) {
	if r.launcher.hasBacklog.Load() {
		wait = burstDelay
	}
	r.commitWithin(wait)
}

func (r *Runner) commitWithin(wait time.Duration) {
	r.commitDeadline = job.Earliest(r.commitDeadline, r.now().Add(wait))
}

// cancelUnstarted cancels every task whose process has not started.
func (r *Runner) cancelUnstarted() {
	for _, t := range r.tasks {
		t.cancelStart()
	}
}
