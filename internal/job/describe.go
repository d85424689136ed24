package job

import (
	"fmt"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/present/text"
)

// ScheduleText returns a short form of the trigger: the expression, "every 2s", "fixed-delay 30s", "at 2027-03-01
// 09:00" or "after backup".
func (s *Spec) ScheduleText() string {
	switch s.Trigger() {
	case OnEvery:
		return "every " + FormatDuration(s.Every)
	case OnFixedDelay:
		return "fixed-delay " + FormatDuration(s.FixedDelay)
	case OnceAt:
		return "at " + s.formatWallTime(s.At)
	case OnSuccess:
		return "after " + s.After
	}
	return s.Cron
}

// Describe returns an English description of the schedule. s must be resolved.
func (s *Spec) Describe() string {
	parts := []string{s.describeTrigger()}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(s.InitialDelay != 0, "first after %s", describeDuration(s.InitialDelay))
	add(s.Start != 0, "from %s", s.formatWallTime(s.Start))
	add(s.End != 0, "until %s", s.formatWallTime(s.End))
	add(s.Count == 1, "once")
	add(s.Count > 1, "%d times", s.Count)
	add(s.UntilSuccess, "until it succeeds")
	add(s.Calendar != "" && s.Shift == ShiftDrop, "except when the calendar %s excludes it", s.Calendar)
	add(s.Calendar != "" && s.Shift != ShiftDrop, "moved to the %s day that the calendar %s allows", s.Shift, s.Calendar)
	add(s.Jitter != 0, "up to %s late", describeDuration(s.Jitter))
	return strings.Join(parts, ", ")
}

func (s *Spec) describeTrigger() string {
	switch s.Trigger() {
	case OnReboot:
		return "Once per boot of the machine"
	case OnEvery:
		words := describeDuration(s.Every)
		if strings.Count(words, " ") == 1 {
			words = strings.TrimPrefix(words, "1 ")
		}
		return "Every " + words
	case OnFixedDelay:
		return describeDuration(s.FixedDelay) + " after each run ends"
	case OnceAt:
		return "Once, at " + s.formatWallTime(s.At)
	case OnSuccess:
		return "When " + s.After + " succeeds"
	}
	parsed, err := cronexpr.Parse(s.Cron, s.Dialect)
	if err != nil {
		return s.Cron
	}
	return parsed.Describe()
}

// Describe returns the run's result as a phrase, such as "failed with exit code 3 after 1.2s".
func (r *Run) Describe(now Instant) string {
	duration := text.FormatDuration(r.Duration(now))
	outcome := string(r.Status)
	switch {
	case r.Status == Running:
		outcome += " for " + duration
	case r.Status == OK:
		outcome += " in " + duration
	case r.Status == TimedOut:
		outcome = "timed out after " + duration
	case r.Status == Failed && r.ExitCode != NoExit:
		outcome += fmt.Sprintf(" with exit code %d after %s", r.ExitCode, duration)
	case r.HasDuration():
		outcome += " after " + duration
	}
	if r.Reason.Code != "" {
		outcome += " (" + r.Reason.String() + ")"
	}
	return outcome
}

// Zone returns the job's zone, or UTC if it cannot be loaded.
func (s *Spec) Zone() *time.Location {
	zone, err := LoadZone(s.TZ)
	if err != nil {
		return time.UTC
	}
	return zone
}

func (s *Spec) formatWallTime(at Instant) string {
	return strings.TrimSuffix(at.In(s.Zone()).Format(time.DateTime), ":00")
}

func describeDuration(d time.Duration) string {
	var words []string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}, {time.Millisecond, "millisecond"}} {
		if d >= unit.size {
			words = append(words, text.Plural(int(d/unit.size), unit.name))
		}
		d %= unit.size
	}
	if d != 0 {
		words = append(words, d.String())
	}
	return strings.Join(words, " ")
}
