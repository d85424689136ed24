package tui

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

// session drives a model as Bubble Tea does. Timers fire only in fireTimers.
type session struct {
	*model
	testing.TB
	fixture    *fixture
	results    chan tea.Msg
	timers     []tea.Msg
	quit       bool
	startCount atomic.Int32
}

func (h *fixture) openDashboard(columns, rows int) *session {
	s := h.startDashboard(columns, rows)
	s.waitUntilIdle()
	return s
}

func (h *fixture) startDashboard(columns, rows int) *session {
	s := &session{TB: h.TB, fixture: h, results: make(chan tea.Msg)}
	defaults := job.NewSpec("")
	defaults.TZ, defaults.Dir = "Europe/Berlin", "/"
	start := func(context.Context) error {
		s.startCount.Add(1)
		return nil
	}
	s.model = newModel(h.Context(), Config{Conn: h, Now: h.now, DefaultSpec: defaults, Start: start, Autostart: start})
	s.after = func(delay time.Duration, msg tea.Msg) tea.Cmd {
		if delay == 0 {
			return func() tea.Msg { return msg }
		}
		s.timers = append(s.timers, msg)
		return nil
	}
	s.send(tea.WindowSizeMsg{Width: columns, Height: rows})
	return s
}

func (s *session) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.QuitMsg:
		s.quit = true
	case tea.BatchMsg:
		for _, cmd := range msg {
			s.runCommand(cmd)
		}
	default:
		_, cmd := s.Update(msg)
		s.View()
		s.runCommand(cmd)
	}
}

func (s *session) runCommand(cmd tea.Cmd) {
	if cmd != nil {
		go func() {
			select {
			case s.results <- cmd():
			case <-s.ctx.Done():
			}
		}()
	}
}

// processUntil handles the results of commands until condition is true.
func (s *session) processUntil(description string, condition func() bool) {
	s.Helper()
	for deadline := time.After(wait.Timeout); !condition(); {
		select {
		case msg := <-s.results:
			s.send(msg)
		case <-deadline:
			s.Fatalf("timed out waiting for %s:\n%s", description, s.screen())
		}
	}
}

// runViews returns the run views of all open screens.
func (s *session) runViews() (views []*runView) {
	for _, open := range slices.Concat(s.tabs[:], s.stack) {
		switch open := open.(type) {
		case *overview:
			views = append(views, &open.preview)
		case *history:
			views = append(views, &open.preview)
		case *logs:
			views = append(views, &open.runView)
		}
	}
	return views
}

// waitUntilIdle waits until all input is handled and all data has arrived.
func (s *session) waitUntilIdle() {
	s.Helper()
	s.processUntil("an idle model", func() bool {
		if g, ok := s.currentScreen().(*agenda); ok && g.throttle.inFlight {
			return false
		}
		isLoading := func(r *runView) bool { return r.run != nil && !r.complete && r.err == nil }
		return s.isCurrent() && !s.throttle.inFlight && len(s.bufferedInput) == 0 && !slices.ContainsFunc(s.runViews(), isLoading)
	})
}

func (s *session) fireTimers() {
	due := s.timers
	s.timers = nil
	for _, msg := range due {
		s.send(msg)
	}
}

// refresh simulates the notification of an external commit.
func (s *session) refresh() {
	s.Helper()
	s.updateClock()
	s.markStale()
	s.fireTimers()
	s.waitUntilIdle()
}

func parseKeys(words ...string) (keys []tea.KeyPressMsg) {
	named := map[string]tea.KeyPressMsg{
		"<enter>": {Code: tea.KeyEnter}, "<esc>": {Code: tea.KeyEscape}, "<tab>": {Code: tea.KeyTab},
		"<up>": {Code: tea.KeyUp}, "<left>": {Code: tea.KeyLeft}, "<right>": {Code: tea.KeyRight},
		"<pgdn>": {Code: tea.KeyPgDown}, "<pgup>": {Code: tea.KeyPgUp}, "<backspace>": {Code: tea.KeyBackspace},
		"<ctrl+r>": {Code: 'r', Mod: tea.ModCtrl}, "<ctrl+u>": {Code: 'u', Mod: tea.ModCtrl}, "<ctrl+c>": {Code: 'c', Mod: tea.ModCtrl},
	}
	for _, word := range words {
		if keyMsg, ok := named[word]; ok {
			keys = append(keys, keyMsg)
			continue
		}
		for _, r := range word {
			keys = append(keys, tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return keys
}

// press sends all keys before handling any command result, and then waits until the model is idle.
func (s *session) press(words ...string) *session {
	s.Helper()
	for _, key := range parseKeys(words...) {
		s.send(key)
	}
	s.waitUntilIdle()
	return s
}

func (s *session) screen() string {
	rows := strings.Split(ansi.Strip(s.View().Content), "\n")
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.Join(rows, "\n") + "\n"
}

func (s *session) assertContains(texts ...string) {
	s.Helper()
	for _, text := range texts {
		if !strings.Contains(s.screen(), text) {
			s.Fatalf("the screen does not contain %q:\n%s", text, s.screen())
		}
	}
}

func (s *session) assertNotContains(texts ...string) {
	s.Helper()
	for _, text := range texts {
		if strings.Contains(s.screen(), text) {
			s.Fatalf("the screen has %q:\n%s", text, s.screen())
		}
	}
}

func (s *session) waitForText(text string) {
	s.Helper()
	s.processUntil(text, func() bool { return strings.Contains(s.screen(), text) })
}

// waitForOutput is waitForText that also fires the timers between output chunks.
func (s *session) waitForOutput(text string) {
	s.Helper()
	s.processUntil(text, func() bool {
		s.fireTimers()
		return strings.Contains(s.screen(), text)
	})
}

func (s *session) assertSelected(name string) {
	s.Helper()
	if got, _ := s.currentScreen().selection(); got != name {
		s.Fatalf("%q is selected, expected %q:\n%s", got, name, s.screen())
	}
}

// assertFrameSize checks that the frame is exactly as large as the terminal.
func (s *session) assertFrameSize() {
	s.Helper()
	rows := strings.Split(s.View().Content, "\n")
	if len(rows) != s.rows {
		s.Fatalf("%d rows at %dx%d:\n%s", len(rows), s.columns, s.rows, s.screen())
	}
	for y, row := range rows {
		if width := s.method.StringWidth(row); width != s.columns {
			s.Fatalf("row %d is %d wide at %dx%d:\n%s", y, width, s.columns, s.rows, s.screen())
		}
	}
}

func (s *session) assertGolden(name string) {
	s.Helper()
	s.assertFrameSize()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(s.screen()), 0o644); err != nil {
			s.Fatal(err)
		}
	}
	if expected, err := os.ReadFile(path); err != nil || string(expected) != s.screen() {
		s.Errorf("%s differs (%v); if that is intended, run: go test ./tui -update\ngot:\n%s\nexpected:\n%s", path, err, s.screen(), expected)
	}
}
