//go:build linux

package faults

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/bolt"
)

// fixturePath returns a file that testdata/format-1/generate.sh wrote.
func fixturePath(name string) string { return must(filepath.Abs("testdata/format-1/" + name)) }

// extractHome replaces the home with the fixture archive.
func (s *fixture) extractHome(archive string) {
	s.Helper()
	s.requireNoError(os.RemoveAll(s.home))
	s.requireNoError(os.MkdirAll(s.home, 0o700))
	if r := runCommand(s.newProcess(s.Context(), "tar", "--no-same-owner", "-C", s.home, "-xzf", fixturePath(archive))); r.code != 0 {
		s.Fatal(r)
	}
}

// viewBucket calls read with a bucket of the database at path, which must not be in use.
func (s *fixture) viewBucket(path, name string, read func(*bbolt.Bucket)) {
	db := must(bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true}))
	defer db.Close()
	s.requireNoError(db.View(func(tx *bbolt.Tx) error {
		read(tx.Bucket([]byte(name)))
		return nil
	}))
}

func (s *fixture) readFormat(path string) (format uint64) {
	s.viewBucket(path, "meta", func(b *bbolt.Bucket) { format = binary.BigEndian.Uint64(b.Get([]byte("format"))[8:]) })
	return format
}

// checkOldHistory compares the history with the JSON that the old release printed for the fixture.
func (s *fixture) checkOldHistory(fixture string, includeLive bool) {
	s.Helper()
	var expectedRows []map[string]any
	s.requireNoError(json.Unmarshal(must(os.ReadFile(fixturePath(fixture))), &expectedRows))
	actualRows := map[any]map[string]any{}
	for _, row := range decode[[]map[string]any](s, "history", "--limit", "0") {
		actualRows[row["id"]] = row
	}
	for _, expected := range expectedRows {
		actual := actualRows[expected["id"]]
		if job.Status(expected["status"].(string)).Live() && !includeLive {
			continue
		}
		for key, value := range expected {
			if !reflect.DeepEqual(actual[key], value) {
				s.Errorf("run %v: %s is %v, expected %v", expected["id"], key, actual[key], value)
			}
		}
		code, _ := actual["reason_code"].(string)
		if (code == "") != (expected["reason"] == "") || (code == "start-failed") != (expected["job"] == "start-failed") {
			s.Errorf("run %v: the reason %q has the code %q", expected["id"], expected["reason"], code)
		}
	}
	if output := s.runSched("logs", "large"); strings.Count(output, "\n") != 5000 || s.runSched("logs", "ok") != "hello\n" {
		s.Error("output was lost")
	}
}

func TestFormat1HomeIsReadAndThenMigrated(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.extractHome("home.tar.gz")
	original := must(os.ReadFile(s.database()))
	checkContent := func() {
		t.Helper()
		s.checkOldHistory("home-history.json", true)
		exported := s.runSched("export")
		for line := range strings.Lines(string(must(os.ReadFile(fixturePath("home-export.toml"))))) {
			if !strings.Contains(exported, line) {
				t.Errorf("the export lacks %q", line)
			}
		}
		if !slices.ContainsFunc(s.readHistory("--failed"), func(r job.Run) bool { return r.Reason.Code == job.ReasonRunnerStopped }) {
			t.Error("the runs that stop killed are not among the failures")
		}
		s.runSched("db", "check")
	}
	checkContent()
	for _, command := range []string{"list", "show ok", "why retry", "forecast", "crontab -l", "pool list", "db backup backup", "db repair"} {
		s.runSched(strings.Fields(command)...)
	}
	s.trySched("status")
	s.trySched("doctor")
	if !bytes.Equal(must(os.ReadFile(s.database())), original) {
		t.Fatal("a read-only command changed the file")
	}

	s.addJob("new @yearly", "true")
	checkContent()
	if s.readFormat(s.database()) != bolt.Format || !bytes.Equal(must(os.ReadFile(s.database()+".format-1")), original) {
		t.Error("the database was not migrated, or the old file was not kept")
	}
	for _, name := range []string{"runs", "states"} {
		s.viewBucket(s.database(), name, func(b *bbolt.Bucket) {
			s.requireNoError(b.ForEach(func(key, value []byte) error {
				if bytes.Contains(value, []byte("the runner was")) || bytes.Contains(value, []byte("overlap: ")) {
					t.Errorf("record %x of %s still has its reason as text", key, name)
				}
				return nil
			}))
		})
	}
}

func TestFormat1BackupIsRestored(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	backup := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(fixturePath("backup.gz"))))))))
	s.requireNoError(os.WriteFile(s.path("backup"), backup, 0o600))
	s.runSched("db", "check", "backup")
	s.runSched("db", "restore", "backup")
	s.checkOldHistory("backup-history.json", false)
	s.runSched("db", "check")
	if s.readFormat(s.database()) != bolt.Format || !bytes.Equal(must(os.ReadFile(s.path("backup"))), backup) {
		t.Error("the restored database was not migrated, or the backup was changed")
	}
}

