package tui

import (
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// resultFilters are the filters that the f key cycles through.
var resultFilters = []struct {
	name  string
	query store.RunQuery
}{
	{"all", store.RunQuery{}},
	{"failures", store.RunQuery{Failures: true}},
	{"ok", store.RunQuery{Statuses: []job.Status{job.OK}}},
	{"skipped", store.RunQuery{Statuses: []job.Status{job.Skipped, job.Missed}}},
	{"killed", store.RunQuery{Statuses: []job.Status{job.Killed}}},
	{"live", store.RunQuery{Statuses: []job.Status{job.Queued, job.Running}}},
}

// history is the screen that lists runs, newest first.
type history struct {
	host
	runs              list[*job.Run, job.RunID]
	filter            string
	resultFilterIndex int
	// onlyJob restricts the list to one job if it is not nil.
	onlyJob *job.Job
	preview runView
}

func newHistory(parent host, onlyJob *job.Job) *history {
	runs := list[*job.Run, job.RunID]{rowKey: func(run *job.Run) job.RunID { return run.ID }}
	return &history{host: parent, runs: runs, onlyJob: onlyJob, preview: runView{host: parent}}
}

func (h *history) snapshotRequest() service.SnapshotRequest {
	window := service.RunWindow{Cursor: h.runs.cursor, Radius: h.state().windowRadius(), Contains: h.filter}
	window.Query = resultFilters[h.resultFilterIndex].query
	if h.onlyJob != nil && h.filter == "" {
		window.Query.Job = h.onlyJob.ID
	}
	return service.SnapshotRequest{Runs: window}
}

func (h *history) applySnapshot(request service.SnapshotRequest, snap *service.Snapshot) tea.Cmd {
	h.runs.applyWindow(snap.Runs, request.Runs.Cursor)
	return nil
}

func (h *history) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	handled := h.runs.handleKey(h.state().keys, msg)
	if key.Matches(msg, h.state().keys.result) {
		h.resultFilterIndex, handled = (h.resultFilterIndex+1)%len(resultFilters), true
		h.runs.jumpTo(service.Cursor[job.RunID]{})
	}
	if h.runs.jumpPending {
		h.invalidate()
	}
	return handled, nil
}

func (h *history) filterText() string { return h.filter }

func (h *history) setFilter(filter string) {
	h.filter = filter
	h.runs.jumpTo(service.Cursor[job.RunID]{})
	h.invalidate()
}

func (h *history) selection() (string, *job.Run) {
	if run, ok := h.runs.current(); ok {
		return run.Job, run
	}
	if h.onlyJob != nil && h.filter == "" {
		return h.onlyJob.Spec.Name, nil
	}
	return "", nil
}

func (h *history) keyHints() []key.Binding {
	k := h.state().keys
	return []key.Binding{withHelp(k.open, "output"), withHelp(k.filter, "by job"), withHelp(k.result, "by result"),
		k.why, k.trigger, k.back, k.edit, k.kill, k.nextScreen}
}

// minPreviewWidth is the terminal width from which the selected run is shown beside the list.
const minPreviewWidth = 160

func (h *history) updatePreview(visible bool) tea.Cmd {
	if run, ok := h.runs.current(); ok && visible && h.state().columns >= minPreviewWidth {
		return h.preview.loadIfChanged(run)
	}
	return h.preview.load(nil)
}

func (h *history) draw(a area) {
	if h.preview.run != nil {
		var side area
		a, side = a.splitX(a.w * 5 / 8)
		h.preview.drawRun(side, border, span{})
	}
	title := "History"
	if h.onlyJob != nil && h.filter == "" {
		title += " of " + h.onlyJob.Spec.Name
	}
	content := a.drawFocusedPanel(title, joinSpans(
		filterLabel(h.filter), spanIf(h.runs.Partial, warn.spanf("first %d jobs that match", service.MaxMatchedJobs)),
		spanIf(h.resultFilterIndex != 0, (warn|bold).span("only "+resultFilters[h.resultFilterIndex].name)),
		spanIf(h.runs.isFollowing(), muted.span("following")), spanIf(!h.runs.isFollowing(), muted.span("g follows")))...)
	switch {
	case len(h.runs.Rows) > 0:
		h.runs.draw(content, h.runColumns()...)
	case !h.isCurrent():
	case h.filter != "" || h.resultFilterIndex != 0:
		content.drawCentered(line{muted.span("No run matches.")})
	default:
		content.drawCentered(line{muted.span("Nothing has run yet.")})
	}
}

func (h *history) runColumns() []column[*job.Run] {
	type run = *job.Run
	durationCell := func(d job.Seconds) line {
		return line{spanIf(time.Duration(d) >= time.Millisecond, muted.span(text.FormatDuration(time.Duration(d))))}
	}
	return []column[run]{
		{title: "RUN", minWidth: 20, alignRight: true, dropPriority: 5, cell: func(r run) line { return line{muted.spanf("%d", r.ID)} }},
		{title: "WHEN", minWidth: 19, dropPriority: 1, cell: func(r run) line { return line{muted.span(h.state().formatTime(startOrDueTime(r)))} }},
		{title: "JOB", minWidth: 12, maxWidth: 32, cell: func(r run) line { return line{plain.span(r.Job)} }},
		{title: "STATUS", minWidth: 13, cell: func(r run) line { return line{statusLabel(r.Status)} }},
		{title: "TOOK", minWidth: 6, fixed: true, alignRight: true, dropPriority: 2,
			cell: func(r run) line { return line{plain.span(h.state().formatRunDuration(r))} }},
		{title: "WAITED", minWidth: 6, fixed: true, alignRight: true, dropPriority: 7, cell: func(r run) line { return durationCell(r.Wait) }},
		{title: "CPU", minWidth: 6, fixed: true, alignRight: true, dropPriority: 8, cell: func(r run) line { return durationCell(r.CPU) }},
		{title: "OUTPUT", minWidth: 7, fixed: true, alignRight: true, dropPriority: 9, cell: func(r run) line {
			return line{spanIf(r.Output.Total > 0, muted.span(formatCount(int(r.Output.Total))+"B"))}
		}},
		{title: "WORKER", minWidth: 10, maxWidth: 30, dropPriority: 4, cell: func(r run) line { return line{muted.span(h.state().workerName(r))} }},
		{title: "NOTE", minWidth: 16, dropPriority: 3, cell: h.state().runDetails},
	}
}
