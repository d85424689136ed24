package clustertest

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestStopWithDatabaseDownKeepsResults(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.NewServer(t), longLease)
	a := c.newMachine("a").start()
	add := func(name, command string, flags ...string) {
		c.client.runSched(append(append([]string{"add", name, "--in", "10ms"}, flags...),
			"--", `echo began >> $SCHED_JOB; `+hold+`; `+command)...)
		c.waitForLines(name, 1)
	}
	add("parent", "echo small")
	add("verbose", "seq 20000")
	add("retried", `[ $SCHED_ATTEMPT = 2 ]`, "--retries", "1", "--retry-delay", "10ms")
	add("failing", "exit 7", "--on-failure", "echo alert >> alerts")
	c.client.runSched("add", "follower", "--after", "parent", "--", "echo ran >> follower")

	c.requireNoError(c.server.Stop())
	for _, name := range []string{"parent", "verbose", "retried", "failing"} {
		c.release(name)
	}
	a.expectOutput(0, "the next start commits them", "stop")
	<-a.exited
	stopped := job.InstantOf(time.Now())
	a.expectOutput(1, "cannot reach the database", "daemon", "--node", "a")
	c.requireNoError(c.server.Resume())

	a.start()
	c.waitForStatuses("parent", job.OK)
	c.waitForStatuses("verbose", job.OK)
	c.waitForStatuses("retried", job.Failed, job.OK)
	c.waitForStatuses("follower", job.OK)
	if run := c.waitForStatuses("failing", job.Failed)[0]; run.ExitCode != 7 || run.Finished > stopped {
		t.Errorf("the saved result is %+v, expected exit code 7 and an end before %s", run, stopped.Time())
	}
	c.waitForLines("alerts", 1)
	c.assertEqual("small output", []string{c.client.runSched("logs", "parent")}, "small\n")
	if lineCount := strings.Count(c.client.runSched("logs", "verbose"), "\n"); lineCount != 20000 {
		t.Errorf("the large output has %d lines, expected 20000", lineCount)
	}

	a.runSched("stop")
	a.start().runSched("stop")
	c.assertEqual("effects", append(c.readLines("alerts"), c.readLines("follower")...), "alert", "ran")
	leftovers, err := filepath.Glob(filepath.Join(a.home(), "*.pending*"))
	c.requireNoError(err)
	c.assertEqual("files of saved results", leftovers)
}
