package tui

import (
	"fmt"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

// Minimum terminal sizes for the sidebar, the job details, the timeline and the job output.
const (
	minSidebarWidth, minSidebarHeight = 72, 12
	minDetailHeight                   = 16
	minLargeWidth, minLargeHeight     = 110, 32
	minOutputWidth                    = 135
)

// overview is the first screen: the job list, with the next fires, the workers and the latest runs.
type overview struct {
	host
	jobs   list[*job.Job, string]
	filter string

	nextDue    []service.Summary
	pools      []service.PoolView
	latestRuns []*job.Run
	timeline   timeline
	tail       service.OutputChunk
	preview    runView
}

func newOverview(parent host) *overview {
	jobs := list[*job.Job, string]{rowKey: func(j *job.Job) string { return j.Spec.Name }}
	return &overview{host: parent, jobs: jobs, preview: runView{host: parent}}
}

func (o *overview) isLarge() bool {
	return o.state().columns >= minLargeWidth && o.state().rows >= minLargeHeight
}

func (o *overview) snapshotRequest() service.SnapshotRequest {
	request := service.SnapshotRequest{
		Jobs:    service.JobWindow{Cursor: o.jobs.cursor, Radius: o.state().windowRadius(), Contains: o.filter},
		Runs:    service.RunWindow{Radius: max(o.state().rows, zoomSampleSize)},
		NextDue: o.state().rows / 2, Pools: true,
	}
	if o.isLarge() {
		request.Timeline, request.Tail = o.state().timelineRange(), o.showsOutput()
	}
	return request
}

func (o *overview) applySnapshot(request service.SnapshotRequest, snap *service.Snapshot) tea.Cmd {
	o.jobs.applyWindow(snap.Jobs, request.Jobs.Cursor)
	o.jobs.pinSelection()
	o.nextDue, o.pools, o.latestRuns, o.tail = snap.NextDue, snap.Pools, snap.Runs.Rows, snap.Tail
	o.timeline = newTimeline(snap, "")
	return nil
}

func (o *overview) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	moved := o.jobs.handleKey(o.state().keys, msg)
	o.jobs.pinSelection()
	if o.jobs.jumpPending {
		o.invalidate()
	}
	return moved, nil
}

func (o *overview) filterText() string { return o.filter }

func (o *overview) setFilter(filter string) {
	o.filter = filter
	if filter != "" {
		o.jobs.jumpTo(service.Cursor[string]{})
	}
	o.invalidate()
}

func (o *overview) selectJob(name string) {
	if !containsFold(name, o.filter) {
		o.filter = ""
	}
	o.jobs.jumpTo(service.Cursor[string]{Key: name})
	o.jobs.offset = o.jobs.pageHeight
	o.invalidate()
}

func containsFold(s, substring string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(substring))
}

func (o *overview) selection() (string, *job.Run) {
	if j, ok := o.jobs.current(); ok {
		return j.Spec.Name, nil
	}
	return "", nil
}

func (o *overview) keyHints() []key.Binding {
	k := o.state().keys
	pause := withHelp(k.pause, "pause")
	switch j, ok := o.jobs.current(); {
	case !ok && o.filter != "":
		return []key.Binding{withHelp(k.back, "clear the filter"), k.add}
	case !ok:
		return []key.Binding{withHelp(k.add, "new job")}
	case j.Phase(o.state().now) == job.Paused:
		pause = withHelp(k.pause, "resume")
	}
	return []key.Binding{k.add, k.edit, k.trigger, pause, k.logs, k.why, k.filter, withHelp(k.open, "history"), k.kill, k.remove, k.nextScreen}
}

func (o *overview) draw(a area) {
	if o.state().snapshot.Counts.Jobs == 0 {
		drawWelcome(a.drawFocusedPanel("Jobs"))
		return
	}
	if o.isLarge() {
		var bottom area
		a, bottom = a.splitY(a.h - clamp(len(o.timeline.lanes)+3, 6, a.h*2/5))
		content := bottom.drawPanel(plain.span("Timeline"), o.state().zoomLabel(o.timeline.cutoff)...)
		o.state().drawTimeline(content, o.timeline.fitHeight(content.h), compactLayout)
	}
	if a.w >= minSidebarWidth && a.h >= minSidebarHeight {
		var side area
		a, side = a.splitX(a.w - clamp(a.w/3, 32, 58))
		o.drawSidebar(side)
	}
	if j, ok := o.jobs.current(); ok && a.h >= minDetailHeight {
		var detail area
		detailHeight := 6 + boolToInt(o.isLarge())
		a, detail = a.splitY(clamp(o.state().snapshot.Counts.Jobs+3, a.h/2, a.h-detailHeight))
		o.drawDetail(detail, j)
	}
	content := a.drawFocusedPanel("Jobs", joinSpans(filterLabel(o.filter), muted.span(o.positionLabel()))...)
	if len(o.jobs.Rows) == 0 {
		content.drawCentered(line{muted.spanf("No job matches %q.", o.filter)})
	}
	o.jobs.draw(content, o.jobColumns(content.w)...)
}

