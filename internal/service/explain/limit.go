package explain

import (
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// fireLimit restricts the listed due times by a stored job's state. The zero value has no effect.
type fireLimit struct {
	// stopped is true if the job is done or paused indefinitely.
	stopped bool
	// earliest is the current time, or the end of the job's pause if paused is true.
	earliest job.Instant
	paused   bool
	warning  string
}

// newFireLimit returns the limit of edited, which is a copy of stored with the option changes applied.
func newFireLimit(stored, edited *job.Job, now job.Instant) fireLimit {
	effects := job.EffectsOf(job.JobOptions.ListDiffering(&stored.Spec, &edited.Spec))
	if effects.Has(job.AffectsTiming) {
		edited.State.Succeeded = false
	}
	name, pausedUntil := stored.Spec.Name, edited.PausedUntil()
	switch {
	case edited.Exhausted(), !effects.Has(job.AffectsNextFire) && (stored.Finished() || stored.Phase(now) == job.Done):
		return fireLimit{stopped: true, warning: "the job is done, so it never fires again"}
	case pausedUntil == job.Forever:
		return fireLimit{stopped: true, warning: "the job is paused, so it has no next fire; resume it with: sched resume " + name}
	case pausedUntil > now:
		until := text.FormatTimestamp(pausedUntil.In(edited.Spec.Zone()))
		return fireLimit{earliest: pausedUntil, paused: true, warning: "the job is paused until " + until + "; earlier due times are not listed"}
	}
	return fireLimit{earliest: now}
}

// restrict returns after and count, adjusted for the pause and the --count of j.
func (l fireLimit) restrict(j *job.Job, schedule *job.Schedule, after job.Instant, count int) (job.Instant, int) {
	if l.stopped {
		return after, 0
	}
	if l.paused {
		after = max(after, l.earliest-1)
	}
	if j.Spec.Count == 0 {
		return after, count
	}
	remaining := j.Spec.Count - j.State.StartedCount
	if l.earliest != 0 && after > l.earliest {
		// Subtract the fires between now and --from.
		if first := schedule.Next(l.earliest - 1); first != 0 && first <= after {
			remaining -= 1 + schedule.Count(first, after)
		}
	}
	return after, min(count, remaining)
}
