package tui

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

// timeline holds the lanes of a snapshot, and the pools for their headings.
type timeline struct {
	lanes []lane
	pools []service.PoolView
	// cutoff is the time before which runs were omitted because of the run limit, or zero.
	cutoff job.Instant
}

func newTimeline(snap *service.Snapshot, filter string) timeline {
	return timeline{buildLanes(snap, filter), snap.Pools, snap.Timeline.From}
}

// fitHeight removes waiting lanes, then idle workers, until the timeline fits in height.
func (t timeline) fitHeight(height int) timeline {
	for _, isDroppable := range []func(lane) bool{
		func(l lane) bool { return l.waiting },
		func(l lane) bool { return l.latestRun() == nil || !l.latestRun().Status.Live() },
	} {
		excess := len(t.lanes) - height + 1
		t.lanes = slices.Clone(t.lanes)
		slices.Reverse(t.lanes)
		t.lanes = slices.DeleteFunc(t.lanes, func(l lane) bool {
			excess -= boolToInt(isDroppable(l))
			return isDroppable(l) && excess >= 0
		})
		slices.Reverse(t.lanes)
	}
	return t
}

// Lane layouts.
const (
	compactLayout = iota
	// headingLayout adds a heading for each pool; spaciousLayout also adds a blank row between workers.
	headingLayout
	spaciousLayout
)

func (t timeline) isFirstOfPool(i int) bool {
	return i == 0 || t.lanes[i].pool != t.lanes[i-1].pool || t.lanes[i].node != t.lanes[i-1].node
}

// layoutRows returns the row of each lane, and the total height including the axis.
func (t timeline) layoutRows(spacing int) (rows []int, height int) {
	for i, l := range t.lanes {
		height += boolToInt(spacing >= headingLayout && t.isFirstOfPool(i)) + boolToInt(spacing == spaciousLayout && i > 0 && !l.waiting)
		rows = append(rows, height)
		height++
	}
	return rows, height + 1
}

// drawTimeline draws the lanes that fit above a time axis, and returns their rows.
func (s sharedState) drawTimeline(a area, t timeline, spacing int) []int {
	if len(t.lanes) == 0 {
		a.drawCentered(line{muted.spanf("No run to show in the last %scale.", text.FormatDuration(s.timelineRange()))})
		return nil
	}
	t.lanes = t.lanes[:clamp(a.h-1, 1, len(t.lanes))]
	rows, height := t.layoutRows(spacing)
	for ; height > a.h && spacing > compactLayout; rows, height = t.layoutRows(spacing) {
		spacing--
	}
	nodeWidth, nameWidth := 0, 0
	for _, l := range t.lanes {
		nodeWidth, nameWidth = max(nodeWidth, a.width(plain.span(l.node))), max(nameWidth, a.width(plain.span(l.name)))
	}
	nodes, rest := a.splitX(min(nodeWidth+boolToInt(nodeWidth > 0), a.w/5))
	names, plot := rest.splitX(min(nameWidth+1, a.w/3))
	scale := newTimeScale(s.now, s.timelineRange(), plot.w)
	s.drawAxis(plot, scale)
	for i, l := range t.lanes {
		y := rows[i]
		if i == 0 || l.node != t.lanes[i-1].node {
			nodes.subarea(0, y-boolToInt(spacing >= headingLayout), nodes.w-1, 1).drawText(0, 0, (accent | bold).span(l.node))
		}
		if spacing >= headingLayout && t.isFirstOfPool(i) {
			rest.drawText(0, y-1, t.poolHeading(l.pool)...)
		}
		name := plain.span(l.name)
		if l.waiting {
			name = spanIf(t.isFirstOfPool(i) || !t.lanes[i-1].waiting, muted.span("└ waiting"))
		}
		names.subarea(0, y, names.w-1, 1).drawText(0, 0, name)
		if t.cutoff != 0 {
			plot.subarea(0, y, scale.column(t.cutoff), 1).fill(border.span("░"))
		}
		drawBars(plot.row(y), scale, l)
	}
	return rows
}

func (t timeline) poolHeading(name string) line {
	index := slices.IndexFunc(t.pools, func(view service.PoolView) bool { return view.Pool.Name == name })
	if index < 0 {
		return line{bold.span(name)}
	}
	return line{bold.span(name), muted.span("  " + describeLimits(&t.pools[index].Pool) + " ")}
}

// describeLimits returns the mode of pool and its limits.
func describeLimits(pool *job.Pool) string {
	switch pool.Mode {
	case job.Single:
		return "single: one run at a time"
	case job.Async:
		return fmt.Sprintf("async: a worker for each run, up to %d", pool.Limits().Max)
	}
	return string(pool.Mode) + ": " + pool.Describe()
}

