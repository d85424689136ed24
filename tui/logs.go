package tui

import (
	"context"
	"errors"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// logs is the screen that shows one run, with navigation to the job's other runs.
type logs struct {
	// runView.run is nil until the job has a run.
	runView
	jobName      string
	jobID        job.ID
	older, newer *job.Run
}

func (l *logs) showRun(run *job.Run) tea.Cmd {
	l.older, l.newer = nil, nil
	l.invalidate()
	return l.load(run)
}

func (l *logs) snapshotRequest() service.SnapshotRequest {
	window := service.RunWindow{Radius: 2, Query: store.RunQuery{Job: l.jobID, Started: true}}
	if l.run != nil {
		window.Key = l.run.ID
	}
	return service.SnapshotRequest{Runs: window}
}

func (l *logs) applySnapshot(_ service.SnapshotRequest, snap *service.Snapshot) tea.Cmd {
	if l.run == nil && len(snap.Runs.Rows) > 0 {
		return l.showRun(snap.Runs.Rows[0])
	}
	l.older, l.newer = nil, nil
	for _, run := range snap.Runs.Rows {
		if run.ID > l.run.ID {
			l.newer = run
		} else if run.ID < l.run.ID && l.older == nil {
			l.older = run
		}
	}
	return nil
}

func (l *logs) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	rows, isMove := l.state().keys.scrollDelta(msg, l.pager.view.h)
	switch k := l.state().keys; {
	case isMove:
		l.pager.scroll(rows)
	case key.Matches(msg, k.nextMatch):
		l.pager.nextMatch(1)
	case key.Matches(msg, k.previousMatch):
		l.pager.nextMatch(-1)
	case key.Matches(msg, k.earlier, k.left) && l.older != nil:
		return true, l.showRun(l.older)
	case key.Matches(msg, k.later, k.right) && l.newer != nil:
		return true, l.showRun(l.newer)
	case !key.Matches(msg, k.open):
		return false, nil
	}
	return true, nil
}

func (l *logs) filterText() string { return l.pager.searchText }

func (l *logs) setFilter(searchText string) { l.pager.search(searchText) }

func (l *logs) selection() (string, *job.Run) { return l.jobName, l.run }

func (l *logs) keyHints() []key.Binding {
	k := l.state().keys
	if l.pager.searchText != "" {
		return []key.Binding{withHelp(k.back, "clear"), k.nextMatch, k.search, k.follow, k.otherRun}
	}
	return []key.Binding{k.back, k.search, k.otherRun, k.follow, k.why, k.kill, k.trigger, k.edit}
}

func (l *logs) draw(a area) {
	if l.run == nil {
		a.drawFocusedPanel(l.jobName).drawCentered(line{muted.span("It has not run yet. Its first run will show here; t triggers one.")})
		return
	}
	l.drawRun(a, focus, spanIf(l.newer != nil, muted.span("] newer run")))
}

// runView shows a run and follows its output while it is live.
type runView struct {
	host
	run   *job.Run
	pager pager
	// complete is true once all output written so far has been read.
	complete bool
	err      error
	cancel   context.CancelFunc
}

// load cancels the current read and starts reading run, unless run is nil.
func (r *runView) load(run *job.Run) tea.Cmd {
	if r.cancel != nil {
		r.cancel()
	}
	*r = runView{host: r.host, run: run, pager: pager{view: r.pager.view, searchText: r.pager.searchText, currentMatch: -1}}
	if run == nil {
		return nil
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(r.state().ctx)
	return r.readOutput(ctx, service.OutputRequest{Run: run.ID})
}

// loadIfChanged calls load unless run is already loaded.
func (r *runView) loadIfChanged(run *job.Run) tea.Cmd {
	if run != nil && r.run != nil && run.ID == r.run.ID {
		return nil
	}
	return r.load(run)
}

// readOutput fetches the next chunk of output. At the end of the output it waits for more.
func (r *runView) readOutput(ctx context.Context, request service.OutputRequest) tea.Cmd {
	state := r.state()
	return func() tea.Msg {
		chunk, err := service.ReadOutput.Call(ctx, state.Conn, request)
		return updateMsg(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			delay := r.applyChunk(chunk, err, &request)
			if delay < 0 {
				return nil
			}
			return state.after(delay, noRedrawMsg(func() tea.Cmd { return r.readOutput(ctx, request) }))
		})
	}
}

