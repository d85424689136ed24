package clustertest

import (
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestOutputBudgetTruncatesStoredRunningOutput(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	c.client.runSched("add", "quiet", "--in", "10ms", "--", "seq 1000; exit 1")
	c.waitForStatuses("quiet", job.Failed)
	c.client.runSched("add", "noisy", "--in", "10ms", "--", "seq 50000; "+hold)
	c.waitForStatuses("noisy", job.Running)
	wait.Until(c, "the database has all of the output", func() bool { return strings.Count(c.client.runSched("logs", "noisy"), "\n") == 50000 })

	// The run prints nothing more, so only the truncation can update the database.
	const budget = 64 << 10
	c.client.runSched("config", "set", "output-budget", "64KiB")
	wait.Until(c, "the stored output fits in the budget", func() bool { return len(c.client.runSched("logs", "noisy")) < budget })
	c.release("noisy")
	c.waitForStatuses("noisy", job.OK)
	if output := c.client.runSched("logs", "noisy"); !strings.HasPrefix(output, "1\n2\n") || !strings.HasSuffix(output, "\n50000\n") {
		t.Errorf("the %d bytes that are kept lack the head or the tail", len(output))
	}
	if lineCount := strings.Count(c.client.runSched("logs", "quiet"), "\n"); lineCount != 1000 {
		t.Errorf("the failure's output has %d lines, expected 1000", lineCount)
	}
}
