package clustertest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres"
	"github.com/sched/sched/store/postgres/pgtest"
)

// expectOutput runs sched with args, and checks its exit code and that its output contains expected.
func (m *machine) expectOutput(code int, expected string, args ...string) {
	m.Helper()
	if out, remarks, got := m.trySched(args...); got != code || !strings.Contains(out+remarks, expected) {
		m.Errorf("sched %s: exit code %d, %s%s; expected %d and %q", strings.Join(args, " "), got, out, remarks, code, expected)
	}
}

func TestNodeKeepsItsNameAndLabels(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	m := c.newMachine("home")
	t.Cleanup(func() { m.trySched("stop", "--now") })
	again := func(flags ...string) []string {
		m.runSched("stop")
		m.runSched(append([]string{"start"}, flags...)...)
		c.assertEqual("name", []string{runJSON[service.State](m, "status").Node}, "a")
		return c.findNode("a").Labels
	}
	c.assertEqual("given", again("--node", "a", "--label", "gpu,web", "--lease", "1h"), "gpu", "web")
	c.assertEqual("kept", again(), "gpu", "web")
	m.expectOutput(0, " --node=a --label=gpu --label=web --lease=1h\n", "service", "print", "--systemd", "--user")
	c.assertEqual("replaced", again("--label", "db"), "db")
	c.assertEqual("dropped", again("--label", ""))
	again("--label", "db")
	m.runSched("stop")
	c.assertEqual("in the foreground", m.start().findNode("home").Labels)
}

func TestQueueIsSeenFromEveryMachine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a").start()
	c.newMachine("b").start()
	c.client.runSched("pool", "add", "one", "--mode", "single")
	for _, add := range []struct {
		name, node string
		status     job.Status
	}{{"elsewhere", "a", job.Running}, {"ahead", "b", job.Running}, {"behind", "b", job.Queued}} {
		c.client.runSched("add", add.name, "--in", "10ms", "--pool", "one", "--on", add.node, "--", hold)
		c.waitForStatuses(add.name, add.status)
	}
	for _, from := range []*machine{c.client, a} {
		from.expectOutput(0, "of the pool one: ahead holds one-1.", "why", "behind")
		if out, _, _ := from.trySched("status"); !strings.Contains(out, "2 running, 1 waiting") {
			t.Errorf("status on %s:\n%s", from.name, out)
		}
	}
}

func TestRunThatNoNodeMayTakeIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	c.newMachine("a").start()
	c.client.runSched("add", "train", "@yearly", "--on", "gpu", "--", "true")
	c.client.expectOutput(1, "no live node is named or labelled gpu", "run", "train", "--wait")
	c.waitForStatuses("train")
}

func TestMisplacedURLIsNotEchoed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	for _, command := range []string{"", "start", "daemon", "import", "db", "db restore", "service install", "config set store"} {
		c.client.expectOutput(2, "goes after --store", append(strings.Fields(command), c.url)...)
	}
	c.client.expectOutput(2, "goes after --store", c.url, "--unknown")
	c.client.expectOutput(2, "goes after --to", "db", "copy", c.url)
	c.client.expectOutput(0, "Added", "add", "query", "@yearly", "--", "psql", "postgres://db/app")
}

func TestRestartTakesANewPassword(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	role := fmt.Sprint("role", rand.Uint32())
	c.requireNoError(pgtest.Exec(c.url, "create role "+role+" superuser login password 'old-secret'"))
	with := func(password string) string {
		return strings.Replace(c.url, "sched:"+c.server.Password, role+password, 1)
	}
	a := c.newMachine("a")
	a.store = ""
	a.start("--store", with(":old-secret"))
	c.requireNoError(pgtest.Exec(c.url, "alter role "+role+" password 'new secret+'"))

	before := runJSON[service.State](a, "status")
	a.expectOutput(1, "left as it is", "restart")
	if state := runJSON[service.State](a, "status"); state.Started != before.Started {
		t.Errorf("after a refused restart: %+v", state)
	}
	restart := a.command("restart", "--store", with(""))
	restart.Env = append(restart.Env, "PGPASSWORD=new secret+")
	if out, err := restart.CombinedOutput(); err != nil {
		t.Fatalf("restart: %v, %s", err, out)
	}
	if arguments, _ := os.ReadFile(filepath.Join("/proc", fmt.Sprint(before.PID), "cmdline")); bytes.Contains(arguments, []byte("secret")) {
		t.Errorf("the new runner's arguments: %q", arguments)
	}
	a.runSched("add", "hello", "@yearly", "--", "echo hi")
	a.expectOutput(0, "hi", "run", "hello", "--wait")
}

func TestAnyBytesSurviveTheDatabase(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"UTF8", "SQL_ASCII", "LATIN1"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			checkAnyBytesSurvive(newCluster(t, pgtest.SharedServer(t), longLease, "template template0 encoding '"+encoding+"'"))
		})
	}
}

func checkAnyBytesSurvive(c *cluster) {
	c.newMachine("a").start()
	const text = "\xff'\"\\; -- $1 %s 日本"
	// The output of the second job is too large to store inline.
	for name, padding := range map[string]int{"短": 0, "长": 5000} {
		c.client.runSched("add", name, "@yearly", "--group", "组", "--description", text, "--env", "TEXT="+text, "--stdin", text, "--",
			"sh", "-c", fmt.Sprintf(`cat; printf '\000%%s%%s' "$TEXT" "$0"; head -c %d /dev/zero`, padding), text)
		expected := text + "\x00" + text + text + strings.Repeat("\x00", padding)
		c.assertEqual(name, []string{c.client.runSched("run", name, "--wait"), c.client.runSched("logs", name)}, expected, expected)
	}
	c.assertEqual("a filter", strings.Fields(c.client.runSched("history", "--json", "--worker", text)), "[]")
}

func TestKillThatReachesNoNodeIsNotRecordedAsDone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.SharedServer(t), longLease)
	a := c.newMachine("a").start()
	c.client.runSched("add", "slow", "--in", "10ms", "--recover", "--kill-after", "1m", "--", formatAppendCommand("began")+";"+hold)
	c.waitForLines("slow", 1)
	c.newMachine("b").start()
	a.signal(syscall.SIGKILL)
	kill := c.client.command("kill", "slow")
	var output bytes.Buffer
	kill.Stdout, kill.Stderr = &output, &output
	c.requireNoError(kill.Start())
	shared, err := postgres.Open(t.Context(), c.url)
	c.requireNoError(err)
	defer shared.Close()
	wait.Until(c, "the kill is on record", func() bool {
		runs, err := shared.Runs(t.Context(), store.RunQuery{})
		c.requireNoError(err)
		return runs[0].Stop != ""
	})
	c.requireNoError(pgtest.Exec(c.url, `update sched.nodes set expires = seen where name = 'a'`))
	_ = kill.Wait() // the output is checked instead
	if !strings.Contains(output.String(), "the node a stopped responding") {
		t.Errorf("kill printed: %s", &output)
	}
	c.waitForStatuses("slow", job.Interrupted)
}
