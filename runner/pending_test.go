package runner_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner"
)

// stopWithFullStore makes the job "slow" print "kept" and exit while commits fail, then stops the runner.
func (h *harness) stopWithFullStore(command string, options ...string) {
	h.Helper()
	h.PendingFile = filepath.Join(h.dir, "output.pending")
	fifo := filepath.Join(h.dir, "gate")
	h.check(unix.Mkfifo(fifo, 0o600))
	h.addJob("slow", `[ -e passed ] || cat gate; touch passed; `+command, options...)
	h.waitForRuns(job.Running)
	h.store.full.Store(true)
	h.check(os.WriteFile(fifo, []byte("kept"), 0))
	h.Stop(nil)
	h.check(<-h.done)
	h.store.full.Store(false)
}

// startSuccessor starts a new runner after the previous one has exited.
func (h *harness) startSuccessor() {
	h.Helper()
	config := h.Config
	config.Node.Draining = false
	successor, err := runner.New(h.Context(), config)
	h.check(err)
	h.Runner = successor
	h.runInBackground()
}

func TestStopSavesResultForNextRunner(t *testing.T) {
	h := newHarness(t)
	h.stopWithFullStore(`[ $SCHED_ATTEMPT = 2 ] || exit 7`, "in=0s", "retries=1", "retry-delay=1m")
	finished := job.InstantOf(h.clock.Now())
	h.clock.advance(time.Hour, false)
	h.startSuccessor()

	row, err := h.store.Run(t.Context(), h.waitForRuns(job.Failed, job.OK)[0].ID)
	h.check(err)
	if row.ExitCode != 7 || row.Finished != finished || string(row.Output.Inline) != "kept" {
		t.Errorf("the saved result was committed as %+v", row)
	}
	if _, err := os.Stat(h.PendingFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file of saved results remains: %v", err)
	}
}

func TestSavedResultDoesNotOverlapNextFire(t *testing.T) {
	h := newHarness(t)
	h.stopWithFullStore("true", "every=1h", "overlap=skip")
	h.clock.advance(time.Hour, false)
	h.startSuccessor()
	h.waitForRuns(job.OK, job.OK)
}

func TestSavedResultsFileFormat(t *testing.T) {
	for name, c := range map[string]struct {
		startOffset job.Instant
		truncate    bool
		expected    job.Status
	}{
		"matching start":  {expected: job.Failed},
		"different start": {startOffset: 1, expected: job.Interrupted},
		"truncated file":  {truncate: true, expected: job.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.stopWithFullStore("true", "in=0s")
			run := h.waitForRuns(job.Running)[0]
			// An earlier release may have written the file, so these keys must not change.
			encoded, err := codec.Marshal(&map[int]map[job.RunID]map[int]any{1: {run.ID: {
				1: run.Started + c.startOffset,
				3: map[int]any{1: run.Started, 2: 9},
			}}})
			h.check(err)
			if c.truncate {
				encoded = encoded[:len(encoded)/2]
			}
			h.check(os.WriteFile(h.PendingFile, encoded, 0o600))
			h.startSuccessor()
			h.waitForRuns(c.expected)
		})
	}
}
