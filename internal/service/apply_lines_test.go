package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/proptest"
	"github.com/sched/sched/store"
)

// installTable stores text as the crontab of source, or imports it with pruning if source is a file.
func (f *fixture) installTable(source job.Source, text string) service.ApplyResult {
	f.Helper()
	request := newTableRequest(f, source, text)
	request.Prune = true
	var applied service.ApplyResult
	if source.IsTable() {
		applied = mustCall(f, service.InstallCrontab, service.InstallRequest{Jobs: request, Table: &text})
	} else {
		applied = mustCall(f, service.Apply, request)
	}
	if applied.Problems != nil {
		f.Fatalf("%v in:\n%s", applied.Problems, text)
	}
	return applied
}

// downgradeKeys rewrites the jobs of source as storage format 1 had them: three digests and no index.
func (f *fixture) downgradeKeys(source job.Source) {
	f.Helper()
	change := store.Change{Blobs: map[string][]byte{crontab.IndexBlobKey(source): nil}}
	for _, j := range mustCall(f, service.Jobs, store.JobQuery{}) {
		if j.Source == source {
			key := crontab.ParseKey(j.Key)
			j.Key = key.Text + key.Schedule + key.Context
			change.Defined = append(change.Defined, j)
		}
	}
	if err := f.Store.Commit(f.Context(), &change); err != nil {
		f.Fatal(err)
	}
}

// modelLine is a line of a generated crontab, and the job that it is expected to have.
type modelLine struct {
	comment, marker, schedule, program, trailer string
	arguments                                   []string
	commented                                   bool

	id job.ID
}

func (l *modelLine) formatCommand() string {
	return strings.TrimSpace(strings.Join(slices.Concat([]string{l.program}, l.arguments, []string{l.trailer}), " "))
}

func (l *modelLine) format() string {
	line := l.schedule + " " + l.formatCommand()
	if l.commented {
		line = "#" + line
	}
	return l.comment + l.marker + line + "\n"
}

func formatLines(lines []*modelLine) string {
	var text strings.Builder
	text.WriteString("STAGE=test\n")
	for _, line := range lines {
		text.WriteString(line.format())
	}
	return text.String()
}

// The sets are small so that tables have identical and nearly identical lines.
var (
	comments  = rapid.SampledFrom([]string{"", "", "# nightly\n", "# see the runbook\n"})
	markers   = rapid.SampledFrom([]string{"", "", "", "#Ansible: one\n", "#Ansible: two\n", "# Puppet Name: three\n"})
	trailers  = rapid.SampledFrom([]string{"", "", "", "# id-1", "# id-2"})
	schedules = rapid.SampledFrom([]string{"@daily", "0 2 * * *", "30 3 * * 1"})
	programs  = rapid.SampledFrom([]string{"/opt/backup", "/opt/report.sh", "/usr/bin/curl"})
	arguments = rapid.SampledFrom([]string{"/a", "/b", "--full", ">/dev/null"})
)

func drawLine(t *rapid.T) *modelLine {
	return &modelLine{
		comment: comments.Draw(t, "comment"), marker: markers.Draw(t, "marker"), trailer: trailers.Draw(t, "trailer"),
		schedule: schedules.Draw(t, "schedule"), program: programs.Draw(t, "program"),
		arguments: rapid.SliceOfN(arguments, 0, 2).Draw(t, "arguments"),
	}
}

// drawEdit makes one edit to lines.
func drawEdit(t *rapid.T, lines []*modelLine) []*modelLine {
	index := rapid.IntRange(0, len(lines)-1).Draw(t, "index")
	line := lines[index]
	edits := []string{
		"argument", "add argument", "drop argument", "marker", "trailer",
		"comment", "schedule", "program", "move", "toggle", "toggle", "insert",
	}
	switch edit := rapid.SampledFrom(edits).Draw(t, "edit"); {
	case edit == "argument" && len(line.arguments) > 0:
		line.arguments[0] = arguments.Draw(t, "argument")
	case edit == "add argument":
		line.arguments = append(line.arguments, arguments.Draw(t, "argument"))
	case edit == "drop argument" && len(line.arguments) > 0:
		line.arguments = line.arguments[1:]
	case edit == "marker":
		line.marker = markers.Draw(t, "marker")
	case edit == "trailer":
		line.trailer = trailers.Draw(t, "trailer")
	case edit == "comment":
		line.comment = comments.Draw(t, "comment")
	case edit == "schedule":
		line.schedule = schedules.Draw(t, "schedule")
	case edit == "program":
		line.program = programs.Draw(t, "program")
	case edit == "move":
		lines = slices.Delete(lines, index, index+1)
		lines = slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(t, "target"), line)
	case edit == "toggle":
		line.commented = !line.commented
	case edit == "insert":
		lines = slices.Insert(lines, index, drawLine(t))
	}
	return lines
}

