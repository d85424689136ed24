//go:build vm

package vm

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/vm/protocol"
)

var scriptFlag = flag.String("script", "", "the shell script `file` that TestScript runs in a guest")

// TestScript is for debugging: it runs the file given with -script as root in a new guest, and logs its output.
func TestScript(t *testing.T) {
	if *scriptFlag == "" {
		t.Skip("no -script")
	}
	script, err := os.ReadFile(*scriptFlag)
	requireNoError(t, err)
	t.Log(startGuest(t).root(t).run(string(script)))
}

// shell runs scripts in a guest, with sh -e, as one user.
type shell struct {
	t     *testing.T
	guest *guest
	user  string
	// prefix precedes each script.
	prefix string
}

// root returns a shell of root outside any login session.
func (g *guest) root(t *testing.T) shell { return shell{t: t, guest: g} }

// login returns a shell that opens a login session of the user for each script.
func (g *guest) login(t *testing.T, user string) shell { return shell{t: t, guest: g, user: user} }

// withHome returns a shell whose sched commands use that home.
func (s shell) withHome(home string) shell {
	s.prefix = "export SCHED_HOME=" + home + "\n"
	return s
}

// call returns an error only if the agent does not answer.
func (s shell) call(script string) (protocol.Result, error) {
	var result protocol.Result
	call := s.guest.agent.Go("Agent.Run", protocol.Request{Script: s.prefix + script, User: s.user, Timeout: timeout}, &result, nil)
	select {
	case <-call.Done:
		return result, call.Error
	case <-time.After(timeout + time.Minute):
		return protocol.Result{}, fmt.Errorf("the agent did not answer within %s", timeout)
	}
}

// tryRun returns the script's output, without the surrounding white space, and its exit code.
func (s shell) tryRun(script string) (output string, exitCode int) {
	s.t.Helper()
	result, err := s.call(script)
	if err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSpace(result.Output), result.ExitCode
}

// run returns the output of a script that must succeed.
func (s shell) run(script string) string {
	s.t.Helper()
	output, exitCode := s.tryRun(script)
	if exitCode != 0 {
		s.t.Fatalf("%s\nexited with %d:\n%s", script, exitCode, output)
	}
	return output
}

func (s shell) expectOutput(script, expected string) {
	s.t.Helper()
	if output := s.run(script); output != expected {
		s.t.Errorf("%s\nprinted %q, expected %q", script, output, expected)
	}
}

// waitUntil repeats a script until it succeeds. Under emulation, wait.Until would poll too often and time out too soon.
func (s shell) waitUntil(script string) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(500 * time.Millisecond) {
		output, exitCode := s.tryRun(script)
		if exitCode == 0 {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s\nstill exits with %d after %s:\n%s", script, exitCode, timeout, output)
		}
	}
}

// decodeJSON decodes the standard output of a command into target.
func (s shell) decodeJSON(command string, target any) {
	s.t.Helper()
	output := s.run(command + " 2>/tmp/stderr.$$ || { cat /tmp/stderr.$$; exit 1; }")
	if err := json.Unmarshal([]byte(output), target); err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// runRecord is a row of sched history --json.
type runRecord struct {
	Status          string    `json:"status"`
	Due             time.Time `json:"due"`
	ExitCode        int       `json:"exit_code"`
	Reason          string    `json:"reason"`
	ReasonCode      string    `json:"reason_code"`
	DurationSeconds float64   `json:"duration_seconds"`
	PeakMemoryBytes int64     `json:"peak_memory_bytes"`
}

// listRuns returns the job's history, newest first.
func (s shell) listRuns(job string) []runRecord {
	s.t.Helper()
	var runs []runRecord
	s.decodeJSON("sched history --limit 0 --json "+job, &runs)
	return runs
}

// waitForResult returns the job's newest run once it has ended.
func (s shell) waitForResult(job string) runRecord {
	s.t.Helper()
	s.waitUntil(`sched history --limit 1 --json ` + job + ` | grep '"status"' | grep -Ev '"(running|queued)"'`)
	return s.listRuns(job)[0]
}

// getRunnerPID returns the pid that sched status reports.
func (s shell) getRunnerPID() int {
	s.t.Helper()
	var state struct{ PID int }
	s.decodeJSON("sched status --json", &state)
	return state.PID
}
