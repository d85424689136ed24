package jobcheck

import (
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// pastTolerance is how far in the past --at may be without a warning.
const pastTolerance = time.Second

// checkDueTimes refuses a new or changed schedule that will never fire.
func (c *Checker) checkDueTimes(edit *change) ([]Finding, error) {
	spec := edit.spec
	resumes := c.FromFile && edit.old != nil && edit.old.Paused
	if !edit.affects(job.AffectsDueTimes) && !resumes || c.FromFile && spec.Paused {
		return nil, nil
	}
	schedule, err := spec.Schedule(spec.Anchor(c.Now), c.Catalog)
	if err != nil {
		return nil, err
	}
	option, cause := c.explainNoFire(spec, schedule)
	if option == nil {
		return c.checkPastTime(edit, schedule), nil
	}
	message := "the schedule " + spec.ScheduleText() + " will never fire: " + cause
	if c.FromFile && c.hasExpired(spec, schedule) {
		return []Finding{{Kind: KindSchedule, Option: option, Message: message}}, nil
	}
	return nil, option.Invalidf("%s", message)
}

// explainNoFire returns the option that leaves schedule without a due time, or nil if it has one.
func (c *Checker) explainNoFire(spec *job.Spec, schedule *job.Schedule) (option *job.Option[job.Spec], cause string) {
	switch {
	case spec.End != 0 && spec.End < c.Now:
		return job.EndOption, "--end is in the past"
	case !spec.Trigger().Timed() || schedule.Next(c.Now-1) != 0:
		return nil, ""
	case schedule.WithoutCalendar().Next(c.Now-1) != 0:
		return job.CalendarOption, "the calendar " + spec.Calendar + " excludes every due time"
	case spec.InitialDelay != 0 && spec.End != 0 && spec.Anchor(c.Now) > spec.End:
		return job.InitialDelayOption, "--initial-delay puts the first due time after --end"
	case spec.End != 0 || spec.Start != 0:
		return job.EndOption, "no due time lies between --start and --end"
	}
	return job.CronOption, "no such date is to come"
}

// hasExpired reports whether a schedule with no due time left would have had one, had it been added earlier.
func (c *Checker) hasExpired(spec *job.Spec, schedule *job.Schedule) bool {
	const epoch job.Instant = 1
	if spec.End != 0 && spec.End < c.Now {
		return true
	}
	earlier := *schedule
	earlier.MoveAnchor(spec.Anchor(epoch))
	return earlier.Next(epoch) != 0
}

func (c *Checker) checkPastTime(edit *change, schedule *job.Schedule) []Finding {
	spec := edit.spec
	if spec.At == 0 || !edit.includes(job.AtOption) || c.Now.Sub(spec.At) < pastTolerance || schedule.Next(c.Now-1) > c.Now {
		return nil
	}
	consequence := "runs at once"
	if spec.Paused || max(c.Catalog.AllPausedUntil, c.Catalog.GroupPausedUntil[spec.Group]) > c.Now {
		consequence = "is due as soon as it is resumed"
	}
	message := text.FormatTimestamp(spec.At.In(spec.Zone())) + " is already past, so the job " + consequence
	return []Finding{{Kind: KindSchedule, Option: job.AtOption, Message: message}}
}

type expressionKey struct {
	text    string
	dialect cronexpr.Dialect
}

func (c *Checker) checkExpression(edit *change) []Finding {
	spec := edit.spec
	if spec.Trigger() != job.OnCron || !edit.affects(job.AffectsNextFire) {
		return nil
	}
	return c.lints.get(expressionKey{spec.Cron, spec.Dialect}, func() (findings []Finding) {
		for _, message := range Lint(spec) {
			findings = append(findings, Finding{
				Kind: KindSchedule, Option: job.CronOption, Message: message, Fix: "if that is not intended, see: sched explain JOB",
			})
		}
		return findings
	})
}

// Lint returns the likely mistakes in a resolved job's expression, each with its fix.
func Lint(spec *job.Spec) (warnings []string) {
	parsed, err := cronexpr.Parse(spec.Cron, spec.Dialect)
	if err != nil {
		return nil // the job has another trigger
	}
	for _, warning := range parsed.Lint() {
		if warning.Fix != "" {
			warning.Message += ". Did you mean " + shellescape.Quote(warning.Fix) + "?"
		}
		warnings = append(warnings, warning.Message)
	}
	return warnings
}