// checkIdentities compares the jobs of the active lines with the model, and sets unique options on each new job.
func checkIdentities(t *rapid.T, f *fixture, lines []*modelLine, names []string) {
	active := slices.DeleteFunc(slices.Clone(lines), func(line *modelLine) bool { return line.commented })
	for i, line := range active {
		j := f.loadJob(names[i])
		if j.Spec.Timeout == 0 {
			j = mustCall(f, service.Edit, service.EditRequest{Name: names[i], Options: parseOptions(
				"timeout=1h", "tz=Asia/Tokyo", fmt.Sprint("env=TOKEN=", j.ID), fmt.Sprint("paused=", j.ID%2 == 0),
			)}).Job
			j.ID = 0 // matches a line that is expected to be new
		}
		// Identical lines are interchangeable: moving one past the other does not change the text.
		offset := slices.IndexFunc(active[i:], func(other *modelLine) bool { return other.id == j.ID && other.format() == line.format() })
		if offset < 0 {
			t.Fatalf("line %q has job %d (0 is new), expected %d, in:\n%s", line.format(), j.ID, line.id, formatLines(lines))
		}
		j = f.loadJob(names[i])
		active[i+offset].id, line.id = line.id, j.ID
		spec := &j.Spec
		if spec.Cron != line.schedule || spec.Command.Line != line.formatCommand() {
			t.Fatalf("line %q runs %q at %q", line.format(), spec.Command.Line, spec.Cron)
		}
		if spec.TZ != "Asia/Tokyo" || spec.Env["TOKEN"] != fmt.Sprint(j.ID) || spec.Paused != (j.ID%2 == 0) {
			t.Fatalf("the job of %q lost options: %+v", line.format(), spec)
		}
	}
	if jobCount := len(mustCall(f, service.Jobs, store.JobQuery{})); jobCount != len(active) {
		t.Fatalf("there are %d jobs for %d active lines", jobCount, len(active))
	}
}

func TestLineKeepsItsJobThroughAnySingleEdit(t *testing.T) {
	f := newFixture(t)
	caseCount := 0
	proptest.Check(t, func(t *rapid.T) {
		// Each case has a source of its own, and removes its jobs at the end.
		caseCount++
		source := job.Source(fmt.Sprint("/etc/table-", caseCount))
		if rapid.Bool().Draw(t, "crontab command") {
			source = service.CrontabSource(fmt.Sprint("user", caseCount))
		}
		defer func() {
			var names []string
			for _, j := range mustCall(f, service.Jobs, store.JobQuery{}) {
				names = append(names, j.Spec.Name)
			}
			mustCall(f, service.Remove, service.RemoveRequest{Names: names})
		}()
		lines := rapid.SliceOfN(rapid.Custom(drawLine), 1, 5).Draw(t, "lines")
		if rapid.Bool().Draw(t, "duplicate") {
			duplicate := *lines[0]
			duplicate.arguments = slices.Clone(duplicate.arguments)
			lines = append(lines, &duplicate)
		}
		checkIdentities(t, f, lines, f.installTable(source, formatLines(lines)).Names)
		if rapid.Bool().Draw(t, "format 1") {
			f.downgradeKeys(source)
		}
		for range 6 {
			lines = drawEdit(t, lines)
			checkIdentities(t, f, lines, f.installTable(source, formatLines(lines)).Names)
		}
	})
}

