package storetest

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// specialText has NUL, invalid UTF-8 and SQL metacharacters, which a store must preserve.
const specialText = "a\x00b\xff\xfe '\"; -- % _ \\ 漢字\n"

func testEmptyStore(h *harness) {
	ctx := h.Context()
	h.commit(store.Change{})
	assertEqual(h, "counts", h.counts(), store.Counts{})
	assertEqual(h, "catalog", must(h.store.Catalog(ctx)).Clone(), job.NewCatalog())
	assertEqual(h, "job", h.loadJob(7), nil)
	assertEqual(h, "job by name", h.findJob("none"), nil)
	assertEqual(h, "job by a name that none can have", h.findJob(specialText), nil)
	assertEqual(h, "jobs", must(h.store.Jobs(ctx, store.JobQuery{})), nil)
	assertEqual(h, "removed jobs", must(h.store.RemovedJobs(ctx, store.RemovedJobQuery{})), nil)
	assertEqual(h, "next due jobs", must(h.store.NextDueJobs(ctx, 5)), nil)
	assertEqual(h, "runs", h.runIDs(store.RunQuery{}), nil)
	assertEqual(h, "events", must(h.store.Events(ctx, 0)), nil)
	assertEqual(h, "pruned until", must(h.store.PrunedUntil(ctx, 7)), 0)
	if _, err := h.store.Run(ctx, 1); !errors.Is(err, store.ErrNotFound) {
		h.Fatalf("a run that does not exist gave %v", err)
	}
}

func testJobRoundTrip(h *harness) {
	j := h.newJob("备份.db")
	j.Spec.Command = job.Command{Args: []string{"printf", specialText, ""}}
	j.Spec.Env = map[string]string{"A": specialText}
	j.Spec.Group, j.Spec.Backoff, j.Spec.Timeout = "night", 1.1, time.Hour
	j.Source, j.Key, j.Created = job.SourceCrontab, specialText, at(0)
	j.State = job.State{Next: at(60), NextStartAt: at(61), Pauses: job.Pauses{Own: job.Forever}, Dependents: []job.ID{9}}
	// The state points to a run that gets its ID in the same commit.
	j.State.Skips = newRun(j, job.Skipped, at(1))
	h.commit(store.Change{Defined: []*job.Job{j}, Runs: []*job.Run{j.State.Skips}})
	assertEqual(h, "version", j.Version, 1)
	h.reopen()
	assertEqual(h, "by ID", must(h.store.Load(h.Context(), []job.ID{j.ID + 1, j.ID, j.ID})), []*job.Job{nil, j, j})
	assertEqual(h, "by name", must(h.store.Find(h.Context(), []string{j.Spec.Name, "other"})), []*job.Job{j, nil})

	h.loadJob(j.ID).Spec.Env["A"] = "changed"
	assertEqual(h, "after a copy was changed", h.loadJob(j.ID), j)
}

func testStateOnly(h *harness) {
	j := h.addJob("a")
	j.State.FireCount, j.Spec.Description = 3, "not to be written"
	h.commit(store.Change{Jobs: []*job.Job{j}})
	j.Spec.Description = ""
	assertEqual(h, "version", j.Version, 2)
	assertEqual(h, "job", h.loadJob(j.ID), j)

	j.Spec.Description = "written once"
	h.commit(store.Change{Jobs: []*job.Job{j}, Defined: []*job.Job{j}})
	assertEqual(h, "version of a job that is listed twice", j.Version, 3)
	assertEqual(h, "job", h.loadJob(j.ID), j)
}

func testConflicts(h *harness) {
	a, b := h.addJob("a"), h.addJob("b")
	stale := *a
	h.commit(store.Change{Jobs: []*job.Job{a}})
	asList := func(j job.Job) []*job.Job { return []*job.Job{&j} }
	missing := h.newJob("missing")
	missing.Version = 4
	catalog := job.NewCatalog()
	catalog.Version = 1
	for label, change := range map[string]store.Change{
		"stale state":           {Jobs: asList(stale)},
		"stale definition":      {Defined: asList(stale)},
		"stale purge":           {Purged: asList(stale)},
		"stale catalog":         {Catalog: catalog},
		"nonexistent job":       {Jobs: asList(*missing)},
		"name that is taken":    {Defined: asList(*h.newJob("a"))},
		"one new name for two":  {Defined: []*job.Job{h.newJob("c"), h.newJob("c")}},
		"new job with a's ID":   {Defined: asList(job.Job{ID: a.ID, Definition: missing.Definition})},
		"rename to a used name": {Defined: asList(job.Job{ID: a.ID, Version: a.Version, Definition: b.Definition})},
	} {
		// No part of a conflicting change may be stored.
		unrelated := *b
		unrelated.State.FireCount++
		change.Jobs = append(change.Jobs, &unrelated)
		change.Runs = []*job.Run{newRun(b, job.OK, at(0))}
		change.Events = []job.Event{{Job: b.ID, At: at(0), Kind: job.EventEdited}}
		change.Blobs = map[string][]byte{"key": {1}}
		h.assertConflict(label, change)
		assertEqual(h, label+": jobs", must(h.store.Jobs(h.Context(), store.JobQuery{})), []*job.Job{a, b})
		assertEqual(h, label+": counts", h.counts(), store.Counts{Jobs: 2})
		assertEqual(h, label+": events", must(h.store.Events(h.Context(), b.ID)), nil)
		assertEqual(h, label+": blob", must(h.store.Blob(h.Context(), "key")), nil)
	}
}

