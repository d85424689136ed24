package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

func testRunRoundTrip(h *harness) {
	j := h.addJob("a")
	r := newRun(j, job.Failed, at(0))
	r.Reason, r.Started, r.Finished, r.ExitCode = job.Reason{Code: job.ReasonStartFailed, Message: specialText}, at(1), at(2), job.NoExit
	r.Worker, r.Node, r.Wait, r.StartToken = "默认-1", "n", job.Seconds(time.Second), 1<<64-1
	r.Output = job.Output{Inline: []byte(specialText), Size: int64(len(specialText)), Total: 99}
	orphan := newRun(&job.Job{ID: j.ID + 1}, job.OK, at(0))
	h.commit(store.Change{Runs: []*job.Run{r, orphan, r}})
	h.reopen()
	assertEqual(h, "run", must(h.store.Run(h.Context(), r.ID)), r)
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 1, Runs: 1, Output: job.Size(len(specialText))})
	assertEqual(h, "version of its job", h.loadJob(j.ID).Version, 1)

	r.Output.Inline = nil
	assertEqual(h, "history", must(h.store.Runs(h.Context(), store.RunQuery{})), []*job.Run{r})

	r.Status, r.Output = job.OK, job.Output{Size: 5000, File: true}
	h.commit(store.Change{Runs: []*job.Run{r}})
	assertEqual(h, "replaced run", must(h.store.Run(h.Context(), r.ID)), r)
	assertEqual(h, "failures", h.runIDs(store.RunQuery{Statuses: job.Failures}), nil)
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 1, Runs: 1, Output: 5000})
}

func testLiveRuns(h *harness) {
	j, other := h.addJob("a"), h.addJob("b")
	rows := h.recordRuns(j, job.Running, job.OK, job.Queued, job.Queued)
	h.recordRuns(other, job.Running)
	if ids := runIDs(rows); !slices.IsSorted(ids) || ids[0] == 0 {
		h.Fatalf("the runs were numbered %v", ids)
	}
	expect := func(expected ...*job.Run) {
		h.Helper()
		assertEqual(h, "loaded", h.loadJob(j.ID).Live, expected)
		assertEqual(h, "found", h.findJob("a").Live, expected)
		assertEqual(h, "listed", must(h.store.Jobs(h.Context(), store.JobQuery{}))[0].Live, expected)
	}
	expect(rows[0], rows[2], rows[3])

	rows[0].Status, rows[2].Status = job.Killed, job.Running
	h.commit(store.Change{Runs: rows[:3], DeletedRuns: []job.RunID{rows[3].ID, rows[3].ID + 1000}})
	expect(rows[2])
	if _, err := h.store.Run(h.Context(), rows[3].ID); !errors.Is(err, store.ErrNotFound) {
		h.Fatalf("a deleted run gave %v", err)
	}

	h.commit(store.Change{Runs: rows[2:3], DeletedRuns: []job.RunID{rows[2].ID}})
	expect()
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 2, Runs: 3})
}

func testRunQueries(h *harness) {
	a, b := h.addJob("a"), h.addJob("b")
	rows := []*job.Run{
		0: {JobID: a.ID, Status: job.Running, Due: at(0), Started: at(0), Worker: "w-1"},
		1: {JobID: a.ID, Status: job.Missed, Due: at(10), LastDue: at(30), Count: 3},
		2: {JobID: b.ID, Status: job.Failed, Due: at(20), Started: at(21), Finished: at(70), Worker: "w-10"},
		3: {JobID: a.ID, Status: job.TimedOut, Due: at(40), Started: at(41), Finished: at(42), Worker: "w-1"},
		4: {JobID: b.ID, Status: job.Queued, Due: at(50)},
		5: {JobID: a.ID, Status: job.OK, Due: at(60), Started: at(60), Finished: at(61), Worker: "w-2"},
	}
	h.commit(store.Change{Runs: rows})
	for _, test := range []struct {
		query    store.RunQuery
		expected []int
	}{
		{store.RunQuery{}, []int{5, 4, 3, 2, 1, 0}},
		{store.RunQuery{Job: a.ID}, []int{5, 3, 1, 0}},
		{store.RunQuery{Job: a.ID, Before: rows[5].ID, Limit: 2}, []int{3, 1}},
		{store.RunQuery{Before: rows[0].ID}, nil},
		{store.RunQuery{Ascending: true, After: rows[1].ID, Limit: 2}, []int{2, 3}},
		{store.RunQuery{Ascending: true, Job: a.ID}, []int{0, 1, 3, 5}},
		{store.RunQuery{Ascending: true, After: 1<<64 - 1}, nil},
		{store.RunQuery{After: rows[1].ID, Before: rows[5].ID, Limit: 2}, []int{4, 3}},
		{store.RunQuery{After: rows[3].ID, Job: a.ID}, []int{5}},
		{store.RunQuery{Statuses: job.Failures}, []int{3, 2}},
		{store.RunQuery{Statuses: job.Failures, Job: b.ID}, []int{2}},
		{store.RunQuery{Statuses: []job.Status{job.Queued, job.Running}}, []int{4, 0}},
		{store.RunQuery{Statuses: []job.Status{job.Running, job.Failed}}, []int{2, 0}},
		{store.RunQuery{Worker: "w-1"}, []int{3, 0}},
		{store.RunQuery{Worker: specialText}, nil},
		{store.RunQuery{Started: true, Job: b.ID}, []int{2}},
		{store.RunQuery{Since: at(61)}, []int{5, 2}},
		{store.RunQuery{Since: at(61) + 1}, []int{2}},
		{store.RunQuery{DueFrom: at(30), DueTo: at(40)}, []int{3, 1}},
		{store.RunQuery{DueFrom: at(30) + 1, DueTo: at(40) - 1}, nil},
	} {
		var expected []job.RunID
		for _, i := range test.expected {
			expected = append(expected, rows[i].ID)
		}
		assertEqual(h, fmt.Sprintf("%+v", test.query), h.runIDs(test.query), expected)
	}
}

func testEvents(h *harness) {
	j := h.newJob("a")
	var jobEvents []job.Event
	for i := range store.MaxEventCount + 5 {
		// Events are ordered by commit, not by time, since the clock may step backward.
		jobEvents = append(jobEvents, job.Event{Job: j.ID, At: at(-i), Kind: job.EventPaused, Until: job.Forever, Detail: specialText})
	}
	runnerEvents := []job.Event{{At: at(0), Kind: job.EventStarted, Node: "n"}}
	h.commit(store.Change{Defined: []*job.Job{j}, Events: slices.Concat(jobEvents[:2], runnerEvents, jobEvents[2:store.MaxEventCount+2])})
	h.commit(store.Change{Events: jobEvents[store.MaxEventCount+2:]})
	h.reopen()
	assertEqual(h, "the job's", must(h.store.Events(h.Context(), j.ID)), jobEvents[5:])
	assertEqual(h, "the runners'", must(h.store.Events(h.Context(), 0)), runnerEvents)
}
