package engine

import "github.com/sched/sched/internal/job"

// Scope is a set of pause kinds.
type Scope uint8

// The pause kinds: by name, by group and of all jobs.
const (
	Own Scope = 1 << iota
	WithGroup
	WithAll
	AnyScope = Own | WithGroup | WithAll
)

// Pause pauses a job until an instant, or job.Forever. Its queued runs are suspended or skipped.
func (ed *Editor) Pause(j *job.Job, scope Scope, until job.Instant) {
	e := ed.openRevision(j)
	pausedUntil := j.PausedUntil()
	ed.cancelPendingRuns(e, job.ReasonPaused)
	e.setPauses(scope, until)
	ed.replanNextFire(e)
	detail := ""
	switch scope {
	case WithGroup:
		detail = "with the group " + j.Spec.Group
	case WithAll:
		detail = "with all jobs"
	}
	ed.recordPauseChange(e, pausedUntil, detail)
}

// Resume clears a job's pauses in scope. A recurring schedule replays nothing.
func (ed *Editor) Resume(j *job.Job, scope Scope) {
	pausedUntil := j.PausedUntil()
	if pausedUntil <= ed.now {
		return
	}
	e := ed.openRevision(j)
	e.setPauses(scope, 0)
	ed.planNextFire(e, ed.now)
	ed.resumeSuspended(e)
	ed.recordPauseChange(e, pausedUntil, "")
}

func (e *jobEntry) setPauses(scope Scope, until job.Instant) {
	pauses := &e.State.Pauses
	if scope&Own != 0 {
		// An indefinite pause is stored in the spec, so that export includes it.
		e.Spec.Paused, pauses.Own = until == job.Forever, until%job.Forever
	}
	if scope&WithGroup != 0 {
		pauses.Group = until
	}
	if scope&WithAll != 0 {
		pauses.All = until
	}
}

// recordPauseChange records an event if the end of the job's pause differs from before.
func (ed *Editor) recordPauseChange(e *jobEntry, before job.Instant, detail string) {
	switch until := e.PausedUntil(); {
	case until > ed.now && until != before:
		ed.recordEvent(e, job.Event{Kind: job.EventPaused, Until: until, Detail: detail})
	case until <= ed.now && before > ed.now:
		ed.recordEvent(e, job.Event{Kind: job.EventResumed})
	}
}