func TestSeveralEditsAtOnce(t *testing.T) {
	for name, test := range map[string]struct{ before, after, expected string }{
		"program and arguments":        {"@daily /a --x\n", "@daily /b --y\n", "b"},
		"schedule and argument":        {"@daily /a /x\n", "@weekly /a /y\n", "a-2"},
		"schedule and a new flag":      {"@daily /a /x\n", "@weekly /a -v /x\n", "a"},
		"deleted and appended":         {"@daily /a\n@weekly /w\n", "@weekly /w\n@daily /b\n", "w b"},
		"edited and moved to the end":  {"@daily /a 1\n@weekly /w\n", "@weekly /w\n@daily /a 2\n", "w a"},
		"sibling deleted and appended": {"@daily /a 1\n@daily /a 2\n", "@daily /a 2\n@daily /a 3\n", "a-2 a-3"},
		"all edited and reversed":      {"@daily /a 1\n@daily /a 2\n", "@daily /a 2 -v\n@daily /a 1 -v\n", "a-2 a"},
		"all under a marker":           {"#Ansible: m\n@daily /a\n", "@weekly /w\n#Ansible: m\n@hourly /b 1\n", "w m"},
		"trailing comment as marker":   {"@daily /a # m\n", "@hourly /b 1 # m\n", "a"},
		"another marker":               {"#Ansible: m\n@daily /a 1\n", "#Ansible: n\n@daily /a 2\n", "n"},
		"marker left behind":           {"#Ansible: m\n@daily /a\n@weekly /w\n", "#Ansible: m\n@weekly /w\n", "w"},
		"commented, copy rescheduled":  {"@daily /a\n", "#@daily /a\n@weekly /a\n", "a"},
		"old comment stays a comment":  {"#@daily /a\n@daily /a\n", "#@daily /a\n@daily /a -v\n", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.installTable(job.SourceCrontab, test.before)
			ids := map[string]job.ID{}
			for _, j := range mustCall(f, service.Jobs, store.JobQuery{}) {
				ids[j.Spec.Name] = j.ID
			}
			applied := f.installTable(job.SourceCrontab, test.after)
			if names := strings.Join(applied.Names, " "); names != test.expected {
				t.Fatalf("the jobs are %q, expected %q", names, test.expected)
			}
			hasNewJob := false
			for _, name := range applied.Names {
				hasNewJob = hasNewJob || ids[name] != f.loadJob(name).ID
				delete(ids, name)
			}
			if reported := strings.Contains(fmt.Sprint(applied.Warnings), "is replaced"); reported != (hasNewJob && len(ids) > 0) {
				t.Errorf("got the warnings %v; the removed jobs are %v", applied.Warnings, ids)
			}
		})
	}
}

func TestUncommentedJobIsRenamedOnNameConflict(t *testing.T) {
	f := newFixture(t)
	f.installTable(job.SourceCrontab, "@daily /a\n")
	id := f.loadJob("a").ID
	f.installTable(job.SourceCrontab, "#@daily /a\n@weekly /a other\n")
	f.assertStates("a-2:active")
	f.addJob("a", "cron=@daily")
	f.installTable(job.SourceCrontab, "@hourly /a\n@weekly /a other\n")
	if j := f.loadJob("a-3"); j.ID != id || j.Spec.Cron != "@hourly" {
		t.Errorf("got %+v, expected job %d with the new schedule", j, id)
	}
}

func TestPauseSurvivesAnImpossibleDate(t *testing.T) {
	f := newFixture(t)
	f.installTable(job.SourceCrontab, "@daily /a\n@daily /b\n")
	mustCall(f, service.Pause, service.PauseRequest{Names: []string{"a"}})
	f.installTable(job.SourceCrontab, "0 0 31 2 * /a\n0 0 31 2 * /b\n")
	f.assertStates("a:paused b:paused")
	f.installTable(job.SourceCrontab, "@daily /a\n@daily /b\n")
	f.assertStates("a:paused b:active")
}

