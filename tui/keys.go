package tui

import (
	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

type keyMap struct {
	up, down, pageUp, pageDown, top, bottom, left, right key.Binding
	nextScreen, previousScreen, screen                   key.Binding
	open, back, filter, help, quit, interrupt, suspend   key.Binding

	add, edit, trigger, pause, logs, why, kill, remove, undo, start, yes key.Binding

	zoomIn, zoomOut, hour, earlier, later, day, result key.Binding
	search, nextMatch, previousMatch, follow, otherRun key.Binding
	nextField, previousField, choose, submit, save     key.Binding
	interpretation, cancel, reopen                     key.Binding
}

func newKeyMap() *keyMap {
	bind := func(label, help string, keys ...string) key.Binding {
		return key.NewBinding(key.WithHelp(label, help), key.WithKeys(keys...))
	}
	return &keyMap{
		down:           bind("j k ↓ ↑", "move", "j", "down"),
		up:             bind("", "", "k", "up"),
		pageDown:       bind("PgDn PgUp", "page", "pgdown", "ctrl+f", "ctrl+d", "space"),
		pageUp:         bind("", "", "pgup", "ctrl+b", "ctrl+u"),
		top:            bind("g G", "first, last", "g", "home"),
		bottom:         bind("", "", "G", "end"),
		left:           bind("", "", "left"),
		right:          bind("", "", "right"),
		nextScreen:     bind("Tab 1-4", "switch screen", "tab"),
		previousScreen: bind("", "", "shift+tab"),
		screen:         bind("", "", "1", "2", "3", "4"),
		open:           bind("Enter", "open", "enter"),
		back:           bind("Esc", "back", "esc"),
		filter:         bind("/", "filter", "/"),
		help:           bind("?", "help", "?"),
		quit:           bind("q", "quit", "q"),
		interrupt:      bind("", "", "ctrl+c"),
		suspend:        bind("", "", "ctrl+z"),

		add:     bind("n", "new", "n"),
		edit:    bind("e", "edit", "e"),
		trigger: bind("t", "trigger", "t"),
		pause:   bind("s", "pause/resume", "s"),
		logs:    bind("l", "logs", "l"),
		why:     bind("w", "why", "w"),
		kill:    bind("x", "kill", "x"),
		remove:  bind("d", "delete", "d"),
		undo:    bind("u", "undo delete", "u"),
		start:   bind("S", "start runner", "S"),
		yes:     bind("y", "yes", "y", "Y"),

		zoomIn:  bind("+ -", "zoom", "+", "="),
		zoomOut: bind("", "", "-", "_"),
		hour:    bind("← →", "hour", "left", "right"),
		day:     bind("[ ]", "day", "[", "]"),
		earlier: bind("", "", "["),
		later:   bind("", "", "]"),
		result:  bind("f", "result", "f"),

		search:        bind("/", "search", "/"),
		nextMatch:     bind("n N", "next, previous", "n"),
		previousMatch: bind("", "", "N"),
		follow:        bind("G", "follow", "G", "end"),
		otherRun:      bind("[ ]", "older, newer run", "[", "]"),

		nextField:      bind("Tab ↓ ↑", "field", "tab", "down"),
		previousField:  bind("", "", "shift+tab", "up"),
		choose:         bind("← →", "choose", "left", "right", "space"),
		submit:         bind("Enter", "save", "enter"),
		save:           bind("", "", "ctrl+s"),
		interpretation: bind("Ctrl+R", "pick a dialect", "ctrl+r"),
		cancel:         bind("Esc", "cancel", "esc"),
		reopen:         bind("N", "reopen a cancelled form", "N"),
	}
}

// scrollDelta returns the number of rows that msg moves down, and whether msg is a movement key.
func (k *keyMap) scrollDelta(msg tea.KeyPressMsg, page int) (rows int, isMove bool) {
	const maxDelta = 1 << 30
	for _, move := range []struct {
		key  key.Binding
		rows int
	}{{k.down, 1}, {k.up, -1}, {k.pageDown, page}, {k.pageUp, -page}, {k.bottom, maxDelta}, {k.top, -maxDelta}} {
		if key.Matches(msg, move.key) {
			return move.rows, true
		}
	}
	return 0, false
}

// withHelp returns a copy of binding with the given help text.
func withHelp(binding key.Binding, help string) key.Binding {
	binding.SetHelp(binding.Help().Key, help)
	return binding
}

type helpSection struct {
	title string
	keys  []key.Binding
}

func (k *keyMap) helpSections() []helpSection {
	return []helpSection{
		{"Move", []key.Binding{
			k.down, k.pageDown, k.top, k.nextScreen, withHelp(k.open, "open the job or run"), withHelp(k.back, "back; clear the filter"),
			withHelp(k.filter, "filter by name or group"), withHelp(k.start, "start the runner"), k.quit,
		}},
		{"Screens", []key.Binding{
			withHelp(k.zoomIn, "Workers: zoom"), withHelp(k.hour, "Agenda: hour"), withHelp(k.day, "Agenda: day"), withHelp(k.result, "History: by result"),
		}},
		{"The selected job", []key.Binding{
			withHelp(k.add, "new job"), k.edit, k.reopen, withHelp(k.trigger, "trigger a run now"), withHelp(k.pause, "pause or resume"),
			withHelp(k.logs, "logs of its latest run"), withHelp(k.why, "why it ran, or did not"), withHelp(k.kill, "kill its runs"), k.remove, k.undo,
		}},
		{"Logs", []key.Binding{k.search, withHelp(k.nextMatch, "next, previous match"), withHelp(k.follow, "follow the end"), k.otherRun}},
	}
}
