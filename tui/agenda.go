package tui

import (
	"strconv"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

const (
	agendaDays      = 7
	slotsPerHour    = 4
	agendaFireLimit = 300
	// agendaCooldownFactor is the ratio of cooldown to fetch duration. A fetch reads every job.
	agendaCooldownFactor = 20
)

// agenda is the screen with the next fires and the heat maps.
type agenda struct {
	host
	fires    list[service.AgendaEntry, string]
	throttle refreshThrottle
	// query is the current query, requested the last one sent, and displayed the one whose result is on screen.
	query, requested, displayed agendaQuery
	fireCounts                  []int
	err                         error
}

type agendaQuery struct {
	// today is midnight of the first day of the heat map.
	today job.Instant
	// hour is the start of the list in wall-clock hours after today. Zero means now.
	hour   int
	filter string
}

func newAgenda(parent host) *agenda {
	return &agenda{host: parent, fires: list[service.AgendaEntry, string]{rowKey: func(f service.AgendaEntry) string {
		// The key of an aggregated row must not change when its first fire passes.
		if f.Count > 1 {
			f.Due = -f.Until
		}
		return f.Job + " " + strconv.FormatInt(int64(f.Due), 10)
	}}}
}

// slotBoundaries returns the start of each wall-clock quarter hour of the week from today, and the week's end.
func slotBoundaries(today time.Time) []job.Instant {
	year, month, day := today.Date()
	edges := make([]job.Instant, agendaDays*24*slotsPerHour+1)
	for slot := range edges {
		wallTime := time.Date(year, month, day, 0, slot*60/slotsPerHour, 0, 0, time.UTC)
		// This cannot fail. A slot in a DST gap is empty, and a repeated hour includes both occurrences.
		edges[slot], _ = job.ParseTime(wallTime.Format(time.DateTime), today, job.Future)
	}
	return edges
}

func (g *agenda) fetch() tea.Cmd {
	g.query.today, _ = job.ParseTime("today", g.state().localTime(), job.Future)
	if g.query != g.requested {
		g.throttle.urgent = true
	}
	if !g.throttle.begin() {
		return nil
	}
	g.requested = g.query
	query, state := g.query, g.state()
	return func() tea.Msg {
		startedAt := state.Now()
		edges := slotBoundaries(query.today.In(state.zone))
		plan, err := service.PlanAgenda.Call(state.ctx, state.Conn, service.AgendaRequest{
			Edges: edges, From: edges[query.hour*slotsPerHour], Limit: agendaFireLimit, Contains: query.filter,
		})
		elapsed := state.Now().Sub(startedAt)
		return updateMsg(func() tea.Cmd {
			g.err = err
			if err == nil {
				g.applyResult(query, plan)
			}
			return g.throttle.end(state, agendaCooldownFactor*max(0, elapsed-minCooldown/4))
		})
	}
}

func (g *agenda) applyResult(query agendaQuery, plan service.Agenda) {
	if query != g.displayed {
		g.fires.CursorIndex, g.fires.cursor = 0, service.Cursor[string]{}
	}
	if g.fires.isFollowing() {
		g.fires.CursorIndex = 0
	}
	g.displayed, g.fireCounts = query, plan.Load
	g.fires.setRows(plan.Fires)
}

func (g *agenda) snapshotRequest() service.SnapshotRequest { return service.SnapshotRequest{} }

func (g *agenda) applySnapshot(service.SnapshotRequest, *service.Snapshot) tea.Cmd { return nil }

// cursorHour returns the selected hour of the heat map.
func (g *agenda) cursorHour() int { return max(g.query.hour, g.state().localTime().Hour()) }

func (g *agenda) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	hour := g.cursorHour()
	switch k := g.state().keys; {
	case key.Matches(msg, k.left):
		hour--
	case key.Matches(msg, k.right):
		hour++
	case key.Matches(msg, k.earlier):
		hour -= 24
	case key.Matches(msg, k.later):
		hour += 24
	case key.Matches(msg, k.back) && g.query.hour != 0:
		hour = 0
	default:
		return g.fires.handleKey(k, msg), nil
	}
	g.query.hour = min(hour, agendaDays*24-1)
	if hour <= g.state().localTime().Hour() {
		g.query.hour = 0
	}
	return true, nil
}

func (g *agenda) filterText() string { return g.query.filter }

func (g *agenda) setFilter(filter string) { g.query.filter = filter }

func (g *agenda) selection() (string, *job.Run) {
	if fire, ok := g.fires.current(); ok && g.displayed == g.query {
		return fire.Job, nil
	}
	return "", nil
}

func (g *agenda) keyHints() []key.Binding {
	k := g.state().keys
	return []key.Binding{k.hour, k.day, k.filter, k.edit, k.trigger, withHelp(k.open, "history"), k.logs, k.pause, k.nextScreen}
}

func (g *agenda) draw(a area) {
	if heatWidth := heatMapWidth(a.w); heatWidth > 0 && a.h >= 18 {
		var heat area
		a, heat = a.splitX(a.w - heatWidth)
		g.drawHeatMaps(heat)
	}
	from := spanIf(g.query.hour != 0, warn.span("from "+g.formatHour(g.query.hour)))
	progress := spanIf(g.fireCounts != nil && g.displayed != g.query, muted.span("counting…"))
	content := a.drawFocusedPanel("Next fires", joinSpans(filterLabel(g.query.filter), from, progress)...)
	switch {
	case g.err != nil:
		content.drawParagraph(0, danger.span("✗ "+g.err.Error()))
	case g.fireCounts == nil:
		content.drawCentered(line{muted.span("Counting…")})
	case len(g.fires.Rows) == 0:
		content.drawCentered(line{muted.span("Nothing is due.")})
	default:
		g.fires.draw(content, g.fireColumns()...)
	}
}

func (g *agenda) fireColumns() []column[service.AgendaEntry] {
	type fire = service.AgendaEntry
	return []column[fire]{
		{title: "DUE", minWidth: 9, cell: func(f fire) line { return line{muted.span(g.state().formatShortTime(f.Due))} }},
		{title: "JOB", minWidth: 12, maxWidth: 32, cell: func(f fire) line { return line{plain.span(f.Job)} }},
		{title: "REPEATS", minWidth: 14, alignRight: true, dropPriority: 2, cell: func(f fire) line {
			return line{spanIf(f.Count > 1, muted.spanf("×%s to %s", formatCount(f.Count), f.Until.In(g.state().zone).Format("15:04")))}
		}},
		{title: "NEXT", minWidth: 9, fixed: true, dropPriority: 3, cell: func(f fire) line { return line{g.state().countdown(f.Due)} }},
		{title: "SCHEDULE", minWidth: 14, maxWidth: 30, dropPriority: 4, cell: func(f fire) line { return line{muted.span(f.Schedule)} }},
		{title: "POOL", minWidth: 8, dropPriority: 5, cell: func(f fire) line { return line{muted.span(f.Pool)} }},
	}
}
