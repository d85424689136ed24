package clustertest

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

var long = flag.Bool("long", false, "put 200 jobs through the faults, under the default lease")

// start is a line that a job wrote when it started.
type start struct {
	job string
	due job.Instant
}

// readStarts returns the nodes on which each due time started.
func (c *cluster) readStarts() map[start][]string {
	starts := map[start][]string{}
	for _, line := range c.readLines("starts") {
		fields := strings.Fields(line)
		due, err := time.Parse(time.RFC3339Nano, fields[1])
		c.requireNoError(err)
		key := start{fields[0], job.InstantOf(due)}
		starts[key] = append(starts[key], fields[2])
	}
	return starts
}

// waitForStarts waits until every job has started again, and each of nodes has started one.
func (c *cluster) waitForStarts(jobs int, nodes ...string) {
	c.Helper()
	since := job.InstantOf(time.Now())
	wait.Until(c, fmt.Sprint("all jobs run, on ", nodes), func() bool {
		ran, working := map[string]bool{}, map[string]bool{}
		for s, on := range c.readStarts() {
			if s.due > since {
				ran[s.job], working[on[0]] = true, true
			}
		}
		return len(ran) == jobs && !slices.ContainsFunc(nodes, func(node string) bool { return !working[node] })
	})
}

func TestEachDueTimeStartsOnceThroughFaults(t *testing.T) {
	t.Parallel()
	jobs, lease := 30, shortLease
	if *long {
		jobs, lease = 200, store.DefaultLease
	}
	server := pgtest.NewServer(t)
	cl, proxy := newCluster(t, server, lease), server.Proxy(t)
	a, b, c := cl.newMachine("a").start(), cl.newMachine("b").start(), cl.newMachine("c")
	c.store = proxy.RewriteURL(cl.url)
	c.start()
	for i := range jobs {
		cl.client.runSched("add", fmt.Sprint("job", i), "* * * * * *", "--keep", "10000", "--", `echo $SCHED_JOB $SCHED_DUE `+nodeName+` >> starts`)
	}
	cl.waitForStarts(jobs, "a", "b", "c")

	// Each fault is injected just after a whole second, during the starts and commits.
	waitForFaultTime := func() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 5*time.Millisecond))) }
	for _, fault := range []struct {
		victim       string
		strike, mend func()
	}{
		{"a", func() { a.signal(syscall.SIGKILL) }, func() { a.start() }},
		{"b", func() { b.signal(syscall.SIGSTOP) }, func() { b.signal(syscall.SIGCONT) }},
		{"c", proxy.Partition, proxy.Resume},
	} {
		waitForFaultTime()
		fault.strike()
		cl.waitForState(fault.victim, "dead")
		cl.waitForStarts(jobs)
		fault.mend()
		cl.waitForStarts(jobs, "a", "b", "c")
	}
	waitForFaultTime()
	cl.requireNoError(server.Crash())
	cl.requireNoError(server.Resume())
	cl.waitForStarts(jobs, "a", "b", "c")

	for _, m := range []*machine{a, b, c} {
		m.runSched("stop")
	}
	cl.checkHistory()
}

// checkHistory compares the history with the lines that the jobs wrote.
func (c *cluster) checkHistory() {
	starts, shares, outcomes := c.readStarts(), map[string]int{}, map[job.Status]int{}
	for s, nodes := range starts {
		if shares[nodes[0]]++; len(nodes) > 1 {
			c.Errorf("%s at %s started on %s", s.job, s.due.Time(), nodes)
		}
	}
	runs := c.readHistory()
	slices.SortStableFunc(runs, func(x, y job.Run) int { return int(x.Due - y.Due) })
	through := map[string]job.Instant{}
	for _, run := range runs {
		if last, ok := through[run.Job]; ok && run.Due != last.Add(time.Second) || run.LastDueTime() != run.Due.Add(time.Duration(run.Count-1)*time.Second) {
			c.Errorf("after %s comes %+v", last.Time(), run)
		}
		through[run.Job] = run.LastDueTime()
		outcomes[run.Status] += run.Count
		key := start{run.Job, run.Due}
		nodes := starts[key]
		delete(starts, key)
		switch {
		case run.Status == job.Interrupted: // it may have started or not
		case run.Status == job.OK && slices.Equal(nodes, []string{run.Node}):
		case nodes == nil && (run.Status == job.Skipped || run.Status == job.Missed || run.Status == job.Queued):
		default:
			c.Errorf("started on %s, but recorded as %+v", nodes, run)
		}
	}
	for s := range starts {
		c.Errorf("%s at %s started with no record", s.job, s.due.Time())
	}
	c.Logf("starts by node: %v; due times by outcome: %v", shares, outcomes)
}

