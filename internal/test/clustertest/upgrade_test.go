package clustertest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/store/postgres/pgtest"
)

// newOlderMachine returns a machine that runs the previous release, which writes schema 1.
func (c *cluster) newOlderMachine(name string) *machine {
	m := c.newMachine(name)
	m.binary = clitest.PreviousReleaseBinary(c.T)
	return m
}

// newOlderCluster returns a cluster whose schema the previous release has created.
func newOlderCluster(t *testing.T, lease time.Duration) *cluster {
	c := newCluster(t, pgtest.SharedServer(t), lease)
	c.newOlderMachine("older-client").runSched("nodes")
	return c
}

// upgrade installs the current release, and leaves the machine's runner as it is.
func (m *machine) upgrade() { m.binary = "" }

func (c *cluster) expectSchema1() {
	c.Helper()
	c.newOlderMachine("older-client").runSched("list")
}

func TestRestartUpgradesOlderNodeWithRunningJob(t *testing.T) {
	t.Parallel()
	c := newOlderCluster(t, longLease)
	a := c.newOlderMachine("a").start()
	a.runSched("add", "hung", "--in", "10ms", "--timeout", "50ms", "--", hold)
	a.runSched("add", "slow", "--in", "10ms", "--", `echo before; echo began >> slow; `+hold+`; echo after`)
	a.runSched("add", "follower", "--after", "slow", "--", "echo ran >> follower")
	c.waitForLines("slow", 1)
	c.waitForStatuses("hung", job.TimedOut)

	for _, command := range []string{
		"list", "show slow", "history", "history --failed", "logs hung", "why hung", "nodes", "export", "forecast",
		"pool list", "calendar list", "config",
	} {
		c.client.runSched(strings.Fields(command)...)
	}
	c.client.expectOutput(3, "1 running", "status")
	c.client.expectOutput(1, "an older sched holds a lease (a)", "pause", "slow")
	c.newMachine("b").expectOutput(1, "an older sched holds a lease (a)", "daemon", "--node", "b")
	c.expectSchema1()

	before := runJSON[service.State](a, "status")
	a.upgrade()
	a.runSched("restart")
	if after := runJSON[service.State](a, "status"); after.PID != before.PID || after.Started == before.Started {
		t.Errorf("the status changed from %+v to %+v", before, after)
	}
	c.newOlderMachine("older-client").expectOutput(1, "upgrade sched", "list")
	c.release("slow")
	c.waitForStatuses("slow", job.OK)
	c.waitForStatuses("follower", job.OK)
	c.assertEqual("output", []string{c.client.runSched("logs", "slow")}, "before\nafter\n")
	c.assertEqual("starts", c.readLines("slow"), "began")
	if reason := c.readHistory("hung")[0].Reason; reason.Code != job.ReasonTimeout {
		t.Errorf("the reason of the older run is %+v", reason)
	}
}

func TestRestartWaitsForSlowMigration(t *testing.T) {
	t.Parallel()
	c := newOlderCluster(t, longLease)
	a := c.newOlderMachine("a").start()
	// The trigger makes the migration outlast the 15 s in which a runner must normally answer.
	c.requireNoError(pgtest.Exec(c.url, `
		create function delay() returns trigger language plpgsql as 'begin perform pg_sleep(17); return new; end';
		create trigger delay before update on sched.format for each row execute function delay()`))
	a.upgrade()
	a.runSched("restart")
	c.client.runSched("add", "probe", "--in", "10ms", "--", "true")
	c.waitForStatuses("probe", job.OK)
}

func TestUpgradeOfSeveralOlderNodes(t *testing.T) {
	t.Parallel()
	c := newOlderCluster(t, longLease)
	a, b := c.newOlderMachine("a").start(), c.newOlderMachine("b").start()
	a.runSched("add", "slow", "--in", "10ms", "--on", "a", "--", `echo began >> slow; `+hold)
	c.waitForLines("slow", 1)
	before := c.findNode("a")
	a.upgrade()
	b.upgrade()

	a.expectOutput(1, "an older sched holds a lease (b)", "restart")
	if after := c.findNode("a"); after.Started != before.Started || after.State != "up" {
		t.Errorf("after the refused restart: %+v", after)
	}
	c.expectSchema1()

	b.runSched("stop")
	a.runSched("restart")
	b.start()
	c.release("slow")
	c.waitForStatuses("slow", job.OK)
	c.client.runSched("add", "probe", "--in", "10ms", "--broadcast", "--", "true")
	c.waitForStatuses("probe", job.OK, job.OK)
}

func TestFrozenOlderNodeCannotWriteAfterMigration(t *testing.T) {
	t.Parallel()
	c := newOlderCluster(t, shortLease)
	frozen := c.newOlderMachine("frozen").start()
	frozen.runSched("add", "slow", "--in", "10ms", "--", `echo began >> slow; `+hold+`; echo ended >> slow`)
	c.waitForLines("slow", 1)
	frozen.signal(syscall.SIGSTOP)
	c.waitForState("frozen", "dead")

	c.lease = longLease
	c.newMachine("new").start()
	c.waitForStatuses("slow", job.Interrupted)
	c.release("slow")
	c.waitForLines("slow", 2)
	frozen.signal(syscall.SIGCONT)

	// The older runner executes this command on the connections that it had before.
	frozen.expectOutput(1, "sched.apply", "config", "set", "keep", "7")
	frozen.trySched("stop", "--now")
	<-frozen.exited
	c.waitForStatuses("slow", job.Interrupted)
	c.assertEqual("the older node's state", []string{c.findNode("frozen").State}, "dead")
}

func TestCopyFromFormat1Home(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	m := c.newOlderMachine("home")
	m.store = "local"
	t.Cleanup(func() { m.trySched("stop", "--now") })
	m.runSched("start")
	m.runSched("add", "hung", "@yearly", "--timeout", "2s", "--", "seq 1000; "+hold)
	m.trySched("run", "hung", "--wait")
	m.runSched("stop")
	output := m.runSched("logs", "hung")
	database := filepath.Join(m.home(), "sched.db")
	before, err := os.ReadFile(database)
	c.requireNoError(err)

	m.upgrade()
	m.runSched("db", "copy", "--to", c.url)
	if reason := c.waitForStatuses("hung", job.TimedOut)[0].Reason; reason.Code != job.ReasonTimeout {
		t.Errorf("the copied reason is %+v", reason)
	}
	c.assertEqual("output", []string{c.client.runSched("logs", "hung")}, output)
	if after, err := os.ReadFile(database); err != nil || !bytes.Equal(after, before) || !strings.HasSuffix(output, "1000\n") {
		t.Errorf("the copy changed sched.db (%v), or the run printed only %d bytes", err, len(output))
	}
}
