package storetest

import (
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// repeatUntilDone calls pruneBatch until More is false, and returns the sorted Files of all calls.
func (h *harness) repeatUntilDone(pruneBatch func() (store.PruneResult, error)) (files []job.RunID) {
	for range 1000 {
		pruned := must(pruneBatch())
		files = append(files, pruned.Files...)
		if !pruned.More {
			slices.Sort(files)
			return files
		}
	}
	h.Fatal("More is still true after 1,000 batches")
	return nil
}

func (h *harness) prune(retentions ...store.Retention) []job.RunID {
	return h.repeatUntilDone(func() (store.PruneResult, error) { return h.store.Prune(h.Context(), retentions) })
}

func (h *harness) trimOutput(budget job.Size) []job.RunID {
	return h.trimWithRunning(budget, nil).Files
}

func (h *harness) ascendingRunIDs(j *job.Job) []job.RunID {
	return h.runIDs(store.RunQuery{Job: j.ID, Ascending: true})
}

func repeatStatus(n int, status job.Status) []job.Status {
	return slices.Repeat([]job.Status{status}, n)
}

func testRetention(h *harness) {
	j, other := h.addJob("a"), h.addJob("b")
	rows := h.recordRuns(j, slices.Concat(repeatStatus(1, job.Running), repeatStatus(job.KeptFailures+2, job.Failed), repeatStatus(10, job.OK))...)
	untouched := h.recordRuns(other, repeatStatus(5, job.OK)...)
	n := len(rows)
	rows[1].Output = job.Output{Size: 9000, File: true}
	rows[2].Output = job.Output{Size: 2, Inline: []byte("hi")}
	rows[n-4].LastDue = at(500)
	h.commit(store.Change{Runs: rows})

	retention := []store.Retention{{Job: j.ID, Keep: 3}, {Job: other.ID, Keep: 5}}
	assertEqual(h, "files", h.prune(retention...), runIDs(rows[1:2]))
	assertEqual(h, "files the second time", h.prune(retention...), nil)
	h.reopen()
	expected := slices.Concat(rows[:1], rows[3:3+job.KeptFailures], rows[n-3:])
	assertEqual(h, "kept", h.ascendingRunIDs(j), runIDs(expected))
	assertEqual(h, "another job's", h.ascendingRunIDs(other), runIDs(untouched))
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 2, Runs: len(expected) + len(untouched)})
	assertEqual(h, "pruned until", must(h.store.PrunedUntil(h.Context(), j.ID)), at(500))
	assertEqual(h, "another job pruned until", must(h.store.PrunedUntil(h.Context(), other.ID)), 0)
	assertEqual(h, "version", h.loadJob(j.ID).Version, 1)

	h.prune(store.Retention{Job: j.ID, Keep: 1})
	assertEqual(h, "pruned until, after earlier due times were pruned", must(h.store.PrunedUntil(h.Context(), j.ID)), at(500))
}

func testPruneInBatches(h *harness) {
	j := h.addJob("a")
	rows := h.recordRuns(j, repeatStatus(12_000, job.OK)...)
	retention := store.Retention{Job: j.ID, Keep: 2}
	if pruned := must(h.store.Prune(h.Context(), []store.Retention{retention})); !pruned.More {
		h.Fatal("one batch pruned 12,000 rows")
	}
	h.prune(retention)
	assertEqual(h, "kept", h.ascendingRunIDs(j), runIDs(rows[len(rows)-2:]))
}

