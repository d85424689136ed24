package tui

import (
	"maps"
	"slices"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// focusField presses Tab until the named field has focus.
func (s *session) focusField(name string) *session {
	s.Helper()
	f := s.currentScreen().(*form)
	for range f.fields {
		if f.fields[f.focusIndex].name == name {
			return s
		}
		s.press("<tab>")
	}
	s.Fatalf("the form has no field %q", name)
	return s
}

func TestFormHasEveryOption(t *testing.T) {
	d := newDraft(nil, job.NewSpec(""), job.NewCatalog())
	for _, option := range job.JobOptions.All {
		if d.findField(option.Name) == nil {
			t.Errorf("no field for %s", option.Name)
		}
	}
}

func TestFormAddsEveryKindOfSchedule(t *testing.T) {
	for typed, expected := range map[string]string{
		"30 2 * * *": "30 2 * * *", "'@daily'": "@daily", "@reboot": "@reboot", "every 5m": "every 5m", "@every 90s": "every 1m30s", "5m": "every 5m",
		"--fixed-rate 1h": "every 1h", "fixed-delay 30s": "fixed-delay 30s", "at tomorrow 09:00": "at 2027-03-04 09:00",
		"in 2h": "at 2027-03-03 12:20", "after parent": "after parent",
	} {
		h := newFixture(t)
		h.addJob("parent", "every=1h")
		s := h.openDashboard(80, 24).press("n", "zz", "<enter>", typed, "<enter>", "date +%F", "<enter>")
		s.assertContains("Added zz")
		s.assertSelected("zz")
		if spec := h.getJob("zz").Spec; spec.ScheduleText() != expected || spec.Command.Line != "date +%F" || spec.TZ != "Europe/Berlin" || spec.Dir != "/" {
			t.Errorf("%q gave %+v", typed, spec)
		}
	}
}

func TestFormValidatesWhileTyping(t *testing.T) {
	s := newBusyFixture(t).openDashboard(80, 24).press("n")
	s.assertNotContains("✗")
	s.press("my job").assertContains("name ✗", "contains ' '")
	s.press("<ctrl+u>", "backup", "<enter>", "61 * * * *").assertContains("schedule ✗", "^^")
	s.press("<ctrl+u>", "0 0 30 2 *").assertContains("never fire")
	s.press("<ctrl+u>", "every 5").assertContains("has no unit")
	s.press("<ctrl+u>", "0 0 29 2 *").assertContains("Tue 2028-02-29 00:00:00", "Sun 2032-02-29")
	s.assertNotContains("✗")
	s.press("<enter>", "<enter>").assertContains("command ✗")
	s.press("true").focusField("timeout").press("soon").assertContains("timeout ✗", "not a duration")
	s.press("<ctrl+u>").focusField("pool").press("reprots").assertContains(`did you mean "reports"?`)
	s.press("<right>", "<enter>").assertContains("name ✗", `a job named "backup" exists`)
	s.press("2", "<enter>").assertContains("Added backup2")
}

func TestFormOffersBothInterpretations(t *testing.T) {
	for presses, expected := range map[int]cronexpr.Dialect{1: cronexpr.Spring, 2: cronexpr.Quartz} {
		h := newFixture(t)
		s := h.openDashboard(80, 24).press("n", "monthly", "<tab>", "0 15 10 ? * 6#3", "<tab>", "true", "<enter>")
		s.assertContains("( ) spring  At 10:15 on the third Saturday", "( ) quartz  At 10:15 on the third Friday", "Ctrl+R")
		s.press(slices.Repeat([]string{"<ctrl+r>"}, presses)...).assertContains("(•) "+expected.String(), " 2027-03-")
		s.press("<enter>")
		if got := h.getJob("monthly").Spec.Dialect; got != expected {
			t.Errorf("stored the dialect %s, expected %s", got, expected)
		}
	}
}

func TestEditChangesOnlyWhatWasTyped(t *testing.T) {
	h := newFixture(t)
	previousValue := h.addJob("job", "cron=0 15 10 ? * 6#3", "dialect=quartz", "command=\xffone\n\ttwo", "stdin=a\nb\n", "env=TOKEN=hunter2", "env=OLD=x y", "retries=3").Spec
	s := h.openDashboard(200, 50)
	s.press("e", "<enter>").assertContains("Nothing changed.")

	s.press("e").assertContains("OLD=**** TOKEN=****", `one\n\ttwo`)
	s.assertNotContains("hunter2")
	s.focusField("command").send(tea.PasteMsg{Content: "\r\nthree\n"})
	s.focusField("retries").press("<backspace>").focusField("env").press("x").assertContains("hides the value of TOKEN")
	s.press("<backspace>", " NEW='a b'")
	must(service.Edit.Call(t.Context(), h, service.EditRequest{Name: "job", Options: parseAssignments([]string{"timeout=1m"})}))
	s.press("<enter>").assertContains("Saved job")

	expected := previousValue.Clone()
	expected.Command.Line, expected.Retries, expected.Timeout, expected.Env["NEW"] = "\xffone\n\ttwo\nthree", 0, time.Minute, "a b"
	if got := h.getJob("job").Spec; len(job.JobOptions.Diff(&expected, &got)) > 0 || !maps.Equal(got.Env, expected.Env) {
		t.Errorf("unexpected changes: %v", job.JobOptions.Diff(&expected, &got))
	}
}

func TestEditReplacesTheTrigger(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "cron=0 0 12 * * ? 2030", "overlap=allow")
	h.openDashboard(80, 24).press("e", "<ctrl+u>", "0 9 * * *", "<enter>", "e", "<ctrl+u>", "fixed-delay 1m", "<enter>").assertContains("Saved job")
	if spec := h.getJob("job").Spec; spec.ScheduleText() != "fixed-delay 1m" || spec.Cron != "" {
		t.Errorf("got %+v", spec)
	}
}

