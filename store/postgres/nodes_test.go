package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

// newMember returns a member with a one-hour lease. Tests call ageLeases instead of waiting.
func newMember(name, home string) store.Member {
	return store.Member{Name: name, Labels: []string{"gpu"}, Started: job.InstantOf(time.Now()), Home: home, Lease: time.Hour}
}

func ageLeases(t *testing.T, url string, minutes int) {
	requireNoError(t, pgtest.Exec(url, fmt.Sprintf(`update sched.nodes set seen = seen - interval '%[1]d min', expires = expires - interval '%[1]d min'`, minutes)))
}

// backdateServerStart makes the routines use 2000-01-01 as the server's start time.
func backdateServerStart(t *testing.T, url string) {
	requireNoError(t, pgtest.Exec(url, `create function sched.up() returns timestamptz return timestamptz '2000-01-01';`+
		strings.NewReplacer("pg_postmaster_start_time", "sched.up", "create procedure", "create or replace procedure").Replace(clusterSQL)))
}

func expectAlive(t *testing.T, nodes []job.Node, expected string) {
	t.Helper()
	var alive []string
	for _, node := range nodes {
		if node.Alive {
			alive = append(alive, node.Name)
		}
	}
	if got := strings.Join(alive, " "); got != expected {
		t.Errorf("alive: %q, expected %q", got, expected)
	}
}

func TestOneRunnerPerName(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	s, ctx := openStore(t, url), t.Context()
	backdateServerStart(t, url)
	isNameTaken := func(_ []job.Node, err error) bool { return errors.Is(err, store.ErrNodeTaken) }
	crashed, restarted, otherHome := newMember("a", "home"), newMember("a", "home"), newMember("a", "elsewhere")
	restarted.Started = crashed.Started + 1
	if nodes := must(s.Join(ctx, crashed)); len(nodes) != 1 || nodes[0].Labels[0] != "gpu" || nodes[0].Started != crashed.Started {
		t.Errorf("nodes: %+v", nodes)
	}
	if !isNameTaken(s.Join(ctx, otherHome)) {
		t.Error("a second live runner got the name")
	}
	must(s.Join(ctx, restarted))
	if !isNameTaken(s.Heartbeat(ctx, crashed)) || !isNameTaken(nil, s.Leave(ctx, crashed)) {
		t.Error("a replaced runner kept the name")
	}
	ageLeases(t, url, 61)
	must(s.Join(ctx, otherHome))
	requireNoError(t, s.Leave(ctx, otherHome))
	must(s.Heartbeat(ctx, otherHome)) // sent before the leave, and delayed
	if node := must(s.Nodes(ctx))[0]; node.Alive || !node.Draining {
		t.Errorf("after leaving: %+v", node)
	}
	expectAlive(t, must(s.Join(ctx, restarted)), "a")
}

func TestLeases(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	s, ctx := openStore(t, url), t.Context()
	backdateServerStart(t, url)
	a, b := newMember("a", "a"), newMember("b", "b")
	must(s.Join(ctx, a))
	must(s.Join(ctx, b))
	for _, expected := range []string{"a b", "a b", "a b", "a"} {
		ageLeases(t, url, 16)
		expectAlive(t, must(s.Heartbeat(ctx, a)), expected)
	}
	changed := make(chan struct{}, 10)
	defer s.WatchNodes(func() { changed <- struct{}{} })()
	expectAlive(t, must(s.Heartbeat(ctx, b)), "a b")
	receive(t, changed)

	ageLeases(t, url, 600)
	expectAlive(t, must(s.Nodes(ctx)), "")
	// A renewal after a gap in all heartbeats counts the gap as database downtime.
	expectAlive(t, must(s.Heartbeat(ctx, a)), "a b")

	ageLeases(t, url, 600)
	expectAlive(t, must(s.Join(ctx, newMember("c", "c"))), "c")
}

func TestDowntimeDoesNotCountAgainstLeases(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	s, ctx := openStore(t, url), t.Context()
	must(s.Join(ctx, newMember("a", "a")))
	stopped := newMember("b", "b")
	must(s.Join(ctx, stopped))
	requireNoError(t, s.Leave(ctx, stopped))
	ageLeases(t, url, 600) // to before the server's start time
	expectAlive(t, must(s.Nodes(ctx)), "a")
	expectAlive(t, must(s.Join(ctx, newMember("c", "c"))), "a c")
}

func TestExpiredNodesAreDeleted(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	s, ctx := openStore(t, url), t.Context()
	stopped, newNode, oldNode := newMember("gone", "a"), newMember("new", "b"), newMember("old", "c")
	oldNode.Started = oldNode.Started.Add(-2 * time.Hour)
	must(s.Join(ctx, stopped))
	requireNoError(t, s.Leave(ctx, stopped))
	ageLeases(t, url, 25*60)
	if nodes := must(s.Join(ctx, newNode)); len(nodes) != 2 {
		t.Errorf("a new node must see expired nodes to interrupt their runs, got %+v", nodes)
	}
	if nodes := must(s.Join(ctx, oldNode)); len(nodes) != 2 || nodes[0].Name != "new" {
		t.Errorf("nodes: %+v", nodes)
	}
}
