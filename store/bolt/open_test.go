package bolt

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/storetest"
)

func TestOpenTakesExclusiveLock(t *testing.T) {
	path := tempDatabasePath(t)
	first := openStore(t, path)
	for _, wait := range []time.Duration{0, 30 * time.Millisecond} {
		began := time.Now()
		if _, err := Open(path, Options{LockTimeout: wait}); !errors.Is(err, store.ErrLocked) || time.Since(began) < wait {
			t.Fatalf("a wait of %v gave %v after %v", wait, err, time.Since(began))
		}
	}
	time.AfterFunc(10*time.Millisecond, func() { first.Close() })
	requireNoError(t, must(Open(path, Options{LockTimeout: time.Minute})).Close())
}

func TestConcurrentOpensCreateOnePrivateFile(t *testing.T) {
	path := tempDatabasePath(t)
	var group sync.WaitGroup
	for range 10 {
		group.Go(func() {
			s := must(Open(path, Options{LockTimeout: time.Minute}))
			defer s.Close()
			if err := s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if jobs := must(Verify(path)).Jobs; jobs != 10 {
		t.Errorf("%d jobs, expected 10", jobs)
	}
	if entries := must(os.ReadDir(filepath.Dir(path))); len(entries) != 1 || must(entries[0].Info()).Mode() != 0o600 {
		t.Errorf("the directory holds %v, expected one private file", entries)
	}
}

func TestCommitFailsAfterFileDeletion(t *testing.T) {
	path := tempDatabasePath(t)
	s := openStore(t, path)
	requireNoError(t, os.Remove(path))
	if err := s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)}); err == nil || !strings.Contains(err.Error(), "deleted") {
		t.Fatalf("got %v", err)
	}
}

// limitFileSize sets RLIMIT_FSIZE to size, to simulate a full disk.
func limitFileSize(t *testing.T, size int64) (removeLimit func()) {
	var original syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	limit := original
	setLimit(&limit.Cur, size)
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	removeLimit = func() { requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original)) }
	t.Cleanup(removeLimit)
	return removeLimit
}

func setLimit[T int64 | uint64](to *T, n int64) { *to = T(n) }

func TestFullDisk(t *testing.T) {
	path, ctx := tempDatabasePath(t), t.Context()
	s := openStore(t, path)
	jobs := populate(t, s, 50, 2)
	removeLimit := limitFileSize(t, 2<<20+100)
	stored := 100
	record := func() error {
		r := newRun(jobs[stored%len(jobs)], job.OK, epoch)
		r.Output.Inline = slices.Repeat([]byte("x"), 900)
		err := s.Commit(ctx, &store.Change{Runs: []*job.Run{r}})
		if err == nil {
			stored++
		}
		return err
	}
	// Filling the disk again after each pruning must not use up the reserve.
	for iteration := range 3 {
		var err error
		for err == nil {
			err = record()
		}
		if !errors.Is(err, store.ErrFull) || !strings.Contains(err.Error(), path) {
			t.Fatalf("iteration %d: %v", iteration, err)
		}
		if runs := must(s.Check(ctx)).Runs; runs != stored || runs < 500 {
			t.Fatalf("iteration %d: %d runs are stored and %d were acknowledged", iteration, runs, stored)
		}
		var retention []store.Retention
		for _, j := range jobs {
			retention = append(retention, store.Retention{Job: j.ID, Keep: 5})
		}
		for must(s.Prune(ctx, retention)).More {
		}
		stored = must(s.Counts(ctx)).Runs
		requireNoError(t, record())
	}

	big := &store.Change{Blobs: map[string][]byte{"big": make([]byte, 4<<20)}}
	if err := s.Commit(ctx, big); !errors.Is(err, store.ErrFull) {
		t.Fatalf("a change larger than the disk gave %v", err)
	}
	requireNoError(t, record())
	removeLimit()
	requireNoError(t, s.Commit(ctx, big))
	must(s.Check(ctx))
}

func TestPruningBoundsFileSize(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	jobs := populate(t, s, 100, 0)
	var earlySize int64
	for iteration := range 150 {
		var change store.Change
		var retention []store.Retention
		for _, j := range jobs {
			change.Runs = append(change.Runs, newRun(j, job.OK, at(iteration)))
			retention = append(retention, store.Retention{Job: j.ID, Keep: 10})
		}
		requireNoError(t, s.Commit(t.Context(), &change))
		must(s.Prune(t.Context(), retention))
		if iteration == 50 {
			earlySize = s.size
		}
	}
	if s.size > earlySize+earlySize/8 {
		t.Fatalf("the file grew from %d to %d bytes with the same number of rows", earlySize, s.size)
	}
	must(s.Check(t.Context()))
}

func TestQueriesAcrossBlocks(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 300, 6)
	// An old run that finishes late must be found although the neighbouring blocks are skipped.
	old := must(s.Run(t.Context(), blockSize))
	old.Finished, old.Worker, old.Status = at(5), "slow-1", job.Killed
	requireNoError(t, s.Commit(t.Context(), &store.Change{Runs: []*job.Run{old}}))
	for _, q := range []store.RunQuery{
		{Since: at(5)}, {Worker: "slow-1"}, {Statuses: []job.Status{job.Killed}},
		{Before: blockSize + 1, Limit: 1}, {After: blockSize - 1, Ascending: true, Limit: 1}, {Since: at(5), Ascending: true},
	} {
		if got := must(s.Runs(t.Context(), q)); len(got) != 1 || got[0].ID != old.ID {
			t.Errorf("%+v gave %d rows", q, len(got))
		}
	}
	all := must(s.Runs(t.Context(), store.RunQuery{}))
	if len(all) != 1800 || !slices.IsSortedFunc(all, func(x, y *job.Run) int { return int(y.ID) - int(x.ID) }) {
		t.Errorf("got %d rows, expected 1800 in order", len(all))
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := filepath.Join(t.TempDir(), "sched.db")
		t.Cleanup(func() {
			if _, err := Verify(path); err != nil {
				t.Errorf("Verify after the test: %v", err)
			}
		})
		return func() (store.Store, error) { return Open(path, Options{}) }
	})
}
