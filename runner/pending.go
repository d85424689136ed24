package runner

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// pendingCommit is the content of Config.PendingFile: the data that a runner could not commit before it exited.
// The next runner replays each result when it adopts the run, so retries, dependents and alerts work as usual.
type pendingCommit struct {
	Runs   map[job.RunID]pendingRun `cbor:"1,keyasint,omitempty"`
	Events []job.Event              `cbor:"2,keyasint,omitempty"`
}

// pendingRun is the uncommitted outcome of a run. Another release may read it, so the CBOR keys must not change.
type pendingRun struct {
	// Recorded is the run's Started before its launch was committed.
	Recorded job.Instant   `cbor:"1,keyasint"`
	Launch   pendingLaunch `cbor:"2,keyasint"`
	// Result is nil if the process was never started.
	Result *pendingResult `cbor:"3,keyasint,omitempty"`
}

// pendingLaunch is the stored form of engine.Launch. The conversion fails to compile if their fields differ.
type pendingLaunch struct {
	At    job.Instant `cbor:"1,keyasint,omitempty"`
	PID   int         `cbor:"2,keyasint,omitempty"`
	Birth uint64      `cbor:"3,keyasint,omitempty"`
}

// pendingResult is the stored form of engine.Result.
type pendingResult struct {
	Finished   job.Instant    `cbor:"1,keyasint"`
	ExitCode   job.ExitCode   `cbor:"2,keyasint"`
	CPU        time.Duration  `cbor:"3,keyasint,omitempty"`
	PeakMemory job.Size       `cbor:"4,keyasint,omitempty"`
	Reason     job.Reason     `cbor:"5,keyasint"`
	TimedOut   bool           `cbor:"6,keyasint,omitempty"`
	Stop       job.ReasonCode `cbor:"7,keyasint,omitempty"`
	Lost       bool           `cbor:"8,keyasint,omitempty"`
	Output     job.Output     `cbor:"9,keyasint"`
}

// matches reports whether run still lacks this outcome. Comparing start times excludes a later start of the same
// run, and an ID reused after a restore.
func (p pendingRun) matches(run *job.Run) bool {
	unresolved := run.Status == job.Running || run.Status == job.Interrupted
	return unresolved && run.Started != 0 && (run.Started == p.Recorded || run.Started == p.Launch.At)
}

// savePending writes everything that is not committed to PendingFile.
func (r *Runner) savePending() error {
	if r.PendingFile == "" || r.isLockLost() {
		return errors.New("the home is unavailable")
	}
	r.drainWorkQueue() // include the results that were posted during the last round
	pending := pendingCommit{Runs: map[job.RunID]pendingRun{}, Events: r.events}
	maps.Copy(pending.Runs, r.pending.Runs)
	for id, started := range r.cluster.inDoubtStarts {
		pending.Runs[id] = pendingRun{Recorded: started}
	}
	for _, t := range r.tasks {
		delete(pending.Runs, t.run.ID) // a later commit started the in-doubt run
		if t.reported {
			t.writer.Flush()
			pending.Runs[t.run.ID] = pendingRun{t.run.Started, pendingLaunch(t.launch), (*pendingResult)(t.result)}
		}
	}
	if err := writePendingFile(r.PendingFile, &pending); err != nil {
		return err
	}
	r.pending = pending
	return nil
}

// loadPending reads PendingFile before the first round.
func (r *Runner) loadPending(ctx context.Context) {
	if r.PendingFile == "" {
		return
	}
	var pending pendingCommit
	encoded, err := os.ReadFile(r.PendingFile)
	if err == nil {
		err = codec.Unmarshal(encoded, &pending)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.Log.Error("cannot read the results that the last runner saved; its runs will show as interrupted",
				"file", r.PendingFile, "cause", err)
		}
		return
	}
	maps.DeleteFunc(pending.Runs, func(id job.RunID, saved pendingRun) bool {
		run, err := r.Store.Run(ctx, id)
		return errors.Is(err, store.ErrNotFound) || err == nil && !saved.matches(run)
	})
	r.pending, r.events = pending, append(pending.Events, r.events...)
	if len(pending.Runs)+len(pending.Events) == 0 {
		r.updatePendingFile()
	}
}

// replayPending finishes an adopted task with its saved outcome. It returns false if there is none.
func (t *task) replayPending() bool {
	saved, found := t.r.pending.Runs[t.run.ID]
	if !found || !saved.matches(&t.run) {
		return false
	}
	if saved.Result == nil {
		t.cancelStart()
		return true
	}
	t.leaveReserved(taskFinished)
	t.closeOutput()
	t.r.post(func() {
		t.launch = engine.Launch(saved.Launch)
		if t.launch.At != 0 {
			t.r.engine.Launched(t.active, t.launch)
		}
		t.r.cluster.startMirroring(t)
		t.r.reportResult(t, engine.Result(*saved.Result))
	})
	return true
}

// discardCommitted removes the events and the completed runs from PendingFile after a commit. A crash before it is
// safe: a committed run no longer matches its entry.
func (r *Runner) discardCommitted(completed []*engine.ActiveRun) {
	before := len(r.pending.Runs) + len(r.pending.Events)
	if before == 0 {
		return
	}
	r.pending.Events = nil
	for _, active := range completed {
		delete(r.pending.Runs, active.Run.ID)
	}
	if len(r.pending.Runs) < before {
		r.updatePendingFile()
	}
}

func (r *Runner) updatePendingFile() {
	var err error
	if len(r.pending.Runs) == 0 {
		err = os.Remove(r.PendingFile)
	} else {
		err = writePendingFile(r.PendingFile, &r.pending)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Log.Warn("cannot update the saved results", "cause", err)
	}
}

// writePendingFile replaces the file atomically and durably: a stop often precedes a shutdown.
func writePendingFile(path string, pending *pendingCommit) error {
	encoded, err := codec.Marshal(pending)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(encoded)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if directory, err := os.Open(filepath.Dir(path)); err == nil {
		_ = directory.Sync() // not all file systems support it
		directory.Close()
	}
	return nil
}
