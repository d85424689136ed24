package clustertest

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/postgres/pgtest"
)

// partitionedNode is the node a, behind a proxy, in a cluster whose node b interrupts its runs once its lease expires.
type partitionedNode struct {
	*machine
	proxy *pgtest.Proxy
}

func newPartitionedNode(t *testing.T) partitionedNode {
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("b").start()
	a := partitionedNode{c.newMachine("a"), c.server.Proxy(t)}
	c.lease, a.store = shortLease, a.proxy.RewriteURL(c.url)
	a.start()
	return a
}

// leaseFault is a fault that makes a node lose its lease, and its reversal.
type leaseFault struct{ begin, end func(partitionedNode) }

var leaseFaults = map[string]leaseFault{
	"partition":  {func(a partitionedNode) { a.proxy.Partition() }, func(a partitionedNode) { a.proxy.Resume() }},
	"new runner": {func(a partitionedNode) { a.signal(syscall.SIGKILL) }, func(a partitionedNode) { a.start() }},
}

func TestReturningNodeSupervisesItsRun(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]struct {
		timeout  string
		command  []string
		expected job.Status
	}{
		"timeout": {"20s", []string{"status"}, job.TimedOut},
		"kill":    {"1h", []string{"kill", "slow"}, job.Killed},
		"stop":    {"1h", []string{"stop", "--now"}, job.Killed},
	} {
		for cause, absence := range leaseFaults {
			t.Run(name+" after "+cause, func(t *testing.T) {
				t.Parallel()
				a := newPartitionedNode(t)
				a.client.runSched("add", "slow", "--in", "10ms", "--on", "a", "--timeout", ending.timeout, "--", `echo $$ >> slow; `+hold)
				pid, err := strconv.Atoi(a.waitForLines("slow", 1)[0])
				a.requireNoError(err)
				absence.begin(a)
				a.waitForStatuses("slow", job.Interrupted)
				absence.end(a)
				if ending.expected != job.TimedOut {
					a.waitForStatuses("slow", job.Running)
				}
				a.runSched(ending.command...)
				a.waitForStatuses("slow", ending.expected)
				wait.Until(a, "the process has ended", func() bool { return !isRunning(pid) })
			})
		}
	}
}

func TestKillDuringPartitionTakesEffectOnReturn(t *testing.T) {
	t.Parallel()
	a := newPartitionedNode(t)
	a.client.runSched("add", "slow", "--in", "10ms", "--on", "a", "--", `echo began >> slow; `+hold)
	a.waitForLines("slow", 1)
	a.proxy.Partition()
	a.waitForStatuses("slow", job.Interrupted)
	a.client.expectOutput(1, "it is killed when the node returns", "kill", "slow")
	a.proxy.Resume()
	if run := a.waitForStatuses("slow", job.Killed)[0]; run.ExitCode != 128+job.ExitCode(syscall.SIGTERM) {
		t.Errorf("the run ended as %+v, expected SIGTERM", run)
	}
}

// isRunning reports whether the process exists and is not a zombie, which an orphan may remain in a container.
func isRunning(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output() // ps fails if there is no such process
	return len(state) > 0 && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func TestSuccessAfterReturnFiresDependentOnce(t *testing.T) {
	t.Parallel()
	a := newPartitionedNode(t)
	a.client.runSched("add", "slow", "--in", "10ms", "--on", "a", "--", `echo began >> slow; `+hold)
	a.client.runSched("add", "follower", "--after", "slow", "--", "echo ran >> follower")
	a.waitForLines("slow", 1)
	a.proxy.Partition()
	a.waitForStatuses("slow", job.Interrupted)
	a.proxy.Resume()
	a.waitForStatuses("slow", job.Running)
	a.release("slow")
	a.waitForStatuses("slow", job.OK)
	a.waitForStatuses("follower", job.OK)
	a.runSched("restart")
	a.waitForStatuses("follower", job.OK)
	a.assertEqual("runs of the dependent", a.readLines("follower"), "ran")
}

func TestResultSavedByStopReplacesInterrupted(t *testing.T) {
	t.Parallel()
	a := newPartitionedNode(t)
	a.client.runSched("add", "slow", "--in", "10ms", "--on", "a", "--", `echo began >> slow; `+hold+`; echo late`)
	a.client.runSched("add", "follower", "--after", "slow", "--", "echo ran >> follower")
	a.client.runSched("add", "retried", "--in", "10ms", "--on", "a", "--retries", "1", "--retry-delay", "10ms", "--",
		`echo began >> retried; `+hold+`; [ $SCHED_ATTEMPT = 2 ]`)
	a.waitForLines("slow", 1)
	a.waitForLines("retried", 1)
	a.proxy.Partition()
	for _, name := range []string{"slow", "retried"} {
		a.waitForStatuses(name, job.Interrupted)
		a.release(name)
	}
	a.runSched("stop")
	a.proxy.CloseConnections()
	a.proxy.Resume()

	a.start()
	a.waitForStatuses("slow", job.OK)
	a.waitForStatuses("follower", job.OK)
	a.waitForStatuses("retried", job.Failed, job.OK)
	a.assertEqual("output", []string{a.client.runSched("logs", "slow")}, "late\n")
	a.assertEqual("runs of the dependent", a.readLines("follower"), "ran")
}