func TestRunOfADeadNodeIsRecoveredElsewhere(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), shortLease)
	a := c.newMachine("a").start()
	command := `echo $SCHED_ATTEMPT ` + nodeName + ` >> $SCHED_JOB; echo so far; [ $SCHED_ATTEMPT = 2 ] || ` + hold
	c.client.runSched("add", "again", "--in", "10ms", "--recover", "--", command)
	c.client.runSched("add", "once", "--in", "10ms", "--", command)
	c.waitForLines("again", 1)
	wait.Until(c, "the output has left the node", func() bool {
		out, _, _ := c.client.trySched("logs", "once")
		return out == "so far\n"
	})
	c.lease = longLease
	c.newMachine("b").start()
	a.signal(syscall.SIGKILL)

	c.waitForStatuses("again", job.Interrupted, job.OK)
	c.waitForStatuses("once", job.Interrupted)
	c.assertEqual("attempts", append(c.readLines("again"), c.readLines("once")...), "1 a", "2 b", "1 a")
	c.assertEqual("the output of the dead node's run", []string{c.client.runSched("logs", "once")}, "so far\n")
}

func TestDeadNodeBlocksNoOtherDuringItsLease(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a").start()
	c.newMachine("b").start()
	a.signal(syscall.SIGKILL)
	c.client.runSched("add", "queueing", "--every", "200ms", "--broadcast", "--", formatAppendCommand(nodeName))
	c.client.runSched("add", "skipping", "* * * * * *", "--broadcast", "--", formatAppendCommand(nodeName))
	for i := range 8 {
		c.client.runSched("add", fmt.Sprint("job", i), "--in", "10ms", "--", `echo `+nodeName+` >> others`)
	}
	for file, n := range map[string]int{"queueing": 4, "skipping": 3, "others": 8} {
		c.assertEqual(file, slices.Compact(c.waitForLines(file, n)), "b")
	}
}

func TestPartitionedNodeFinishesItsRunAndStartsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("b").start()
	proxy, a := c.server.Proxy(t), c.newMachine("a")
	c.lease, a.store = shortLease, proxy.RewriteURL(c.url)
	a.start()
	c.client.runSched("add", "slow", "--in", "10ms", "--on", "a", "--", `echo began >> slow; `+hold+`; echo ended >> slow; echo late`)
	c.client.runSched("add", "follower", "--after", "slow", "--", "true")
	c.client.runSched("add", "tick", "* * * * * *", "--on", "a", "--", "echo >> ticks")
	c.waitForLines("slow", 1)

	proxy.Partition()
	c.waitForStatuses("slow", job.Interrupted)
	ticks := len(c.readLines("ticks"))
	c.release("slow")
	c.waitForLines("slow", 2)
	wait.Until(c, "status says why nothing starts", func() bool {
		out, remarks, _ := a.trySched("status")
		return strings.Contains(out+remarks, "database")
	})
	if now := len(c.readLines("ticks")); now != ticks {
		t.Errorf("%d runs started with no lease", now-ticks)
	}

	proxy.Resume()
	c.waitForStatuses("slow", job.OK)
	c.waitForLines("ticks", ticks+1)
	c.waitForStatuses("follower", job.OK)
	c.assertEqual("the late output", []string{c.client.runSched("logs", "slow")}, "late\n")
}

func TestDatabaseDowntimeInterruptsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.NewServer(t), 2*shortLease)
	c.newMachine("a").start()
	c.newMachine("b").start()
	c.client.runSched("add", "slow", "--in", "10ms", "--recover", "--broadcast", "--", `echo `+nodeName+` >> slow; `+hold)
	c.waitForLines("slow", 2)
	c.requireNoError(c.server.Stop())
	time.Sleep(c.lease + time.Second) // the outage must be longer than the lease
	c.requireNoError(c.server.Resume())
	c.client.runSched("add", "probe", "--in", "10ms", "--broadcast", "--", "true")
	c.waitForStatuses("probe", job.OK, job.OK)
	c.release("slow")
	c.waitForStatuses("slow", job.OK, job.OK)
}

func TestUnacknowledgedCommitStartsRunOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	proxy, a := c.server.Proxy(t), c.newMachine("a")
	a.store = proxy.RewriteURL(c.url)
	a.start()
	sent := false
	proxy.Stall(func(way pgtest.Direction, data []byte) int {
		if sent {
			return 0
		}
		sent = way == pgtest.ToServer && strings.Contains(string(data), "default-1")
		return len(data)
	})
	c.client.runSched("add", "once", "--in", "10ms", "--", "echo ran >> once")
	c.waitForStatuses("once", job.Running)
	proxy.CloseConnections()
	proxy.Resume()
	c.waitForStatuses("once", job.OK)
	c.assertEqual("starts", c.readLines("once"), "ran")
}

func TestLostNotificationIsRecovered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	c.requireNoError(pgtest.Exec(c.url, `
		create function sched.pg_notify(text, text) returns void language plpgsql as 'begin end';
		alter function sched.announce_commit set search_path = sched, pg_catalog`))
	c.client.runSched("add", "unheard", "--in", "10ms", "--", "true")
	c.waitForStatuses("unheard", job.OK)
}
