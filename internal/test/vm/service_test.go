//go:build vm

package vm

import (
	"strings"
	"testing"
)

// blockUntilFile is a shell command that ends once the file exists.
func blockUntilFile(path string) string { return "until [ -e " + path + " ]; do sleep 1; done" }

// expectResult waits for the job's newest run, and checks how it ended and all of its output.
func (s shell) expectResult(job, status string, exitCode int, output string) {
	s.t.Helper()
	if run := s.waitForResult(job); run.Status != status || run.ExitCode != exitCode {
		s.t.Errorf("job %s: got %+v, expected %s with exit code %d", job, run, status, exitCode)
	}
	s.expectOutput("sched logs "+job+" 2>/dev/null", output)
}

// expectFailure runs a script that must fail and print expected.
func (s shell) expectFailure(script, expected string) {
	s.t.Helper()
	if output, exitCode := s.tryRun(script); exitCode == 0 || !strings.Contains(output, expected) {
		s.t.Errorf("%s\nexited with %d and printed %q, expected a failure with %q", script, exitCode, output, expected)
	}
}

// service is a systemd unit of sched, and a shell of the user that owns it.
type service struct {
	name, user, systemctl string
}

var services = []service{
	{name: "system", systemctl: "systemctl"},
	{name: "user", user: "alice", systemctl: "systemctl --user"},
}

func (g *guest) installServices(t *testing.T) {
	g.root(t).run("loginctl enable-linger alice")
	g.root(t).waitUntil("systemctl is-active user@1000.service")
	for _, s := range services {
		g.login(t, s.user).run("sched service install")
	}
}

// forEachService runs a subtest for the system service and for alice's user service.
func (g *guest) forEachService(t *testing.T, name string, test func(sh shell, s service)) {
	for _, s := range services {
		t.Run(name+" of "+s.name+" service", func(t *testing.T) { test(g.login(t, s.user), s) })
	}
}

func TestServices(t *testing.T) {
	g := startGuest(t)
	g.root(t).run("schedctl version; dpkg --listfiles sched | grep -q man1/sched.1")
	g.installServices(t)

	g.forEachService(t, "stop and start", func(sh shell, s service) {
		sh.expectOutput("sched doctor | tail -1", "No problems found.")
		sh.run("sched stop")
		sh.waitUntil(`[ "$(` + s.systemctl + ` is-active sched)" = inactive ]`)
		sh.run("sched start; " + s.systemctl + " is-active sched")
	})
	g.forEachService(t, "reload", func(sh shell, s service) {
		pid := sh.getRunnerPID()
		sh.run("sched add reloaded --in 1s -- 'echo before; touch started; " + blockUntilFile("reloaded") + "; echo after; exit 3'")
		sh.waitUntil("[ -e started ]")
		sh.run(s.systemctl + " reload sched; touch reloaded")
		sh.expectResult("reloaded", "failed", 3, "before\nafter")
		if actual := sh.getRunnerPID(); actual != pid {
			sh.t.Errorf("the pid changed from %d to %d", pid, actual)
		}
	})

	// Each of these runs ends only once systemd has sent TERM to its runner.
	g.forEachService(t, "shutdown preparation", func(sh shell, _ service) {
		sh.run(`sched add boot @reboot -- 'cat /proc/sys/kernel/random/boot_id >>boots'
			sched add draining --in 1s -- 'touch draining; until sched status | grep -q "is stopping"; do sleep 1; done; sleep 3; echo complete'
			sched pool add short --mode async --await 1s
			sched add endless --in 1s --pool short -- 'touch endless; exec sleep 10000'`)
		sh.waitUntil("[ -e draining ] && [ -e endless ]")
	})
	g.shutDown(t)
	g.boot(t)
	g.waitForServices(t)
	g.forEachService(t, "shutdown", func(sh shell, _ service) {
		sh.expectResult("draining", "ok", 0, "complete")
		sh.expectResult("endless", "killed", 143, "")
	})

	g.forEachService(t, "@reboot in the first boot", func(sh shell, s service) {
		sh.waitForResult("boot")
		sh.run("sched restart; " + s.systemctl + " restart sched")
		sh.waitUntil("sched status")
		sh.run("sched add barrier @yearly -- true; sched run barrier --wait")
		sh.expectOutput("cat boots", sh.run("cat /proc/sys/kernel/random/boot_id"))
	})
	g.shutDown(t)
	g.boot(t)
	g.waitForServices(t)
	g.forEachService(t, "@reboot in the second boot", func(sh shell, _ service) {
		sh.waitUntil("grep -f /proc/sys/kernel/random/boot_id boots")
		sh.expectOutput("echo $(wc -l <boots) $(sort -u boots | wc -l)", "2 2")
	})

	g.forEachService(t, "uninstall", func(sh shell, s service) {
		sh.run("sched service uninstall")
		sh.expectFailure("sched status", "not running")
		sh.expectFailure(s.systemctl+" cat sched", "No files found")
	})
}

// waitForServices opens no login session, so the user service must start by lingering.
func (g *guest) waitForServices(t *testing.T) {
	g.root(t).waitUntil("sched status && runuser -u alice -- sched status --home ~alice/.local/state/sched")
}

func TestUpgrade(t *testing.T) {
	previous, err := buildPreviousPackage()
	requireNoError(t, err)
	g := createGuest(t)
	g.copyFile(t, previous, previousPackage)
	g.boot(t)
	g.root(t).run("dpkg --install " + previousPackage)
	g.installServices(t)
	g.forEachService(t, "start", func(sh shell, _ service) {
		sh.run(`sched add tick --every 2s --keep 10000 -- 'echo "$SCHED_DUE" >>ticks'
			sched add long --in 1s -- 'echo before; touch started; ` + blockUntilFile("upgraded") + `; echo after; exit 7'`)
		sh.waitUntil("[ -e started ]")
	})

	g.root(t).run("dpkg --install " + currentPackage)
	g.forEachService(t, "upgrade", func(sh shell, s service) {
		pid := sh.getRunnerPID()
		sh.run("sched restart; touch upgraded")
		if actual := sh.getRunnerPID(); actual != pid {
			sh.t.Errorf("the pid changed from %d to %d", pid, actual)
		}
		sh.run("cmp /usr/bin/sched /proc/$(" + s.systemctl + " show --property MainPID --value sched)/exe")
		sh.expectResult("long", "failed", 7, "before\nafter")

		tickCount := sh.run("wc -l <ticks")
		sh.waitUntil("[ $(wc -l <ticks) -gt " + tickCount + " ]")
		sh.expectOutput("sort ticks | uniq -d", "")
		for _, run := range sh.listRuns("tick") {
			if run.Status == "interrupted" {
				sh.t.Errorf("the upgrade lost the result of %+v", run)
			}
		}

		sh.run("sched rm tick; sched doctor | grep 'sched service install'; sched service install")
		sh.expectOutput("sched doctor | tail -1", "No problems found.")
	})
}
