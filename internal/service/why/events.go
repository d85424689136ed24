package why

import (
	"fmt"
	"strings"

	"github.com/sched/sched/internal/job"
)

// suspension is a pause or a removal, with a clause that describes it.
type suspension struct {
	cause Cause
	text  string
}

// findSuspension reports whether the job was, or will be, paused or removed at an instant.
func (q *explainer) findSuspension(at job.Instant) (suspension, bool) {
	var pause, removal *job.Event
	var resumed, restored job.Instant
	for i, event := range q.events {
		switch past := event.At <= at; {
		case past && event.Kind == job.EventPaused:
			pause = &q.events[i]
		case past && event.Kind == job.EventResumed:
			pause = nil
		case past && event.Kind == job.EventRemoved:
			removal = &q.events[i]
		case past && event.Kind == job.EventRestored:
			removal = nil
		case event.Kind == job.EventResumed:
			resumed = job.Earliest(resumed, event.At)
		case event.Kind == job.EventRestored:
			restored = job.Earliest(restored, event.At)
		}
	}
	switch {
	case removal != nil && restored != 0:
		return suspension{Removed, fmt.Sprintf("it was removed from %s until %s", q.formatTime(removal.At), q.formatTime(restored))}, true
	case removal != nil:
		return suspension{Removed, fmt.Sprintf("it was removed at %s; bring it back with: sched restore %s", q.formatTime(removal.At), q.name)}, true
	case pause == nil || pause.Until <= at:
		return suspension{}, false
	}
	how := strings.TrimSpace("paused " + pause.Detail)
	if ended := job.Earliest(resumed, pause.Until); ended <= q.Now {
		return suspension{Paused, fmt.Sprintf("it was %s from %s until %s", how, q.formatTime(pause.At), q.formatTime(ended))}, true
	}
	return suspension{Paused, fmt.Sprintf("it has been %s since %s%s", how, q.formatTime(pause.At), q.pauseEnd())}, true
}

// findSuspensionBefore returns the pause or removal that kept the first attempt at a fire from starting.
func (q *explainer) findSuspensionBefore(run *job.Run) (suspension, bool) {
	if run.Attempt > 1 || run.Cause == job.CauseManual || run.Ready <= run.Due {
		return suspension{}, false
	}
	if found, paused := q.findSuspension(run.Due); paused {
		return found, true
	}
	for _, event := range q.events {
		if event.Kind == job.EventPaused && run.Due < event.At && event.At < run.Ready {
			return q.findSuspension(event.At)
		}
	}
	return suspension{}, false
}

// pauseEnd returns a clause that describes how the job's current pause ends.
func (q *explainer) pauseEnd() string {
	if until := q.Job.PausedUntil(); until != job.Forever {
		return ", until " + q.formatTime(until)
	}
	return "; resume it with: sched resume " + q.name
}

// findOutage describes why the runner could not act between from and to, or returns "". down is true if it was not
// running.
func (q *explainer) findOutage(from, to job.Instant) (clause string, down bool) {
	for _, event := range q.runnerEvents {
		// A runner records its start just after it has begun to fire.
		if event.At <= from || event.At > to.Add(lateThresholdWhenBlocked) {
			continue
		}
		switch {
		case event.Kind == job.EventStarted && !q.Shared:
			return q.describeOutage(from), true
		case event.Kind == job.EventClockStep:
			return job.ReasonClockStep.Text(), false
		}
	}
	return "", false
}

// findRunnerEvents returns a runner's first start after an instant, and the start or stop
// before that. Either may be missing.
func (q *explainer) findRunnerEvents(at job.Instant) (before, start job.Event) {
	for _, event := range q.runnerEvents {
		switch {
		case event.Kind == job.EventStarted && event.At > at:
			return before, event
		case event.Kind == job.EventStarted, event.Kind == job.EventStopped:
			before = event
		}
	}
	return before, start
}

// stoppedAt reports whether the runner had been stopped at an instant.
func (q *explainer) stoppedAt(at job.Instant) bool {
	last, _ := q.findRunnerEvents(at)
	return !q.Shared && last.Kind == job.EventStopped && last.At <= at && at <= q.Now
}

// stoppingAt reports whether the runner was waiting for its last runs to end at an unprocessed due time.
func (q *explainer) stoppingAt(at job.Instant) bool {
	last, _ := q.findRunnerEvents(at)
	return !q.Shared && last.Kind == job.EventStopped && last.At > at
}

// downAt reports whether no runner was up at an unprocessed due time: it was stopped, had not started, or had
// crashed at an unknown time.
func (q *explainer) downAt(at job.Instant) bool {
	last, next := q.findRunnerEvents(at)
	return q.stoppedAt(at) || last.Kind != job.EventStopped && !q.Shared && (next.Kind != "" || !q.RunnerUp)
}

// describeOutage describes the runner's first outage at or after an instant.
func (q *explainer) describeOutage(at job.Instant) string {
	last, next := q.findRunnerEvents(at)
	outage := job.ReasonRunnerDown.Text()
	if last.Kind == job.EventStopped {
		outage += " from " + q.formatTime(last.At)
	}
	if next.Kind == job.EventStarted {
		outage += " until " + q.formatTime(next.At)
	}
	if last.Kind == job.EventStarted && !q.Shared {
		outage += ", having died without being stopped"
	}
	return outage
}

// describeRunnerDown describes the runner's current outage.
func (q *explainer) describeRunnerDown() string {
	since := ""
	if last, _ := q.findRunnerEvents(job.Forever); last.Kind == job.EventStopped {
		since = ", stopped at " + q.formatTime(last.At)
	}
	return "the runner is down" + since + "; start it with: sched start"
}
