package why

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// explainNoRecord explains an interval that has no row.
func (q *explainer) explainNoRecord() {
	j, due := q.Job, q.firstDue()
	at := cmp.Or(due, q.from)
	prefix := fmt.Sprintf("%s did not fire at %s, because", q.name, q.formatZonedTime(at))
	if at > q.Now {
		prefix = fmt.Sprintf("%s will not fire at %s, because", q.name, q.formatZonedTime(at))
	}
	pause, paused := q.findSuspension(at)
	switch q.answer.Due = due; {
	case due == 0 && q.explainExclusion():
	case q.to < j.Created:
		q.setCause(NotDue, "%s was not due at %s: it was only added at %s", q.name, q.formatZonedTime(at), q.formatTime(j.Created))
		q.answer.Due = 0
		q.appendNearestFires(j.Created - 1)
	case due == 0 && q.explainLateStart():
	case paused && (due != 0 || !q.isPredictable()):
		if j.State.Deferral.After != 0 {
			prefix = fmt.Sprintf("%s is due once, at %s, and stays pending because", q.name, q.formatZonedTime(at))
		}
		q.setCause(pause.cause, "%s %s", prefix, pause.text)
	case (due != 0 || !q.isPredictable()) && at <= q.prunedThrough():
		q.setCause(Pruned, "What %s did at %s is no longer known: its history up to %s has been pruned; keep more with: sched edit %[1]s --keep N",
			q.name, q.formatZonedTime(at), q.formatTime(q.prunedThrough()))
	case due == 0 && q.explainFormerExclusion():
	case due == 0:
		q.explainNotDue()
		q.appendParentStatus(q.to, 0)
		if paused {
			q.appendSentence("Besides, %s", pause.text)
		} else if q.stoppedAt(at) {
			q.appendSentence("Besides, %s", q.describeOutage(at))
		}
	case j.Exhausted():
		q.setCause(Done, "%s the job is done: %s", prefix, q.describeDone())
	case due > q.Now:
		q.setCause(Upcoming, "%s is due at %s, which has not come yet", q.name, q.formatZonedTime(due))
	case j.State.Next != 0 && due >= j.State.Next:
		q.explainOverdue(due)
	default:
		q.setCause(NotDue, "%s has no record for %s: it was done then, or the clock has been set since", q.name, q.formatZonedTime(due))
	}
}

// explainExclusion explains a due time that the calendar drops or moves.
func (q *explainer) explainExclusion() bool {
	spec, rules := &q.Job.Spec, q.schedule.Rules
	unfiltered := q.firstIn(q.schedule.WithoutCalendar(), q.scheduledSince())
	if spec.FixedDelay != 0 && q.to >= q.scheduledSince() {
		unfiltered = q.from
	}
	if unfiltered == 0 || rules.Allows(unfiltered.In(q.zone)) {
		return false
	}
	q.answer.Due = unfiltered
	prefix := fmt.Sprintf("%s does not fire at %s, because the calendar %s excludes that time", q.name, q.formatZonedTime(unfiltered), spec.Calendar)
	if moved := q.schedule.Shifted(unfiltered); moved != 0 {
		q.answer.Next = moved
		q.setCause(Calendar, "%s; --shift %s moves the fire to %s", prefix, spec.Shift, q.formatTime(moved))
		return true
	}
	q.setCause(Calendar, "%s", prefix)
	if q.answer.Next = q.schedule.Next(unfiltered); q.answer.Next != 0 {
		q.appendSentence("The next time it allows is %s", q.formatTime(q.answer.Next))
	}
	return true
}

// explainFormerExclusion explains a due time from before the calendar was last
// edited. With no row, pause or pruning to account for it, only the calendar can.
func (q *explainer) explainFormerExclusion() bool {
	own, edited := q.rescheduled()
	unfiltered := q.firstIn(q.schedule.WithoutCalendar(), own)
	if unfiltered == 0 || q.to >= edited || q.Job.Exhausted() && unfiltered > q.Job.State.LastDue {
		return false
	}
	q.answer.Due = unfiltered
	q.setCause(Calendar, "%s did not fire at %s, because the calendar %s excluded that time", q.name, q.formatZonedTime(unfiltered), q.Job.Spec.Calendar)
	return true
}

// appendParentStatus describes the last run of an --after job's parent that was due between after and through,
// unless it succeeded.
func (q *explainer) appendParentStatus(through, after job.Instant) {
	if q.Job.Spec.After == "" || q.err != nil {
		return
	}
	var parents []*job.Job
	if parents, q.err = q.store.Find(q.ctx, []string{q.Job.Spec.After}); q.err != nil || parents[0] == nil {
		return
	}
	for _, run := range q.queryRuns(store.RunQuery{Job: parents[0].ID, DueTo: through, Started: true, Limit: 1}) {
		if run.Status != job.OK && run.Due >= after {
			q.appendSentence("The run of %s that was due at %s has not succeeded (run %d: %s)", run.Job, q.formatTime(run.Due), run.ID, run.Describe(q.Now))
		}
	}
}

