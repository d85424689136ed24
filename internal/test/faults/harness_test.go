//go:build linux

package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// fixture is a home, a working directory for its jobs, and the sched binary under test.
type fixture struct {
	*testing.T
	binary, dir, home string
	// user, if set, is the credential that sched runs with.
	user *syscall.Credential
	// limits are arguments of the shell's ulimit.
	limits string
}

func newFixture(t *testing.T) *fixture {
	// Not t.TempDir: the directory must be accessible to another user, and the socket path must be short.
	dir := must(os.MkdirTemp("", "sched-"))
	s := &fixture{T: t, binary: os.Getenv(binaryVariable), dir: dir, home: filepath.Join(dir, "home")}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if s.binary == "" {
		s.binary = clitest.Binary(t)
	}
	s.requireNoError(os.Chmod(dir, 0o755))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *fixture) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *fixture) path(name string) string { return filepath.Join(s.dir, name) }

func (s *fixture) database() string { return filepath.Join(s.home, "sched.db") }

func (s *fixture) socket() string { return filepath.Join(s.home, "sched.sock") }

func (s *fixture) newProcess(ctx context.Context, words ...string) *exec.Cmd {
	if s.limits != "" {
		words = append([]string{"/bin/sh", "-c", "ulimit " + s.limits + ` && exec "$@"`, "sh"}, words...)
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = s.dir
	// GOMAXPROCS makes the runner's thread count independent of the machine.
	cmd.Env = []string{"GOMAXPROCS=2", "HOME=" + s.dir, "SCHED_HOME=" + s.home, "SCHED_AUTOSTART=0", "TZ=UTC", "PATH=" + os.Getenv("PATH")}
	cmd.Env = append(cmd.Env, "SCHED_CGROUP=off")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

func (s *fixture) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	return s.newProcess(ctx, append([]string{s.binary}, args...)...)
}

type result struct {
	out, err string
	code     int
}

func (r result) String() string {
	return fmt.Sprintf("exit code %d: %.2000s%.2000s", r.code, r.out, r.err)
}

func runCommand(cmd *exec.Cmd) result {
	var out, errs bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		errs.WriteString(err.Error())
	}
	return result{out.String(), errs.String(), cmd.ProcessState.ExitCode()}
}

// trySched runs a command that may fail.
func (s *fixture) trySched(args ...string) result {
	ctx, cancel := context.WithTimeout(context.Background(), wait.Timeout)
	defer cancel()
	return runCommand(s.newCommand(ctx, args...))
}

func (s *fixture) runSched(args ...string) string {
	s.Helper()
	r := s.trySched(args...)
	if r.code != 0 {
		s.Fatalf("sched %s: %v", strings.Join(args, " "), r)
	}
	return r.out
}

// addJob adds a job that keeps all its history. flags has its name and options.
func (s *fixture) addJob(flags, command string) {
	s.Helper()
	s.runSched(slices.Concat([]string{"add", "--keep", "10000000"}, strings.Fields(flags), []string{"--", command})...)
}

func decode[T any](s *fixture, args ...string) (value T) {
	s.Helper()
	s.requireNoError(json.Unmarshal([]byte(s.runSched(append(args, "--json")...)), &value))
	return value
}

// readHistory returns every row, oldest first.
func (s *fixture) readHistory(args ...string) []job.Run {
	s.Helper()
	rows := decode[[]job.Run](s, append([]string{"history", "--limit", "0"}, args...)...)
	slices.Reverse(rows)
	return rows
}

func (s *fixture) countRuns(name string, status job.Status) int {
	s.Helper()
	return len(slices.DeleteFunc(s.readHistory(name), func(r job.Run) bool { return r.Status != status }))
}

type status struct {
	Running       bool
	PID           int
	SupervisorPID int `json:"supervisor_pid"`
	SchedulerPID  int `json:"scheduler_pid"`
	Crashes       int
	CrashLoop     bool   `json:"crash_loop"`
	StartError    string `json:"trouble"`
	Busy, Waiting int
}