// drawBars draws each bar of l with its job name and status symbol. A failure takes precedence in a shared column.
func drawBars(row area, s timeScale, l lane) {
	var failures []int
	for _, b := range l.bars {
		from, to := s.column(b.from), s.column(b.to)
		if to < 0 {
			continue
		}
		from = clamp(from, 0, s.width-1)
		to = max(to, from+1)
		textStyle, fillGlyph, endSymbol := jobColor(b.run.JobID)|tinted, "━", statusSymbol(b.run.Status)
		switch {
		case l.waiting && b.to != job.Forever:
			textStyle, fillGlyph, endSymbol = muted, "┄", muted.span("┘")
		case l.waiting:
			textStyle, fillGlyph = warn, "┄"
		case b.run.Status.Failure():
			textStyle, failures = danger|tinted, append(failures, to-1)
		}
		body := row.subarea(from, 0, to-from-1, 1)
		body.fill(textStyle.span(fillGlyph))
		if body.w >= 3 {
			body.drawText(0, 0, textStyle.span(body.truncateMiddle(b.run.Job)))
		}
		row.setCell(to-1, 0, (textStyle | bold).span(endSymbol.text), 1)
	}
	for _, x := range failures {
		row.setCell(x, 0, (danger | tinted | bold).span(statusSymbol(job.Failed).text), 1)
	}
}

// zoomSampleSize is the number of recent runs that the initial zoom must include.
const zoomSampleSize = 12

var (
	zoomLevels = [...]time.Duration{
		10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute,
		time.Hour, 3 * time.Hour, 6 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour,
	}
	axisSteps = [...]time.Duration{
		time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute,
		5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 48 * time.Hour,
	}
)

// roundUpToStep returns the first element of steps that is at least d, or the last element.
func roundUpToStep(steps []time.Duration, d time.Duration) time.Duration {
	index, _ := slices.BinarySearch(steps, d)
	return steps[min(index, len(steps)-1)]
}

func (s sharedState) timelineRange() time.Duration { return cmp.Or(s.zoom, time.Minute) }

// initZoom sets the initial zoom from latest, the most recent runs. Later calls do nothing.
func (m *model) initZoom(latest []*job.Run) {
	if m.zoom != 0 {
		return
	}
	timeRange := time.Duration(0)
	if len(latest) > 0 {
		timeRange = m.now.Sub(latest[min(len(latest), zoomSampleSize)-1].LastActivityAt())
	}
	m.zoom = roundUpToStep(zoomLevels[:], min(max(timeRange, 30*time.Second), 24*time.Hour))
}

// changeZoom moves the zoom by delta levels.
func (m *model) changeZoom(delta int) {
	m.zoom = zoomLevels[clamp(slices.Index(zoomLevels[:], m.timelineRange())+delta, 0, len(zoomLevels)-1)]
}

func (s sharedState) zoomLabel(cutoff job.Instant) line {
	return joinSpans(spanIf(cutoff != 0, warn.span("░ too many runs to show")), muted.span("last "+text.FormatDuration(s.timelineRange())))
}

// timeScale maps times to timeline columns. The last column contains the current time.
type timeScale struct {
	step      time.Duration
	firstStep int64
	width     int
}

func newTimeScale(now job.Instant, timeRange time.Duration, width int) timeScale {
	// Aligning steps to a fixed origin keeps the length of a bar constant as it scrolls.
	s := timeScale{step: timeRange / time.Duration(max(width, 1)), width: width}
	s.firstStep = int64(now.Add(time.Second))/int64(s.step) - int64(width) + 1
	return s
}

func (s timeScale) column(t job.Instant) int {
	return int(max(-1, min(int64(t)/int64(s.step)-s.firstStep, int64(s.width))))
}

func (s sharedState) drawAxis(plot area, scale timeScale) {
	if plot.h < 2 {
		return
	}
	tickInterval := roundUpToStep(axisSteps[:], max(10*scale.step, s.timelineRange()/8))
	labels, _ := plot.row(plot.h - 1).splitX(plot.drawTextRight(plot.h-1, muted.span("now")) - 1)
	for ago := tickInterval; ago < s.timelineRange(); ago += tickInterval {
		x := scale.width - 1 - int(ago/scale.step)
		if x < 0 {
			break
		}
		plot.subarea(x, 0, 1, plot.h-1).fill(border.span("┊"))
		label := muted.span("-" + text.FormatDuration(ago))
		labels.drawText(max(0, x-len(label.text)/2), 0, label)
	}
}
