package tui

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

const weekdayTimeLayout = "Mon " + time.DateTime

var consoleStyles = map[console.Style]style{
	console.Faint: muted, console.Cyan: accent, console.Green: success, console.Red: danger, console.Yellow: warn,
}

func labelStyle(label present.Label) style { return consoleStyles[label.Style] }

func labelSpan(label present.Label) span { return labelStyle(label).span(label.String()) }

func statusSymbol(status job.Status) span {
	label := present.RunStatus(status)
	return labelStyle(label).span(label.Symbol)
}

func statusLabel(status job.Status) span { return labelSpan(present.RunStatus(status)) }

// outcomeLabel returns the duration, exit code or status of run in one or two words.
func (c clock) outcomeLabel(run *job.Run) span {
	textStyle := statusSymbol(run.Status).style
	switch {
	case run.Status == job.OK:
		return muted.span(text.FormatDuration(run.Duration(c.now)))
	case run.Status == job.Failed && run.ExitCode > 0:
		return textStyle.spanf("exit %d", run.ExitCode)
	case run.Status == job.Queued && run.Attempt > 1:
		return textStyle.spanf("attempt %d", run.Attempt)
	case run.Count > 1:
		return textStyle.spanf("%s ×%s", run.Status, formatCount(run.Count))
	}
	return textStyle.span(string(run.Status))
}

// runDetails returns the exit code and the notes of run, and what it waits for if it is queued.
func (s sharedState) runDetails(run *job.Run) line {
	details := line{spanIf(run.ExitCode > 0, statusSymbol(run.Status).style.spanf("exit %d", run.ExitCode))}
	runCopy := *run
	if run.Status == job.Queued {
		runCopy.Reason = job.Reason{} // waitReason is more specific
		details = append(details, muted.span("waits for "+s.waitReason(run)))
	}
	for _, note := range present.RunNotes(&runCopy) {
		details = append(details, muted.span(note))
	}
	return joinSpans(details...)
}

func (s sharedState) waitReason(run *job.Run) string {
	// Only the copy in the pool's queue has a current BlockedBy.
	for _, pool := range s.snapshot.Pools {
		if index := slices.IndexFunc(pool.Queue, func(queued *job.Run) bool { return queued.ID == run.ID }); index >= 0 {
			run = pool.Queue[index]
		}
	}
	return present.WaitReason(run, s.now, s.isRunnerDown())
}

// clock is the time of a frame, truncated to seconds so that an idle dashboard changes once per second.
type clock struct {
	now  job.Instant
	zone *time.Location
}

func (c clock) localTime() time.Time { return c.now.In(c.zone) }

// formatSince returns the time since t in whole seconds.
func (c clock) formatSince(t job.Instant) string {
	if elapsed := c.now.Sub(t); elapsed >= time.Second {
		return text.FormatDuration(elapsed.Truncate(time.Second))
	}
	return "0s"
}

// countdown returns the time until t in whole seconds.
func (c clock) countdown(t job.Instant) span {
	switch remaining := t.Sub(c.now).Truncate(time.Second); {
	case remaining <= -2*time.Second:
		return warn.span(present.Overdue)
	case remaining < time.Second:
		return accent.span("now")
	case remaining < time.Minute:
		return accent.span("in " + text.FormatDuration(remaining))
	default:
		return plain.span("in " + text.FormatDuration(remaining))
	}
}

// formatTime formats t, omitting the parts of the date that equal today's.
func (c clock) formatTime(t job.Instant) string {
	return text.FormatShortTime(t.In(c.zone), c.localTime())
}

// formatShortTime formats t in at most nine columns: the time, the weekday and time, or the date.
func (c clock) formatShortTime(t job.Instant) string {
	switch local, now := t.In(c.zone), c.localTime(); {
	case local.YearDay() == now.YearDay() && local.Year() == now.Year():
		return local.Format(time.TimeOnly)
	case t > c.now && t.Sub(c.now) < 6*24*time.Hour:
		return local.Format("Mon 15:04")
	case local.Year() == now.Year():
		return local.Format("Jan 2")
	default:
		return local.Format("Jan 2006")
	}
}

// formatRunDuration returns the duration of run so far, or "" if it did not start or was interrupted.
func (c clock) formatRunDuration(run *job.Run) string {
	switch {
	case !run.HasDuration():
		return ""
	case run.Finished == 0:
		return c.formatSince(run.Started)
	}
	return text.FormatDuration(run.Duration(c.now))
}

func startOrDueTime(run *job.Run) job.Instant { return cmp.Or(run.Started, run.Due) }

// chartMaxDuration returns the upper bound of a chart of outcomes. Equal durations reach about half of it.
func chartMaxDuration(outcomes []job.Outcome) time.Duration {
	var longest, total, successCount time.Duration
	for _, outcome := range outcomes {
		if outcome.Status == job.OK {
			longest, total, successCount = max(longest, outcome.Duration), total+outcome.Duration, successCount+1
		}
	}
	return max(longest, total/max(successCount, 1)*9/5, 1)
}

// partialBlock returns the block character whose height is n eighths of a cell.
func partialBlock(n int) string {
	if n <= 0 {
		return " "
	}
	return string('▁' + rune(min(n, 8)-1))
}

// drawVerticalBar fills the given fraction of the area from the bottom.
func (a area) drawVerticalBar(textStyle style, fraction float64) {
	height := int(math.Ceil(fraction * float64(8*a.h)))
	for y := a.h - 1; y >= 0 && height > 0; y, height = y-1, height-8 {
		a.row(y).fill(textStyle.span(partialBlock(height)))
	}
}

// sparkline shows the last width runs, oldest first. A successful run is a bar whose height shows its duration;
// any other run is its status symbol.
func sparkline(recent []job.Outcome, width int) line {
	recent = recent[max(0, len(recent)-width):]
	bars, maxDuration := make(line, len(recent)), chartMaxDuration(recent)
	for i, outcome := range recent {
		bars[i] = statusSymbol(outcome.Status)
		if outcome.Status == job.OK {
			bars[i].text = partialBlock(1 + int(5.9*float64(outcome.Duration)/float64(maxDuration)))
		}
	}
	return bars
}

// gauge shows used as a fraction of limit, in at most width columns.
func gauge(used, limit, width int) line {
	cells := min(limit, width)
	filled := min(cells, (used*cells+limit-1)/max(limit, 1))
	textStyle := accent
	if used >= limit {
		textStyle = warn
	}
	return line{textStyle.span(strings.Repeat("■", filled)), border.span(strings.Repeat("□", cells-filled))}
}

// formatCount formats n in at most four columns.
func formatCount(n int) string {
	for _, unit := range []string{"", "k", "M"} {
		if n < 1000 || n < 10_000 && unit == "" {
			return strconv.Itoa(n) + unit
		}
		n /= 1000
	}
	return strconv.Itoa(n) + "G"
}

// joinSpans joins the non-empty spans with a dot.
func joinSpans(spans ...span) (l line) {
	for _, s := range spans {
		if s.text != "" {
			l = append(l, muted.span(" · "), s)
		}
	}
	return l[min(1, len(l)):]
}

// spanIf returns s if condition is true, and an empty span otherwise.
func spanIf(condition bool, s span) span {
	if condition {
		return s
	}
	return span{}
}

func symbolLegend() (l line) {
	for _, status := range []job.Status{job.OK, job.Failed, job.Running, job.Queued, job.Skipped, job.Killed} {
		l = append(l, statusLabel(status), plain.span("  "))
	}
	return append(l, labelSpan(present.Paused))
}
