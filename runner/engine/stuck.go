package engine

import (
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
)

// A job with --overlap allow skips no fire, so its runs are judged by their duration.
const (
	// stuckFactor is how many times its job's longest recent duration a run may take.
	stuckFactor = 2
	// stuckFiresWithoutHistory replaces job.StuckAfter while the usual duration is not known,
	stuckFiresWithoutHistory = 8
	// unless the run is older than stuckAgeWithoutHistory.
	stuckAgeWithoutHistory = time.Hour
)

// detectStuckRun alerts if the oldest running run of a job that may overlap
// itself has outlasted several later fires and its usual duration.
func (en *Engine) detectStuckRun(e *jobEntry) {
	if e.State.StuckRun != 0 || len(e.Live) < 2 || e.Spec.OverlapPolicy() != job.OverlapAllow {
		return
	}
	index := slices.IndexFunc(e.Live, func(run *job.Run) bool { return run.Status == job.Running })
	if index < 0 {
		return
	}
	oldest := e.Live[index]
	laterFires, age := e.State.FireCount-oldest.FireSeq, oldest.Duration(en.now)
	if laterFires < job.StuckSkipCount || e.isReplayedInOrder(oldest.Cause) || oldest.Stop != "" {
		return
	}
	longest, measured := e.longestRecentDuration()
	switch {
	case measured && age <= max(stuckFactor*longest, time.Second):
	case !measured && laterFires < stuckFiresWithoutHistory && age < stuckAgeWithoutHistory:
	default:
		e.State.StuckRun, e.State.Failing = oldest.ID, true
		en.markModified(e)
		en.emitRunEvent(e, job.RunEvent{Spec: &e.Spec, Run: new(*oldest), Alert: job.AlertStuck, AlertOnly: true})
	}
}

// longestRecentDuration ignores killed and interrupted runs, whose duration is not the job's own.
func (e *jobEntry) longestRecentDuration() (longest time.Duration, measured bool) {
	for _, outcome := range e.State.Recent {
		if outcome.Status == job.OK || outcome.Status == job.Failed || outcome.Status == job.TimedOut {
			longest, measured = max(longest, outcome.Duration), true
		}
	}
	return longest, measured
}
