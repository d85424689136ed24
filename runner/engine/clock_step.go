package engine

import (
	"time"

	"github.com/sched/sched/internal/job"
)

// The sizes of a backward clock step at which schedules react differently.
const (
	minSignificantStep = time.Minute
	minCorrectionStep  = 3 * time.Hour
)

// clockTolerance is how far UpdatedAt may be in the future before it indicates a backward clock step.
func (b *changeBuilder) clockTolerance() time.Duration {
	if b.shared {
		return minSignificantStep
	}
	return time.Second
}

// detectBackwardClockStep adjusts a job whose UpdatedAt indicates a backward clock step.
func (b *changeBuilder) detectBackwardClockStep(e *jobEntry) {
	if by := e.State.UpdatedAt.Sub(b.now); by > b.clockTolerance() {
		b.markModified(e)
		b.applyBackwardClockStep(e, by)
	}
}

// applyBackwardClockStep adapts a job to a clock that was set back.
func (b *changeBuilder) applyBackwardClockStep(e *jobEntry, by time.Duration) {
	state := &e.State
	back := func(instants ...*job.Instant) {
		for _, at := range instants {
			if *at != 0 && *at != job.Forever {
				*at = max(at.Add(-by), 1)
				b.markModified(e)
			}
		}
	}
	if state.UpdatedAt > b.now {
		b.markModified(e) // otherwise the next load would detect the step again
	}
	for _, run := range e.Live {
		switch {
		case run.Status == job.Queued && run.Ready > b.now:
			back(&run.Ready)
			b.writeRun(e, run)
		case run.Prerecorded:
			state.Revision++
			b.markModified(e)
		}
	}
	pauses := state.Pauses
	back(&state.Pauses.Own, &state.Pauses.Group, &state.Pauses.All)

	switch trigger := e.Spec.Trigger(); {
	case trigger == job.OnEvery && e.Spec.Start != 0 && (by > minCorrectionStep || state.LastDue == 0):
		// The grid is defined by --start, so it follows the corrected clock.
		state.LastDue = 0
		e.moveAnchor(e.Spec.Anchor(b.now))
		b.replanNextFire(e)
	case trigger.Interval() && (e.Spec.Start == 0 || state.LastDue != 0 || state.Anchor > e.Spec.Anchor(0)):
		if trigger == job.OnEvery && state.LastDue > state.Anchor {
			// Use a recent grid point, which cannot move before 1970.
			state.Anchor = state.LastDue.Add(-state.LastDue.Sub(state.Anchor) % e.Spec.Every)
		}
		back(&state.Anchor, &state.LastDue, &state.Next)
		e.moveAnchor(state.Anchor)
		b.replanNextFire(e)
	case trigger == job.OnCron && e.schedule != nil && (by > minCorrectionStep || by >= minSignificantStep && e.schedule.Cron.Wildcard()):
		state.LastDue = 0
		b.replanNextFire(e)
	case pauses != state.Pauses:
		b.replanNextFire(e)
	}
}