func testPurge(h *harness) {
	j, other := h.addJob("a"), h.addJob("b")
	rows := h.recordRuns(j, job.Failed, job.Running, job.OK)
	kept := h.recordRuns(other, job.Failed)
	rows[2].Output = job.Output{Size: 9000, File: true}
	h.commit(store.Change{Runs: rows, Events: []job.Event{{Job: j.ID, At: at(0), Kind: job.EventAdded}}})
	h.commit(store.Change{Purged: []*job.Job{j}})
	assertEqual(h, "job", h.loadJob(j.ID), nil)
	assertEqual(h, "files", h.prune(store.Retention{Job: j.ID, Keep: 100}), runIDs(rows[2:]))

	// The result of the running run is committed after the purge.
	rows[1].Status = job.OK
	h.commit(store.Change{Runs: rows[1:2]})
	assertEqual(h, "rows", h.runIDs(store.RunQuery{}), runIDs(kept))
	assertEqual(h, "failures", h.runIDs(store.RunQuery{Statuses: job.Failures}), runIDs(kept))
	assertEqual(h, "events", must(h.store.Events(h.Context(), j.ID)), nil)
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 1, Runs: 1})
}

func testTrimOutput(h *harness) {
	j := h.addJob("a")
	rows := h.recordRuns(j, job.Running, job.OK, job.OK, job.Failed, job.OK)
	rows[0].Output = job.Output{Size: 100, Total: 100, File: true}
	rows[1].Output = job.Output{Size: 2, Total: 2, Inline: []byte("hi")}
	rows[3].Output = job.Output{Size: 100, Total: 700, File: true}
	rows[4].Output = job.Output{Size: 100, Total: 100, File: true}
	h.commit(store.Change{Runs: rows})
	expect := func(output job.Size) {
		h.Helper()
		assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 1, Runs: len(rows), Output: output})
		for i, r := range rows {
			assertEqual(h, "output of a row", must(h.store.Run(h.Context(), r.ID)).Output, rows[i].Output)
		}
	}
	assertEqual(h, "files when within the budget", h.trimOutput(302), nil)
	expect(302)

	assertEqual(h, "files", h.trimOutput(200), runIDs(rows[3:4]))
	rows[1].Output, rows[3].Output = job.Output{Total: 2, Dropped: true}, job.Output{Total: 700, Dropped: true}
	expect(200)

	assertEqual(h, "files with no budget", h.trimOutput(0), runIDs(rows[4:]))
	rows[4].Output = job.Output{Total: 100, Dropped: true}
	expect(100)
}

// trimWithRunning repeats TrimOutput until it is done, and merges the results.
func (h *harness) trimWithRunning(budget job.Size, running map[job.ID]job.Size) (result store.PruneResult) {
	result.Files = h.repeatUntilDone(func() (store.PruneResult, error) {
		pruned, err := h.store.TrimOutput(h.Context(), budget, running)
		result.LargestRunning = pruned.LargestRunning
		return pruned, err
	})
	return result
}

// recordOutput stores a failed run with an output file for each of sizes.
func (h *harness) recordOutput(j *job.Job, sizes ...int64) []job.RunID {
	rows := make([]*job.Run, len(sizes))
	for i, size := range sizes {
		rows[i] = newRun(j, job.Failed, at(i))
		rows[i].Output = job.Output{Size: size, Total: size, File: true}
	}
	h.commit(store.Change{Runs: rows})
	return runIDs(rows)
}

func testFailureStreakRetention(h *harness) {
	j := h.addJob("a")
	retention := store.Retention{Job: j.ID, Keep: 1}
	rows := h.recordRuns(j, slices.Concat(repeatStatus(1, job.Failed), repeatStatus(9, job.OK), repeatStatus(1, job.Skipped), repeatStatus(50, job.Failed))...)
	for range 5 {
		h.prune(retention)
		h.reopen()
		rows = append(rows, h.recordRuns(j, repeatStatus(48, job.TimedOut)...)...)
	}
	h.prune(retention)
	lastFailures := rows[len(rows)-job.KeptFailures:]
	expected := slices.Concat([]*job.Run{rows[9], rows[11]}, lastFailures)
	assertEqual(h, "rows during the streak", h.ascendingRunIDs(j), runIDs(expected))

	recovery := h.recordRuns(j, job.OK, job.Skipped, job.Missed)
	h.prune(retention)
	assertEqual(h, "rows after the streak", h.ascendingRunIDs(j), runIDs(slices.Concat(lastFailures, recovery[:1], recovery[2:])))

	neverSucceeded := h.addJob("b")
	rows = h.recordRuns(neverSucceeded, slices.Concat(repeatStatus(1, job.Missed), repeatStatus(job.KeptFailures+5, job.Failed))...)
	h.prune(store.Retention{Job: neverSucceeded.ID})
	assertEqual(h, "rows without a success", h.ascendingRunIDs(neverSucceeded), runIDs(slices.Concat(rows[1:2], rows[6:])))
}

