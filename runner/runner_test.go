package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
)

const (
	appendDueTime = "echo $SCHED_DUE >> marks"
	// beforeDue is within the lookahead: at due time minus beforeDue, a run is recorded but not started.
	beforeDue = 10 * time.Millisecond
)

func TestPrerecordedRunStartsOnTime(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", appendDueTime, "in=1m")
	h.advanceTime(time.Minute - beforeDue)
	if row := h.waitForRuns(job.Running)[0]; !row.Reserved(job.InstantOf(h.clock.Now())) {
		t.Fatalf("the row is not a reservation: %+v", row)
	}
	if rows, _ := service.History.Call(t.Context(), h.service, service.HistoryRequest{}); len(rows) != 0 {
		t.Fatalf("history shows a run before its time: %+v", rows[0])
	}
	h.advanceTime(beforeDue)
	if row := h.waitForRuns(job.OK)[0]; row.Started != row.Due || row.PID == 0 || row.Worker != "default-1" {
		t.Fatalf("got %+v", row)
	}
	h.expectMarks("2027-03-01T12:01:00Z")
}

func TestCommandsCancelPrerecordedRun(t *testing.T) {
	for name, command := range map[string]func(*harness) error{
		"pause": func(h *harness) error {
			_, err := service.Pause.Call(h.Context(), h.service, service.PauseRequest{All: true})
			return err
		},
		"rm": func(h *harness) error {
			_, err := service.Remove.Call(h.Context(), h.service, service.RemoveRequest{Names: []string{"tick"}})
			return err
		},
		"purge": func(h *harness) error {
			_, err := service.Remove.Call(h.Context(), h.service, service.RemoveRequest{Names: []string{"tick"}, Purge: true})
			return err
		},
		"edit": func(h *harness) error {
			_, err := service.Edit.Call(h.Context(), h.service, service.EditRequest{Name: "tick", Options: []job.Assignment{{Name: "in", Value: "1h"}}})
			return err
		},
		"stop": func(h *harness) error {
			h.Stop(nil)
			return <-h.done
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addJob("tick", appendDueTime, "in=1m")
			h.advanceTime(time.Minute - beforeDue)
			h.waitForRuns(job.Running)
			h.check(command(h))
			h.Sync(t.Context())
			h.waitForRuns()
			h.advanceTime(time.Second)
			h.Stop(nil)
			h.check(<-h.done)
			h.waitForRuns()
			h.expectMarks()
		})
	}
}

func TestEditReplacesPrerecordedCommand(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", "echo old >> marks", "in=1m")
	h.advanceTime(time.Minute - beforeDue)
	h.waitForRuns(job.Running)
	_, err := service.Edit.Call(t.Context(), h.service, service.EditRequest{Name: "tick", Command: &job.Command{Line: "echo new >> marks"}})
	h.check(err)
	h.Sync(t.Context())
	h.advanceTime(beforeDue)
	h.waitForRuns(job.OK)
	h.expectMarks("new")
}

func TestForwardStepStartsOneRun(t *testing.T) {
	for name, stepped := range map[string]bool{"step": true, "suspend": false} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addJob("tick", appendDueTime, "every=5s")
			h.waitForRuns(job.OK)
			h.advanceTime(5*time.Second - beforeDue)
			h.waitForRuns(job.OK, job.Running)
			h.clock.advance(time.Hour+beforeDue, stepped)
			missed := h.waitForRuns(job.OK, job.Missed, job.OK)[1]
			if missed.Count != 720 || stepped && missed.Reason.Code != job.ReasonClockStep {
				t.Fatalf("got %+v", missed)
			}
			h.expectMarks("2027-03-01T12:00:00Z", "2027-03-01T13:00:05Z")
		})
	}
}

func TestBackwardStepPreservesInterval(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", appendDueTime, "every=5s")
	h.waitForRuns(job.OK)
	h.advanceTime(5*time.Second - beforeDue)
	h.waitForRuns(job.OK, job.Running)
	h.clock.advance(-24*time.Hour, true)
	h.Sync(t.Context())
	h.advanceTime(beforeDue)
	h.waitForRuns(job.OK, job.OK)
	h.expectMarks("2027-03-01T12:00:00Z", "2027-02-28T12:00:05Z")
}

func TestRunDoesNotStartBeforeCommit(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", appendDueTime, "in=1m")
	h.store.full.Store(true)
	h.advanceTime(time.Minute)
	<-h.store.rejected
	h.advanceTime(time.Second)
	if _, storeErr := h.Status(); !errors.Is(storeErr, store.ErrFull) {
		t.Fatalf("the store error is %v", storeErr)
	}
	if h.Handover() == nil {
		t.Fatal("a runner that cannot store results accepted a handover")
	}
	h.expectMarks()

	h.store.full.Store(false)
	h.advanceTime(time.Second)
	h.waitForRuns(job.OK)
	h.expectMarks("2027-03-01T12:01:00Z")
	h.Sync(t.Context())
	if _, storeErr := h.Status(); storeErr != nil {
		t.Fatalf("the store error is still %v", storeErr)
	}
}

func TestStartIsCancelledWhileCommitsFail(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", appendDueTime, "in=1m")
	h.advanceTime(time.Minute - beforeDue)
	h.waitForRuns(job.Running)
	h.store.full.Store(true)
	h.addJob("other", "true", "in=0s")
	<-h.store.rejected
	_, err := service.Remove.Call(t.Context(), h.service, service.RemoveRequest{Names: []string{"tick", "other"}})
	h.check(err)
	h.Sync(t.Context())
	h.store.full.Store(false)
	h.advanceTime(500 * time.Millisecond)
	h.advanceTime(time.Second)
	h.Stop(nil)
	h.check(<-h.done)
	h.expectMarks()
}