func TestFormat1JournalIsFinished(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.extractHome("journal.tar.gz")
	s.requireNoError(os.WriteFile(s.path("backup"), must(os.ReadFile(s.database())), 0o600))
	if contents := must(bolt.Verify(s.database())); contents.Jobs >= 3000 {
		t.Fatalf("the fixture has all %d jobs already", contents.Jobs)
	}
	checkJobs := func() {
		t.Helper()
		if count := len(decode[[]any](s, "list")); count != 3000 {
			t.Errorf("%d jobs, expected 3000", count)
		}
		s.runSched("db", "check")
	}
	checkJobs()
	s.runSched("db", "restore", "backup")
	checkJobs()
}

// The command is killed at each system call that makes a part of the migration durable or visible.
func TestKillDuringMigration(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	if r := runCommand(s.newProcess(s.Context(), "strace", "-o", "/dev/null", "true")); r.code != 0 {
		clitest.SkipUnlessCI(t, "this test needs strace: ", r)
	}
	formats := map[uint64]int{}
	for _, point := range []string{"pwrite64", "pwrite64:when=9", "fdatasync", "fdatasync:when=2", "linkat", "/^rename", "fsync"} {
		s.extractHome("home.tar.gz")
		original := must(os.ReadFile(s.database()))
		call, when, _ := strings.Cut(point, ":")
		injection := strings.TrimSuffix("inject="+call+":signal=KILL:"+when, ":")
		runCommand(s.newProcess(s.Context(), "strace", "-f", "-o", "/dev/null", "-e", injection, s.binary, "config", "set", "keep", "500"))
		formats[s.readFormat(s.database())]++
		s.checkOldHistory("home-history.json", true)

		s.runSched("config", "set", "keep", "600")
		s.runSched("db", "check")
		files := must(filepath.Glob(s.home + "/*sched?d[br]*"))
		if len(files) != 2 || !bytes.Equal(must(os.ReadFile(s.database()+".format-1")), original) {
			t.Errorf("after a kill at %s the home has %v", point, files)
		}
	}
	if formats[1] < 3 || formats[bolt.Format] == 0 {
		t.Errorf("the kills left these counts of formats: %v", formats)
	}
}

func TestMigrationOnFullDisk(t *testing.T) {
	t.Parallel()
	s := newTmpfsFixture(t)
	if s == nil {
		return
	}
	s.extractHome("home.tar.gz")
	original := must(os.ReadFile(s.database()))
	free := s.fillDisk()
	if r := s.trySched("add", "new", "@daily", "--", "true"); r.code != 1 || !strings.Contains(r.err, "cannot migrate") || !strings.Contains(r.err, "free space") {
		t.Errorf("add: %v", r)
	}
	s.checkOldHistory("home-history.json", true)
	if !bytes.Equal(must(os.ReadFile(s.database())), original) {
		t.Error("the file was changed")
	}
	s.runSched("rm", "--purge", "large")
	s.runSched("db", "check")

	s.startRunner()
	wait.Until(s, "status gives the cause", func() bool { return strings.Contains(s.readStatus().StartError, "cannot migrate") })
	free()
	s.addIntervalJob()()
	s.runSched("db", "check")
}

func TestRestartFromPreviousRelease(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	currentBinary, previousBinary := s.binary, clitest.PreviousReleaseBinary(t)
	s.binary = previousBinary
	r := s.startRunner()
	waitForTicks := s.addIntervalJob()
	blockCommand, open := s.newBlockingCommand("gate")
	s.addJob("long --in 10ms", logStartCommand+"; echo before; "+blockCommand+"; echo after; exit 7")
	wait.Until(s, "the long run has started", func() bool { return len(s.readStarts("long")) == 1 })

	s.binary = currentBinary
	s.readHistory("tick")
	s.runSched("restart")
	waitForTicks()
	if s.readStatus().PID != r.Pid || s.readFormat(s.database()+".format-1") != 1 {
		t.Error("the runner has another pid, or the old file was not kept")
	}
	ctx, cancel := context.WithTimeout(t.Context(), wait.Timeout)
	defer cancel()
	if refused := runCommand(s.newProcess(ctx, previousBinary, "restart")); refused.code != 1 || !strings.Contains(refused.err, "left as it is") {
		t.Errorf("a restart into the previous release: %v", refused)
	}
	waitForTicks()
	open()
	s.pauseAndDrain()
	if rows, output := s.readHistory("long"), s.runSched("logs", "long"); len(rows) != 1 || rows[0].ExitCode != 7 || output != "before\nafter\n" {
		t.Errorf("the long run became %+v, and printed %q", rows, output)
	}
	s.checkStarts(s.readHistory())
	s.checkDueTimeCoverage("tick", 50*time.Millisecond)
	s.runSched("db", "check")
}
