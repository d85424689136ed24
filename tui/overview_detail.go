package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// drawDetail draws the details of j and, on a wide terminal, its output.
func (o *overview) drawDetail(frame area, j *job.Job) {
	if o.showsOutput() {
		var output area
		frame, output = frame.splitX(frame.w * 11 / 20)
		o.drawTail(output, j)
	}
	a := frame.drawPanel(jobColor(j.ID).span(j.Spec.Name), muted.span(j.Spec.ScheduleText()))
	y := 0
	details := o.detailRows(j)
	for i, detail := range details {
		label, value := a.subarea(0, y, a.w, 1+clamp(a.h-y-(len(details)-i), 0, 1)).splitX(6)
		label.drawText(0, 0, muted.span(detail.label))
		if value.h > 1 && len(value.wrap(detail.value.text, value.w)) == 2 && !strings.Contains(detail.value.text, "\n") {
			y += value.drawParagraph(0, detail.value)
		} else {
			value.drawText(0, 0, detail.value)
			y++
		}
	}
	if _, chart := a.splitY(y + 1); chart.h >= 3 {
		drawDurations(chart.subarea(0, 0, chart.w, 7), j.State.Recent)
	}
}

// drawDurations draws a bar chart of run durations, with each run's status symbol under its bar.
func drawDurations(a area, recent []job.Outcome) {
	const barSpacing = 3
	label, a := a.splitX(6)
	recent = recent[max(0, len(recent)-a.w/barSpacing):]
	var longest time.Duration
	for _, outcome := range recent {
		longest = max(longest, outcome.Duration)
	}
	if longest == 0 {
		return
	}
	label.drawText(0, 0, muted.span(shortenDuration(text.FormatDuration(longest))))
	label.drawText(0, a.h-1, muted.span("Took"))
	for i, outcome := range recent {
		symbol := statusSymbol(outcome.Status)
		a.subarea(i*barSpacing, 0, barSpacing-1, a.h-1).drawVerticalBar(symbol.style, float64(outcome.Duration)/float64(longest))
		a.drawText(i*barSpacing, a.h-1, symbol)
	}
}

type detailRow struct {
	label string
	value span
}

// detailRows returns the non-empty details of j, most important first.
func (o *overview) detailRows(j *job.Job) []detailRow {
	spec := &j.Spec
	var next, now, last span
	switch until := j.PausedUntil(); {
	case until > o.state().now && until != job.Forever:
		next = warn.span("paused until " + o.state().formatTime(until))
	case j.State.NextStartAt != 0:
		next = plain.span(j.State.NextStartAt.In(spec.Zone()).Format(weekdayTimeLayout) + " " + spec.TZ)
	}
	if run := o.findLiveRun(j, job.Running); run != nil {
		now = accent.spanf("running on %s for %s", o.state().workerName(run), o.state().formatRunDuration(run))
	} else if run := o.findLiveRun(j, job.Queued); run != nil {
		now = warn.span("queued for " + o.state().waitReason(run))
	}
	if run := j.State.Last; run != nil {
		last = statusLabel(run.Status)
		last.text += ", " + o.state().formatShortTime(run.LastActivityAt())
		if run.Reason.Code != "" {
			last.text += ": " + run.Reason.String()
		}
	}
	var options []string
	for _, option := range job.JobOptions.ListNonDefault(spec) {
		if option.Section == job.SectionPolicy || option.Section == job.SectionResources || option.Section == job.SectionCluster {
			options = append(options, strings.TrimSuffix(option.Name+" "+option.Text(spec), " true"))
		}
	}
	return slices.DeleteFunc([]detailRow{
		{"When", plain.span(spec.Describe())}, {"Runs", plain.span(spec.Command.String())}, {"Now", now}, {"Last", last},
		{"Note", plain.span(spec.Description)}, {"Next", next}, {"With", plain.span(strings.Join(options, ", "))},
	}, func(f detailRow) bool { return f.value.text == "" })
}

func (o *overview) showsOutput() bool { return o.isLarge() && o.state().columns >= minOutputWidth }

func (o *overview) updatePreview(visible bool) tea.Cmd {
	if j, ok := o.jobs.current(); ok && visible && o.showsOutput() {
		return o.preview.loadIfChanged(o.findLiveRun(j, job.Running))
	}
	return o.preview.load(nil)
}

// drawTail draws the output of j's running run, or otherwise the end of its last output.
func (o *overview) drawTail(frame area, j *job.Job) {
	if o.preview.pager.lineCount() > 0 {
		o.preview.drawOutput(frame, border)
		return
	}
	run := o.tail.Run
	if run == nil || run.JobID != j.ID {
		frame.drawPanel(plain.span("Last output")).drawCentered(line{spanIf(j.State.Last == nil, muted.span("It has not run yet."))})
		return
	}
	a := frame.drawPanel(plain.span("Last output"), joinSpans(statusLabel(run.Status), muted.span(o.state().formatShortTime(run.Started)))...)
	var output outputBuffer
	output.add(o.tail.Data)
	if output.lineCount() == 0 {
		a.drawCentered(line{muted.span("It printed nothing.")})
	}
	first := max(0, output.lineCount()-a.h)
	for i := first; i < output.lineCount(); i++ {
		a.drawText(0, i-first, plain.span(output.displayLine(i)))
	}
}
