package tui

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// usage is one job's total worker time on a timeline.
type usage struct {
	job                    string
	color                  style
	runCount, failureCount int
	busyTime, waitTime     time.Duration
}

// sumUsageByJob sums the bars between from and to by job, sorted by descending busyTime.
func sumUsageByJob(lanes []lane, from, to job.Instant) []usage {
	byJob := map[string]usage{}
	for _, l := range lanes {
		for _, b := range l.bars {
			if l.waiting {
				continue
			}
			u := byJob[b.run.Job]
			u.job, u.runCount, u.failureCount = b.run.Job, u.runCount+1, u.failureCount+boolToInt(b.run.Status.Failure())
			u.color = jobColor(b.run.JobID)
			u.busyTime += max(0, min(b.to, to).Sub(max(b.from, from)))
			u.waitTime += time.Duration(b.run.Wait)
			byJob[u.job] = u
		}
	}
	return slices.SortedFunc(maps.Values(byJob), func(a, b usage) int {
		return cmp.Or(cmp.Compare(b.busyTime, a.busyTime), cmp.Compare(a.job, b.job))
	})
}

func (w *workers) drawUsage(frame area) {
	a := frame.drawPanel(plain.span("Worker time by job"), muted.span("last "+text.FormatDuration(w.state().timelineRange())))
	if len(w.usage) == 0 {
		return
	}
	rows, barWidth := w.usage[:min(len(w.usage), a.h)], a.w/4
	t := fitTable(a, rows,
		column[usage]{title: "JOB", minWidth: 12, maxWidth: 30, cell: func(u usage) line { return line{plain.span(u.job)} }},
		column[usage]{title: "HELD", minWidth: 6, fixed: true, alignRight: true,
			cell: func(u usage) line { return line{plain.span(text.FormatDuration(u.busyTime))} }},
		column[usage]{minWidth: barWidth, fixed: true, dropPriority: 4, cell: func(u usage) line {
			fraction := float64(u.busyTime) / float64(max(w.usage[0].busyTime, 1))
			return line{u.color.span(strings.Repeat("━", max(1, int(fraction*float64(barWidth)))))}
		}},
		column[usage]{title: "RUNS", minWidth: 4, alignRight: true, dropPriority: 1,
			cell: func(u usage) line { return line{muted.span(formatCount(u.runCount))} }},
		column[usage]{title: "FAILED", minWidth: 6, alignRight: true, dropPriority: 2,
			cell: func(u usage) line { return line{spanIf(u.failureCount > 0, danger.span(formatCount(u.failureCount)))} }},
		column[usage]{title: "WAITED", minWidth: 6, alignRight: true, dropPriority: 3, cell: func(u usage) line {
			return line{spanIf(u.waitTime >= minQueueWait, warn.span(text.FormatDuration(u.waitTime)))}
		}})
	t.drawRows(t.drawTitles(a), rows)
}

const minLoadChartHeight = 6

// peakConcurrency returns, for each column of s, the maximum number of overlapping bars in lanes.
func peakConcurrency(lanes []lane, s timeScale) []int {
	type step struct {
		time  job.Instant
		delta int
	}
	var steps []step
	for _, l := range lanes {
		for _, b := range l.bars {
			steps = append(steps, step{b.from, 1}, step{b.to, -1})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Or(cmp.Compare(a.time, b.time), a.delta-b.delta) })
	load, level := make([]int, s.width), 0
	for x := -1; x < s.width; x++ {
		peak := level
		for ; len(steps) > 0 && s.column(steps[0].time) <= x; steps = steps[1:] {
			level += steps[0].delta
			peak = max(peak, level)
		}
		if x >= 0 {
			load[x] = peak
		}
	}
	return load
}

// drawLoad charts the number of busyCount workers over the timeline's range.
func (w *workers) drawLoad(frame area) {
	a := frame.drawPanel(plain.span("Busy workers"), w.state().zoomLabel(w.timeline.cutoff)...)
	labels, plot := a.splitX(5)
	workerLanes := slices.DeleteFunc(slices.Clone(w.timeline.lanes), func(l lane) bool { return l.waiting })
	s := newTimeScale(w.state().now, w.state().timelineRange(), plot.w)
	load := peakConcurrency(workerLanes, s)
	w.state().drawAxis(plot, s)
	plot, _ = plot.splitY(plot.h - 1)
	maximum := slices.Max(append(load, 1))
	labels.drawText(0, 0, muted.span(formatCount(maximum)))
	labels.drawText(0, plot.h-1, muted.span("0"))
	for x, busyCount := range load {
		plot.subarea(x, 0, 1, plot.h).drawVerticalBar(focus, float64(busyCount)/float64(maximum))
	}
}
