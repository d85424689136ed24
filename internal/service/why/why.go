// Package why explains why a job did or did not run, from its history, its events and its schedule.
package why

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/store"
)

// Cause classifies an answer.
type Cause string

// The causes.
const (
	Ran            Cause = "ran"
	Late           Cause = "late"
	Waiting        Cause = "waiting"
	Overlap        Cause = "overlap"
	Paused         Cause = "paused"
	Calendar       Cause = "calendar"
	DaylightSaving Cause = "daylight-saving"
	RunnerDown     Cause = "runner-down"
	Missed         Cause = "missed"
	Rejected       Cause = "rejected"
	Skipped        Cause = "skipped"
	Removed        Cause = "removed"
	Done           Cause = "done"
	Pruned         Cause = "pruned"
	Upcoming       Cause = "upcoming"
	NotDue         Cause = "not-due"
)

// Question asks about one fire of a job.
type Question struct {
	Job *job.Job
	// Time is the user's input, read in the job's zone. It selects the whole second, minute or day that it names.
	// If it is empty, the latest due time is explained.
	Time string
	Now  job.Instant
	// RunnerUp is true if a runner can fire the job. The next field is the runner's error, if it cannot start
	// runs.
	RunnerUp   bool
	StartError string
	// Shared is true if several nodes use the store.
	Shared bool
}

// Answer explains the outcome of a fire.
type Answer struct {
	Job   string `json:"job"`
	Cause Cause  `json:"cause"`
	// Text is the explanation, in one or more sentences.
	Text string `json:"answer"`
	// Due is the due time that is explained, or zero if there was none.
	Due job.Instant `json:"due"`
	// Runs are the fire's rows of history, oldest first.
	Runs []*job.Run `json:"runs"`
	// BlockedBy is the job whose run delayed or prevented this one.
	BlockedBy string `json:"blocked_by"`
	// Previous and Next are the nearest fires, if the requested time was not a due time.
	Previous job.Instant `json:"previous"`
	Next     job.Instant `json:"next"`
}

// explainer holds the state of one explanation.
type explainer struct {
	Question
	ctx      context.Context
	store    store.Store
	name     string
	zone     *time.Location
	schedule *job.Schedule
	// events are the job's, and runnerEvents those of the runners.
	events, runnerEvents []job.Event
	// from and to are the inclusive bounds of the requested interval.
	from, to job.Instant

	answer Answer
	// err is the first read error. Later reads return nothing.
	err error
}

// Explain answers a question.
func Explain(ctx context.Context, s store.Store, question Question) (Answer, error) {
	catalog, err := s.Catalog(ctx)
	if err != nil {
		return Answer{}, err
	}
	j := question.Job
	q := &explainer{Question: question, ctx: ctx, store: s, name: j.Spec.Name, zone: j.Spec.Zone()}
	q.answer = Answer{Job: q.name, Runs: []*job.Run{}}
	spec := j.Spec
	if _, exists := catalog.Calendars[spec.Calendar]; !exists && j.Removed != 0 {
		spec.Calendar = "" // only jobs that are not removed keep their calendar in being
	}
	if q.schedule, err = spec.Schedule(j.State.Anchor, catalog); err != nil {
		return Answer{}, fmt.Errorf("%s cannot be scheduled: %w", q.name, err)
	}
	q.events, q.runnerEvents = q.eventsOf(j.ID), q.eventsOf(0)

	if input := strings.TrimSpace(question.Time); input == "" || strings.EqualFold(input, "now") {
		q.explainLatest()
	} else if err := q.explainTime(input); err != nil {
		return Answer{}, err
	}
	return q.answer, q.err
}

var zoneOffset = regexp.MustCompile(`(:\d\d)[+-]\d\d:\d\d$`)

