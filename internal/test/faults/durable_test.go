//go:build linux

package faults

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sched/sched/internal/test/clitest"
)

// runWithStrace runs a shell line under strace, with sched as $0. It returns the
// line's result, and the calls that succeeded in the order of their return.
func (s *fixture) runWithStrace(options, line string) (result, string) {
	if _, err := exec.LookPath("strace"); err != nil {
		clitest.SkipUnlessCI(s, "this test needs strace")
	}
	strace := strings.Fields("strace -f -z -s 8192 -o trace " + options)
	if r := runCommand(s.newProcess(s.Context(), append(strace, "true")...)); r.code != 0 {
		clitest.SkipUnlessCI(s, "this test needs the right to trace: ", r)
	}
	r := runCommand(s.newProcess(s.Context(), append(strace, "sh", "-c", line, s.binary)...))
	return r, string(must(os.ReadFile(s.path("trace"))))
}

// Only synced data survives a power failure. The syncs are delayed, so that an operation that does not wait for
// one completes first.
func TestSyncPrecedesAcknowledgement(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r, trace := s.runWithStrace("-e trace=pwrite64,fdatasync,write,execve -e inject=fdatasync:delay_enter=50ms", `
		"$0" add direct @yearly -- : with-no-runner && "$0" start &&
		"$0" add served @yearly -- /bin/sh -c : through-the-runner && "$0" run served --wait
		code=$?; "$0" stop; exit $code`)
	if r.code != 0 {
		t.Fatal(r)
	}
	// A commit is its pages, a sync, one of the two header pages, and a sync.
	commit := regexp.MustCompile(`(?s)fdatasync.*pwrite64\([^\n]*, 4096, (0|4096)\b.*fdatasync`)
	for record, consequence := range map[string]string{
		"with-no-runner":     `write(1, "Added direct`,
		"through-the-runner": `write(1, "Added served`,
		"default-1":          `execve("/bin/sh", ["/bin/sh", "-c", ":", "through-the-runner"]`,
	} {
		before, _, happened := strings.Cut(trace, consequence)
		written := regexp.MustCompile(`pwrite64\(.*` + record).FindStringIndex(before)
		if !happened || written == nil || !commit.MatchString(before[written[1]:]) {
			t.Errorf("%s did not follow a synced commit of %q", consequence, record)
		}
	}
}

func TestFailedSyncConfirmsNothing(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.addJob("before @yearly --group kept", "true")
	r, _ := s.runWithStrace("-e trace=fdatasync -e inject=fdatasync:error=EIO", `"$0" add refused @yearly -- true`)
	if r.code != 1 || r.out != "" || !strings.Contains(r.err, s.database()) || !strings.Contains(r.err, "input/output error") {
		t.Errorf("add: %v", r)
	}
	s.checkGroups(map[string]string{"before": "kept", "refused": ""})
	s.runSched("db", "check")
}
