package service_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store/bolt"
)

// newFileRequest returns the request for a TOML file, with pruning.
func newFileRequest(tb testing.TB, source job.Source, text string) service.ApplyRequest {
	tb.Helper()
	file, problems := jobfile.Read(text, job.Context{})
	if problems != nil {
		tb.Fatal(problems)
	}
	request := service.FileRequest(source, file)
	request.Prune = true
	return request
}

// formatJobs returns a TOML job for each "name|key = value|...". A job without after runs daily.
func formatJobs(jobs ...string) string {
	var text strings.Builder
	for _, j := range jobs {
		name, keys, _ := strings.Cut(j, "|")
		if !strings.Contains(keys, "after") {
			keys += "|cron = '@daily'"
		}
		fmt.Fprintf(&text, "[jobs.%s]\ncommand = 'true'\n%s\n", name, strings.ReplaceAll(keys, "|", "\n"))
	}
	return text.String()
}

func newTableRequest(f *fixture, source job.Source, text string) service.ApplyRequest {
	f.Helper()
	table, problems := crontab.Parse(text, crontab.Options{})
	if problems != nil {
		f.Fatal(problems)
	}
	return service.TableRequest(source, table, "UTC")
}

// assertApplied applies request and compares the changes with expected, such as "add a, remove b".
func (f *fixture) assertApplied(request service.ApplyRequest, expected string) service.ApplyResult {
	f.Helper()
	applied := mustCall(f, service.Apply, request)
	var changes []string
	for _, change := range applied.Changes {
		changes = append(changes, string(change.Action)+" "+change.Name)
	}
	if got := strings.Join(changes, ", "); got != expected || applied.Problems != nil {
		f.Fatalf("got the changes %q and the problems %v, expected %q", got, applied.Problems, expected)
	}
	return applied
}

func (f *fixture) assertProblem(request service.ApplyRequest, expectedText string) {
	f.Helper()
	before := f.formatStates()
	if problems := fmt.Sprint(mustCall(f, service.Apply, request).Problems); !strings.Contains(problems, expectedText) {
		f.Fatalf("got the problems %s, expected %q", problems, expectedText)
	}
	f.assertStates(before)
}

func (f *fixture) loadJob(name string) *job.Job {
	f.Helper()
	jobs, err := f.Store.Find(f.Context(), []string{name})
	if err != nil || jobs[0] == nil {
		f.Fatalf("no job %s: %v", name, err)
	}
	return jobs[0]
}

func TestApplyWritesOnlyChangedJobs(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newFileRequest(t, "/f", formatJobs("a", "b|retries = 2")), "add a, add b")
	a, b := f.loadJob("a"), f.loadJob("b")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("a", "b")), "change b")
	if actual := f.loadJob("a"); actual.Version != a.Version {
		t.Error("an unchanged job was written")
	}
	if actual := f.loadJob("b"); actual.ID != b.ID || actual.Spec.Retries != 0 {
		t.Errorf("b is %+v, expected the same job without retries", actual)
	}
}

func TestPruneRemovesOnlyJobsOfSameSource(t *testing.T) {
	f := newFixture(t)
	f.addJob("added", "cron=@daily")
	f.assertApplied(newFileRequest(t, "/other", formatJobs("other")), "add other")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("a", "b")), "add a, add b")

	keep := newFileRequest(t, "/f", formatJobs("a"))
	keep.Prune = false
	if left := f.assertApplied(keep, "").Leftover; fmt.Sprint(left) != "[b]" {
		t.Errorf("Leftover is %v, expected [b]", left)
	}
	f.assertProblem(newFileRequest(t, "/f", "# nothing\n[pools.p]\nmode = 'single'"), "an empty file never removes")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("a")), "remove b")
	f.assertStates("a:active added:active other:active")
}

