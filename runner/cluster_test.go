package runner_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres"
	"github.com/sched/sched/store/postgres/pgtest"
)

// nodeFixture is a runner named "here" on a shared store, with a fake clock.
type nodeFixture struct {
	*testing.T
	*runner.Runner
	url   string
	store store.Shared
	clock *fakeClock
	done  chan struct{}
}

func newNodeFixture(t *testing.T, clockOffset time.Duration) *nodeFixture {
	t.Parallel()
	n, dir := &nodeFixture{T: t, url: pgtest.SharedServer(t).Database(t), done: make(chan struct{})}, t.TempDir()
	shared, err := postgres.Open(t.Context(), n.url)
	n.check(err)
	n.store, n.clock = shared, &fakeClock{now: time.Now().Add(clockOffset)}
	manager, err := proc.NewManager(filepath.Join(dir, "workers"))
	n.check(err)
	n.Runner, err = runner.New(t.Context(), runner.Config{
		Store: shared, Output: output.NewDir(dir), Processes: manager, Clock: n.clock, Log: slog.New(slog.DiscardHandler),
		Environment: &runner.Environment{SchedHome: dir}, Node: job.Node{Name: "here"},
	})
	n.check(err)
	go func() {
		defer close(n.done)
		_ = n.Runner.Run(context.Background()) // the tests assert on the store
	}()
	t.Cleanup(func() {
		n.Stop(nil)
		<-n.done
		manager.Close()
		shared.Close()
	})
	<-n.Ready()
	return n
}

func (n *nodeFixture) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *nodeFixture) waitForNode(description string, condition func(stored job.Node, storeErr error) bool) {
	n.Helper()
	wait.Until(n, description, func() bool {
		nodes, err := n.store.Nodes(n.Context())
		n.check(err)
		_, storeErr := n.Status()
		return condition(nodes[0], storeErr)
	})
}

func TestNodeWithClockSkewDrains(t *testing.T) {
	n := newNodeFixture(t, time.Hour)
	n.waitForNode("the node to drain", func(stored job.Node, storeErr error) bool {
		return stored.Draining && storeErr != nil && strings.Contains(storeErr.Error(), "NTP")
	})
	if events, _ := n.store.Events(t.Context(), 0); len(events) > 0 {
		t.Errorf("the node stored the events %+v", events)
	}
	n.clock.advance(time.Since(n.clock.Now().Round(0)), true)
	n.waitForNode("the node to resume", func(stored job.Node, storeErr error) bool { return !stored.Draining && storeErr == nil })
}

func TestNodeWhoseNameIsTakenStops(t *testing.T) {
	n := newNodeFixture(t, 0)
	// As in Join, the advisory lock prevents a concurrent heartbeat from overwriting the update.
	n.check(pgtest.Exec(n.url, `select pg_advisory_xact_lock('sched.nodes'::regclass::oid::bigint);
		update sched.nodes set home = 'elsewhere', expires = now() + interval '1 hour'`))
	select {
	case <-n.done:
	case <-time.After(wait.Timeout):
		t.Fatal("the runner did not stop")
	}
	n.waitForNode("the other runner's lease", func(stored job.Node, _ error) bool { return stored.Alive && !stored.Draining })
}
