package why

import "github.com/sched/sched/internal/job"

// rescheduled returns when the job's schedule was last changed, and when its
// calendar was. Each is at least when it was added.
func (q *explainer) rescheduled() (own, calendar job.Instant) {
	own, calendar = q.Job.Created, q.Job.Created
	for _, event := range q.events {
		switch {
		case event.Kind != job.EventRescheduled:
		case event.Calendar != "":
			calendar = event.At
		default:
			own = event.At
		}
	}
	return own, calendar
}

// scheduledSince returns the time of the last change to the job's due times.
func (q *explainer) scheduledSince() job.Instant {
	own, calendar := q.rescheduled()
	return max(own, calendar)
}

// isPredictable reports whether the current schedule determines the job's due times in the interval.
func (q *explainer) isPredictable() bool { return q.isPredictableSince(q.scheduledSince()) }

func (q *explainer) isPredictableSince(since job.Instant) bool {
	trigger, next := q.Job.Spec.Trigger(), q.Job.State.Next
	return trigger.Timed() && (q.to >= since || since == q.Job.Created) && (trigger != job.OnFixedDelay || next != 0 && q.to >= next)
}

// firstIn returns the first due time of schedule that is in the interval and not before since, or zero.
func (q *explainer) firstIn(schedule *job.Schedule, since job.Instant) job.Instant {
	from := q.from
	if since <= q.to {
		from = max(from, since)
	}
	if due := schedule.Next(from - 1); q.isPredictableSince(since) && due <= q.to {
		return due
	}
	return 0
}

// firstDue returns the job's first due time in the interval, or zero.
func (q *explainer) firstDue() job.Instant { return q.firstIn(q.schedule, q.scheduledSince()) }
