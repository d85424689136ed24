//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/bolt"
)

type repairReport struct {
	Kept string
	Lost []bolt.Loss
}

// damageInPlace changes the first byte of each occurrence of marker in the database.
func (s *fixture) damageInPlace(marker string) {
	s.Helper()
	file := must(os.OpenFile(s.database(), os.O_RDWR, 0))
	defer file.Close()
	content, count := must(io.ReadAll(file)), 0
	for offset := range content {
		if bytes.HasPrefix(content[offset:], []byte(marker)) {
			must(file.WriteAt([]byte{'#'}, int64(offset)))
			count++
		}
	}
	if count == 0 {
		s.Fatalf("the database does not contain %q", marker)
	}
}

func TestRestartWithDamage(t *testing.T) {
	t.Parallel()
	for _, previous := range []bool{false, true} {
		for _, marker := range []string{"output-42", "definition-marker"} {
			t.Run(fmt.Sprintf("previous=%t/%s", previous, marker), func(t *testing.T) {
				t.Parallel()
				testRestartWithDamage(newFixture(t), previous, marker)
			})
		}
	}
}

func testRestartWithDamage(s *fixture, previous bool, marker string) {
	currentBinary := s.binary
	if previous {
		s.binary = clitest.PreviousReleaseBinary(s.T)
	}
	r := s.startRunner()
	s.addJob("old --in 10ms", "echo output-$((6*7)) # definition-marker")
	s.waitForFirstResult("old")
	// No commit may be in progress: it would write its intact copy of the page afterwards.
	s.damageInPlace(marker)
	waitForTicks := s.addIntervalJob()
	waitForTicks()
	s.binary = currentBinary

	restart, expectedKind := s.trySched("restart"), bolt.LostOutput
	if marker == "definition-marker" {
		expectedKind = bolt.LostJob
		if restart.code != 1 || !strings.Contains(restart.err, "left as it is") || !strings.Contains(restart.err, "sched db repair") {
			s.Errorf("restart: %v", restart)
		}
	} else {
		logs, check := s.trySched("logs", "old"), s.trySched("db", "check")
		if restart.code != 0 || logs.code != 1 || check.code != 1 || !strings.Contains(check.err, "sched db repair") {
			s.Errorf("restart: %v\nlogs: %v\ncheck: %v", restart, logs, check)
		}
		if status := s.runSched("status"); !strings.Contains(status, "corrupt history") {
			s.Errorf("status does not mention the damage:\n%s", status)
		}
		if doctor := s.trySched("doctor"); !strings.Contains(doctor.out, "sched db repair") {
			s.Errorf("doctor does not mention the damage: %v", doctor)
		}
	}
	waitForTicks()
	r.requireAlive()

	if refused := s.trySched("db", "repair"); refused.code != 1 || !strings.Contains(refused.err, "sched stop") {
		s.Errorf("repair with a running runner: %v", refused)
	}
	s.runSched("stop")
	damaged := must(os.ReadFile(s.database()))
	report := decode[repairReport](s, "db", "repair")
	if len(report.Lost) != 1 || report.Lost[0].Kind != expectedKind || report.Lost[0].Job != "old" {
		s.Fatalf("the repair reported %+v", report)
	}
	if !bytes.Equal(must(os.ReadFile(report.Kept)), damaged) {
		s.Error("the damaged file was not kept")
	}
	s.runSched("db", "check")
	s.startRunner()
	waitForTicks()
}

func TestRepairPausesJobsThatDependOnLostData(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.addJob("parent @yearly", "true")
	s.addJob("child --after parent", logStartCommand)
	s.runSched("calendar", "add", "holidays", "--date", "2099-01-01")
	s.addJob("workday @yearly --calendar holidays", "true")
	db := must(bbolt.Open(s.database(), 0o600, nil))
	s.requireNoError(db.Update(func(tx *bbolt.Tx) error {
		states := tx.Bucket([]byte("states"))
		parentKey, _ := states.Cursor().First()
		return states.Put(parentKey, []byte("not a record"))
	}))
	s.requireNoError(db.Close())
	s.damageInPlace("2099-01-01")

	report := s.runSched("db", "repair")
	for _, expected := range []string{"Lost: the scheduling state of the job parent", "Lost: the pools", "Paused parent", "Paused workday"} {
		if !strings.Contains(report, expected) || strings.Contains(report, "child") {
			t.Errorf("expected %q and no mention of child in:\n%s", expected, report)
		}
	}
	s.runSched("resume", "parent")
	s.startRunner()
	s.runSched("run", "parent")
	wait.Until(s, "the child has run", func() bool { return len(s.readStarts("child")) == 1 })
}

func TestRestoreDoesNotRepeatDueTimes(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.addJob("once --in 10ms", logStartCommand)
	s.addJob("all --every 200ms --misfire all", logStartCommand)
	s.runSched("db", "backup", "backup")
	s.startRunner()
	wait.Until(s, "both jobs have run", func() bool { return s.countRuns("once", job.OK) == 1 && s.countRuns("all", job.OK) >= 3 })
	s.runSched("stop")

	s.runSched("db", "restore", "backup")
	startCount := len(s.readStarts("all"))
	s.startRunner()
	wait.Until(s, "the interval goes on", func() bool { return len(s.readStarts("all")) >= startCount+3 })
	s.pauseAndDrain()
	seen := map[start]bool{}
	for _, one := range s.readStarts("") {
		if one.run = 0; seen[one] {
			t.Errorf("%+v started twice", one)
		}
		seen[one] = true
	}
	for _, name := range []string{"once", "all"} {
		if first := s.readHistory(name)[0]; first.Status != job.Missed || first.Reason.Code != job.ReasonBackupRestored {
			t.Errorf("the history of %s begins with %+v", name, first)
		}
	}
	s.checkDueTimeCoverage("all", 200*time.Millisecond)
}