func (q *explainer) explainTime(input string) (err error) {
	if q.from, err = job.ParseTime(input, q.Now.In(q.zone), job.Past); err != nil {
		return err
	}
	switch colons := strings.Count(zoneOffset.ReplaceAllString(input, "$1"), ":"); {
	case strings.Contains(input, "."):
		q.to = q.from.Add(time.Millisecond) - 1
	case colons > 1:
		q.to = q.from.Add(time.Second) - 1
	case colons == 1:
		q.to = q.from.Add(time.Minute) - 1
	default:
		q.to = job.InstantOf(q.from.In(q.zone).AddDate(0, 0, 1)) - 1
	}
	if !q.explainClockChange(input) {
		q.explainInterval()
	}
	return nil
}

func (q *explainer) explainInterval() {
	if !q.explainRows() {
		q.explainNoRecord()
	}
}

// explainLatest explains the latest due time, recorded or not, and adds any condition that prevents the next fire.
func (q *explainer) explainLatest() {
	j := q.Job
	for _, row := range q.queryRuns(store.RunQuery{Job: j.ID, DueTo: q.Now, Limit: recentRows}) {
		if row.LastDueTime() <= q.Now { // a clock that was set back leaves rows in the future
			q.from = max(q.from, row.LastDueTime())
		}
	}
	if j.State.Next <= q.Now {
		q.from = max(q.from, j.State.Next)
	}
	if !j.Exhausted() && j.Spec.FixedDelay == 0 {
		if dues := q.schedule.WithoutCalendar().LastN(q.scheduledSince()-1, job.Earliest(j.Removed, q.Now), 1); len(dues) > 0 {
			q.from = max(q.from, dues[0])
		}
	}
	if q.to = q.from; q.from != 0 {
		q.explainInterval()
	} else {
		q.setCause(NotDue, "%s has not been due yet", q.name)
		q.appendNearestFires(q.Now)
	}
	q.appendParentStatus(q.Now, q.from)

	switch phase, cause := j.Phase(q.Now), q.answer.Cause; {
	case phase == job.Removed && cause != Removed:
		q.appendSentence("The job was removed at %s", q.formatTime(j.Removed))
	case phase == job.Paused && cause != Paused:
		q.appendSentence("The job is paused now%s", q.pauseEnd())
		if q.from == 0 {
			q.answer.Cause = Paused
		}
	case phase == job.Done && cause != Done:
		q.appendSentence("The job is done: %s", q.describeDone())
	case phase == job.Active && cause != RunnerDown && !q.RunnerUp:
		q.appendSentence("The runner is down now; start it with: sched start")
	}
}

// setCause sets the cause and appends a sentence.
func (q *explainer) setCause(cause Cause, format string, args ...any) {
	q.answer.Cause = cause
	q.appendSentence(format, args...)
}

// appendSentence adds a sentence. One that ends in a command gets no full stop.
func (q *explainer) appendSentence(format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	if !strings.Contains(sentence, "with: sched ") {
		sentence += "."
	}
	q.answer.Text = strings.TrimSpace(q.answer.Text + " " + sentence)
}

// formatTime formats a time in the job's zone.
func (q *explainer) formatTime(at job.Instant) string {
	return text.FormatShortTime(at.Time(), q.Now.In(q.zone))
}

// formatZonedTime is formatTime with the zone's abbreviation.
func (q *explainer) formatZonedTime(at job.Instant) string {
	return q.formatTime(at) + at.In(q.zone).Format(" MST")
}

// queryRuns returns rows of history, newest first, without prerecorded runs.
func (q *explainer) queryRuns(query store.RunQuery) (rows []*job.Run) {
	if q.err != nil {
		return nil
	}
	var all []*job.Run
	all, q.err = q.store.Runs(q.ctx, query)
	for _, row := range all {
		if !row.Reserved(q.Now) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (q *explainer) eventsOf(id job.ID) (events []job.Event) {
	if q.err == nil {
		events, q.err = q.store.Events(q.ctx, id)
	}
	return events
}

func (q *explainer) prunedThrough() (through job.Instant) {
	if q.err == nil {
		through, q.err = q.store.PrunedUntil(q.ctx, q.Job.ID)
	}
	return through
}
