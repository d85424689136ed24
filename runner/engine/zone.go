package engine

import "github.com/sched/sched/internal/job"

// setNext stores the job's next due time, with the zone offset used to compute it.
func (e *jobEntry) setNext(due job.Instant) {
	e.State.Next, e.State.NextOffset = due, e.schedule.GetZoneOffset(due)
}

// hasOffsetChanged reports whether the next due time was computed from another offset than the zone now has.
func hasOffsetChanged(state *job.State, schedule *job.Schedule) bool {
	return state.Next != 0 && state.NextOffset != 0 && state.NextOffset != schedule.GetZoneOffset(state.Next)
}

// HasStaleZoneData reports whether Editor.FollowZoneData would move the job's next due time.
func HasStaleZoneData(j *job.Job, schedule *job.Schedule) bool {
	// The second test covers records without an offset, and a clock change at the due time itself.
	next := j.State.Next
	return hasOffsetChanged(&j.State, schedule) || next != 0 && schedule.Cron != nil && schedule.Next(next-1) != next
}

// FollowZoneData computes a job's next due time again, if zone data has changed since it was stored.
func (ed *Editor) FollowZoneData(j *job.Job) {
	if e := ed.open(j); e.schedule != nil && HasStaleZoneData(j, e.schedule) {
		ed.relocateNext(e)
	}
}

// followZoneOffset is the part of FollowZoneData that is cheap enough for every load of a job.
func (b *changeBuilder) followZoneOffset(e *jobEntry) {
	if e.schedule != nil && hasOffsetChanged(&e.State, e.schedule) {
		b.relocateNext(e)
	}
}

// relocateNext keeps the wall time of a fixed cron time, so that the fire is neither repeated nor
// lost. If that time has passed, the misfire policy applies.
func (b *changeBuilder) relocateNext(e *jobEntry) {
	b.markModified(e)
	old := e.State.Next
	switch due, isFixed := e.schedule.RelocateFixedTime(old, e.State.NextOffset); {
	case !isFixed:
		b.replanNextFire(e)
	case due == 0 || due <= e.State.LastDue:
		// The new instant is outside the window or before the last fire, so the old one is kept.
		e.setNext(old)
	default:
		b.planNextFire(e, due-1)
	}
	if e.State.Next != old {
		b.recordEvent(e, job.Event{Kind: job.EventRescheduled, Detail: "time zone data"})
	}
}