func TestOneErrorRejectsWholeApply(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newFileRequest(t, "/f", formatJobs("old", "parent")), "add old, add parent")
	f.addJob("child", "after=parent")
	const pool = "[pools.p]\nmode = 'single'\n"
	for expectedText, jobs := range map[string][]string{
		`no pool named "q"`:            {"parent", "new", "bad|pool = 'q'"},
		"no user named ghost":          {"parent", "new", "bad|user = 'ghost'"},
		`no job named "nobody"`:        {"parent", "new", "bad|after = 'nobody'"},
		"cycle":                        {"new", "parent|after = 'child'"},
		"child would never fire again": {"new"},
	} {
		f.assertProblem(newFileRequest(t, "/f", pool+formatJobs(jobs...)), expectedText)
	}
	if _, found := mustCall(f, service.Catalog, service.None{}).Pools["p"]; found {
		t.Error("a rejected file created its pool")
	}
}

func TestApplyOrdersStepsByDependency(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newFileRequest(t, "/f", formatJobs("c|after = 'b'", "b|after = 'a'", "a")), "add c, add b, add a")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("a|after = 'b'", "b|after = 'c'", "c")), "change a, change b, change c")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("z")), "add z, remove a, remove b, remove c")
}

func TestApplyKeepsManualPause(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newFileRequest(t, "/f", formatJobs("by-file|paused = true", "by-hand")), "add by-file, add by-hand")
	mustCall(f, service.Pause, service.PauseRequest{Names: []string{"by-hand"}})
	f.assertApplied(newFileRequest(t, "/f", formatJobs("by-file", "by-hand")), "change by-file")
	f.assertStates("by-file:active by-hand:paused")
	f.assertApplied(newFileRequest(t, "/f", formatJobs("by-file", "by-hand|paused = false")), "change by-hand")
	f.assertStates("by-file:active by-hand:active")
}

func TestLinesKeepTheirJobs(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newTableRequest(f, "/t", "@daily /x\n@daily /x\n@weekly /x\n"), "add x, add x-2, add x-3")
	f.assertApplied(newTableRequest(f, "/t", "@weekly /x\n\n@daily /x\n@daily /x\n"), "")
	f.assertApplied(newTableRequest(f, "/t", "@hourly /x\n@daily /x\n@daily /x\n@daily /x now\n"), "change x-3, add x-4")
}

func TestImportOfDuplicateTableAddsNoJobs(t *testing.T) {
	f := newFixture(t)
	f.assertApplied(newTableRequest(f, "/t", "@daily /x\n"), "add x")
	f.assertApplied(newTableRequest(f, "/copy", "@daily /x\n"), "")
	warnings := f.assertApplied(newTableRequest(f, "/more", "@daily /x\n@daily /y\n"), "add x-2, add y").Warnings
	if !strings.Contains(fmt.Sprint(warnings), "will run twice") {
		t.Errorf("got the warnings %v", warnings)
	}
}

// formatNumberedJobs returns count TOML jobs, numbered from first.
func formatNumberedJobs(first, count int, command string) string {
	var text strings.Builder
	for i := first; i < first+count; i++ {
		fmt.Fprintf(&text, "[jobs.job-%d]\ncron = '%d %d * * *'\ncommand = '%s %[1]d'\n\n", i, i%60, i%24, command)
	}
	return text.String()
}

// BenchmarkApply100000Jobs measures parsing, planning and committing.
func BenchmarkApply100000Jobs(b *testing.B) {
	const count = 100_000
	text := formatNumberedJobs(0, count, "report")
	for b.Loop() {
		database, err := bolt.Open(filepath.Join(b.TempDir(), "sched.db"), bolt.Options{})
		if err != nil {
			b.Fatal(err)
		}
		s := service.New(service.Config{Store: database, Machine: fakeMachine{}})
		applied, err := service.Apply.Call(b.Context(), s, newFileRequest(b, "/f", text))
		if err != nil || len(applied.Changes) != count {
			b.Fatal(len(applied.Changes), applied.Problems, err)
		}
		database.Close()
	}
}