// applyChunk appends chunk and advances request. It returns the delay before the next read, or -1 to stop.
func (r *runView) applyChunk(chunk service.OutputChunk, err error, request *service.OutputRequest) time.Duration {
	r.err = err
	if err != nil {
		if _, notFound := errors.AsType[*job.InputError](err); notFound {
			return -1
		}
		return time.Second
	}
	r.run = chunk.Run
	r.pager.add(append([]byte(chunk.GapMarker()), chunk.Data...))
	request.Offset = chunk.Next
	switch wasBlocking := request.Wait; {
	case !chunk.Empty() && wasBlocking:
		return minCooldown
	case !chunk.Empty():
		return 0
	case !chunk.Run.Status.Live():
		r.complete = true
		return -1
	case wasBlocking: // with no runner, the service cannot wait
		return time.Second
	}
	r.complete, request.Wait = true, true
	return 0
}

// drawRun draws the run summary with note, and the output with a border in borderStyle.
func (r *runView) drawRun(a area, borderStyle style, note span) {
	if a.h >= 10 {
		var top area
		top, a = a.splitY(4)
		r.drawSummary(top.drawPanel(jobColor(r.run.JobID).spanf("%s · run %d", r.run.Job, r.run.ID), note))
	}
	r.drawOutput(a, borderStyle)
}

func (r *runView) drawOutput(a area, borderStyle style) {
	live, title := r.run.Status.Live(), plain.span("Output")
	if borderStyle == focus {
		title.style = accent
	}
	content := a.drawBorder(borderStyle, title, joinSpans(
		r.pager.searchStatus(), spanIf(r.pager.firstLine > 0, muted.span("earlier output: sched logs")),
		spanIf(live && !r.pager.scrolled, accent.span("● following")), spanIf(live && r.pager.scrolled, muted.span("G follows")),
		spanIf(r.pager.lineCount() > 0, muted.span(text.Plural(r.pager.lineCount(), "line"))))...)
	if r.err != nil {
		var footer area
		content, footer = content.splitY(content.h - 1)
		footer.drawText(0, 0, danger.span("✗ "+r.err.Error()))
	}
	r.pager.draw(content)
	switch {
	case r.pager.lineCount() > 0 || !r.complete:
	case live:
		content.drawCentered(line{muted.span("No output yet.")})
	case r.run.Started == 0:
		content.drawCentered(line{muted.span("It did not start. w explains why.")})
	default:
		content.drawCentered(line{muted.span("It printed nothing.")})
	}
}

func (r *runView) drawSummary(a area) {
	run := r.run
	status := statusLabel(run.Status)
	detail := r.state().runDetails(run)
	a.drawText(0, 0, append(line{(status.style | bold).span(status.text), plain.span(" " + r.state().formatRunDuration(run) + "  ")}, detail...)...)
	labelIf := func(label, value string, applies bool) span { return spanIf(applies, muted.span(label+" "+value)) }
	a.drawText(0, 1, joinSpans(
		labelIf("due", r.state().formatTime(run.Due), true),
		labelIf("started", r.state().formatTime(run.Started), run.Started != 0),
		labelIf("on", r.state().workerName(run), run.Worker != ""),
		labelIf("CPU", text.FormatDuration(time.Duration(run.CPU)), run.CPU > 0),
		labelIf("peak memory", text.FormatBytes(int64(run.PeakMemory)), run.PeakMemory > 0),
		labelIf("waited", text.FormatDuration(time.Duration(run.Wait)), time.Duration(run.Wait) >= minQueueWait),
		spanIf(run.Status == job.Running && run.PID != 0, muted.spanf("pid %d", run.PID)))...)
}
