package engine

import (
	"time"

	"github.com/sched/sched/internal/job"
)

// planNextFire sets the job's next due time to the first one after the given instant.
func (b *changeBuilder) planNextFire(e *jobEntry, after job.Instant) {
	if e.schedule == nil {
		return
	}
	b.markModified(e)
	state := &e.State
	state.Next, state.NextStartAt, state.NextOffset = 0, 0, 0
	pausedUntil := e.PausedUntil()
	if pausedUntil <= b.now {
		state.Pauses = job.Pauses{}
	}
	if e.Spec.Trigger() == job.OnceAt {
		b.planOneOff(e, after)
		return
	}
	if e.Removed != 0 || e.Exhausted() || pausedUntil == job.Forever || e.Spec.FixedDelay != 0 && len(e.Live) > 0 {
		return
	}
	e.setNext(e.schedule.Next(max(after, state.LastDue, pausedUntil-1)))
	if state.Next != 0 {
		state.NextStartAt = e.addJitter(state.Next)
	}
}

// replanNextFire recomputes the next due time without losing an overdue one.
func (b *changeBuilder) replanNextFire(e *jobEntry) {
	b.planNextFire(e, job.Earliest(b.now+1, e.State.Next)-1)
}

// addJitter adds the job's jitter to a due time. The delay stays below the gap to
// the next due time, so that fires keep their order, and carries no fire past
// --end or into excluded time.
func (e *jobEntry) addJitter(due job.Instant) job.Instant {
	limit := e.Spec.Jitter
	if limit == 0 {
		return due
	}
	if e.Spec.FixedDelay == 0 && e.schedule != nil {
		if next := e.schedule.Next(due); next != 0 {
			limit = min(limit, next.Sub(due))
		}
	}
	// The creation time distinguishes equal jobs on different machines.
	delay := time.Duration(mixBits(mixBits(uint64(e.Created)+uint64(e.ID))+uint64(due)) % uint64(limit))
	for delay > 0 && (e.isAfterEnd(due.Add(delay)) || e.excludes(due.Add(delay))) {
		delay /= 2
	}
	return due.Add(delay)
}

func (e *jobEntry) isAfterEnd(at job.Instant) bool { return e.Spec.End != 0 && at > e.Spec.End }

// excludes reports whether the job's calendar excludes an instant.
func (e *jobEntry) excludes(at job.Instant) bool {
	return e.schedule != nil && e.schedule.Rules != nil && !e.schedule.Rules.Allows(at.In(e.schedule.Zone))
}

// mixBits is the SplitMix64 finalizer.
func mixBits(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// listOverdue returns the last n of the job's due times through the given instant,
// and how many there are in all.
func (e *jobEntry) listOverdue(through job.Instant, n int) (latest []job.Instant, count int) {
	first := e.State.Next
	switch {
	case first == 0 || first > through || e.schedule == nil:
		return nil, 0
	case e.Spec.FixedDelay != 0:
		return []job.Instant{first}, 1
	}
	latest = e.schedule.LastN(first, through, n)
	if len(latest) < n {
		return append([]job.Instant{first}, latest...), len(latest) + 1
	}
	return latest, 1 + max(n, e.schedule.Count(first, through))
}

// recordOverdueFires records the due times that no runner has processed, before a command resets the schedule.
func (b *changeBuilder) recordOverdueFires(e *jobEntry, code job.ReasonCode) {
	latest, count := e.listOverdue(b.now, 1)
	reason := job.Reason{Code: code, Overdue: true}
	switch {
	case count == 0:
		return
	case count == 1 && b.now.Sub(e.State.NextStartAt) <= e.grace():
		b.recordSkip(e, e.State.Next, job.CauseSchedule, reason) // within the grace period
	default:
		b.recordMissed(e, e.State.Next, latest[0], count, reason)
	}
	e.State.LastDue, e.State.Next = latest[0], 0
}