func TestImportUpdatesVariablesAndZone(t *testing.T) {
	f := newFixture(t)
	f.installTable("/t", "A=1\nB=1\nMAILTO=ops\n@daily /a\n")
	mustCall(f, service.Edit, service.EditRequest{Name: "a", Options: parseOptions("env=OWN=1", "jitter=1m")})
	table, _ := crontab.Parse("A=2\nPATH=/opt\n@daily /a\n", crontab.Options{})
	mustCall(f, service.Apply, service.TableRequest("/t", table, "Europe/Berlin"))
	spec := f.loadJob("a").Spec
	got := fmt.Sprint(spec.Env, spec.Jitter, " ", spec.Path, " ", spec.TZ, " ", spec.MailTo)
	if expected := "map[A:2 OWN:1] 1m0s /opt Europe/Berlin "; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestPipedTableMatchesOnlyIdenticalLines(t *testing.T) {
	f := newFixture(t)
	for _, step := range [][2]string{{"@daily /a 1\n", "add a"}, {"@daily /a 2\n", "add a-2"}, {"@weekly /a 2\n", "add a-3"}} {
		request := newTableRequest(f, "import -", step[0])
		request.Match = service.BySchedule
		f.assertApplied(request, step[1])
	}
}

// After any operation on a table's jobs, the listed table matches the jobs, and installing it changes nothing.
func TestListedTableMatchesJobs(t *testing.T) {
	f := newFixture(t)
	edits := rapid.SampledFrom([]string{
		"cron=5 4 * * *", "cron=0 0 6 ? * MON", "cron=*/5 * * * * *", "cron=* * * * * *", "cron=@reboot", "every=90s", "fixed-delay=5m",
		"command=date +%F", "command=a\nb", "command=-x", "command=echo 1 # own", "stdin=one\ntwo", "timeout=1h",
	})
	proptest.Check(t, func(t *rapid.T) {
		f.installTable(job.SourceCrontab, "")
		text := "A=1\n#Ansible: one\n0~59 1 * * * /a\n\n# note\n@daily  -q /b # id\n@daily /c%in\n@daily /c%in"
		names := f.installTable(job.SourceCrontab, text).Names
		for range 4 {
			name := rapid.SampledFrom(names).Draw(t, "name")
			switch jobs, _ := f.Store.Find(f.Context(), []string{name}); {
			case jobs[0] == nil:
				mustCall(f, service.Restore, name)
			case rapid.IntRange(0, 2).Draw(t, "remove") == 0:
				mustCall(f, service.Remove, service.RemoveRequest{Names: []string{name}})
			default:
				mustCall(f, service.Edit, service.EditRequest{Name: name, Options: parseOptions(edits.Draw(t, "edit"))})
			}
			listed := *mustCall(f, service.Crontab, job.SourceCrontab).Current
			checkAgreement(t, listed, mustCall(f, service.Jobs, store.JobQuery{}))
			if rapid.Bool().Draw(t, "install") {
				if changes := f.installTable(job.SourceCrontab, listed).Changes; len(changes) > 0 {
					t.Fatalf("installing the listed table made the changes %v:\n%s", changes, listed)
				}
			}
		}
	})
}

func checkAgreement(t *rapid.T, listed string, jobs []*job.Job) {
	table, problems := crontab.Parse(listed, crontab.Options{})
	if problems != nil {
		t.Fatalf("%v in:\n%s", problems, listed)
	}
	entries := table.Entries
	for _, j := range jobs {
		if strings.Contains(listed, "# sched job "+j.Spec.Name+": ") {
			continue
		}
		index := slices.IndexFunc(entries, func(e *crontab.Entry) bool {
			spec := e.Spec("UTC")
			sameTrigger := spec.FixedDelay == j.Spec.FixedDelay && (spec.Cron == j.Spec.Cron ||
				spec.Cron == "0 6 * * MON" && j.Spec.Cron == "0 0 6 ? * MON" ||
				e.Schedule == "0~59 1 * * *" && strings.HasSuffix(j.Spec.Cron, " 1 * * *"))
			return sameTrigger && strings.HasPrefix(e.Command, j.Spec.Command.Line) &&
				strings.TrimSpace(e.Stdin) == strings.TrimSpace(j.Spec.Stdin)
		})
		if index < 0 {
			t.Fatalf("no line for %s (%s: %q) in:\n%s", j.Spec.Name, j.Spec.ScheduleText(), j.Spec.Command, listed)
		}
		entries = slices.Delete(entries, index, index+1)
	}
	if len(entries) > 0 {
		t.Fatalf("line %d has no job in:\n%s", entries[0].Line, listed)
	}
}
