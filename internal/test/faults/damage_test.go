//go:build linux

package faults

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

// setFutureFormat returns the database content with its format version set to 99.
func (s *fixture) setFutureFormat(content []byte) []byte {
	path := s.path("future.db")
	s.requireNoError(os.WriteFile(path, content, 0o600))
	db := must(bbolt.Open(path, 0o600, nil))
	header := binary.BigEndian.AppendUint64([]byte{0, 0, 0, 8}, 99)
	value := append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(append([]byte("format"), header...))), header...)
	s.requireNoError(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), value) }))
	s.requireNoError(db.Close())
	return must(os.ReadFile(path))
}

func TestDamagedDatabase(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	t.Cleanup(func() { s.trySched("stop", "--now") })
	s.addJob("precious @yearly", "echo precious")
	s.runSched("db", "backup", "backup")
	good := must(os.ReadFile(s.database()))
	for name, content := range map[string][]byte{
		"empty":       {},
		"truncated":   good[:len(good)/2],
		"overwritten": bytes.Repeat([]byte("garbage "), len(good)/8),
		"in part":     slices.Concat(good[:8192], bytes.Repeat([]byte{0xFF}, len(good)-8192)),
		"in a record": bytes.ReplaceAll(good, []byte("echo precious"), []byte("echo previous")),
		"newer":       s.setFutureFormat(good),
	} {
		s.requireNoError(os.WriteFile(s.database(), content, 0o600))
		for _, command := range []string{"list", "show precious", "add new @daily -- true", "start", "daemon", "db check", "db compact", "db backup other"} {
			r := s.trySched(strings.Fields(command)...)
			if r.code != 1 || strings.Count(r.err, "\n") != 1 || !strings.Contains(r.err, s.database()) || !strings.Contains(r.err, "sched db restore") {
				t.Errorf("%s, sched %s: %v", name, command, r)
			}
		}
		if !bytes.Equal(must(os.ReadFile(s.database())), content) {
			t.Errorf("%s: the file was changed", name)
		}
		restored := decode[struct{ Kept string }](s, "db", "restore", "backup")
		if !strings.Contains(s.runSched("show", "precious"), "echo precious") || !bytes.Equal(must(os.ReadFile(restored.Kept)), content) {
			t.Errorf("%s: the backup was not restored, or the damaged file not kept", name)
		}
	}
}

func TestCorruptionWhileRunning(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(path string) error{
		"truncated": func(path string) error { return os.Truncate(path, 0) },
		"deleted":   os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t)
			r := s.startRunner()
			waitForMoreStarts := s.addIntervalJob()
			waitForMoreStarts()
			s.runSched("db", "backup", "backup")
			s.requireNoError(harm(s.database()))
			wait.Until(s, "status names the file", func() bool { return strings.Contains(s.readStatus().StartError, s.database()) })
			if added := s.trySched("add", "new", "@daily", "--", "true"); added.code != 1 || !strings.Contains(added.err, s.database()) {
				t.Errorf("add: %v", added)
			}
			r.requireAlive()
			if name == "deleted" {
				s.requireNoError(os.Remove(s.path("backup")))
				s.runSched("db", "backup", "backup")
			}
			s.runSched("stop")
			s.runSched("db", "restore", "backup")
			s.startRunner()
			waitForMoreStarts()
		})
	}
}

func TestBackupAndCompactUnderLoad(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.startRunner()
	waitForMoreStarts := s.addIntervalJob()
	s.addJob("talker --in 10ms", logStartCommand+"; seq 20000")
	wait.Until(s, "there is output in a file", func() bool { return s.countRuns("talker", job.OK) == 1 })
	for range 3 {
		waitForMoreStarts()
		s.runSched("db", "compact")
		s.runSched("db", "check")
	}
	before := slices.DeleteFunc(s.readHistory(), func(r job.Run) bool { return r.Status != job.OK })
	s.runSched("db", "backup", "backup")
	waitForMoreStarts()
	if refused := s.trySched("db", "restore", "backup"); refused.code != 1 || !strings.Contains(refused.err, "sched stop") {
		t.Errorf("restore with a running runner: %v", refused)
	}
	s.pauseAndDrain()
	s.checkStarts(s.readHistory())
	s.checkDueTimeCoverage("tick", 50*time.Millisecond)

	elsewhere := newFixture(t)
	elsewhere.runSched("db", "restore", filepath.Join(s.dir, "backup"))
	restored := elsewhere.readHistory()
	for _, expected := range before {
		if !slices.ContainsFunc(restored, func(r job.Run) bool { return reflect.DeepEqual(r, expected) }) {
			t.Errorf("the backup lacks %+v", expected)
		}
	}
	if got := elsewhere.runSched("logs", "talker"); got != s.runSched("logs", "talker") || strings.Count(got, "\n") != 20000 {
		t.Errorf("%d bytes of output were restored", len(got))
	}
	elsewhere.startRunner()
	waitForMoreStarts() // the restored job writes to the same file
	elsewhere.pauseAndDrain()
}
