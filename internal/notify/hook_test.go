package notify

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

func newFailureEvent(id job.ID, hook string) job.RunEvent {
	return newRunEvent(id, job.Failed, "", func(s *job.Spec) { s.OnFailure = hook })
}

func TestHookEnvironmentIsNotShellExpanded(t *testing.T) {
	h := newHost(t)
	const hostile = "$(touch ran) `touch ran`; touch ran"
	event := newRunEvent(1, job.Failed, hostile+"\n", func(s *job.Spec) {
		s.OnFailure = `echo "$SCHED_JOB $SCHED_ALERT $SCHED_STATUS $SCHED_EXIT_CODE $SCHED_DURATION $SCHED_POOL $SCHED_REASON" >facts; cat >tail`
	})
	event.Run.Reason.Message = hostile + "\x00"
	h.HandleEvent(event)
	h.waitForAlerts()
	h.expectFile("facts", "job1 failure failed 3 1.500 io "+hostile+`\x00`+"\n")
	h.expectFile("tail", hostile+"\n")
}

func TestHookSelection(t *testing.T) {
	h := newHost(t)
	catalog := job.NewCatalog()
	catalog.Settings.OnFailure = "echo setting $SCHED_ALERT >>log"
	h.Configure(catalog)
	own := func(s *job.Spec) { s.OnFailure, s.OnRecovery = "echo own $SCHED_ALERT >>log", "echo recovered >>log" }
	for _, configure := range []func(*job.Spec){own, func(s *job.Spec) { s.Shell = "/bin/false" }} {
		for _, alert := range []job.AlertKind{"", job.AlertFailure, job.AlertStuck, job.AlertRecovery} {
			event := newRunEvent(1, job.Failed, "", configure)
			event.Alert = alert
			h.HandleEvent(event)
		}
	}
	h.waitForAlerts()
	h.expectFile("log", "own failure\nown stuck\nrecovered\nsetting failure\nsetting stuck\n")
}

func TestStuckAlertDescribesStuckRun(t *testing.T) {
	h := newHost(t)
	h.oldest = &job.Run{ID: 4, Status: job.Running, ExitCode: job.NoExit, Output: job.Output{Inline: []byte("waiting for a lock\n")}}
	event := newRunEvent(1, job.Skipped, "", func(s *job.Spec) {
		s.OnFailure = `{ echo "$SCHED_STATUS [$SCHED_EXIT_CODE] $SCHED_REASON"; cat; } >log`
	})
	event.Alert = job.AlertStuck
	h.HandleEvent(event)
	h.waitForAlerts()
	h.expectFile("log", "stuck [] still running after 3 fires in a row were skipped\nwaiting for a lock\n")
}

func TestHookFallsBackOnMissingDirectoryEnvFileOrShell(t *testing.T) {
	h := newHost(t)
	for _, breakSpec := range []func(*job.Spec){
		func(s *job.Spec) { s.Dir = "/no/such/dir" },
		func(s *job.Spec) { s.EnvFile = "/no/such/file" },
		func(s *job.Spec) { s.Shell = "/no/such/shell" },
		func(s *job.Spec) { s.Dir, s.EnvFile = "/no/such/dir", "/no/such/file" },
	} {
		event := newFailureEvent(1, `pwd >>"$OUT/log"`)
		breakSpec(event.Spec)
		h.HandleEvent(event)
	}
	h.waitForAlerts()
	h.expectFile("log", "/\n"+h.dir+"\n"+h.dir+"\n/\n")
}

func TestAHookNeverRunsAsAnotherUser(t *testing.T) {
	h := newHost(t)
	event := newFailureEvent(1, `echo ran >"$OUT/log"`)
	event.Spec.User = "gone"
	h.HandleEvent(event)
	h.expectEvent("on-failure for run 7 failed: no such")
	h.expectFile("log", "")
}

func TestFailedHookIsRecorded(t *testing.T) {
	h := newHost(t)
	h.HandleEvent(newFailureEvent(1, `yes | head -c 1000000; printf 'no \033[31mway\n' >&2; exit 4`))
	h.expectEvent(`on-failure for run 7 failed: exit code 4: no \x1b[31mway`)
}

func TestASlowHookIsRecorded(t *testing.T) {
	h := newHost(t, func(l *Limits) { l.Slow = time.Millisecond })
	h.HandleEvent(newFailureEvent(1, "sleep 0.01"))
	h.expectEvent("on-failure for run 7 was slow")
}

func TestAHangingHookTimesOut(t *testing.T) {
	h := newHost(t, func(l *Limits) { l.Process = 50 * time.Millisecond })
	h.HandleEvent(newFailureEvent(1, "sleep 300"))
	h.expectEvent("on-failure for run 7 failed: timed out after 50ms")
}

func TestHangingHookBlocksNoOtherAndIsKilledOnClose(t *testing.T) {
	h := newHost(t)
	fifo, isOpen := h.watchFIFO()
	for range 50 {
		h.HandleEvent(newFailureEvent(1, "trap '' TERM; exec 3>'"+fifo+"'; sleep 300 | cat"))
	}
	h.HandleEvent(newFailureEvent(2, "echo ran >log"))
	wait.Until(h.t, "both hooks", func() bool { return isOpen() && h.readFile("log") != "" })

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h.Notifier.Close(ctx)
	h.expectEvent("on-failure for run 7 failed: the runner stopped before it was done")
	if isOpen() {
		t.Error("a process of the hook is left")
	}
}

func TestAFailureWhoseRetryNeverStartedIsStillReported(t *testing.T) {
	server, seen := startPingServer(t, func(http.ResponseWriter, *http.Request) {})
	h := newHost(t)
	event := newRunEvent(1, job.Skipped, "", func(s *job.Spec) {
		s.OnFailure, s.Ping = `{ echo "$SCHED_STATUS $SCHED_EXIT_CODE"; cat; } >log`, server.URL
	})
	event.Alert, event.Failed = job.AlertFailure, newRunEvent(1, job.Failed, "disk full\n", func(*job.Spec) {}).Run
	h.HandleEvent(event)
	h.waitForAlerts()
	h.expectFile("log", "failed 3\ndisk full\n")
	if got := seen(); !slices.Equal(got, []string{"/fail"}) {
		t.Errorf("pinged %q", got)
	}
}

func TestStoredAlertIsAcknowledgedOnlyAfterItsHook(t *testing.T) {
	h := newHost(t)
	sent := newRunEvent(1, job.Failed, "", func(s *job.Spec) { s.OnFailure = "echo sent >log" })
	abandoned := newRunEvent(2, job.Failed, "", func(s *job.Spec) { s.OnFailure = "sleep 300" })
	sent.Stored, abandoned.Stored = true, true
	h.HandleEvent(abandoned)
	h.HandleEvent(sent)
	if key := <-h.acknowledged; key != sent.Key() {
		t.Fatalf("acknowledged %v, expected %v", key, sent.Key())
	}
	h.expectFile("log", "sent\n")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	h.Notifier.Close(cancelled)
	if len(h.acknowledged) > 0 {
		t.Errorf("acknowledged %v, whose hook was cut short", <-h.acknowledged)
	}
}
