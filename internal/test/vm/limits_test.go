//go:build vm

package vm

import (
	"fmt"
	"strings"
	"testing"
)

// TestCgroups checks containment and limits under each kind of runner that can have a cgroup.
func TestCgroups(t *testing.T) {
	g := startGuest(t)
	t.Run("system service", func(t *testing.T) {
		s := g.root(t).withHome("/root/limits")
		s.run("sched service install --system")
		checkCgroupMode(t, s)
		checkLoginShellIsKilled(t, s)
		checkKernelOOMKill(t, s)
		checkLimitsSurvive(t, s)
		checkScopeIsReplaced(s)
		checkStopRemovesScope(s)
	})
	t.Run("user service", func(t *testing.T) {
		g.root(t).run("loginctl enable-linger alice")
		s := g.login(t, "alice").withHome("/home/alice/limits")
		s.run("sched service install --user")
		checkCgroupMode(t, s)
		checkLimitsSurvive(t, s)
		checkStopRemovesScope(s)
	})
	t.Run("login session", func(t *testing.T) {
		s := g.login(t, "bob").withHome("/home/bob/limits")
		s.run("sched start")
		checkCgroupMode(t, s)
		s.run("sched restart")
		expectCgroupMode(t, s)
		checkStopRemovesScope(s)
	})
	t.Run("no delegation", func(t *testing.T) {
		s := g.root(t).withHome("/home/bob/plain")
		s.prefix += `sched() { setpriv --reuid bob --regid bob --clear-groups env HOME=/home/bob sched "$@"; }; cd /tmp` + "\n"
		s.run("sched start")
		output, exitCode := s.tryRun("sched add throttled --in 1w --cpu-limit 0.5 -- true")
		if exitCode != 2 || !strings.Contains(output, "outside the sessions") {
			t.Errorf("--cpu-limit exited with %d: %s", exitCode, output)
		}
		checkMemoryLimit(t, s)
		checkUnkillableProcess(t, s)
	})
}

// cgroupOfSelf is a shell expression for the directory of the caller's cgroup.
const cgroupOfSelf = `/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)`

func expectCgroupMode(t *testing.T, s shell) {
	t.Helper()
	if output, _ := s.tryRun("sched doctor"); !strings.Contains(output, "cgroup v2 for memory and CPU") {
		t.Fatalf("doctor printed:\n%s", output)
	}
}

func checkCgroupMode(t *testing.T, s shell) {
	expectCgroupMode(t, s)
	checkMemoryLimit(t, s)

	s.run(`sched add throttled --in 1w --cpu-limit 0.1 --nice 5 -- 'timeout 8 sh -c "while :; do :; done"; cat ` + cgroupOfSelf + `/cpu.stat'`)
	statistics := s.run("sched run throttled --wait")
	var usageMicroseconds float64
	_, _ = fmt.Sscanf(statistics, "usage_usec %f", &usageMicroseconds)
	cores := usageMicroseconds / 1e6 / s.listRuns("throttled")[0].DurationSeconds
	if cores == 0 || cores > 0.15 || strings.Contains(statistics, "nr_throttled 0") {
		t.Errorf("a run limited to 0.1 cores used %.2f:\n%s", cores, statistics)
	}

	// Only the cgroup ties this process to its run.
	s.run(`sched add escape --in 1w --shell bash -- '(env -i setsid sleep 4001 >/dev/null 2>&1 10>&- &); sleep 4002'
		sched add daemon --in 1w -- 'setsid sleep 4003 >/dev/null 2>&1 &'
		sched run daemon --wait; sched run escape`)
	s.waitUntil("pgrep -xf 'sleep 4001'")
	s.run("sched kill escape")
	s.expectOutput("pgrep -axf 'sleep 400[123]' | cut -d' ' -f2-", "sleep 4003")
	s.run("kill $(pgrep -xf 'sleep 4003')")
	if run := s.listRuns("escape")[0]; run.PeakMemoryBytes <= 0 {
		t.Errorf("a run without limits has no peak: %+v", run)
	}
}

func checkMemoryLimit(t *testing.T, s shell) {
	s.run("sched add allocator --in 1w --memory-limit 32MiB -- 'tail /dev/zero; echo survived'; sched run allocator")
	expectOutOfMemory(t, s.waitForResult("allocator"), "exceeded its limit of 32MiB")
}

func expectOutOfMemory(t *testing.T, run runRecord, cause string) {
	t.Helper()
	if run.Status != "failed" || run.ReasonCode != "out-of-memory" || !strings.Contains(run.Reason, cause) || run.PeakMemoryBytes < 30<<20 {
		t.Errorf("expected out-of-memory (%s), got %+v", cause, run)
	}
}

