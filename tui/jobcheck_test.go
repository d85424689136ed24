package tui

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"github.com/sched/sched/internal/doctor"
	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/jobcheck"
	"github.com/sched/sched/internal/test/proptest"
	"github.com/sched/sched/store"
)

// This property test is in package tui because the form is not reachable from other packages.

const checkedJob, checkedZone = "checked", "Europe/Berlin"

// checkResult is the result of an entry point: an error, or a stored job and its warnings.
type checkResult struct {
	errorText string
	warnings  []string
	stored    *job.Spec
}

// checkCase is one spec, as assignments and as a value.
type checkCase struct {
	assignments []job.Assignment
	spec        job.Spec
	fitsCrontab bool
}

func drawCheckCase(t *rapid.T, h *fixture, dir string) checkCase {
	choose := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "option") }
	c := checkCase{fitsCrontab: rapid.Bool().Draw(t, "fits a crontab")}
	options := []string{choose("command=true", "command=date -u", "command=no-such-program x")}
	optional := [][]string{{"env=A=1", "env=SCHED_DUE=x", "env=PWD=/x"}, {"shell=/no/such/shell"}, {"mailto=root"}}
	if c.fitsCrontab {
		options = append(options, "overlap=allow", "misfire=skip", choose("cron=0 3 * * *", "cron=* 3 * * *", "cron=*/7 * * * *"))
	} else {
		options = append(options, choose("cron=0 3 * * *", "cron=* 3 * * *", "cron=0 0 30 2 *", "every=1h", "fixed-delay=1m", "at=2020-01-01 00:00"))
		optional = append(optional,
			[]string{"dir=" + dir, "dir=" + dir + "/missing"},
			[]string{"env-file=" + dir + "/plain.env", "env-file=" + dir + "/reserved.env", "env-file=" + dir + "/missing.env"},
			[]string{"end=2027-03-04 12:00", "end=2020-06-01 00:00"}, []string{"initial-delay=3d"}, []string{"count=3"},
			[]string{"backlog=4"}, []string{"retry-delay=1m"}, []string{"retries=2"}, []string{"on=gpu"}, []string{"pool=missing"},
			[]string{"on-failure=no-such-pager", "on-recovery=true"}, []string{"ping=https://monitor.example/token", "ping=token"})
	}
	for _, values := range optional {
		if rapid.SampledFrom([]bool{false, false, false, false, true}).Draw(t, values[0]) {
			options = append(options, choose(values...))
		}
	}
	c.assignments, c.spec = parseAssignments(options), newBlankSpec()
	must(0, job.JobOptions.Apply(&c.spec, c.assignments, job.Context{Now: h.now()}))
	return c
}

func newBlankSpec() job.Spec {
	spec := job.NewSpec(checkedJob)
	spec.TZ = checkedZone
	return spec
}

func newCheckResult(saved service.SaveResult, err error) checkResult {
	if err != nil {
		return checkResult{errorText: err.Error()}
	}
	return checkResult{warnings: saved.Warnings, stored: &saved.Job.Spec}
}

func (h *fixture) addCase(c checkCase) checkResult {
	return newCheckResult(service.Add.Call(h.Context(), h, c.spec))
}

func (h *fixture) editCaseByFlags(c checkCase) checkResult {
	h.addJob(checkedJob, "cron=1 1 1 1 *")
	return newCheckResult(service.Edit.Call(h.Context(), h, service.EditRequest{Name: checkedJob, Options: c.assignments}))
}

func (h *fixture) editCaseInEditor(c checkCase) checkResult {
	previousValue := h.addJob(checkedJob, "cron=1 1 1 1 *").Spec
	edited := must(jobfile.ReadJob(must(jobfile.WriteJob(&c.spec)), job.Context{Now: h.now()}))
	return newCheckResult(service.SaveEdit(h.Context(), h, service.EditRequest{Name: checkedJob, Was: &previousValue, Spec: &edited}))
}

func (h *fixture) applyRequest(request service.ApplyRequest) checkResult {
	applied := must(service.Apply.Call(h.Context(), h, request))
	if len(applied.Problems) > 0 {
		return checkResult{errorText: strings.TrimPrefix(applied.Problems[0].Message, "job "+checkedJob+": ")}
	}
	name := applied.Changes[0].Name
	result := checkResult{stored: &h.getJob(name).Spec}
	for _, warning := range applied.Warnings {
		result.warnings = append(result.warnings, strings.TrimPrefix(warning.Message, name+": "))
	}
	return result
}

func (h *fixture) applyCase(c checkCase) checkResult {
	file, problems := jobfile.Read(must(jobfile.WriteJob(&c.spec)), job.Context{Now: h.now()})
	must(0, problems.Err("jobs.toml"))
	return h.applyRequest(service.FileRequest("/jobs.toml", file))
}

func (h *fixture) importCase(c checkCase) checkResult {
	text, _ := crontab.Write([]*job.Spec{&c.spec}, crontab.Machine{Zone: checkedZone})
	table, problems := crontab.Parse(text, crontab.Options{})
	must(0, problems.Err("crontab"))
	result := h.applyRequest(service.TableRequest("/crontab", table, checkedZone))
	if stored := result.stored; stored != nil {
		// A crontab stores these as a variable and a comment.
		delete(stored.Env, "MAILTO")
		stored.Description = ""
	}
	return result
}