func testNames(h *harness) {
	a, b := h.addJob("a"), h.addJob("b")
	a.Spec.Name, b.Spec.Name = "b", "a"
	h.commit(store.Change{Defined: []*job.Job{a, b}})
	assertEqual(h, "after a swap", []*job.Job{h.findJob("a"), h.findJob("b")}, []*job.Job{b, a})

	// The new owner of each name precedes the old one, which is removed or purged.
	c, d := h.newJob("a"), h.newJob("b")
	b.Removed = at(0)
	h.commit(store.Change{Defined: []*job.Job{c, d, b}, Purged: []*job.Job{a}})
	assertEqual(h, "after reusing the names", []*job.Job{h.findJob("a"), h.findJob("b"), h.loadJob(a.ID), h.loadJob(b.ID)}, []*job.Job{c, d, nil, b})
	assertEqual(h, "counts", h.counts(), store.Counts{Jobs: 2})

	b.Removed = 0
	h.assertConflict("restoring a job whose name is taken", store.Change{Defined: []*job.Job{b}})
	assertEqual(h, "a name in another case", h.addJob("A").Version, 1)
}

func testCatalog(h *harness) {
	catalog := must(h.store.Catalog(h.Context())).Clone()
	stale := catalog.Clone()
	catalog.Settings.OnFailure, catalog.AllPausedUntil = specialText, job.Forever
	catalog.Pools["io"] = job.NewPool("io")
	for version := range uint64(2) {
		catalog.Settings.Keep++
		h.commit(store.Change{Catalog: catalog})
		assertEqual(h, "version", catalog.Version, version+1)
		assertEqual(h, "catalog", must(h.store.Catalog(h.Context())).Clone(), catalog)
	}
	h.assertConflict("a second first catalog", store.Change{Catalog: stale})
	h.reopen()
	assertEqual(h, "catalog after reopening", must(h.store.Catalog(h.Context())).Clone(), catalog)
}

func testBlobs(h *harness) {
	blob := func(key string) []byte { return must(h.store.Blob(h.Context(), key)) }
	big := slices.Repeat([]byte(specialText), 50_000)
	h.commit(store.Change{Blobs: map[string][]byte{"big": big, "empty": {}, "gone": {1}, "never": nil}})
	h.commit(store.Change{Blobs: map[string][]byte{"gone": nil}})
	h.reopen()
	assertEqual(h, "big", blob("big"), big)
	assertEqual(h, "which are nil", []bool{blob("empty") == nil, blob("gone") == nil, blob("never") == nil}, []bool{false, true, true})
}

func testWatch(h *harness) {
	a, b := h.addJob("a"), h.addJob("b")
	var mu sync.Mutex
	var notifications []store.ChangeNotification
	stop := h.store.Watch(func(n store.ChangeNotification) {
		mu.Lock()
		defer mu.Unlock()
		if !n.Lost {
			n.Jobs = slices.Sorted(slices.Values(n.Jobs))
			notifications = append(notifications, n)
		}
	})
	received := func() []store.ChangeNotification {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(notifications)
	}
	h.commit(store.Change{Origin: "me", Jobs: []*job.Job{a}, Purged: []*job.Job{b}})
	expected := []store.ChangeNotification{{Origin: "me", Jobs: []job.ID{a.ID, b.ID}}}
	assertEqual(h, "notifications", received(), expected)

	h.assertConflict("a name that is taken", store.Change{Defined: []*job.Job{h.newJob("a")}})
	h.commit(store.Change{Catalog: job.NewCatalog()})
	expected = append(expected, store.ChangeNotification{Catalog: true})
	assertEqual(h, "notifications", received(), expected)

	stop()
	h.addJob("c")
	assertEqual(h, "notifications after stop", received(), expected)
}

// testIDs checks that IDs are never reused, since they identify output files and events.
func testIDs(h *harness) {
	ids := must(h.store.NewJobIDs(h.Context(), 3))
	assertEqual(h, "distinct IDs", len(slices.Compact(slices.Sorted(slices.Values(append(ids, 0))))), 4)
	j := h.addJob("a")
	last := h.recordRuns(j, job.OK)[0]
	h.commit(store.Change{Purged: []*job.Job{j}})
	h.prune(store.Retention{Job: j.ID})
	h.reopen()
	next := h.addJob("a")
	if r := h.recordRuns(next, job.OK)[0]; next.ID <= j.ID || r.ID <= last.ID {
		h.Fatalf("job %d and run %d came after job %d and run %d", next.ID, r.ID, j.ID, last.ID)
	}
}

// testContention updates one job concurrently. Each successful commit must be applied exactly once.
func testContention(h *harness) {
	const writers, commitsPerWriter = 4, 10
	id := h.addJob("a").ID
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < commitsPerWriter; {
				j := h.loadJob(id)
				if len(j.Live) != int(j.State.FireCount) {
					h.Errorf("a job with %d fires was read with %d runs", j.State.FireCount, len(j.Live))
				}
				j.State.FireCount++
				err := h.store.Commit(h.Context(), &store.Change{Jobs: []*job.Job{j}, Runs: []*job.Run{newRun(j, job.Queued, at(0))}})
				if err == nil {
					done++
				} else if !errors.Is(err, store.ErrConflict) {
					h.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	j := h.loadJob(id)
	assertEqual(h, "fires, version and rows", []int{int(j.State.FireCount), int(j.Version) - 1, h.counts().Runs}, slices.Repeat([]int{writers * commitsPerWriter}, 3))
}
