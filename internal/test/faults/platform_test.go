//go:build linux

package faults

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/test/wait"
)

const (
	// printAttributes prints what a process can inherit from the shell that started the runner.
	printAttributes = `umask; nice; ionice; chrt -p $$ | cut -d: -f2; grep Cpus_allowed: /proc/$$/status; ` +
		`cat /proc/$$/limits /proc/$$/oom_score_adj; echo "$LANG $HOME"`
	// unusualShell runs its arguments with attributes that a user may reset.
	unusualShell = `umask 0; ulimit -S -n 100; ulimit -S -t 1000; ulimit -S -f 1000000; ulimit -S -s 4096; ` +
		`cpu=$(taskset -cp $BASHPID | grep -Eo '[0-9]+$'); ` +
		`LANG=tr_TR HOME=/nonexistent exec taskset -c "$cpu" ionice -c 3 chrt --batch 0 "$@"`
)

// runInShell runs a bash script, with args as its parameters.
func (s *fixture) runInShell(script string, args ...string) {
	s.Helper()
	if r := runCommand(s.newProcess(s.Context(), append([]string{"bash", "-c", script, "bash"}, args...)...)); r.code != 0 {
		s.Fatal(r)
	}
}

func TestBackgroundRunnerResetsInheritedAttributes(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	t.Cleanup(func() { s.trySched("stop", "--now") })
	s.addJob("attributes @yearly", printAttributes)
	s.runSched("start")
	expected := s.runSched("run", "attributes", "--wait")
	s.runSched("stop")

	s.runInShell(unusualShell, s.binary, "start")
	for _, step := range []string{"start", "restart"} {
		s.runSched(step)
		if actual := s.runSched("run", "attributes", "--wait"); actual != expected || !strings.HasPrefix(actual, "0022\n") {
			t.Errorf("after %s the job printed\n%s\nexpected umask 0022 and\n%s", step, actual, expected)
		}
	}
}

func TestForegroundRunnerKeepsInheritedAttributes(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	t.Cleanup(func() { s.trySched("stop", "--now") })
	s.addJob("attributes @yearly", `echo $(umask) $(ulimit -t) $(ionice) $LANG $HOME`)
	s.runInShell("("+unusualShell+") >/dev/null 2>&1 &", s.binary, "daemon")
	wait.Until(s, "the runner is up", func() bool { return s.trySched("status").code == 0 })
	if actual, expected := s.runSched("run", "attributes", "--wait"), "0000 1000 idle tr_TR /nonexistent\n"; actual != expected {
		t.Errorf("the job printed %q, expected %q", actual, expected)
	}
}

func TestBackgroundRunnerClosesInheritedDescriptors(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	t.Cleanup(func() { s.trySched("stop", "--now") })
	s.runInShell(`exec 7>low 900>high; flock 7; flock 900; "$1" start`, s.binary)
	for _, name := range []string{"low", "high"} {
		file := must(os.Open(s.path(name)))
		defer file.Close()
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			t.Errorf("the runner holds the %s descriptor of its starter: %v", name, err)
		}
	}
}

func TestDoctorReportsAttributesThatCannotBeReset(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	if os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: 65534, Gid: 65534}
		s.requireNoError(os.Chown(s.dir, 65534, 65534))
	}
	t.Cleanup(func() { s.trySched("stop", "--now") })
	s.runInShell(`ulimit -e 0 -t 5000 -n 500; exec nice -n 19 "$1" start`, s.binary)
	report := s.runSched("doctor", "--json")
	expected := []string{"niceness 19", "5000 on CPU seconds", "500 on open files"}
	if slices.ContainsFunc(expected, func(part string) bool { return !strings.Contains(report, part) }) {
		t.Errorf("expected %q in %s", expected, report)
	}
}

// gVisor refuses the flag TFD_TIMER_CANCEL_ON_SET.
func TestJobsFireWithoutTimerfd(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"timerfd_settime:error=EINVAL", "timerfd_create:error=ENOSYS"} {
		s := newFixture(t)
		r, _ := s.runWithStrace("-e trace=timerfd_create,timerfd_settime -e inject="+fault, `
			mkfifo fired; "$0" start && "$0" add once --in 2s -- 'echo fired >fired' >/dev/null && timeout 60 cat fired
			"$0" stop --now`)
		if !strings.Contains(r.out, "fired\n") {
			t.Errorf("with %s the job did not fire: %v", fault, r)
		}
	}
}

// A service manager starts the runner again only after a failure.
func TestIdleRunnerFailsWhenHomeIsLost(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"rm -r home", "mv home moved"} {
		s := newFixture(t)
		ctx, cancel := context.WithTimeout(t.Context(), wait.Timeout)
		defer cancel()
		results := make(chan result, 1)
		go func() { results <- runCommand(s.newCommand(ctx, "daemon")) }()
		wait.Until(s, "the runner is up", func() bool { return s.trySched("status").code == 0 })
		s.runInShell(command)
		if r := <-results; r.code != 1 || !strings.Contains(r.err, "deleted or replaced") {
			t.Errorf("after %s: %v", command, r)
		}
	}
}
