package tui

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

// workers is the screen with the worker timeline, the pool utilization and the queue.
type workers struct {
	host
	lanes    list[lane, string]
	filter   string
	timeline timeline
	queue    []*job.Run
	usage    []usage
}

func newWorkers(parent host) *workers {
	return &workers{host: parent, lanes: list[lane, string]{rowKey: lane.key}}
}

func (w *workers) snapshotRequest() service.SnapshotRequest {
	return service.SnapshotRequest{Pools: true, Timeline: w.state().timelineRange()}
}

func (w *workers) applySnapshot(_ service.SnapshotRequest, snap *service.Snapshot) tea.Cmd {
	w.timeline, w.queue = newTimeline(snap, w.filter), nil
	w.lanes.setRows(w.timeline.lanes)
	w.usage = sumUsageByJob(w.timeline.lanes, w.state().now.Add(-w.state().timelineRange()), w.state().now)
	for _, pool := range snap.Pools {
		w.queue = append(w.queue, pool.Queue...)
	}
	w.queue = slices.DeleteFunc(w.queue, func(run *job.Run) bool {
		return !containsFold(run.Job, w.filter) && !containsFold(run.Pool, w.filter)
	})
	return nil
}

func (w *workers) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	return w.lanes.handleKey(w.state().keys, msg), nil
}

func (w *workers) filterText() string { return w.filter }

func (w *workers) setFilter(filter string) {
	w.filter = filter
	w.invalidate()
}

func (w *workers) selection() (string, *job.Run) {
	if l, ok := w.lanes.current(); ok && l.latestRun() != nil {
		return l.latestRun().Job, l.latestRun()
	}
	return "", nil
}

func (w *workers) keyHints() []key.Binding {
	k := w.state().keys
	return []key.Binding{k.zoomIn, withHelp(k.open, "open run"), k.why, k.kill, k.filter, k.trigger, k.edit, k.nextScreen}
}

func (w *workers) draw(a area) {
	if a.h >= minSidebarHeight {
		var bottom area
		_, preferredHeight := w.timeline.layoutRows(spaciousLayout)
		minHeight := max(len(w.timeline.pools), len(w.queue), 4) + 3
		a, bottom = a.splitY(a.h - clamp(max(minHeight, a.h-preferredHeight-2), 6, a.h*2/5))
		if bottom.w >= 150 {
			var usage area
			bottom, usage = bottom.splitX(bottom.w * 3 / 5)
			w.drawUsage(usage)
		}
		if bottom.h >= minHeight+minLoadChartHeight {
			var load area
			bottom, load = bottom.splitY(minHeight)
			w.drawLoad(load)
		}
		pools, queue := bottom.splitX(bottom.w * 9 / 20)
		w.drawPools(pools.drawPanel(plain.span("Pools")))
		w.drawQueue(queue)
	}
	content := a.drawFocusedPanel("Timeline", joinSpans(append(line{filterLabel(w.filter)}, w.state().zoomLabel(w.timeline.cutoff)...)...)...)
	lanes, index := w.lanes.visibleRows(content.h - 1)
	if rows := w.state().drawTimeline(content, timeline{lanes, w.timeline.pools, w.timeline.cutoff}, spaciousLayout); index < len(rows) {
		highlightRow(content.row(rows[index]))
		w.lanes.drawScrollArrows(content.subarea(0, 0, content.w, len(rows)), index, len(rows))
	}
}

func (w *workers) drawPools(a area) {
	type view = service.PoolView
	// In a cluster, every node has every pool.
	limit := func(p view) int { return p.Pool.Limits().Max * max(1, w.state().liveNodeCount()) }
	pools := w.timeline.pools
	if remaining := a.h - boolToInt(a.h >= minHeightForTitles); len(pools) > remaining {
		pools = slices.SortedStableFunc(slices.Values(pools), func(a, b view) int { return b.Busy + b.Waiting - a.Busy - a.Waiting })
	}
	gaugeWidth := clamp(a.w-34, 4, 16)
	t := fitTable(a, pools,
		column[view]{title: "POOL", minWidth: 8, maxWidth: 20, cell: func(p view) line { return line{plain.span(p.Pool.Name)} }},
		column[view]{title: "MODE", minWidth: 7, dropPriority: 1, cell: func(p view) line { return line{muted.span(string(p.Pool.Mode))} }},
		column[view]{title: "BUSY", minWidth: 6, alignRight: true, cell: func(p view) line {
			return line{plain.spanf("%d", p.Busy), muted.spanf("/%s", formatCount(limit(p)))}
		}},
		column[view]{minWidth: gaugeWidth, dropPriority: 2, cell: func(p view) line { return gauge(p.Busy, limit(p), gaugeWidth) }},
		column[view]{title: "WAIT", minWidth: 4, alignRight: true, dropPriority: 3, cell: func(p view) line {
			if p.Waiting == 0 {
				return line{muted.span("0")}
			}
			return line{warn.span(formatCount(p.Waiting))}
		}})
	t.drawRows(t.drawTitles(a), pools)
}

func (w *workers) drawQueue(frame area) {
	waiting := 0
	for _, pool := range w.timeline.pools {
		waiting += pool.Waiting
	}
	a := frame.drawPanel(plain.span("Queue"), spanIf(waiting > 0, warn.span(text.Plural(waiting, "run")+" waiting")))
	if len(w.queue) == 0 {
		a.drawCentered(line{muted.span("No run is waiting.")})
		return
	}
	queue := w.queue[:min(len(w.queue), a.h)]
	t := fitTable(a, queue,
		column[*job.Run]{title: "  JOB", minWidth: 12, maxWidth: 30,
			cell: func(run *job.Run) line { return line{statusSymbol(job.Queued), plain.span(" " + run.Job)} }},
		column[*job.Run]{title: "POOL", minWidth: 8, dropPriority: 2,
			cell: func(run *job.Run) line { return line{spanIf(a.w > 50, muted.span(run.Pool))} }},
		column[*job.Run]{title: "WAITED", minWidth: 6, fixed: true, alignRight: true, dropPriority: 1,
			cell: func(run *job.Run) line { return line{plain.span(w.state().formatSince(run.Due))} }},
		column[*job.Run]{title: "WAITS FOR", minWidth: 14, cell: func(run *job.Run) line { return line{warn.span(w.state().waitReason(run))} }})
	t.drawRows(t.drawTitles(a), queue)
}