// submitCase fills in and submits the form. It also returns all validation errors of the form.
func (h *fixture) submitCase(s *session, c checkCase) (result checkResult, errorTexts []string) {
	s.DefaultSpec.Dir = ""
	s.press("n")
	f := s.currentScreen().(*form)
	f.findField(nameField).input = newInput(checkedJob)
	for _, assignment := range c.assignments {
		field, value := f.findField(assignment.Name), assignment.Value
		if field.name == scheduleField {
			value = assignment.Name + " " + value
		}
		field.input.edit(tea.PasteMsg{Content: value})
	}
	f.revalidate()
	s.press("<tab>")
	lintWarnings := jobcheck.Lint(&f.spec)
	if f.schedule != nil && len(lintWarnings) > 0 {
		s.assertContains("! " + lintWarnings[0][:20])
	}
	s.press("<enter>")
	for _, field := range f.fields {
		if field.validationErr != nil {
			errorTexts = append(errorTexts, field.validationErr.Message)
		}
	}
	if len(errorTexts) > 0 {
		s.press("<esc>")
		return checkResult{errorText: errorTexts[0]}, errorTexts
	}
	if s.dialog != nil {
		for _, paragraph := range s.dialog.paragraphs {
			result.warnings = append(result.warnings, paragraph.text)
		}
		s.dialog = nil
	}
	result.stored, result.warnings = &h.getJob(checkedJob).Spec, append(result.warnings, lintWarnings...)
	return result, nil
}

func (h *fixture) listDoctorMessages() (messages []string) {
	config := doctor.Config{Home: h.Home, Conn: h, Command: h.Command, Getenv: func(string) string { return "" }, Now: h.instantAfter(0)}
	for _, finding := range doctor.RunChecks(h.Context(), config) {
		if slices.Contains(finding.Jobs, checkedJob) {
			messages = append(messages, finding.Message)
		}
	}
	return messages
}

func (h *fixture) purgeAll() {
	var names []string
	for _, j := range must(service.Jobs.Call(h.Context(), h, store.JobQuery{Limit: 10})) {
		names = append(names, j.Spec.Name)
	}
	must(service.Remove.Call(h.Context(), h, service.RemoveRequest{Names: names, Purge: true}))
}

func TestEveryEntryPointGivesTheSameResult(t *testing.T) {
	h, dir := newFixture(t), t.TempDir()
	h.Command = machine.NewCommandBuilder(home.Target{Home: home.Dir(h.Home)}, false)
	must(0, os.WriteFile(filepath.Join(dir, "plain.env"), []byte("A=1\n"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "reserved.env"), []byte("SCHED_JOB=x\n"), 0o600))
	s := h.openDashboard(80, 24)
	rejectedCount, warnedCount := 0, 0
	proptest.Check(t, func(t *rapid.T) {
		h.purgeAll()
		c := drawCheckCase(t, h, dir)
		expected := h.addCase(c)
		rejectedCount += boolToInt(expected.errorText != "")
		warnedCount += boolToInt(len(expected.warnings) > 0)
		compare := func(entryPoint string, got checkResult) {
			if got.errorText != expected.errorText || !slices.Equal(got.warnings, expected.warnings) {
				t.Fatalf("%v: %s gave %q %q, add gave %q %q", c.assignments, entryPoint, got.errorText, got.warnings, expected.errorText, expected.warnings)
			}
			if got.stored != nil && len(job.JobOptions.Diff(expected.stored, got.stored)) > 0 {
				t.Fatalf("%v: %s stored another job: %v", c.assignments, entryPoint, job.JobOptions.Diff(expected.stored, got.stored))
			}
		}
		if expected.stored != nil && h.getJob(checkedJob).Phase(h.instantAfter(0)) != job.Done {
			// The warning about a past --at is given only on save.
			persistent := slices.DeleteFunc(slices.Clone(expected.warnings), func(w string) bool { return strings.Contains(w, "already past") })
			if got := h.listDoctorMessages(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(persistent))) {
				t.Fatalf("%v: doctor found %q, add gave %q", c.assignments, got, persistent)
			}
		}
		h.purgeAll()
		compare("edit", h.editCaseByFlags(c))
		h.purgeAll()
		compare("the editor", h.editCaseInEditor(c))
		h.purgeAll()
		if c.fitsCrontab {
			compare("import", h.importCase(c))
			h.purgeAll()
		}
		// A file may declare a schedule that has expired: add's error is then a warning, unless there is another error.
		got := h.applyCase(c)
		isExpired := c.spec.End != 0 && strings.Contains(expected.errorText, "will never fire")
		if !isExpired || got.errorText == "" && !slices.Contains(got.warnings, expected.errorText) {
			compare("apply", got)
		}
		h.purgeAll()
		// The form shows all validation errors, and add only the first.
		if got, errorTexts := h.submitCase(s, c); !slices.Contains(errorTexts, expected.errorText) {
			compare("the form", got)
		}
	})
	if rejectedCount == 0 || warnedCount == 0 {
		t.Errorf("%d cases were refused and %d had warnings; expected some of each", rejectedCount, warnedCount)
	}
}
