package service_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

func TestAddRejectsInvalidSpecs(t *testing.T) {
	f := newFixture(t)
	f.addJob("backup", "cron=0 0 29 2 *")
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "weekends", New: true, Options: parseOptions("weekday=SAT,SUN")})
	for expectedText, pairs := range map[string][]string{
		"no such date":            {"cron=0 0 30 2 *"},
		"excludes every due time": {"cron=0 9 * * SAT", "calendar=weekends"},
		"--end is in the past":    {"after=backup", "end=2020-01-01"},
		"between --start":         {"cron=@yearly", "end=2027-06-01"},
		`did you mean "backup"`:   {"after=bakup"},
		`did you mean "default"`:  {"every=1h", "pool=defaul1"},
		"no user named ghost":     {"every=1h", "user=ghost"},
	} {
		assertRejected(f, service.Add, f.newSpec("new", pairs...), expectedText)
	}
	assertRejected(f, service.Add, f.newSpec("backup", "every=1h"), "sched edit backup")
	f.assertStates("backup:active")
}

func TestRemoveRejectsJobWithDependents(t *testing.T) {
	f := newFixture(t)
	f.addJob("a", "every=1h")
	b := f.addJob("b", "after=a")
	f.addJob("c", "after=b")
	assertRejected(f, service.Edit, service.EditRequest{Name: "a", Options: parseOptions("after=c")}, "a after c after b after a")
	assertRejected(f, service.Remove, service.RemoveRequest{Names: []string{"a", "b"}}, "c would never fire again without b")
	f.assertStates("a:active b:active c:active")

	mustCall(f, service.Remove, service.RemoveRequest{Names: []string{"a", "b", "c", "a"}})
	assertRejected(f, service.Restore, "b", "sched restore a")
	mustCall(f, service.Restore, "a")
	mustCall(f, service.Restore, "b")
	if got := mustCall(f, service.Get, "a").State.Dependents; !slices.Equal(got, []job.ID{b.ID}) {
		t.Fatalf("the dependents of a are %v, expected %v", got, b.ID)
	}
	mustCall(f, service.Edit, service.EditRequest{Name: "b", Options: parseOptions("every=1h")})
	if got := mustCall(f, service.Get, "a").State.Dependents; len(got) != 0 {
		t.Fatalf("a still has the dependents %v", got)
	}
}

func TestRemoveIsAtomic(t *testing.T) {
	f := newFixture(t)
	f.addJob("a", "every=1h")
	assertRejected(f, service.Remove, service.RemoveRequest{Names: []string{"a", "missing"}}, "no job named")
	f.assertStates("a:active")
}

func TestRemoveKeepsHistoryAndPurgeDeletesIt(t *testing.T) {
	f := newFixture(t)
	f.addJob("a", "cron=@daily")
	mustCall(f, service.Trigger, "a")
	mustCall(f, service.Remove, service.RemoveRequest{Names: []string{"a"}})
	if rows := mustCall(f, service.History, service.HistoryRequest{Name: "a"}); len(rows) != 1 || rows[0].Status != job.Skipped {
		t.Fatalf("got %v, expected the waiting run as skipped", rows)
	}
	f.addJob("a", "cron=@hourly")
	assertRejected(f, service.Restore, "a", "another job")
	mustCall(f, service.Remove, service.RemoveRequest{Names: []string{"a"}, Purge: true})
	assertRejected(f, service.Restore, "a", "no removed job")
	if rows := mustCall(f, service.History, service.HistoryRequest{}); len(rows) != 0 {
		t.Fatalf("%d rows are left", len(rows))
	}
}

func TestEditMergesConcurrentChange(t *testing.T) {
	f := newFixture(t)
	was := f.addJob("a", "every=1h", "env=A=1", "env=B=2").Spec
	mustCall(f, service.Edit, service.EditRequest{Name: "a", Options: parseOptions("retries=3")})
	edited := f.newSpec("a", "cron=@daily", "env=B=3")
	edited.Command = job.Command{Args: []string{"echo", "a b"}}
	got := mustCall(f, service.Edit, service.EditRequest{Name: "a", Was: &was, Spec: &edited}).Job.Spec
	if got.Retries != 3 || got.Cron != "@daily" || got.Every != 0 || len(got.Env) != 1 || got.Env["B"] != "3" || len(got.Command.Args) != 2 {
		t.Fatalf("got %+v", got)
	}
}

func TestEditThatChangesNothingWritesNothing(t *testing.T) {
	f := newFixture(t)
	before := f.addJob("a", "cron=0 9 * * *", "retries=2")
	saved := mustCall(f, service.Edit, service.EditRequest{Name: "a", Options: parseOptions("retries=2", "cron=0  9 * * *")})
	if len(saved.Changes) != 0 || mustCall(f, service.Get, "a").Version != before.Version {
		t.Fatalf("got %v", saved.Changes)
	}
}

