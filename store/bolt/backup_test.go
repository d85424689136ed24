package bolt

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// startCommitLoop repeatedly adds a job with a run and prunes. stop ends the loop and returns the number of jobs added.
func startCommitLoop(t *testing.T, s *Store) (stop func() int) {
	var group sync.WaitGroup
	done, added := make(chan struct{}), 0
	group.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
			}
			j := newJobs(s, 1)[0]
			err := s.Commit(t.Context(), &store.Change{Defined: []*job.Job{j}, Runs: []*job.Run{newRun(j, job.OK, epoch)}})
			added++
			_, pruneErr := s.Prune(t.Context(), []store.Retention{{Job: job.ID(added), Keep: 1}})
			_, readErr := s.Runs(t.Context(), store.RunQuery{Limit: 50})
			if err := errors.Join(err, pruneErr, readErr); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return func() int {
		close(done)
		group.Wait()
		return added
	}
}

func createFile(t *testing.T, path, content string) {
	requireNoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

func TestBackupAndCheckUnderLoad(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 1000, 5)
	defer startCommitLoop(t, s)()
	target := tempDatabasePath(t)
	for range 3 {
		before := must(s.Check(t.Context()))
		if contents := must(s.Backup(t.Context(), target, t.TempDir())); contents.Jobs < before.Jobs || contents != must(Verify(target)) {
			t.Fatalf("the backup holds %+v; before it there were %+v", contents, before)
		}
	}
}

// hookContext is a context that calls hook in each call of Err.
type hookContext struct {
	context.Context
	hook func()
}

func (m hookContext) Err() error {
	m.hook()
	return nil
}

// Backup calls ctx.Err every few MiB. This test deadlocks if Backup blocks a commit, including one that grows the file.
func TestBackupDoesNotBlockCommits(t *testing.T) {
	s, target := openStore(t, tempDatabasePath(t)), tempDatabasePath(t)
	grow := func() {
		requireNoError(t, s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1), Blobs: map[string][]byte{"big": make([]byte, 5<<20)}}))
	}
	grow()
	contents := must(s.Backup(hookContext{t.Context(), grow}, target, t.TempDir()))
	if now := must(s.Check(t.Context())); now.Jobs <= contents.Jobs {
		t.Errorf("no commit was made during the backup: it has %d jobs of %d", contents.Jobs, now.Jobs)
	}
}

func TestRestoreAndUndo(t *testing.T) {
	path, target, ctx := tempDatabasePath(t), tempDatabasePath(t), t.Context()
	outputs := filepath.Join(filepath.Dir(path), "output")
	s := openStore(t, path)
	populate(t, s, 3, 1)
	createFile(t, outputs+"/ab/2", "second")
	createFile(t, outputs+"/cd/4", "of a run that the backup does not hold")
	backupDump := must(dumpStore(s))
	must(s.Backup(ctx, target, outputs))
	populate(t, s, 1, 1)
	latestDump := must(dumpStore(s))
	if _, _, err := Restore(t.Context(), target, path, outputs, nil); !errors.Is(err, store.ErrLocked) {
		t.Fatalf("restoring a database in use gave %v", err)
	}
	requireNoError(t, s.Close())

	restore := func(from, expected string, files int) (oldFilePath string) {
		t.Helper()
		contents, oldFilePath, err := Restore(t.Context(), from, path, outputs, nil)
		requireNoError(t, err)
		s := openStore(t, path)
		defer s.Close()
		if must(dumpStore(s)) != expected || contents.Files != files || len(must(filepath.Glob(outputs+"/*/*"))) != files {
			t.Fatalf("%s was restored as %+v", from, contents)
		}
		if got := must(os.ReadFile(outputs + "/ab/2")); string(got) != "second" || must(os.Stat(outputs+"/ab/2")).Mode() != 0o600 {
			t.Fatalf("the output is %q, or is not private", got)
		}
		populate(t, s, 1, 1)
		return oldFilePath
	}
	restore(restore(target, backupDump, 1), latestDump, 2)

	requireNoError(t, os.WriteFile(path, []byte("corrupt"), 0o600))
	if content := must(os.ReadFile(restore(target, backupDump, 1))); string(content) != "corrupt" {
		t.Fatalf("the corrupt file was kept as %q", content)
	}
	requireNoError(t, errors.Join(os.Remove(path), os.RemoveAll(outputs)))
	if oldFilePath := restore(target, backupDump, 1); oldFilePath != "" {
		t.Fatalf("oldFilePath is %s, expected none", oldFilePath)
	}
	if must(dumpStore(openStore(t, target))) != backupDump {
		t.Fatal("the backup cannot be opened as a database")
	}
}

