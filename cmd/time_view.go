package cmd

import (
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/text"
)

// formatRelativeTime formats at relative to now on a terminal, and as RFC 3339 elsewhere.
func (a *App) formatRelativeTime(at job.Instant) string {
	if a.Out.Terminal && at != 0 {
		return text.FormatRelative(at.Time(), a.Now())
	}
	return a.formatClockTime(at)
}

// formatClockTime formats at as a short timestamp on a terminal, and as RFC 3339 elsewhere.
func (a *App) formatClockTime(at job.Instant) string {
	switch now := a.Now(); {
	case at == 0:
		return "-"
	case a.Out.Terminal:
		return text.FormatShortTime(at.Time(), now)
	default:
		return at.In(now.Location()).Format(time.RFC3339)
	}
}

// formatFullTime formats at in zone, followed by the relative time.
func (a *App) formatFullTime(at job.Instant, zone *time.Location) string {
	return text.FormatTimestamp(at.In(zone)) + " (" + text.FormatRelative(at.Time(), a.Now()) + ")"
}

// formatTimeUntil returns "in 10s", or "now" if at is not in the future.
func (a *App) formatTimeUntil(at job.Instant) string {
	now := a.Now()
	return text.FormatRelative(max(at, job.InstantOf(now)).Time(), now)
}

// formatDueTime is like formatTimeUntil, but reports a past fire as overdue.
func (a *App) formatDueTime(fire job.Instant) string {
	if delay := a.currentInstant().Sub(fire); delay >= present.MinReportedDelay {
		return "overdue " + text.FormatDuration(delay)
	}
	return a.formatTimeUntil(fire)
}
