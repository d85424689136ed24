package why

import (
	"time"

	"github.com/sched/sched/internal/job"
)

// explainClockChange explains a wall-clock time that daylight saving skips or repeats.
func (q *explainer) explainClockChange(input string) bool {
	cron := q.schedule.Cron
	if cron == nil || q.to.Sub(q.from) > time.Hour {
		return false
	}
	// Read in UTC, the time is as it was typed even if the job's zone skips it.
	wall := q.from.In(q.zone)
	_, offset := q.Now.In(q.zone).Zone()
	if asTyped, err := job.ParseTime(input, q.Now.Add(time.Duration(offset)*time.Second).In(time.UTC), job.Past); err == nil && asTyped != q.from {
		wall = asTyped.In(time.UTC)
	}
	change, found := cron.ClockChangeAt(wall, q.zone)
	skipped, fires := change.Shift > 0, cron.Matches(wall)
	if !found || !skipped && !fires {
		return false
	}
	q.appendSentence("Daylight saving in %s: %s", q.Job.Spec.TZ, change.Note)
	// If the fire happens at all, it has moved into the interval.
	if fires && (!skipped || !cron.Wildcard()) && q.firstDue() != 0 && q.to >= q.Job.Created {
		q.explainInterval()
	}
	q.answer.Cause = DaylightSaving
	return true
}
