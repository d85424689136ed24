// Package explain describes a schedule and computes its next due times, for
// "sched explain" and the dashboard's form. It does not access the store.
package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service/jobcheck"
)

// Explanation is the result of Projection.Explain.
type Explanation struct {
	Readings []Reading `json:"readings"`
	Warnings []string  `json:"warnings"`
}

// Reading is a schedule as interpreted in one dialect.
type Reading struct {
	Dialect        string      `json:"dialect"`
	Description    string      `json:"description"`
	Next           []zonedTime `json:"next"`
	Schedule       string      `json:"schedule"`
	TZ             string      `json:"tz"`
	Fields         []cronField `json:"fields"`
	DaylightSaving string      `json:"daylight_saving,omitempty"`
	Translation    string      `json:"translation,omitempty"`

	unambiguous string // the expression with weekday names instead of numbers
	neverFires  bool
}

type cronField struct {
	Name    string `json:"name"`
	Text    string `json:"text"`
	Meaning string `json:"meaning"`
}

// zonedTime is encoded in JSON with its own UTC offset and fractional seconds.
type zonedTime struct{ time.Time }

func (t zonedTime) MarshalJSON() ([]byte, error) {
	return t.AppendFormat(nil, job.JSONTime), nil
}

// Projection is a job with unsaved option changes, and the time from which to list its due times.
type Projection struct {
	// From is in the job's time zone.
	From  time.Time
	job   *job.Job
	limit fireLimit
}

// NewProjection applies assignments to j in place. fromText is the value of --from, or "" for now.
func NewProjection(j *job.Job, assignments []job.Assignment, fromText string, now time.Time) (*Projection, error) {
	spec, stored := &j.Spec, *j
	// Apply --tz first: fromText is parsed in that zone, and other times are relative to fromText.
	if zone, found := job.TZOption.LastValue(assignments); found {
		if err := job.JobOptions.Apply(spec, []job.Assignment{job.TZOption.Assign(zone)}, job.Context{}); err != nil {
			return nil, err
		}
	}
	p := &Projection{From: now.In(spec.Zone()), job: j}
	if fromText != "" {
		from, err := job.ParseTime(fromText, p.From, job.Future)
		if err != nil {
			return nil, job.WrapInput("--from", err)
		}
		p.From = from.In(spec.Zone())
	}
	oldAnchor := spec.Anchor(job.InstantOf(p.From))
	if err := job.JobOptions.Apply(spec, assignments, job.Context{Now: p.From}); err != nil {
		return nil, err
	}
	setsTrigger := job.JobOptions.AnyAssigned(assignments, func(option *job.Option[job.Spec]) bool { return option.Trigger })
	if setsTrigger || spec.Anchor(job.InstantOf(p.From)) != oldAnchor {
		j.State = job.State{StartedCount: stored.State.StartedCount, Pauses: stored.State.Pauses} // as after an edit
	}
	if stored.ID != 0 {
		p.limit = newFireLimit(&stored, j, job.InstantOf(now))
	}
	return p, nil
}

// Explain returns up to count due times for each dialect that the expression can be in. If targetDialect
// is not empty, it also translates the expression, and rejects an ambiguous one.
func (p *Projection) Explain(catalog *job.Catalog, count int, targetDialect string) (*Explanation, error) {
	result, spec := &Explanation{Warnings: []string{}}, &p.job.Spec
	dialects := []cronexpr.Dialect{spec.Dialect}
	parsed, _ := cronexpr.Readings(spec.Cron, catalog.Settings.DialectFor(spec.Cron, spec.Dialect))
	if len(parsed) == 2 && targetDialect == "" {
		dialects = []cronexpr.Dialect{parsed[0].Dialect(), parsed[1].Dialect()}
	}
	for _, dialect := range dialects {
		resolved := *p.job
		resolved.Spec.Dialect = dialect
		if err := resolved.Spec.ResolveTrigger(catalog); err != nil {
			return nil, err
		}
		r, err := p.buildReading(&resolved, catalog, count, targetDialect)
		if err != nil {
			return nil, err
		}
		result.Readings = append(result.Readings, r)
		warnings := jobcheck.Lint(&resolved.Spec)
		if r.neverFires && len(warnings) == 0 && p.limit.warning == "" {
			warnings = []string{"this never fires after " + text.FormatTimestamp(p.From)}
		}
		for _, warning := range warnings {
			if !slices.Contains(result.Warnings, warning) {
				result.Warnings = append(result.Warnings, warning)
			}
		}
	}
	if p.limit.warning != "" {
		result.Warnings = append(result.Warnings, p.limit.warning)
	}
	if both := result.Readings; len(both) == 2 {
		result.Warnings = slices.Insert(result.Warnings, 0, fmt.Sprintf(
			"the expression is ambiguous, since %[1]s and %[3]s number the weekdays differently. "+
				"Write '%[2]s' for %[1]s's meaning or '%[4]s' for %[3]s's, or pass --dialect",
			both[0].Dialect, both[0].unambiguous, both[1].Dialect, both[1].unambiguous))
	}
	return result, nil
}