func TestCancelledFormCanBeReopened(t *testing.T) {
	s := newFixture(t).openDashboard(80, 24).press("n", "draft", "<enter>", "1h", "<esc>")
	s.assertContains("No jobs yet.", "N opens the form again")
	s.press("N", "<enter>", "true", "<enter>").assertContains("Added draft")
}

func (h *fixture) editJob(name string, options ...string) {
	must(service.Edit.Call(h.Context(), h, service.EditRequest{Name: name, Options: parseAssignments(options)}))
}

func TestFormNeverStoresPartOfAMask(t *testing.T) {
	h := newFixture(t)
	stored := h.addJob("job", "every=1h", "env=TOKEN=hunter2", "ping=https://user:hunter2@monitor.example/hunter2", "stdin=hunter2").Spec
	s := h.openDashboard(200, 70)
	for _, name := range []string{"env", "ping", "stdin"} {
		for _, keys := range [][]string{{"<backspace>"}, {"<backspace>", "<backspace>", "<backspace>", "x"}, {"<left>", "x"}} {
			s.press("e").focusField(name).press(keys...).press("<enter>").assertContains(name+" ✗", "**** hides the value")
			s.assertNotContains("hunter2")
			s.press("<esc>")
		}
	}
	s.press("e").focusField("env").press("<left>", "<left>", "<left>", "<left>", "<left>", "_2", "<enter>").assertContains("whose name was edited")
	if diff := job.JobOptions.Diff(&stored, &h.getJob("job").Spec); len(diff) > 0 {
		t.Errorf("the job changed: %v", diff)
	}
}

func TestFormReplacesAMaskedValue(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "every=1h", "env=TOKEN=hunter2", "ping=https://monitor.example/old", "stdin=input")
	s := h.openDashboard(200, 70).press("e")
	s.focusField("env").press("<backspace>", "<backspace>", "<backspace>", "<backspace>", "a*b")
	s.focusField("stdin").press("<backspace>", "*")
	s.focusField("ping").press("<ctrl+u>", "https://monitor.example/new", "<enter>").assertContains("Saved job")
	if spec := h.getJob("job").Spec; spec.Env["TOKEN"] != "a*b" || spec.Ping != "https://monitor.example/new" || spec.Stdin != "input" {
		t.Errorf("stored %v, %q and %q", spec.Env, spec.Ping, spec.Stdin)
	}
}

func TestFormAppendsToThePath(t *testing.T) {
	h := newFixture(t)
	h.addJob("same", "every=1h", "path=/shell/bin")
	h.addJob("unset", "every=1h")
	s := h.openDashboard(120, 40)
	s.DefaultSpec.Path = "/shell/bin"
	s.press("e").focusField("path").press(":/opt/bin", "<enter>")
	s.selectJob("unset")
	s.refresh()
	s.press("e").focusField("path").press(":/opt/bin", "<enter>")
	s.press("n", "new", "<enter>", "1h", "<enter>", "true").focusField("path").press(":/opt/bin", "<enter>")
	for name, expected := range map[string]string{"same": "/shell/bin", "unset": job.DefaultPath, "new": "/shell/bin"} {
		if got := h.getJob(name).Spec.Path; got != expected+":/opt/bin" {
			t.Errorf("%s has the PATH %q, expected %q", name, got, expected+":/opt/bin")
		}
	}
}

func TestFormKeepsARotatedToken(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "every=1h", "env=TOKEN=old")
	s := h.openDashboard(120, 40).press("e").focusField("env").press(" DEBUG=1")
	h.editJob("job", "env=TOKEN=rotated", "env=REGION=eu")
	s.press("<enter>").assertContains("Saved job")
	expected := map[string]string{"TOKEN": "rotated", "REGION": "eu", "DEBUG": "1"}
	if got := h.getJob("job").Spec.Env; !maps.Equal(got, expected) {
		t.Errorf("stored %v, expected %v", got, expected)
	}
}

func TestFormRejectsConflictAndKeepsEdit(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "every=1h")
	s := h.openDashboard(200, 40).press("e").focusField("retries").press("3")
	h.editJob("job", "retries=5", "priority=9")
	s.press("<enter>").assertContains("retries ✗", "retries is now 5")
	if got := h.getJob("job").Spec.Retries; got != 5 {
		t.Fatalf("retries is %d after the conflict, expected 5", got)
	}
	s.press("<enter>").assertContains("Saved job")
	if spec := h.getJob("job").Spec; spec.Retries != 3 || spec.Priority != 9 {
		t.Errorf("stored retries %d and priority %d, expected 3 and 9", spec.Retries, spec.Priority)
	}
}