// checkLoginShellIsKilled covers a process that pam_systemd moves out of the run's cgroup.
func checkLoginShellIsKilled(t *testing.T, s shell) {
	s.run(`sched add login --in 1w -- 'su - bob -c "setsid sleep 4004 & sleep 4005"'; sched run login`)
	s.waitUntil("pgrep -xf 'sleep 4004' && pgrep -xf 'sleep 4005'")
	s.run("sched kill login")
	s.expectOutput("pgrep -axf 'sleep 400[45]' || true", "")

	s.run(`sched add login-allocator --in 1w --memory-limit 32MiB -- 'su - bob -c "perl -e \"vec(\\\$x, 6e7, 8) = 1; sleep 4006\""'; sched run login-allocator`)
	expectOutOfMemory(t, s.waitForResult("login-allocator"), "exceeded its limit of 32MiB")
}

// checkKernelOOMKill invokes the OOM killer directly: a guest that really runs out of memory thrashes for minutes.
func checkKernelOOMKill(t *testing.T, s shell) {
	s.run(`sched add unlimited --in 1w -- choom -n 1000 -- \
			perl -e 'vec($x, 4e7, 8) = 1; open F, ">/proc/sysrq-trigger"; syswrite F, "f"; sleep 300'
		sched run unlimited`)
	expectOutOfMemory(t, s.waitForResult("unlimited"), "killed by the kernel")
}

// checkLimitsSurvive interrupts the runner while limited jobs run, and then lets one exceed its limit and kills the other.
func checkLimitsSurvive(t *testing.T, s shell) {
	s.run(`sched add later --in 1w --memory-limit 32MiB --cpu-limit 1 -- \
			'echo $PPID > "$SCHED_HOME.parent"; until [ -e "$SCHED_HOME.go" ]; do sleep 1; done; tail /dev/zero'
		sched add hidden --in 1w --memory-limit 32MiB --shell bash -- '(env -i setsid sleep 4007 >/dev/null 2>&1 10>&- &); sleep 4008'`)
	for _, fault := range []struct{ name, script string }{
		{"restart", "sched restart"},
		{"crash of the scheduler", `kill -9 $(cat "$SCHED_HOME.parent")`},
		{"crash of the supervisor", `kill -9 $(sched status --json | sed -n 's/.*"supervisor_pid": *\([0-9]*\).*/\1/p')`},
	} {
		t.Log(fault.name)
		s.run(`rm -f "$SCHED_HOME.go" "$SCHED_HOME.parent"; sched run later; sched run hidden`)
		s.waitUntil(`test -s "$SCHED_HOME.parent" && pgrep -xf 'sleep 4007'`)
		const printStart = `sched status --json | grep -o '"started": *"[^"]*"'`
		started := s.run(printStart)
		s.run(fault.script)
		s.waitUntil(printStart + " | grep -vF '" + started + "'")

		s.run(`touch "$SCHED_HOME.go"`)
		expectOutOfMemory(t, s.waitForResult("later"), "exceeded its limit of 32MiB")
		s.run("sched kill hidden")
		s.expectOutput("pgrep -axf 'sleep 400[78]' || true", "")
		expectCgroupMode(t, s)
	}
}

// checkUnkillableProcess has a user's job become root, as with sudo, and stops the runner.
func checkUnkillableProcess(t *testing.T, s shell) {
	s.run(`install -m 4755 /usr/bin/setpriv /opt/setpriv
		sched add elevated --in 1w --kill-after 1s -- /opt/setpriv --reuid 0 sleep 4009; sched run elevated`)
	s.waitUntil("pgrep -xf 'sleep 4009'")
	s.run("sched stop --now")
	expected := "process " + s.run("pgrep -xf 'sleep 4009'") + " (sleep) could not be killed: permission denied"
	if run := s.listRuns("elevated")[0]; run.Status != "killed" || !strings.Contains(run.Reason, expected) {
		t.Errorf("expected %q, got %+v", expected, run)
	}
}

// checkScopeIsReplaced stops the scope under the runner.
func checkScopeIsReplaced(s shell) {
	s.run("systemctl stop 'sched-runs-*.scope'; sched add again --in 1w --cpu-limit 0.5 -- 'cat " + cgroupOfSelf + "/cpu.max'")
	s.expectOutput("sched run again --wait", "50000 100000")
}

func checkStopRemovesScope(s shell) {
	s.run("sched stop --now")
	s.waitUntil(`test -z "$(find /sys/fs/cgroup -name 'sched-runs-*')"`)
}