func TestPausesOfJobGroupAndAll(t *testing.T) {
	f := newFixture(t)
	f.addJob("a", "every=1h", "group=night")
	f.addJob("b", "every=1h", "group=night")
	f.addJob("c", "every=1h")
	night, all := service.Selection{Group: "night"}, service.Selection{All: true}
	assertRejected(f, service.Pause, service.PauseRequest{Group: "nihgt"}, `did you mean "night"`)
	assertRejected(f, service.Pause, service.PauseRequest{}, "--all")

	mustCall(f, service.Pause, service.PauseRequest{Names: []string{"a"}})
	mustCall(f, service.Pause, service.PauseRequest{Selection: night})
	f.addJob("d", "every=1h", "group=night")
	f.assertStates("a:paused b:paused c:active d:paused")
	mustCall(f, service.Resume, service.ResumeRequest{Selection: night})
	f.assertStates("a:paused b:active c:active d:active")

	mustCall(f, service.Pause, service.PauseRequest{Selection: all, For: time.Hour})
	f.assertStates("a:paused b:paused c:paused d:paused")
	f.now = f.now.Add(time.Hour)
	f.assertStates("a:paused b:active c:active d:active")
	mustCall(f, service.Resume, service.ResumeRequest{Selection: all, Force: true})
	f.assertStates("a:active b:active c:active d:active")
}

func TestPauseAndListCoverAllPages(t *testing.T) {
	f := newFixture(t)
	const jobs = 1001 // more than jobsPerPage and several times jobsPerCommit
	var adding sync.WaitGroup
	for n := range jobs {
		spec := f.newSpec(fmt.Sprintf("job-%04d", n), "cron=@daily")
		adding.Go(func() {
			if _, err := service.Add.Call(t.Context(), f, spec); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	mustCall(f, service.Pause, service.PauseRequest{All: true})
	var names []string
	for page, err := range service.Pages(t.Context(), f, service.List, store.JobQuery{}, func(s service.Summary) string { return s.Name }) {
		if err != nil {
			t.Fatal(err)
		}
		for _, summary := range page {
			names = append(names, summary.Name)
		}
	}
	if len(slices.Compact(names)) != jobs || strings.Count(f.formatStates(), ":paused") != jobs {
		t.Fatalf("listed %d jobs, of which %d are paused", len(names), strings.Count(f.formatStates(), ":paused"))
	}
}

func TestBaseCalendarEditReschedulesJobs(t *testing.T) {
	f := newFixture(t)
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "holidays", New: true, Options: parseOptions("annual=12-25")})
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "office", New: true, Options: parseOptions("base=holidays")})
	f.addJob("a", "cron=0 9 * * *", "calendar=office")
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "holidays", Options: parseOptions("date=2027-03-02")})
	if next := mustCall(f, service.Get, "a").State.Next.In(time.UTC); next.Day() != 3 {
		t.Fatalf("the next fire is %s, expected the 3rd", next)
	}
	assertRejected(f, service.PutCalendar, service.PutRequest{Name: "holidays", Options: parseOptions("base=office")}, "holidays")
	assertRejected(f, service.RemoveCalendar, "holidays", "base of office")
	assertRejected(f, service.RemoveCalendar, "office", "in use by a")
}

func TestPoolInUseIsNotRemoved(t *testing.T) {
	f := newFixture(t)
	mustCall(f, service.PutPool, service.PutRequest{Name: "io", New: true, Options: parseOptions("mode=single")})
	assertRejected(f, service.PutPool, service.PutRequest{Name: "io", New: true, Options: parseOptions("mode=fixed")}, "sched pool edit io")
	f.addJob("a", "every=1h", "pool=io")
	assertRejected(f, service.RemovePool, "io", "in use by a")
	assertRejected(f, service.RemovePool, "default", "cannot be removed")
	mustCall(f, service.Edit, service.EditRequest{Name: "a", Options: parseOptions("pool=")})
	mustCall(f, service.RemovePool, "io")
}

func TestKillWithoutRunnerFinishesQueuedRuns(t *testing.T) {
	f := newFixture(t)
	f.addJob("a", "cron=@daily")
	mustCall(f, service.Trigger, "a")
	if runs := mustCall(f, service.Kill, "a"); len(runs) != 1 || runs[0].Status != job.Killed {
		t.Fatalf("got %v", runs)
	}
	if live := mustCall(f, service.Get, "a").Live; len(live) != 0 {
		t.Fatalf("%d runs are still live", len(live))
	}
}
