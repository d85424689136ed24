package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

func testJobQueries(h *harness) {
	var jobs []*job.Job
	for _, text := range []string{"b/web", "a_b/", "Zed/web", "ab/db", "a/db", "Ärger/", "c/WEB", "removed/web"} {
		name, group, _ := strings.Cut(text, "/")
		jobs = append(jobs, h.newJob(name))
		jobs[len(jobs)-1].Spec.Group = group
	}
	jobs[len(jobs)-1].Removed = at(0)
	h.commit(store.Change{Defined: jobs})
	for _, test := range []struct {
		query    store.JobQuery
		expected string
	}{
		{store.JobQuery{}, "Zed a a_b ab b c Ärger"},
		{store.JobQuery{Limit: 2}, "Zed a"},
		{store.JobQuery{From: "ab"}, "ab b c Ärger"},
		{store.JobQuery{From: "aa", Limit: 1}, "ab"},
		{store.JobQuery{After: "a", Limit: 2}, "a_b ab"},
		{store.JobQuery{After: "Ärger"}, ""},
		{store.JobQuery{Backward: true, Limit: 3}, "Ärger c b"},
		{store.JobQuery{Backward: true, From: "a"}, "a Zed"},
		{store.JobQuery{Backward: true, After: "ab"}, "a_b a Zed"},
		{store.JobQuery{Backward: true, From: "ü", Limit: 1}, "Ärger"},
		{store.JobQuery{Backward: true, From: "A"}, ""},
		{store.JobQuery{Group: "web"}, "Zed b"},
		{store.JobQuery{Group: "web", After: "Zed", Limit: 1}, "b"},
		{store.JobQuery{Contains: "zE"}, "Zed"},
		{store.JobQuery{Contains: "är"}, "Ärger"},
		{store.JobQuery{Contains: "web"}, "Zed b c"},
		{store.JobQuery{Contains: "_"}, "a_b"},
		{store.JobQuery{Contains: "%"}, ""},
		{store.JobQuery{Contains: specialText}, ""},
		{store.JobQuery{Contains: "ab", Group: "db"}, "ab"},
	} {
		label, expected := fmt.Sprintf("%+v", test.query), strings.Fields(test.expected)
		assertEqual(h, "names of "+label, must(h.store.Names(h.Context(), test.query)), expected)
		assertEqual(h, "jobs of "+label, jobNames(must(h.store.Jobs(h.Context(), test.query))), expected)
	}

	jobs[0].Spec.Group = "db"
	h.commit(store.Change{Defined: jobs[:1]})
	assertEqual(h, "after a change of group", must(h.store.Names(h.Context(), store.JobQuery{Group: "db"})), []string{"a", "ab", "b"})
}

func testRemovedJobs(h *harness) {
	remove := func(name string, when job.Instant) *job.Job {
		j := h.addJob(name)
		j.Removed = when
		h.commit(store.Change{Defined: []*job.Job{j}})
		return j
	}
	second, third, first := remove("a", at(2)), remove("b", at(3)), remove("a", at(1))
	listRemoved := func(query store.RemovedJobQuery) []*job.Job { return must(h.store.RemovedJobs(h.Context(), query)) }
	assertEqual(h, "all", listRemoved(store.RemovedJobQuery{}), []*job.Job{third, second, first})
	assertEqual(h, "by name", listRemoved(store.RemovedJobQuery{Name: "a", Limit: 1}), []*job.Job{second})
	assertEqual(h, "before", listRemoved(store.RemovedJobQuery{Before: at(2)}), []*job.Job{first})
	assertEqual(h, "a removed job by name", h.findJob("a"), nil)
	assertEqual(h, "counts", h.counts(), store.Counts{})

	second.Removed = 0
	h.commit(store.Change{Defined: []*job.Job{second}, Purged: []*job.Job{third}})
	assertEqual(h, "after a restore and a purge", listRemoved(store.RemovedJobQuery{}), []*job.Job{first})
	assertEqual(h, "the restored job", h.findJob("a"), second)
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 1})
}

func testScanIndex(h *harness) {
	var jobs []*job.Job
	for i := range 50 {
		j := h.newJob(fmt.Sprint("job", i))
		j.State.NextStartAt, j.State.UpdatedAt = at(i*37%50), at(-i)
		jobs = append(jobs, j)
	}
	jobs[3].State.NextStartAt = 0
	jobs[4].State.NextStartAt, jobs[4].Removed = 0, at(0)
	jobs[5].State.NextStartAt, jobs[5].Spec.Cron = 0, job.Reboot
	h.commit(store.Change{Defined: jobs})
	jobs[6].State.NextStartAt = at(-1)
	jobs[7].Live = []*job.Run{newRun(jobs[7], job.Running, at(0))}
	h.commit(store.Change{Jobs: jobs[6:8], Runs: jobs[7].Live, Purged: jobs[:1]})
	jobs = jobs[1:]

	got, expected := map[job.ID]job.IndexEntry{}, map[job.ID]job.IndexEntry{}
	h.requireNoError(h.store.ScanIndex(h.Context(), func(entry job.IndexEntry) { got[entry.ID] = entry }))
	for _, j := range jobs {
		expected[j.ID] = j.IndexEntry()
	}
	assertEqual(h, "index entries", got, expected)

	slices.SortFunc(jobs, func(x, y *job.Job) int { return cmp.Compare(x.State.NextStartAt, y.State.NextStartAt) })
	var nextDue []job.ID
	for _, j := range jobs {
		if j.State.NextStartAt != 0 {
			nextDue = append(nextDue, j.ID)
		}
	}
	for _, n := range []int{0, 1, 3, 20, 100} {
		assertEqual(h, fmt.Sprint("next due jobs ", n), must(h.store.NextDueJobs(h.Context(), n)), nextDue[:min(n, len(nextDue))])
	}
}
