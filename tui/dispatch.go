package tui

import (
	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

// receiveInput handles or buffers a key press or a paste.
func (m *model) receiveInput(msg tea.Msg) tea.Cmd {
	keyMsg, _ := msg.(tea.KeyPressMsg)
	switch {
	case key.Matches(keyMsg, m.keys.interrupt):
		return tea.Quit
	case key.Matches(keyMsg, m.keys.suspend):
		return tea.Suspend
	case len(m.bufferedInput) > 0 || !m.canHandle(keyMsg):
		m.bufferedInput = append(m.bufferedInput, msg)
		return nil
	}
	return m.handleInput(msg)
}

// canHandle reports whether the screen is current, or keyMsg does not depend on the displayed data.
func (m *model) canHandle(keyMsg tea.KeyPressMsg) bool {
	_, inForm := m.currentScreen().(*form)
	k := m.keys
	return m.isCurrent() || m.actionCount == 0 &&
		(inForm || m.prompt != nil || m.dialog != nil || key.Matches(keyMsg, k.quit, k.help, k.screen, k.nextScreen, k.previousScreen))
}

// replayInput handles buffered input up to the first key that must still wait.
func (m *model) replayInput() tea.Cmd {
	var cmds []tea.Cmd
	for len(m.bufferedInput) > 0 {
		msg := m.bufferedInput[0]
		if keyMsg, _ := msg.(tea.KeyPressMsg); !m.canHandle(keyMsg) {
			break
		}
		m.bufferedInput = m.bufferedInput[1:]
		cmds = append(cmds, m.handleInput(msg))
	}
	return tea.Batch(cmds...)
}

func (m *model) handleInput(msg tea.Msg) tea.Cmd {
	keyMsg, isKey := msg.(tea.KeyPressMsg)
	form, inForm := m.currentScreen().(*form)
	switch {
	case m.dialog != nil && isKey:
		closed, cmd := m.dialog.handleKey(m.keys, keyMsg)
		if closed {
			m.dialog = nil
		}
		return cmd
	case m.dialog != nil:
		return nil
	case m.prompt != nil:
		return m.editPrompt(msg)
	case !isKey && inForm:
		form.editField(msg)
	}
	if !isKey {
		return nil
	}
	m.toast = toast{}
	if handled, cmd := m.currentScreen().handleKey(keyMsg); handled {
		return cmd
	}
	return m.handleGlobalKey(keyMsg)
}

func (m *model) editPrompt(msg tea.Msg) tea.Cmd {
	target := m.currentScreen().(filterable)
	switch keyMsg, _ := msg.(tea.KeyPressMsg); {
	case key.Matches(keyMsg, m.keys.open), keyMsg.Code == tea.KeyDown, keyMsg.Code == tea.KeyUp:
		m.prompt = nil
	case key.Matches(keyMsg, m.keys.back):
		m.prompt = nil
		target.setFilter("")
	case m.prompt.edit(msg):
		target.setFilter(m.prompt.value())
	}
	return nil
}

func (m *model) handleGlobalKey(keyMsg tea.KeyPressMsg) tea.Cmd {
	target, isFilterable := m.currentScreen().(filterable)
	hasTimeline := m.currentScreen() == m.tabs[overviewTab] || m.currentScreen() == m.tabs[workersTab]
	switch k := m.keys; {
	case key.Matches(keyMsg, k.quit):
		return tea.Quit
	case key.Matches(keyMsg, k.help):
		m.dialog = &dialog{title: accent.span("Keys"), sections: k.helpSections()}
	case key.Matches(keyMsg, k.screen):
		m.showTab(int(keyMsg.String()[0] - '1'))
	case key.Matches(keyMsg, k.nextScreen):
		m.showTab(m.tabIndex + 1)
	case key.Matches(keyMsg, k.previousScreen):
		m.showTab(m.tabIndex - 1)
	case key.Matches(keyMsg, k.filter) && isFilterable:
		m.prompt = &input{}
		target.setFilter("")
	case key.Matches(keyMsg, k.back) && isFilterable && target.filterText() != "":
		target.setFilter("")
	case key.Matches(keyMsg, k.back) && len(m.stack) > 0:
		m.popScreen()
	case key.Matches(keyMsg, k.back):
		m.showTab(overviewTab)
	case key.Matches(keyMsg, k.zoomIn) && hasTimeline:
		m.changeZoom(-1)
	case key.Matches(keyMsg, k.zoomOut) && hasTimeline:
		m.changeZoom(1)
	case key.Matches(keyMsg, k.add):
		return m.openForm("")
	case key.Matches(keyMsg, k.reopen) && m.cancelledForm != nil:
		m.pushScreen(m.cancelledForm)
	case key.Matches(keyMsg, k.undo):
		return m.undoRemove()
	case key.Matches(keyMsg, k.start):
		return m.startRunner()
	case key.Matches(keyMsg, k.edit, k.trigger, k.pause, k.logs, k.why, k.kill, k.remove, k.open):
		return m.handleJobKey(keyMsg)
	}
	return nil
}

func (m *model) handleJobKey(keyMsg tea.KeyPressMsg) tea.Cmd {
	name, run := m.currentScreen().selection()
	switch k := m.keys; {
	case name == "":
		m.showToast(muted.span("No job is selected."))
	case key.Matches(keyMsg, k.edit):
		return m.openForm(name)
	case key.Matches(keyMsg, k.trigger):
		return m.triggerJob(name)
	case key.Matches(keyMsg, k.pause):
		return m.togglePause(name)
	case key.Matches(keyMsg, k.why):
		return m.explainRun(name, run)
	case key.Matches(keyMsg, k.kill):
		m.dialog = newConfirmDialog("Kill "+name+"?",
			"Its running runs get TERM, then KILL, and its waiting runs are dropped. It still fires as scheduled.",
			func() tea.Cmd { return m.killJob(name) })
	case key.Matches(keyMsg, k.remove):
		m.dialog = newConfirmDialog("Delete "+name+"?",
			"A running run is left to finish. u restores the job, and so does 'sched restore' for 30 days.",
			func() tea.Cmd { return m.removeJob(name) })
	case run != nil:
		return m.openRun(run)
	case key.Matches(keyMsg, k.logs):
		return m.openLatestRun(name)
	default:
		return m.openHistory(name)
	}
	return nil
}
