package notify

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/runner/proc"
)

// testHost starts real processes, and keeps output inline.
type testHost struct {
	*proc.Manager
	*Notifier
	t            *testing.T
	dir          string
	oldest       *job.Run
	events       chan string
	acknowledged chan job.AlertKey
}

// newHost returns a notifier with one-hour timeouts, modified by overrides.
func newHost(t *testing.T, overrides ...func(*Limits)) *testHost {
	supervisor, err := proc.NewManager(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	limits := Limits{Slow: time.Hour, Process: time.Hour, Ping: time.Hour, KillAfter: 10 * time.Millisecond}
	for _, change := range overrides {
		change(&limits)
	}
	h := &testHost{Manager: supervisor, t: t, dir: t.TempDir(), events: make(chan string, 1000), acknowledged: make(chan job.AlertKey, 1000)}
	h.Notifier = New(h, limits)
	t.Cleanup(func() {
		h.Notifier.Close(t.Context()) // The context is already canceled.
		supervisor.Close()
	})
	return h
}

func (h *testHost) Command(spec *job.Spec, _ *job.Run) (proc.Command, error) {
	if spec.EnvFile != "" || spec.User != "" {
		return proc.Command{}, errors.New("no such variable file or user")
	}
	env := []string{"PATH=/usr/bin:/bin", "LOGNAME=me", "OUT=" + h.dir, "SCHED_JOB=" + spec.Name}
	return proc.Command{Args: []string{"the", "job"}, Stdin: "the job's", Shell: spec.Shell, Dir: cmp.Or(spec.Dir, h.dir), Env: env}, nil
}

func (h *testHost) Acknowledge(key job.AlertKey) { h.acknowledged <- key }

func (h *testHost) Oldest(context.Context, job.ID) (*job.Run, error) { return h.oldest, nil }

func (h *testHost) Tail(_ context.Context, run *job.Run, _ int64) ([]byte, error) {
	return run.Output.Inline, nil
}

func (h *testHost) Record(_ job.ID, detail string) { h.events <- detail }

// waitForAlerts waits for all alerts, and fails the test if an unexpected event was recorded.
func (h *testHost) waitForAlerts() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), wait.Timeout)
	defer cancel()
	h.Notifier.Close(ctx)
	for len(h.events) > 0 {
		h.t.Errorf("recorded: %s", <-h.events)
	}
}

func (h *testHost) expectEvent(expected string) string {
	h.t.Helper()
	select {
	case got := <-h.events:
		if !strings.Contains(got, expected) {
			h.t.Errorf("recorded %q, expected %q", got, expected)
		}
		return got
	case <-time.After(wait.Timeout):
		h.t.Fatalf("%q was not recorded", expected)
		return ""
	}
}

func (h *testHost) readFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.dir, name))
	return string(content)
}

func (h *testHost) expectFile(name, expected string) {
	h.t.Helper()
	if got := h.readFile(name); got != expected {
		h.t.Errorf("%s holds %q, expected %q", name, got, expected)
	}
}

// watchFIFO returns the path of a FIFO, and a function that reports whether any process has it open for writing.
func (h *testHost) watchFIFO() (path string, isOpen func() bool) {
	path = filepath.Join(h.dir, "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		h.t.Fatal(err)
	}
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { syscall.Close(fd) })
	return path, func() bool {
		_, err := syscall.Read(fd, make([]byte, 1))
		return errors.Is(err, syscall.EAGAIN)
	}
}

// newRunEvent returns the event that the engine emits when run 7 of job id finishes.
func newRunEvent(id job.ID, status job.Status, output string, configure func(*job.Spec)) job.RunEvent {
	spec := job.NewSpec("job" + strconv.Itoa(int(id)))
	configure(&spec)
	started := job.InstantOf(time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC))
	event := job.RunEvent{Spec: &spec, Count: 1, Final: true, Run: &job.Run{
		ID: 7, JobID: id, Status: status, Attempt: 1, Pool: "io", Started: started, Finished: started.Add(1500 * time.Millisecond),
		Output: job.Output{Inline: []byte(output), Total: int64(len(output))},
	}}
	if status.Failure() {
		event.Alert, event.Run.ExitCode = job.AlertFailure, 3
	}
	return event
}