func TestCorruptBackupIsNotRestored(t *testing.T) {
	path, target, outputs := tempDatabasePath(t), tempDatabasePath(t), t.TempDir()
	s := openStore(t, path)
	populate(t, s, 3, 1)
	createFile(t, outputs+"/ab/2", strings.Repeat("printed ", 1000))
	must(s.Backup(t.Context(), target, outputs))
	requireNoError(t, s.Close())
	intact, before := must(os.ReadFile(target)), must(os.ReadFile(path))
	for name, content := range map[string][]byte{
		"empty":                   nil,
		"truncated in the pages":  intact[:3*pageSize],
		"truncated in the output": intact[:len(intact)-1000],
		"corrupt job":             bytes.ReplaceAll(intact, []byte("report"), []byte("rep0rt")),
		"corrupt output":          bytes.Replace(intact, []byte("printed"), []byte("pr1nted"), 1),
	} {
		corrupted := writeTempDatabase(t, content)
		if _, _, err := Restore(t.Context(), corrupted, path, outputs, nil); err == nil || !strings.HasPrefix(err.Error(), corrupted+" is not an intact backup") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if !bytes.Equal(must(os.ReadFile(path)), before) || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Fatal("the home was changed")
	}
}

func TestBackupReplacesOnlyBackups(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	link := tempDatabasePath(t)
	requireNoError(t, os.Symlink(s.path, link))
	for _, target := range []string{s.path, link, writeTempDatabase(t, []byte("notes")), t.TempDir(), tempDatabasePath(t) + "/no/directory"} {
		_, err := s.Backup(t.Context(), target, t.TempDir())
		if _, refused := errors.AsType[*job.InputError](err); !refused {
			t.Errorf("%s: %v", target, err)
		}
	}
	must(s.Backup(t.Context(), writeTempDatabase(t, nil), tempDatabasePath(t)))
}

func TestFailedBackupKeepsPreviousBackup(t *testing.T) {
	s, target := openStore(t, tempDatabasePath(t)), tempDatabasePath(t)
	earlier := must(s.Backup(t.Context(), target, t.TempDir()))
	populate(t, s, 1000, 5)
	limitFileSize(t, 1<<20)
	if _, err := s.Backup(t.Context(), target, t.TempDir()); !errors.Is(err, store.ErrFull) {
		t.Fatalf("got %v", err)
	}
	if must(Verify(target)) != earlier || len(must(os.ReadDir(filepath.Dir(target)))) != 1 {
		t.Fatal("the earlier backup was changed, or a temporary file was left")
	}
}

func TestCompactUnderLoad(t *testing.T) {
	path, ctx := tempDatabasePath(t), t.Context()
	s := openStore(t, path)
	populate(t, s, 1000, 10)
	for _, blob := range [][]byte{make([]byte, 40<<20), nil} {
		requireNoError(t, s.Commit(ctx, &store.Change{Blobs: map[string][]byte{"big": blob}}))
	}
	stop := startCommitLoop(t, s)
	before, after, err := s.Compact(ctx)
	added := stop()
	requireNoError(t, err)
	if after > before/2 {
		t.Errorf("Compact changed the size from %v to %v", before, after)
	}
	if _, err := Open(path, Options{}); !errors.Is(err, store.ErrLocked) {
		t.Errorf("opening the new file gave %v", err)
	}
	populate(t, s, 1, 1)
	expectedDump := must(dumpStore(s))
	requireNoError(t, s.Close())
	if jobs := must(Verify(path)).Jobs; jobs != 1001+added || must(dumpStore(openStore(t, path))) != expectedDump {
		t.Errorf("%d jobs are stored, and %d were acknowledged", jobs, 1001+added)
	}
}

func TestStaleTempFilesAreRemoved(t *testing.T) {
	s, target := openStore(t, tempDatabasePath(t)), tempDatabasePath(t)
	home, backups := filepath.Dir(s.path), filepath.Dir(target)
	for _, path := range []string{home + "/" + tempPrefix + "1", home + "/" + tempPrefix + "2/9e/1", backups + "/" + tempPrefix + "old", backups + "/" + tempPrefix + "busy"} {
		createFile(t, path, "half")
	}
	requireNoError(t, os.Chtimes(backups+"/"+tempPrefix+"old", time.Time{}, time.Now().Add(-staleTempAge)))
	requireNoError(t, s.QuickCheck(t.Context()))
	must(s.Backup(t.Context(), target, t.TempDir()))
	remaining := append(must(filepath.Glob(home+"/.*")), must(filepath.Glob(backups+"/.*"))...)
	if len(remaining) != 1 || !strings.HasSuffix(remaining[0], "busy") {
		t.Errorf("remaining temporary files: %v", remaining)
	}
}

func TestFailedCompactionLosesNothing(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 1000, 5)
	expectedDump := must(dumpStore(s))
	removeLimit := limitFileSize(t, 1<<20)
	if _, _, err := s.Compact(t.Context()); !errors.Is(err, store.ErrFull) {
		t.Fatalf("got %v", err)
	}
	removeLimit()
	if must(dumpStore(s)) != expectedDump || len(must(os.ReadDir(filepath.Dir(s.path)))) != 1 {
		t.Fatal("the database was changed, or a temporary file was left")
	}
	populate(t, s, 1, 1)
}
