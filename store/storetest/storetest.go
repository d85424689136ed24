// Package storetest is the conformance suite that every store.Store must pass.
package storetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Opener opens the same database on each call. The suite closes each store before it opens the next.
type Opener func() (store.Store, error)

// Run runs the suite. It calls newDatabase once per test to create an empty database.
func Run(t *testing.T, newDatabase func(t *testing.T) Opener) {
	for _, test := range []struct {
		name string
		run  func(*harness)
	}{
		{"Empty", testEmptyStore},
		{"JobRoundTrip", testJobRoundTrip},
		{"StateOnly", testStateOnly},
		{"Conflicts", testConflicts},
		{"Names", testNames},
		{"Catalog", testCatalog},
		{"Blobs", testBlobs},
		{"Watch", testWatch},
		{"IDs", testIDs},
		{"Contention", testContention},
		{"JobQueries", testJobQueries},
		{"RemovedJobs", testRemovedJobs},
		{"ScanIndex", testScanIndex},
		{"RunRoundTrip", testRunRoundTrip},
		{"Live", testLiveRuns},
		{"RunQueries", testRunQueries},
		{"Events", testEvents},
		{"Retention", testRetention},
		{"PruneInBatches", testPruneInBatches},
		{"Purge", testPurge},
		{"TrimOutput", testTrimOutput},
		{"FailureStreakRetention", testFailureStreakRetention},
		{"RunKilledByStopIsFailure", testRunKilledByStopIsFailure},
		{"TrimLargestJobFirst", testTrimLargestJobFirst},
		{"TrimCountsRunningOutput", testTrimCountsRunningOutput},
		{"TrimInBatches", testTrimInBatches},
		{"RandomHistory", testRandomHistory},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := &harness{T: t, open: newDatabase(t)}
			h.store = must(h.open())
			defer func() { h.requireNoError(h.store.Close()) }()
			test.run(h)
		})
	}
}

// epoch is the base time of the tests. Its last digits detect rounding to microseconds.
const epoch job.Instant = 1_800_000_000_123_456_789

func at(seconds int) job.Instant { return epoch.Add(time.Duration(seconds) * time.Second) }

type harness struct {
	*testing.T
	open  Opener
	store store.Store
}

// must returns value, or panics with err.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *harness) requireNoError(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) reopen() {
	h.requireNoError(h.store.Close())
	h.store = must(h.open())
}

// assertEqual fails the test unless got equals expected. An empty slice equals a nil one.
func assertEqual[T any](h *harness, label string, got, expected T) {
	h.Helper()
	if v := reflect.ValueOf(got); v.Kind() == reflect.Slice && v.Len() == 0 && reflect.ValueOf(expected).Len() == 0 {
		return
	}
	if !reflect.DeepEqual(got, expected) {
		h.Fatalf("%s:\n got %s\nexpected %s", label, formatJSON(got), formatJSON(expected))
	}
}

func formatJSON[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return bytes.TrimSpace(text[:min(len(text), 4000)])
}

func (h *harness) commit(change store.Change) {
	h.Helper()
	h.requireNoError(h.store.Commit(h.Context(), &change))
}

func (h *harness) assertConflict(label string, change store.Change) {
	h.Helper()
	if err := h.store.Commit(h.Context(), &change); !errors.Is(err, store.ErrConflict) {
		h.Fatalf("%s: got %v, expected a conflict", label, err)
	}
}

// newJob returns a job that is not stored yet.
func (h *harness) newJob(name string) *job.Job {
	j := &job.Job{ID: must(h.store.NewJobIDs(h.Context(), 1))[0]}
	j.Spec = job.NewSpec(name)
	j.Spec.Cron, j.Spec.Command.Line = "* * * * *", "true"
	return j
}

func (h *harness) addJob(name string) *job.Job {
	h.Helper()
	j := h.newJob(name)
	h.commit(store.Change{Defined: []*job.Job{j}})
	return j
}

func (h *harness) loadJob(id job.ID) *job.Job {
	return must(h.store.Load(h.Context(), []job.ID{id}))[0]
}

func (h *harness) findJob(name string) *job.Job {
	return must(h.store.Find(h.Context(), []string{name}))[0]
}

func (h *harness) counts() store.Counts { return must(h.store.Counts(h.Context())) }

func (h *harness) runIDs(query store.RunQuery) []job.RunID {
	return runIDs(must(h.store.Runs(h.Context(), query)))
}

// recordRuns stores a run of j for each of statuses, with due times a second apart.
func (h *harness) recordRuns(j *job.Job, statuses ...job.Status) []*job.Run {
	h.Helper()
	rows := make([]*job.Run, len(statuses))
	for i, status := range statuses {
		rows[i] = newRun(j, status, at(i))
	}
	h.commit(store.Change{Runs: rows})
	return rows
}

func newRun(j *job.Job, status job.Status, due job.Instant) *job.Run {
	return &job.Run{JobID: j.ID, Job: j.Spec.Name, Status: status, Due: due, Attempt: 1, Count: 1}
}

func runIDs(rows []*job.Run) (ids []job.RunID) {
	for _, r := range rows {
		ids = append(ids, r.ID)
	}
	return ids
}

func jobNames(jobs []*job.Job) (names []string) {
	for _, j := range jobs {
		names = append(names, j.Spec.Name)
	}
	return names
}
