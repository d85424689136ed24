package tui

import (
	"slices"
	"strconv"
	"time"

	"charm.land/bubbles/v2/key"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

const (
	overviewTab = iota
	workersTab
	agendaTab
	historyTab
)

var tabNames = [...]string{overviewTab: "Overview", workersTab: "Workers", agendaTab: "Agenda", historyTab: "History"}

// toast is a temporary message that replaces the footer.
type toast struct {
	line      line
	expiresAt job.Instant
}

func (m *model) showToast(spans ...span) {
	if spans[0].text != "" {
		m.toast = toast{spans, m.now.Add(5 * time.Second)}
	}
}

func (m *model) draw(a area) {
	header, rest := a.splitY(1)
	body, footer := rest.splitY(rest.h - 1)
	m.drawHeader(header)
	if m.snapshot == nil && m.fetchErr != nil {
		body.drawBorder(danger, danger.span("✗ Cannot read the jobs"), muted.span("retrying")).drawParagraph(0, plain.span(m.fetchErr.Error()))
	} else if bannerText := m.warningBanner(); bannerText.text != "" && body.h > 1 {
		var banner area
		banner, body = body.splitY(clamp(len(a.wrap(bannerText.text, a.w-2)), 1, min(body.h/8, 3)))
		bannerText.style |= tinted | bold
		banner.fill(bannerText.style.span(" "))
		banner.inset(1, 0).drawParagraph(0, bannerText)
	}
	if m.snapshot != nil {
		m.currentScreen().draw(body)
	}
	m.drawFooter(footer.inset(1, 0))
	if m.dialog != nil {
		m.dialog.draw(a)
	}
}

func (m *model) drawHeader(a area) {
	title := (accent | inverse | bold).span(" sched ")
	var tabs line
	for i, name := range tabNames {
		number := " " + strconv.Itoa(i+1) + " "
		if i == m.tabIndex {
			tabs = append(tabs, plain.span(" "), (accent | selected).span(number), (accent | selected | bold).span(name+" "))
		} else {
			tabs = append(tabs, plain.span(" "), muted.span(number), plain.span(name+" "))
		}
	}
	if a.width(tabs...)+len(title.text) > a.w {
		tabs = tabs[3*m.tabIndex:][:3]
	}
	_, a = a.splitX(a.drawText(0, 0, append(line{title}, tabs...)...) + 1)

	state, detail := m.runnerState()
	now := m.localTime().Format(time.TimeOnly)
	for _, status := range []line{
		append(joinSpans(state, detail), plain.span("  "+now), muted.span(m.localTime().Format(" MST "))),
		{state, plain.span("  " + now + " ")},
		{state, plain.span(" ")},
	} {
		if a.width(status...) <= a.w {
			a.drawTextRight(0, status...)
			return
		}
	}
}

func (m *model) runnerState() (state, detail span) {
	switch {
	case m.fetchErr != nil:
		return danger.span("✗ offline"), detail
	case m.snapshot == nil:
		return muted.span("connecting"), detail
	}
	detail = muted.span(text.Plural(m.snapshot.Counts.Jobs, "job") + " · " + text.Plural(m.snapshot.Counts.Runs, "run") + " kept")
	switch runner := m.snapshot.Runner; {
	case m.isRunnerDown():
		return warn.span("○ stopped"), detail
	case m.snapshot.Shared:
		return success.span("● " + text.Plural(m.liveNodeCount(), "node")), detail
	case runner.Node.Draining:
		return warn.span("◐ stopping"), detail
	}
	return success.span("● running"), detail
}

// warningBanner returns why jobs do not fire or the data is stale, or an empty span.
func (m *model) warningBanner() span {
	switch {
	case m.fetchErr != nil:
		return danger.spanf("Not up to date, retrying: %v", m.fetchErr)
	case m.snapshot == nil:
		return span{}
	case m.isRunnerDown():
		return warn.span("The runner is not running: nothing fires. Showing stored data. S starts it.")
	case m.snapshot.Runner != nil && m.snapshot.Runner.StartError != "":
		return danger.span("No run can start: " + m.snapshot.Runner.StartError)
	}
	return span{}
}

func (m *model) drawFooter(a area) {
	_, inForm := m.currentScreen().(*form)
	switch {
	case m.actionCount > 0 && m.now.Sub(m.actionStartedAt) > time.Second:
		a.drawText(0, 0, warn.span("Waiting for a response; keys are buffered.  "), (accent | bold).span("Ctrl+C"), muted.span(" quit"))
	case m.prompt != nil:
		if a.w > 50 {
			a, _ = a.splitX(a.drawTextRight(0, hintLine(withHelp(m.keys.open, "keep"), withHelp(m.keys.back, "clear"))...) - 1)
		}
		_, field := a.splitX(a.drawText(0, 0, (accent | bold).span("/")))
		m.prompt.draw(field)
	case inForm:
		drawHints(a, m.currentScreen().keyHints())
	case m.toast.expiresAt > m.now:
		if rest := hintLine(m.keys.help, m.keys.quit); a.drawText(0, 0, m.toast.line...)+2+a.width(rest...) <= a.w {
			a.drawTextRight(0, rest...)
		}
	default:
		a, _ = a.splitX(a.drawTextRight(0, hintLine(m.keys.help, m.keys.quit)...) - 2)
		drawHints(a, m.currentScreen().keyHints())
	}
}

// drawHints draws as many of keys as fit without truncation.
func drawHints(a area, keys []key.Binding) {
	for len(keys) > 0 && a.width(hintLine(keys...)...) > a.w {
		keys = keys[:len(keys)-1]
	}
	a.drawText(0, 0, hintLine(keys...)...)
}

func hintLine(keys ...key.Binding) (l line) {
	for _, binding := range keys {
		l = append(l, plain.span("  "), (accent | bold).span(binding.Help().Key), muted.span(" "+binding.Help().Desc))
	}
	return slices.Delete(l, 0, min(1, len(l)))
}

func filterLabel(filter string) span { return spanIf(filter != "", (warn | bold).span("/"+filter)) }