// positionLabel returns the index of the selection if the window determines it, or otherwise the job count.
func (o *overview) positionLabel() string {
	total := o.state().snapshot.Counts.Jobs
	switch {
	case o.filter != "" && (o.jobs.HasPrevious || o.jobs.HasNext):
		return ""
	case o.filter != "":
		return fmt.Sprintf("%d of %d", len(o.jobs.Rows), total)
	case !o.jobs.HasPrevious:
		return fmt.Sprintf("%d/%d", o.jobs.CursorIndex+1, total)
	case !o.jobs.HasNext:
		return fmt.Sprintf("%d/%d", total-len(o.jobs.Rows)+o.jobs.CursorIndex+1, total)
	}
	return text.Plural(total, "job")
}

func drawWelcome(a area) {
	a.drawCentered([]line{
		{bold.span("No jobs yet.")},
		{plain.span("Press "), (accent | bold).span("n"), plain.span(" to add one.")},
		nil,
		{muted.span("Or, in a shell:")},
		{accent.span("  sched add hello --every 10s -- date")},
		{accent.span("  sched add backup '30 2 * * *' -- ./backup.sh")},
		{accent.span("  crontab -l | sched import -")},
	}...)
}

func (o *overview) jobColumns(width int) []column[*job.Job] {
	sparklineWidth := clamp(width/6, 6, 16)
	return []column[*job.Job]{
		{title: "  JOB", minWidth: 16, maxWidth: 34, cell: func(j *job.Job) line { return line{o.stateSymbol(j), plain.span(" " + j.Spec.Name)} }},
		{title: "SCHEDULE", minWidth: 14, maxWidth: 26, dropPriority: 3, cell: func(j *job.Job) line { return line{muted.span(j.Spec.ScheduleText())} }},
		{title: "NEXT", minWidth: 9, fixed: true, cell: func(j *job.Job) line { return line{o.nextFireLabel(j)} }},
		{title: "LAST", minWidth: 10, fixed: true, dropPriority: 1, cell: o.lastRunLabel},
		{title: "RECENT", minWidth: sparklineWidth, fixed: true, dropPriority: 2,
			cell: func(j *job.Job) line { return sparkline(j.State.Recent, sparklineWidth) }},
		{title: "POOL", minWidth: 8, maxWidth: 14, dropPriority: 4, cell: func(j *job.Job) line { return line{muted.span(j.Spec.Pool)} }},
		{title: "GROUP", minWidth: 8, maxWidth: 14, dropPriority: 5, cell: func(j *job.Job) line { return line{muted.span(j.Spec.Group)} }},
		{title: "COMMAND", minWidth: 16, dropPriority: 6, cell: func(j *job.Job) line { return line{muted.span(j.Spec.Command.String())} }},
	}
}

// findLiveRun returns a live run of j with the given status, or nil.
func (o *overview) findLiveRun(j *job.Job, status job.Status) *job.Run {
	for _, run := range j.Live {
		if run.Status == status && !run.Reserved(o.state().now.Add(time.Second)) {
			return run
		}
	}
	return nil
}

func (o *overview) stateSymbol(j *job.Job) span {
	switch {
	case j.Stuck():
		return (danger | bold).span(present.Stuck.Symbol)
	case o.findLiveRun(j, job.Running) != nil:
		return statusSymbol(job.Running)
	case o.findLiveRun(j, job.Queued) != nil:
		return statusSymbol(job.Queued)
	case j.Phase(o.state().now) == job.Paused:
		return labelStyle(present.Paused).span(present.Paused.Symbol)
	}
	return plain.span(" ")
}

func (o *overview) nextFireLabel(j *job.Job) span {
	switch phase, trigger := j.Phase(o.state().now), j.Spec.Trigger(); {
	case phase == job.Paused:
		return labelStyle(present.Paused).span(present.Paused.Word)
	case phase == job.Done:
		return labelStyle(present.Done).span(present.Done.Word)
	case j.State.NextStartAt != 0:
		return o.state().countdown(j.State.NextStartAt)
	case trigger == job.OnSuccess:
		return muted.span("↳ " + j.Spec.After)
	case trigger == job.OnReboot:
		return muted.span("at boot")
	case trigger == job.OnFixedDelay:
		return muted.span("after run")
	}
	return muted.span("none")
}

func (o *overview) lastRunLabel(j *job.Job) line {
	last := j.State.Last
	switch {
	case j.Stuck():
		return line{labelSpan(present.Stuck)}
	case last == nil:
		return line{muted.span("–")}
	case last.Status == job.OK:
		return line{statusLabel(job.OK), plain.span(" "), o.state().outcomeLabel(last)}
	}
	return line{statusSymbol(last.Status), plain.span(" "), o.state().outcomeLabel(last)}
}