func TestSuspendStartsOneRunIfLoopWakesFirst(t *testing.T) {
	h := newHarness(t)
	h.addJob("tick", appendDueTime, "every=5s")
	h.waitForRuns(job.OK)
	h.advanceTime(5*time.Second - beforeDue)
	h.waitForRuns(job.OK, job.Running)
	h.clock.mu.Lock()
	h.clock.now = h.clock.now.Add(time.Hour + beforeDue) // without firing the alarms
	h.clock.mu.Unlock()
	h.Sync(t.Context())
	h.advanceTime(0)
	h.waitForRuns(job.OK, job.Missed, job.OK)
	h.expectMarks("2027-03-01T12:00:00Z", "2027-03-01T13:00:05Z")
}

func TestResultCommitIsRetried(t *testing.T) {
	h := newHarness(t)
	fifo := filepath.Join(h.dir, "gate")
	h.check(unix.Mkfifo(fifo, 0o600))
	h.addJob("slow", "cat gate; exit 7", "in=0s")
	h.waitForRuns(job.Running)
	h.store.full.Store(true)
	h.check(os.WriteFile(fifo, []byte("kept"), 0))
	<-h.store.rejected
	h.Sync(t.Context())
	h.store.full.Store(false)
	h.advanceTime(time.Second)
	row, err := h.store.Run(t.Context(), h.waitForRuns(job.Failed)[0].ID)
	h.check(err)
	if row.ExitCode != 7 || string(row.Output.Inline) != "kept" {
		t.Fatalf("got %+v", row)
	}
}

func TestStopKillsRunsAfterTimeout(t *testing.T) {
	h := newHarness(t)
	h.addJob("ignores-term", "trap '' TERM; echo up; sleep 300", "in=0s", "kill-after=10ms")
	h.waitForOutput(h.waitForRuns(job.Running)[0].ID)
	h.Stop(nil)
	h.Sync(t.Context())
	h.waitForRuns(job.Running)
	h.Stop(new(time.Duration))
	h.check(<-h.done)
	if row := h.waitForRuns(job.Killed)[0]; row.ExitCode != 128+9 || row.Reason.Code != job.ReasonRunnerStopped {
		t.Fatalf("got %+v", row)
	}
}

func TestFailedRunsHaveReason(t *testing.T) {
	for _, test := range []struct {
		command, option string
		status          job.Status
		code            job.ExitCode
		reason          string
	}{
		{"no-such-program", "path=/nowhere", job.Failed, 127, "PATH=/nowhere"},
		{"/dev/null", "path=/nowhere", job.Failed, 126, "PATH=/nowhere"},
		{"true", "dir=/no/such/dir", job.Failed, 126, "/no/such/dir"},
		{"true", "env-file=/no/such/file", job.Failed, 126, "/no/such/file"},
		{"kill -USR1 $$", "group=g", job.Failed, 128 + job.ExitCode(unix.SIGUSR1), "SIGUSR1"},
		{"sleep 300 | cat", "timeout=10ms", job.TimedOut, 128 + 15, "timeout of 10ms"},
	} {
		t.Run(test.command, func(t *testing.T) {
			h := newHarness(t)
			h.addJob("bad", test.command, "in=0s", test.option)
			if row := h.waitForRuns(test.status)[0]; row.ExitCode != test.code || !strings.Contains(row.Reason.String(), test.reason) {
				t.Fatalf("got code %d and %q", row.ExitCode, row.Reason)
			}
		})
	}
}

func TestHistoryAndOutputFilesArePruned(t *testing.T) {
	h := newHarness(t)
	h.addJob("verbose", "head -c 5000 /dev/zero", "every=1m", "keep=2")
	h.waitForRuns(job.OK)
	h.advanceTime(time.Minute)
	h.waitForRuns(job.OK, job.OK)
	_, err := service.Edit.Call(t.Context(), h.service, service.EditRequest{Name: "verbose", Command: &job.Command{Line: "exit 1"}})
	h.check(err)
	h.advanceTime(time.Minute)
	h.waitForLastRun(job.Failed)
	h.Stop(nil)
	h.check(<-h.done)
	kept := h.waitForRuns(job.OK, job.Failed)[0]
	if files := slices.Collect(h.Runner.Output.Runs()); !slices.Equal(files, []uint64{uint64(kept.ID)}) {
		t.Fatalf("the output files are %v, expected only that of run %d", files, kept.ID)
	}
}

func TestStopDoesNotWaitForABacklogOfPruning(t *testing.T) {
	h := newHarness(t)
	h.store.pruneBacklog.Store(true)
	defer h.store.pruneBacklog.Store(false)
	h.addJob("old", "true", "in=0s")
	h.waitForRuns(job.OK)
	h.Stop(nil)
	select {
	case err := <-h.done:
		h.check(err)
	case <-time.After(wait.Timeout):
		t.Fatal("the runner is still pruning")
	}
}

func TestRemovedJobIsPurgedAfterThirtyDays(t *testing.T) {
	h := newHarness(t)
	h.addJob("old", "true", "in=0s")
	h.waitForRuns(job.OK)
	_, err := service.Remove.Call(t.Context(), h.service, service.RemoveRequest{Names: []string{"old"}})
	h.check(err)
	h.advanceTime(job.RestoreWindow + time.Second)
	h.addJob("new", "false", "in=0s")
	h.Stop(nil)
	h.check(<-h.done)
	if _, err := service.Restore.Call(t.Context(), h.service, "old"); err == nil {
		t.Fatal("the job could still be restored")
	}
}
