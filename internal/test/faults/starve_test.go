//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

// exceedResourceLimit starts more concurrent runs than the resource limit of r allows. Only the excess runs may fail, and they
// must report reason.
func (s *fixture) exceedResourceLimit(r *runner, reason string) {
	const size = 100
	// Each run is one process, which lasts until the FIFO is opened.
	gate := s.path("gate")
	s.requireNoError(errors.Join(syscall.Mkfifo(gate, 0), os.Chmod(gate, 0o666)))
	var toml strings.Builder
	for i := range size {
		fmt.Fprintf(&toml, "[jobs.j%d]\nevery='1w'\ncommand=['cat', %q]\n", i, gate)
	}
	s.requireNoError(errors.Join(os.WriteFile(s.path("crowd.toml"), []byte(toml.String()), 0), os.Chmod(s.path("crowd.toml"), 0o644)))
	s.runSched("apply", "crowd.toml")
	var rows []job.Run
	all := func(holds func(job.Run) bool) bool {
		r.requireAlive()
		// The runner may have no file descriptor for the connection.
		if json.Unmarshal([]byte(s.trySched("history", "--limit", "0", "--json").out), &rows) != nil {
			return false
		}
		return len(rows) == size && !slices.ContainsFunc(rows, func(row job.Run) bool { return !holds(row) })
	}
	wait.Until(s, "each run has started or failed", func() bool {
		return all(func(row job.Run) bool { return row.PID != 0 || !row.Status.Live() })
	})
	wait.Until(s, "the crowd is gone", func() bool {
		must(os.OpenFile(gate, os.O_RDWR, 0)).Close()
		return all(func(row job.Run) bool { return !row.Status.Live() })
	})
	outcomes := map[job.Status]int{}
	for _, row := range rows {
		if outcomes[row.Status]++; row.Status != job.OK && (row.Status != job.Failed || !strings.Contains(row.Reason.String(), reason)) {
			s.Fatalf("a run ended as %s: %s", row.Status, row.Reason)
		}
	}
	if outcomes[job.OK] == 0 || outcomes[job.Failed] == 0 {
		s.Errorf("the runs ended as %v", outcomes)
	}
	s.addIntervalJob()()
}

func TestOutOfDescriptors(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.limits = "-n 64"
	r := s.startRunner()
	s.limits = ""
	s.exceedResourceLimit(r, "out of file descriptors")
}

func TestOutOfProcesses(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.switchToNewUser()
	s.limits = "-p 48 2>/dev/null || ulimit -u 48" // dash, or another shell
	r := s.startRunner()
	s.limits = ""
	s.exceedResourceLimit(r, "out of processes")
}

func TestLimitsUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.limits = "-d 1000000"
	s.requireNoError(os.WriteFile(s.path("huge"), nil, 0o600))
	s.requireNoError(os.Truncate(s.path("huge"), 8<<30))
	var toml strings.Builder
	for i := range job.MaxJobs + 1 {
		fmt.Fprintf(&toml, "[jobs.j%d]\nevery='1h'\ncommand='true'\n", i)
	}
	s.requireNoError(os.WriteFile(s.path("many.toml"), []byte(toml.String()), 0o600))
	s.requireNoError(os.WriteFile(s.path("many.crontab"), []byte(strings.Repeat("* * * * * true\n", job.MaxJobs+1)), 0o600))
	expression := strings.Repeat("1,", 2100) + "1 * * * *"
	for _, test := range []struct {
		limit string
		args  []string
	}{
		{"4 KiB", []string{"explain", expression}},
		{"4 KiB", []string{"add", "a", expression, "--", "true"}},
		{"64 KiB", []string{"add", "a", "@daily", "--", strings.Repeat("x", job.MaxCommand+1)}},
		{"128", []string{"add", strings.Repeat("a", 129), "@daily", "--", "true"}},
		{"10ms", []string{"add", "a", "--every", "9ms", "--", "true"}},
		{"10ms", []string{"add", "a", "--fixed-delay", "1ns", "--", "true"}},
		{"256 MiB", []string{"import", "huge"}},
		{"256 MiB", []string{"apply", "huge"}},
		{"256 MiB", []string{"crontab", "huge"}},
		{"256 MiB", []string{"calendar", "add", "c", "--ics", "huge"}},
		{"256 MiB", []string{"import", "/dev/zero"}},
		{"1,000,000", []string{"import", "many.crontab"}},
		{"1,000,000", []string{"apply", "many.toml"}},
	} {
		plain := strings.NewReplacer(" ", "", ",", "").Replace
		if r := s.trySched(test.args...); r.code != 2 || !strings.Contains(plain(r.err), plain(test.limit)) || len(r.err) > 1000 {
			t.Errorf("sched %.60s: %v", strings.Join(test.args, " "), r)
		}
	}
	if jobs := s.runSched("list", "--json"); strings.TrimSpace(jobs) != "[]" {
		t.Errorf("jobs were stored: %.200s", jobs)
	}
}
