//go:build linux

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sched/sched/store/bolt"
)

// home is a sched home directory and the binary under test.
type home struct {
	harness     *harness
	dir, binary string
}

// newHome returns an empty home, which is removed after the current group.
func (l *harness) newHome() (*home, error) {
	dir, err := os.MkdirTemp(l.dir, "home-")
	if err != nil {
		return nil, err
	}
	h := &home{harness: l, dir: dir, binary: l.sched}
	l.addCleanup(h.discard)
	return h, nil
}

// newFilledHome returns a home with jobs idle jobs and runsEach past runs per job.
func (l *harness) newFilledHome(jobs, runsEach int) (*home, error) {
	h, err := l.newHome()
	if err != nil {
		return nil, err
	}
	return h, h.fill(jobs, runsEach)
}

// copyLargeHome returns a copy of the large home.
func (l *harness) copyLargeHome() (*home, error) {
	original, err := l.large()
	if err != nil {
		return nil, err
	}
	h, err := l.newHome()
	if err != nil {
		return nil, err
	}
	// Without the sync, the first commit would wait for the whole copy to reach the disk.
	if _, err = l.runTool("cp", original.database(), h.database()); err == nil {
		_, err = l.runTool("sync", h.database())
	}
	return h, err
}

func (h *home) database() string { return h.dir + "/sched.db" }

func (h *home) discard() {
	if _, err := os.Stat(h.dir); err == nil {
		_ = h.stop()
		os.RemoveAll(h.dir)
	}
}

func (h *home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.binary, args...)
	cmd.Env, cmd.Dir = append(h.harness.environment(), "SCHED_HOME="+h.dir), h.harness.dir
	return cmd
}

// runSched runs sched with args and returns its standard output.
func (h *home) runSched(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := h.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("sched %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// timeSched runs sched with args and returns the elapsed time.
func (h *home) timeSched(args ...string) (nanos, error) {
	elapsed, err := timeCommand(h.command(args...))
	if err != nil {
		_, detailedErr := h.runSched(args...) // The timed run has no stderr pipe, which would add to its time.
		return 0, cmp.Or(detailedErr, fmt.Errorf("sched %s: %w", strings.Join(args, " "), err))
	}
	return elapsed, h.harness.ctx.Err()
}

func timeCommand(cmd *exec.Cmd) (nanos, error) {
	startTime := time.Now()
	err := cmd.Run()
	return since(startTime), err
}

func (h *home) start() error {
	_, err := h.runSched("start")
	return err
}

func (h *home) stop() error {
	_, err := h.runSched("stop")
	return err
}

type status struct {
	PID, Runs     int
	SupervisorPID int `json:"supervisor_pid"`
}

func (h *home) readStatus() (s status, err error) {
	out, err := h.runSched("status", "--json")
	if err == nil {
		err = json.Unmarshal(out, &s)
	}
	return s, err
}

// runnerPIDs returns the supervisor and the scheduling process.
func (h *home) runnerPIDs() ([]int, error) {
	s, err := h.readStatus()
	return []int{s.SupervisorPID, s.PID}, err
}

func (h *home) countStoredRuns() (int, error) {
	s, err := h.readStatus()
	return s.Runs, err
}

// withStore opens the database and calls use. The runner must be stopped.
func (h *home) withStore(use func(*bolt.Store) error) error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	db, err := bolt.Open(h.database(), bolt.Options{LockTimeout: 10 * time.Second})
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}