func (p *Projection) buildReading(j *job.Job, catalog *job.Catalog, count int, targetDialect string) (Reading, error) {
	spec, from := &j.Spec, p.From
	r := Reading{Description: spec.Describe(), Schedule: spec.ScheduleText(), TZ: spec.TZ, Fields: []cronField{}}
	anchor, after := j.State.Anchor, job.InstantOf(from)
	if anchor == 0 && spec.Trigger() != job.OnCron {
		anchor, after = spec.Anchor(after), after-1 // A new interval is due immediately.
	}
	schedule, err := spec.Schedule(anchor, catalog)
	if err != nil {
		return r, err
	}
	dueTimes := listDueTimes(j, schedule, after, max(count, 1), p.limit)
	r.Next, r.neverFires = dueTimes[:min(len(dueTimes), count)], len(dueTimes) == 0 && spec.Trigger().Timed()
	if parsed := schedule.Cron; parsed != nil {
		r.Dialect, r.unambiguous = parsed.Dialect().String(), parsed.Named()
		for _, field := range parsed.Fields() {
			r.Fields = append(r.Fields, cronField(field))
		}
		if change, ok := parsed.NextClockChange(from); ok && !r.neverFires && (spec.End == 0 || change.At.Before(spec.End.Time())) {
			r.DaylightSaving = change.Note
		}
	}
	if targetDialect != "" {
		r.Translation, err = translate(schedule.Cron, targetDialect)
	}
	return r, err
}

func listDueTimes(j *job.Job, schedule *job.Schedule, after job.Instant, n int, limit fireLimit) []zonedTime {
	spec, dueTimes := &j.Spec, []zonedTime{}
	after, n = limit.restrict(j, schedule, after, n)
	if n <= 0 {
		return dueTimes
	}
	if schedule.Cron == nil || spec.Calendar != "" || spec.Start != 0 || spec.End != 0 {
		for _, due := range schedule.NextN(after, n) {
			dueTimes = append(dueTimes, zonedTime{due.In(schedule.Zone)})
		}
		return dueTimes
	}
	// Use time.Time, because an expression can match after the last year that job.Instant represents.
	for t := schedule.Cron.Next(after.In(schedule.Zone)); !t.IsZero() && len(dueTimes) < n; t = schedule.Cron.Next(t) {
		dueTimes = append(dueTimes, zonedTime{t})
	}
	return dueTimes
}

func translate(parsed *cronexpr.Schedule, dialectName string) (string, error) {
	dialect, err := cronexpr.ParseDialect(strings.TrimSpace(dialectName))
	switch {
	case err != nil || dialect == cronexpr.Auto:
		return "", job.Invalidf("--to: %q is not one of unix, spring, quartz", dialectName)
	case parsed == nil:
		return "", job.Invalidf("--to translates a cron expression, and this schedule has no fields to translate")
	}
	translation, err := parsed.Translate(dialect)
	if err != nil {
		return "", job.Invalidf("%v", err)
	}
	return translation, nil
}

// PreviewDueTimes returns up to limit due times of an unsaved spec, starting at now. If keepAnchor is true,
// an interval is counted from storedAnchor instead of from now.
func PreviewDueTimes(spec *job.Spec, schedule job.Schedule, keepAnchor bool, storedAnchor, now job.Instant, limit int) []job.Instant {
	if keepAnchor {
		schedule.MoveAnchor(storedAnchor)
	} else {
		schedule.MoveAnchor(spec.Anchor(now))
	}
	if spec.Count > 0 {
		limit = min(limit, spec.Count)
	}
	return schedule.NextN(now-1, limit)
}