// explainLateStart explains a run that started in the interval, but was due before it.
func (q *explainer) explainLateStart() bool {
	for _, run := range q.queryRuns(store.RunQuery{Job: q.Job.ID, DueTo: q.from, Since: q.from, Started: true, Limit: maxRowsRead}) {
		if q.from <= run.Started && run.Started <= q.to {
			q.from, q.to = run.Due, run.Due
			return q.explainRows()
		}
	}
	return false
}

// explainOverdue explains a due time that no runner has processed yet.
func (q *explainer) explainOverdue(due job.Instant) {
	state := &q.Job.State
	prefix := fmt.Sprintf("%s was due at %s", q.name, q.formatZonedTime(due))
	switch {
	case !q.RunnerUp:
		q.setCause(RunnerDown, "%s but has not run, because %s", prefix, q.describeRunnerDown())
	case q.StartError != "":
		q.setCause(Waiting, "%s but has not run, because nothing can start: %s", prefix, q.StartError)
	case due == state.Next && state.NextStartAt > q.Now:
		q.setCause(Waiting, "%s, and its jitter holds it back until %s", prefix, q.formatTime(state.NextStartAt))
	case q.Job.Spec.On != "" && q.Now.Sub(state.NextStartAt) > lateThreshold:
		q.setCause(Waiting, "%s but has not run, because no live node has the label or name %s", prefix, q.Job.Spec.On)
	default:
		q.setCause(Waiting, "%s, and the runner has yet to start it", prefix)
	}
}

func (q *explainer) explainNotDue() {
	verb := "was"
	if q.from > q.Now {
		verb = "is"
	}
	q.setCause(NotDue, "%s %s not due %s", q.name, verb, q.formatInterval())
	if since := q.scheduledSince(); q.to < since {
		q.appendSentence("Its schedule was changed later, at %s", q.formatTime(since))
	}
	if q.Job.Phase(q.Now) == job.Done {
		q.appendSentence("The job is done: %s", q.describeDone())
	}
	for _, row := range q.queryRuns(store.RunQuery{Job: q.Job.ID, DueTo: q.from, Limit: recentRows}) {
		if row.Cause != job.CauseManual && row.LastDueTime() < q.from {
			q.answer.Previous = max(q.answer.Previous, row.LastDueTime())
		}
	}
	if q.isPredictable() && !q.Job.Exhausted() {
		if dues := q.schedule.LastN(q.scheduledSince()-1, q.from, 1); len(dues) > 0 {
			q.answer.Previous = max(q.answer.Previous, dues[0])
		}
	}
	q.appendNearestFires(q.to)
}

func (q *explainer) formatInterval() string {
	if q.to.Sub(q.from) > time.Hour {
		return "on " + q.from.In(q.zone).Format("Mon 2006-01-02")
	}
	return "at " + q.formatZonedTime(q.from)
}

// appendNearestFires describes the schedule, and the fires before and after an instant.
func (q *explainer) appendNearestFires(at job.Instant) {
	answer := &q.answer
	for _, row := range q.queryRuns(store.RunQuery{Job: q.Job.ID, DueFrom: at + 1, Limit: maxRowsRead}) {
		if row.Cause != job.CauseManual && row.Due > at {
			answer.Next = job.Earliest(answer.Next, row.Due)
		}
	}
	if !q.Job.Exhausted() && (q.Job.Spec.FixedDelay == 0 || q.Job.State.Next != 0) {
		answer.Next = job.Earliest(answer.Next, q.schedule.Next(max(at, q.scheduledSince()-1)))
	}
	q.appendSentence("Its schedule is: %s", q.Job.Spec.Describe())
	switch {
	case answer.Previous != 0 && answer.Next != 0:
		q.appendSentence("The nearest fires are at %s and %s", q.formatTime(answer.Previous), q.formatTime(answer.Next))
	case answer.Previous != 0 || answer.Next != 0:
		q.appendSentence("The nearest fire is at %s", q.formatTime(max(answer.Previous, answer.Next)))
	}
}

func (q *explainer) describeDone() string {
	switch spec := &q.Job.Spec; {
	case spec.UntilSuccess && q.Job.State.Succeeded:
		return "it has succeeded, and has --until-success"
	case q.Job.Exhausted():
		return fmt.Sprintf("its --count of %d is used up", spec.Count)
	case spec.At != 0:
		return "its one time has passed"
	case spec.End != 0:
		return "its --end is " + q.formatTime(spec.End)
	}
	return "its schedule has no further fire"
}
