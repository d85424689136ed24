package clustertest

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestFollowAndKillFromAnotherMachine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	for _, from := range []*machine{c.client, c.newMachine("b").start()} {
		name := "for-" + from.name
		from.runSched("add", name, "--in", "10ms", "--on", "a", "--", `echo one; `+hold+`; echo two >&2; rm $SCHED_JOB.released; `+hold)
		c.waitForStatuses(name, job.Running)
		follow := from.command("logs", name, "-f")
		pipe, err := follow.StdoutPipe()
		c.requireNoError(err)
		c.requireNoError(follow.Start())
		killTimer := time.AfterFunc(wait.Timeout, func() { _ = follow.Process.Kill() })
		out := bufio.NewReader(pipe)
		one, _ := out.ReadString('\n')
		c.release(name)
		two, _ := out.ReadString('\n')
		from.runSched("kill", name)
		rest, _ := io.ReadAll(out)
		_ = follow.Wait() // the output is checked instead
		if !killTimer.Stop() {
			t.Error("logs -f did not end with the run")
		}
		c.assertEqual("followed", []string{one, two, string(rest)}, "one\n", "two\n", "")
		c.waitForStatuses(name, job.Killed)
	}
}

func TestLongOutputOutlivesItsNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a").start()
	var whole strings.Builder
	for i := range 100_000 {
		whole.WriteString(strconv.Itoa(i) + "\n")
	}
	c.requireNoError(os.WriteFile(filepath.Join(c.dir, "numbers"), []byte(whole.String()), 0o600))
	c.client.runSched("add", "whole", "@yearly", "--", "cat numbers; exit 7")
	c.client.runSched("add", "cut", "--in", "10ms", "--max-output", "2KiB", "--", "cat numbers")
	if out, _, code := c.client.trySched("run", "whole", "--wait"); out != whole.String() || code != 7 {
		t.Errorf("run --wait printed %d bytes and exit code %d", len(out), code)
	}
	c.waitForStatuses("cut", job.OK)
	onTheNode := a.runSched("logs", "cut")
	a.runSched("stop")
	c.requireNoError(os.RemoveAll(a.home()))
	if out := c.client.runSched("logs", "whole"); out != whole.String() {
		t.Errorf("logs printed %d bytes of %d", len(out), whole.Len())
	}
	if out := c.client.runSched("logs", "cut"); out != onTheNode || !strings.HasPrefix(out, "0\n1\n") || !strings.Contains(out, " cut]") || !strings.HasSuffix(out, "\n99999\n") {
		t.Errorf("logs printed %q", out)
	}
	c.assertEqual("state", []string{c.findNode("a").State}, "stopped")
}

func TestOneRunnerPerNodeName(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a").start("--label", "gpu")
	if _, remarks, code := c.newMachine("other").trySched("daemon", "--node", "a"); code == 0 || !strings.Contains(remarks, "--node") {
		t.Errorf("a second runner named a: exit code %d, %s", code, remarks)
	}
	// Neither a crash nor a restart waits for the lease, or disturbs a run.
	c.client.runSched("add", "slow", "--in", "10ms", "--", formatAppendCommand("began")+"; echo before;"+hold+"; echo after")
	c.waitForLines("slow", 1)
	a.runSched("restart")
	c.assertEqual("labels", c.findNode("a").Labels, "gpu")
	c.release("slow")
	c.waitForStatuses("slow", job.OK)
	c.assertEqual("output", []string{c.client.runSched("logs", "slow")}, "before\nafter\n")
	a.signal(syscall.SIGKILL)
	a.start()
}

func TestHomeRemembersItsStoreAndHidesThePassword(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a")
	a.store = ""
	t.Cleanup(func() { a.trySched("stop", "--now") })
	a.runSched("start", "--store", c.url)
	b := c.newMachine("b").start("--inherit-env")
	c.client.runSched("add", "peek", "--in", "10ms", "--broadcast", "--on-failure", "env >> seen; echo >> alerts", "--", "env >> seen; sched list | tail -n 1 >> lists; false")
	c.waitForLines("alerts", 2)
	for _, list := range c.waitForLines("lists", 2) {
		if !strings.Contains(list, "peek") {
			t.Errorf("a job's sched list gave %s", list)
		}
	}
	state := runJSON[service.State](a, "status")
	if arguments, _ := os.ReadFile("/proc/" + strconv.Itoa(state.PID) + "/cmdline"); !state.Shared || bytes.Contains(arguments, []byte(c.server.Password)) {
		t.Errorf("status %+v, arguments %q", state, arguments)
	}
	for _, args := range [][]string{{"status"}, {"doctor"}, {"service", "print"}, {"config", "list"}, {"export"}, {"db", "check"}, {"--help"}} {
		b.trySched(args...)
		a.trySched(append(args, "--store", c.url)...)
	}
	a.runSched("stop")
	if !strings.Contains(a.runSched("list"), "peek") {
		t.Error("the home did not retain its store URL")
	}
	c.requireNoError(filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, _ := os.ReadFile(path)
		if info, _ := entry.Info(); bytes.Contains(text, []byte(c.server.Password)) && (entry.Name() != "store" || info.Mode().Perm() != 0o600) {
			t.Errorf("the password is in %s", path)
		}
		return nil
	}))
}

func TestWrongPassword(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	m := c.newMachine("a")
	m.store = strings.Replace(c.url, c.server.Password, c.server.Password+"x", 1)
	for _, command := range []string{"list", "daemon", "start"} {
		if _, remarks, code := m.trySched(command); code == 0 || !strings.Contains(remarks, "check the user and password") {
			t.Errorf("%s: exit code %d, %s", command, code, remarks)
		}
	}
	m.store = ""
	m.runSched("list") // a URL that never connected is not saved
}

func TestCopyImportsHome(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		c := newCluster(t, pgtest.SharedServer(t), longLease)
		old := c.newMachine("old")
		old.store = ""
		t.Cleanup(func() { old.trySched("stop", "--now") })
		old.runSched("start")
		old.runSched("pool", "add", "io", "--mode", "single")
		old.runSched("add", "report", "@yearly", "--pool", "io", "--", "seq 5000")
		printed := old.runSched("run", "report", "--wait")
		if !running {
			old.runSched("stop")
		}
		old.runSched("db", "copy", "--to", c.url)
		for _, args := range [][]string{{"list", "--json"}, {"pool", "list"}, {"history", "--json"}, {"logs", "report"}} {
			c.assertEqual(args[0], []string{c.client.runSched(args...)}, old.runSched(args...))
		}
		if _, remarks, code := old.trySched("db", "copy", "--to", c.url); code != 2 || !strings.Contains(remarks, "already has") {
			t.Errorf("a second copy: exit code %d, %s", code, remarks)
		}
		old.trySched("stop")
		old.store = c.url
		old.start()
		c.assertEqual("output", []string{old.runSched("run", "report", "--wait")}, printed)
		c.waitForStatuses("report", job.OK, job.OK)
	}
}