func testTrimLargestJobFirst(h *harness) {
	small := h.recordOutput(h.addJob("small"), 150)
	medium := h.recordOutput(h.addJob("medium"), 100, 100, 100)
	large := h.recordOutput(h.addJob("large"), 100, 100, 100, 100, 100, 100)
	assertEqual(h, "files of the largest job", h.trimOutput(750), large[:3])
	assertEqual(h, "files in a tie", h.trimOutput(650), medium[:1])
	h.reopen()
	assertEqual(h, "files of both large jobs", h.trimOutput(350), slices.Concat(medium[1:2], large[3:5]))
	assertEqual(h, "files once the small job is the largest", h.trimOutput(349), small)
	assertEqual(h, "output size", h.counts().Output, 200)
}

func testTrimCountsRunningOutput(h *harness) {
	smallJob, largeJob := h.addJob("small"), h.addJob("large")
	small := h.recordOutput(smallJob, 300)
	large := h.recordOutput(largeJob, 100, 100)
	trim := func(runningSize job.Size, budget job.Size) store.PruneResult {
		return h.trimWithRunning(budget, map[job.ID]job.Size{largeJob.ID: runningSize})
	}
	assertEqual(h, "within the budget", trim(500, 1000), store.PruneResult{})
	assertEqual(h, "over the budget", trim(501, 1000), store.PruneResult{Files: large[:1]})
	assertEqual(h, "only running output is left", trim(900, 1000), store.PruneResult{Files: large[1:], LargestRunning: largeJob.ID})
	assertEqual(h, "the running job is the smaller job", trim(200, 400), store.PruneResult{Files: small})
}

func testTrimInBatches(h *harness) {
	const rowCount = 3000
	first := h.recordOutput(h.addJob("a"), slices.Repeat([]int64{10}, rowCount)...)
	second := h.recordOutput(h.addJob("b"), slices.Repeat([]int64{10}, rowCount)...)
	assertEqual(h, "files", h.trimOutput(40), slices.Concat(first[:rowCount-2], second[:rowCount-2]))
}

func testRunKilledByStopIsFailure(h *harness) {
	j := h.addJob("a")
	rows := h.recordRuns(j, job.Killed, job.Killed, job.Failed, job.OK)
	rows[0].Reason = job.ReasonRunnerStopped.Reason()
	rows[1].Reason = job.ReasonKilled.Reason()
	h.commit(store.Change{Runs: rows})
	for _, owner := range []job.ID{0, j.ID} {
		query := store.RunQuery{Job: owner, Failures: true}
		assertEqual(h, "failures", h.runIDs(query), []job.RunID{rows[2].ID, rows[0].ID})
		query.Statuses = []job.Status{job.OK}
		assertEqual(h, "failures and successes", h.runIDs(query), []job.RunID{rows[3].ID, rows[2].ID, rows[0].ID})
		query = store.RunQuery{Job: owner, Statuses: job.Failures}
		assertEqual(h, "failure statuses", h.runIDs(query), runIDs(rows[2:3]))
	}
	h.prune(store.Retention{Job: j.ID, Keep: 1})
	assertEqual(h, "kept", h.ascendingRunIDs(j), []job.RunID{rows[0].ID, rows[2].ID, rows[3].ID})
}
