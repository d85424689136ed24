package tui

import (
	"context"
	"image/color"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/job"
)

// updateMsg is a message that Update handles by calling it.
type updateMsg func() tea.Cmd

// noRedrawMsg is an updateMsg that does not change the frame.
type noRedrawMsg func() tea.Cmd

// model is the root tea.Model. It owns the screens and all state that they share.
type model struct {
	sharedState
	syncState
	widthMeasurer

	theme      *theme
	profile    colorprofile.Profile
	background color.Color
	// frame caches the last rendered frame. It is "" after a change.
	frame string

	tabs     [4]screen
	tabIndex int
	// stack holds the screens opened on top of the current tab.
	stack  []screen
	dialog *dialog
	prompt *input
	toast  toast
	// deletedJobs is the undo stack of job names.
	deletedJobs []string
	// cancelledForm is the last form that was cancelled with unsaved changes.
	cancelledForm *form
}

func newModel(ctx context.Context, config Config) *model {
	m := &model{Config: config, ctx: ctx, keys: newKeyMap(), theme: newTerminalTheme(), after: deliverAfter}
	m.tabs = [...]screen{newOverview(m), newWorkers(m), newAgenda(m), newHistory(m, nil)}
	m.updateClock()
	m.showToast(accent.span(config.Greeting))
	m.invalidate()
	return m
}

func deliverAfter(wait time.Duration, msg tea.Msg) tea.Cmd {
	return tea.Tick(wait, func(time.Time) tea.Msg { return msg })
}

func (m *model) updateClock() {
	now := m.Now()
	m.clock = clock{job.InstantOf(now.Truncate(time.Second)), now.Location()}
}

func (m *model) currentScreen() screen {
	if len(m.stack) > 0 {
		return m.stack[len(m.stack)-1]
	}
	return m.tabs[m.tabIndex]
}

func (m *model) pushScreen(s screen) {
	m.stack = append(m.stack, s)
	m.invalidate()
}

func (m *model) popScreen() {
	switch s := m.currentScreen().(type) {
	case *logs:
		s.load(nil)
	case previewer:
		s.updatePreview(false)
	}
	m.stack = m.stack[:len(m.stack)-1]
	m.invalidate()
}

func (m *model) showTab(tab int) {
	for len(m.stack) > 0 {
		m.popScreen()
	}
	m.tabIndex = (tab + len(m.tabs)) % len(m.tabs)
	m.invalidate()
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd {
	quitOnCancel := func() tea.Msg {
		<-m.ctx.Done()
		return tea.Quit()
	}
	return tea.Batch(tea.RequestBackgroundColor, quitOnCancel, m.watchCommits(0), m.scheduleTick())
}

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case noRedrawMsg:
		return m, tea.Batch(msg(), m.fetch())
	case updateMsg:
		cmd = msg()
	case tea.KeyPressMsg, tea.PasteMsg:
		cmd = m.receiveInput(msg)
	case tea.WindowSizeMsg:
		m.columns, m.rows = msg.Width, msg.Height
	case tea.ColorProfileMsg:
		m.profile = msg.Profile
		m.chooseTheme()
	case tea.BackgroundColorMsg:
		m.background = msg.Color
		m.chooseTheme()
	case tea.ModeReportMsg:
		// Bubble Tea enables this mode if the terminal supports it, and then measures by grapheme cluster.
		if msg.Mode == ansi.ModeUnicodeCore && !msg.Value.IsNotRecognized() && !msg.Value.IsPermanentlyReset() {
			m.method = ansi.GraphemeWidth
		}
	}
	m.frame = ""
	return m, tea.Batch(cmd, m.replayInput(), m.updatePreviews(), m.fetch())
}

func (m *model) updatePreviews() tea.Cmd {
	var cmds []tea.Cmd
	for _, s := range slices.Concat(m.tabs[:], m.stack) {
		if p, ok := s.(previewer); ok {
			cmds = append(cmds, p.updatePreview(s == m.currentScreen()))
		}
	}
	return tea.Batch(cmds...)
}

func (m *model) chooseTheme() {
	if m.background != nil && m.profile >= colorprofile.ANSI256 {
		m.theme = newBackgroundTheme(m.background, tea.BackgroundColorMsg{Color: m.background}.IsDark())
	}
}

// View implements tea.Model.
func (m *model) View() tea.View {
	if m.frame == "" {
		canvas := newCanvas(m.columns, m.rows, m.widthMeasurer)
		m.draw(canvas)
		m.frame = canvas.render(m.theme)
	}
	return tea.View{Content: m.frame, AltScreen: true}
}