func (s *fixture) readStatus() (st status) {
	_ = json.Unmarshal([]byte(s.trySched("status", "--json").out), &st) // invalid output decodes as not running
	return st
}

// readLines returns the lines that jobs have written to a file.
func (s *fixture) readLines(name string) []string {
	content, err := os.ReadFile(s.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		s.requireNoError(err)
	}
	lines := strings.Split(string(content), "\n")
	return lines[:len(lines)-1]
}

// logStartCommand is a command that appends its run's identity to the file "starts".
const logStartCommand = `echo $SCHED_JOB $SCHED_RUN $SCHED_ATTEMPT $SCHED_DUE >> starts`

type start struct {
	job     string
	run     job.RunID
	attempt int
	due     job.Instant
}

// readStarts returns the logged starts of job name, or of all jobs if name is "".
func (s *fixture) readStarts(name string) (starts []start) {
	for _, line := range s.readLines("starts") {
		var one start
		var due string
		must(fmt.Sscan(line, &one.job, &one.run, &one.attempt, &due))
		if one.due = job.InstantOf(must(time.Parse(time.RFC3339, due))); cmp.Or(name, one.job) == one.job {
			starts = append(starts, one)
		}
	}
	return starts
}

// addIntervalJob adds a job with a short interval, and returns a function that waits for several more of its starts.
func (s *fixture) addIntervalJob() (waitForMoreStarts func()) {
	s.addJob("tick --every 50ms", logStartCommand)
	return func() {
		s.Helper()
		expected := len(s.readStarts("tick")) + 3
		wait.Until(s, "jobs fire", func() bool { return len(s.readStarts("tick")) >= expected })
	}
}

// newBlockingCommand returns a command that blocks until open is called or the test ends.
func (s *fixture) newBlockingCommand(name string) (command string, open func()) {
	s.requireNoError(os.WriteFile(s.path(name), nil, 0o644))
	return "while [ -e " + s.path(name) + " ]; do sleep 0.05; done", func() { s.requireNoError(os.Remove(s.path(name))) }
}

// pauseAndDrain pauses all jobs and waits for the active runs to finish.
func (s *fixture) pauseAndDrain() {
	s.Helper()
	s.runSched("pause", "--all")
	// A pause keeps retries and dependent fires queued.
	wait.Until(s, "no run is running or about to start", func() bool {
		return !slices.ContainsFunc(s.readHistory(), func(r job.Run) bool {
			return r.Status == job.Running || r.Status == job.Queued && r.Cause == job.CauseManual
		})
	})
}

// checkStarts compares rows with the logged starts.
func (s *fixture) checkStarts(rows []job.Run) {
	s.Helper()
	recorded := map[job.RunID]job.Run{}
	for _, r := range rows {
		recorded[r.ID] = r
	}
	seen := map[start]bool{}
	for _, one := range s.readStarts("") {
		r := recorded[one.run]
		if r.Job != one.job || r.Attempt != one.attempt || r.Started == 0 || r.Due != one.due {
			s.Errorf("the start %+v has the record %+v", one, r)
		}
		delete(recorded, one.run)
		if one.run = 0; seen[one] {
			s.Errorf("%+v started twice", one)
		}
		seen[one] = true
	}
	for _, r := range recorded {
		if r.Status == job.OK {
			s.Errorf("run %d of %s is recorded as ok, but never started", r.ID, r.Job)
		}
	}
}

// checkDueTimeCoverage checks that the rows of a job account for each due time of its interval once.
func (s *fixture) checkDueTimeCoverage(name string, period time.Duration) {
	s.Helper()
	rows := slices.DeleteFunc(s.readHistory(name), func(r job.Run) bool { return r.Attempt > 1 })
	first, last, total := rows[0].Due, rows[0].Due, 0
	for _, r := range rows {
		first, last, total = min(first, r.Due), max(last, r.LastDueTime()), total+r.Count
	}
	if expected := int(last.Sub(first)/period) + 1; total != expected {
		s.Errorf("%s had %d due times, and its rows count %d", name, expected, total)
	}
}
