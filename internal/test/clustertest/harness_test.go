// Package clustertest tests clusters of real runners on a real PostgreSQL server, using the files that their jobs
// write.
package clustertest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestMain(m *testing.M) {
	// These tests are mostly idle, so parallelism exceeds the core count. The -parallel flag overrides this.
	_ = flag.Set("test.parallel", "6")
	clitest.Main(m)
}

const (
	// shortLease is for tests that wait for a lease to expire, and longLease for those in which none may expire.
	shortLease = 3 * time.Second
	longLease  = time.Hour
)

// cluster is a database and a directory that contains each machine's home and is the jobs' working directory.
type cluster struct {
	*testing.T
	server   *pgtest.Server
	url, dir string
	lease    time.Duration
	// client has no runner.
	client *machine
}

func newCluster(t *testing.T, server *pgtest.Server, lease time.Duration, databaseOptions ...string) *cluster {
	c := &cluster{T: t, server: server, url: server.Database(t, databaseOptions...), dir: t.TempDir(), lease: lease}
	c.client = c.newMachine("client")
	return c
}

// newThreeNodeCluster returns a running cluster with the nodes a, b and c.
func newThreeNodeCluster(t *testing.T) *cluster {
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	c.newMachine("b").start("--label", "gpu")
	c.newMachine("c").start("--label", "gpu")
	return c
}

// machine is a home, and its runner if it has one.
type machine struct {
	*cluster
	name string
	// store is its SCHED_STORE.
	store string
	// binary is the path of its sched executable, or "" for the current build.
	binary    string
	runner    *exec.Cmd
	scheduler *os.Process
	exited    chan struct{}
}

func (c *cluster) newMachine(name string) *machine {
	return &machine{cluster: c, name: name, store: c.url}
}

func (m *machine) home() string { return filepath.Join(m.dir, m.name) }

func (m *machine) command(args ...string) *exec.Cmd {
	binary := cmp.Or(m.binary, clitest.Binary(m.T))
	cmd := exec.Command(binary, args...)
	cmd.Dir = m.dir
	cmd.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin", "HOME=" + m.dir, "TZ=UTC",
		"SCHED_AUTOSTART=0", "SCHED_CGROUP=off", "SCHED_HOME=" + m.home(), "SCHED_STORE=" + m.store,
	}
	return cmd
}

// trySched runs sched with args, and fails the test if the output contains the password.
func (m *machine) trySched(args ...string) (stdout, stderr string, code int) {
	m.Helper()
	var out, remarks bytes.Buffer
	cmd := m.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &remarks
	m.requireNoError(cmd.Start())
	defer time.AfterFunc(wait.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the exit code is returned instead
	if strings.Contains(out.String()+remarks.String(), m.server.Password) {
		m.Errorf("sched %s shows the password:\n%s%s", args[0], &out, &remarks)
	}
	return out.String(), remarks.String(), cmd.ProcessState.ExitCode()
}

func (m *machine) runSched(args ...string) string {
	m.Helper()
	out, remarks, code := m.trySched(args...)
	if code != 0 {
		m.Fatalf("sched %s: exit code %d\n%s%s", strings.Join(args, " "), code, out, remarks)
	}
	return out
}

func runJSON[T any](m *machine, args ...string) (answer T) {
	m.Helper()
	m.requireNoError(json.Unmarshal([]byte(m.runSched(append(args, "--json")...)), &answer))
	return answer
}

// start starts the machine's runner, and waits until it has joined.
func (m *machine) start(flags ...string) *machine {
	m.Helper()
	log, err := os.CreateTemp(m.dir, m.name+"-*.log")
	m.requireNoError(err)
	defer log.Close()
	runner := m.command(slices.Concat([]string{"daemon", "--node", m.name, "--lease", m.lease.String()}, flags)...)
	runner.Stdout, runner.Stderr = log, log
	startTime, exited := job.InstantOf(time.Now()), make(chan struct{})
	m.requireNoError(runner.Start())
	go func() {
		_ = runner.Wait() // tests kill runners
		close(exited)
	}()
	m.runner, m.exited = runner, exited
	m.Cleanup(func() {
		_ = runner.Process.Kill()
		<-exited
		logged, _ := os.ReadFile(log.Name())
		if m.Failed() || bytes.Contains(logged, []byte(m.server.Password)) {
			m.Errorf("the log of %s:\n%s", m.name, logged)
		}
	})
	wait.Until(m, m.name+" has joined", func() bool { return m.findNode(m.name).Started >= startTime })
	return m
}

func (m *machine) signal(signal syscall.Signal) {
	m.Helper()
	// A machine that freezes stops both processes. The scheduling process is the supervisor's child.
	if signal == syscall.SIGSTOP {
		m.scheduler, _ = os.FindProcess(runJSON[service.State](m, "status").PID) // It never fails on Unix.
	}
	if m.scheduler != nil && (signal == syscall.SIGSTOP || signal == syscall.SIGCONT) {
		m.requireNoError(m.scheduler.Signal(signal))
	}
	m.requireNoError(m.runner.Process.Signal(signal))
	if signal == syscall.SIGKILL {
		<-m.exited
	}
}

func (c *cluster) requireNoError(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) findNode(name string) (found service.NodeView) {
	c.Helper()
	for _, node := range runJSON[[]service.NodeView](c.client, "nodes") {
		if node.Name == name {
			found = node
		}
	}
	return found
}

func (c *cluster) waitForState(node, state string) {
	c.Helper()
	wait.Until(c, node+" is "+state, func() bool { return c.findNode(node).State == state })
}

// readHistory returns a job's rows, oldest first.
func (c *cluster) readHistory(name ...string) []job.Run {
	c.Helper()
	runs := runJSON[[]job.Run](c.client, append([]string{"history", "--limit", "0"}, name...)...)
	slices.Reverse(runs)
	return runs
}

// waitForStatuses waits until the statuses of the runs of job name equal expected, oldest first.
func (c *cluster) waitForStatuses(name string, expected ...job.Status) (runs []job.Run) {
	c.Helper()
	defer func() {
		if c.Failed() {
			c.Logf("the history of %s: %+v", name, runs)
		}
	}()
	wait.Until(c, "the history of "+name+" is as expected", func() bool {
		runs = c.readHistory(name)
		return slices.EqualFunc(runs, expected, func(run job.Run, status job.Status) bool { return run.Status == status })
	})
	return runs
}

// Fragments of job commands. A blocked job exits when it is released or the test directory is removed.
const (
	nodeName = `${SCHED_HOME##*/}`
	hold     = `until [ -e "$SCHED_JOB.released" ] || [ ! -d "$SCHED_HOME" ]; do sleep 0.05; done`
)

func (c *cluster) release(name string) {
	c.requireNoError(os.WriteFile(filepath.Join(c.dir, name+".released"), nil, 0o600))
}

// readLines returns the whole lines that jobs have written to a file.
func (c *cluster) readLines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(c.dir, file))
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

func (c *cluster) waitForLines(file string, n int) (lines []string) {
	c.Helper()
	wait.Until(c, file+" has enough lines", func() bool {
		lines = c.readLines(file)
		return len(lines) >= n
	})
	return lines
}

func (c *cluster) assertEqual(description string, got []string, expected ...string) {
	c.Helper()
	if !slices.Equal(got, expected) {
		c.Errorf("%s: %q, expected %q", description, got, expected)
	}
}
