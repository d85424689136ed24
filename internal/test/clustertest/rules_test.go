package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/postgres/pgtest"
)

// formatAppendCommand returns a command that appends text to the file named after the job.
func formatAppendCommand(text string) string { return `echo ` + text + ` >> $SCHED_JOB` }

// moveToB is a command that restricts the job's later runs to node b.
const moveToB = `sched edit $SCHED_JOB --on b >/dev/null`

func TestRulesHoldAcrossNodes(t *testing.T) {
	t.Parallel()
	all := newThreeNodeCluster(t)
	test := func(name string, run func(c *cluster)) {
		t.Run(name, func(t *testing.T) {
			c := *all
			c.T = t
			c.client = c.newMachine("client")
			run(&c)
		})
	}
	ok := func(n int) []job.Status { return slices.Repeat([]job.Status{job.OK}, n) }

	test("overlap", func(c *cluster) {
		c.client.runSched("add", "lone", "--every", "100ms", "--overlap", "skip", "--on", "a", "--", formatAppendCommand(nodeName)+";"+moveToB+";"+hold)
		wait.Until(c, "b has skipped fires while a runs", func() bool {
			return slices.ContainsFunc(c.readHistory("lone"), func(run job.Run) bool { return run.Status == job.Skipped && run.Count >= 10 })
		})
		c.assertEqual("starts", c.readLines("lone"), "a")
		c.release("lone")
		c.assertEqual("starts", c.waitForLines("lone", 2)[:2], "a", "b")
		c.client.runSched("rm", "lone")
	})
	test("fixed delay and count", func(c *cluster) {
		const delay = 200 * time.Millisecond
		c.client.runSched("add", "spaced", "--fixed-delay", delay.String(), "--count", "3", "--on", "a", "--", formatAppendCommand("$SCHED_COUNT "+nodeName)+";"+moveToB)
		runs := c.waitForStatuses("spaced", ok(3)...)
		for i, run := range runs[1:] {
			if gap := run.Started.Sub(runs[i].Finished); gap < delay {
				c.Errorf("run %d started %v after the last ended", run.ID, gap)
			}
		}
		c.assertEqual("starts", c.readLines("spaced"), "1 a", "2 b", "3 b")
	})
	test("count", func(c *cluster) {
		c.client.runSched("add", "counted", "--every", "20ms", "--count", "20", "--overlap", "allow", "--", formatAppendCommand("x"))
		wait.Until(c, "the job is done", func() bool { return strings.Contains(c.client.runSched("show", "counted", "--json"), `"done"`) })
		if n := len(c.readLines("counted")); n != 20 {
			c.Errorf("%d starts", n)
		}
	})
	test("retries and after", func(c *cluster) {
		c.client.runSched("add", "flaky", "@yearly", "--retries", "5", "--retry-delay", "50ms", "--on", "a", "--", formatAppendCommand("$SCHED_ATTEMPT "+nodeName)+";"+moveToB+"; [ $SCHED_ATTEMPT = 3 ]")
		c.client.runSched("add", "follower", "--after", "flaky", "--on", "c", "--", formatAppendCommand(nodeName))
		c.client.runSched("run", "flaky")
		c.waitForStatuses("flaky", job.Failed, job.Failed, job.OK)
		c.waitForStatuses("follower", job.OK)
		c.assertEqual("starts", append(c.readLines("flaky"), c.readLines("follower")...), "1 a", "2 b", "3 b", "c")
	})
	test("labels and broadcast", func(c *cluster) {
		c.client.runSched("add", "everywhere", "--in", "10ms", "--broadcast", "--", formatAppendCommand(nodeName))
		c.client.runSched("add", "gpus", "--in", "10ms", "--broadcast", "--on", "gpu", "--", formatAppendCommand(nodeName))
		c.waitForStatuses("everywhere", ok(3)...)
		c.waitForStatuses("gpus", ok(2)...)
		c.assertEqual("everywhere", slices.Sorted(slices.Values(c.readLines("everywhere"))), "a", "b", "c")
		c.assertEqual("gpus", slices.Sorted(slices.Values(c.readLines("gpus"))), "b", "c")
		c.assertEqual("labels of b", c.findNode("b").Labels, "gpu")
	})
	test("shards go where workers are free", func(c *cluster) {
		c.client.runSched("pool", "add", "pair", "--mode", "fixed", "--size", "2")
		c.client.runSched("add", "split", "--in", "10ms", "--shards", "6", "--pool", "pair", "--", formatAppendCommand("$SCHED_SHARD/$SCHED_SHARDS "+nodeName)+";"+hold)
		var shards, nodes []string
		for _, line := range c.waitForLines("split", 6) {
			shard, node, _ := strings.Cut(line, " ")
			shards, nodes = append(shards, shard), append(nodes, node)
		}
		c.assertEqual("shards", slices.Sorted(slices.Values(shards)), "0/6", "1/6", "2/6", "3/6", "4/6", "5/6")
		c.assertEqual("nodes", slices.Sorted(slices.Values(nodes)), "a", "a", "b", "b", "c", "c")
		c.release("split")
		c.waitForStatuses("split", ok(6)...)
	})
}

func TestWaitingRunsGoToANodeThatJoins(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	c.client.runSched("pool", "add", "one", "--mode", "single")
	for i := range 2 {
		c.client.runSched("add", fmt.Sprint("job", i), "--in", "10ms", "--pool", "one", "--", `echo `+nodeName+` >> starts;`+hold)
		c.waitForLines("starts", 1)
	}
	c.waitForStatuses("job1", job.Queued)
	c.newMachine("b").start()
	c.assertEqual("starts", c.waitForLines("starts", 2), "a", "b")
}
