package service_test

import (
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// stalledRunner responds to status requests and fires nothing.
type stalledRunner struct {
	service.Runner
	node job.Node
}

func (r *stalledRunner) Status() service.RunnerStatus { return service.RunnerStatus{Node: &r.node} }

func TestStatusFlagsOverdueFire(t *testing.T) {
	f := newFixture(t)
	f.addJob("tick", "every=1m")
	due := mustCall(f, service.Status, service.None{}).Next
	expectOverdue := func(situation string, expected job.Instant) {
		t.Helper()
		state := mustCall(f, service.Status, service.None{})
		if state.Overdue != expected || (state.OverdueJob == "tick") != (expected != 0) {
			t.Errorf("%s: got %v of %q, expected %v", situation, state.Overdue, state.OverdueJob, expected)
		}
	}
	runner := &stalledRunner{node: job.Node{Started: due.Add(-time.Hour)}}
	f.Runner, f.now = runner, due.Time().Add(10*time.Second)
	expectOverdue("10s late", 0)
	f.now = due.Time().Add(time.Minute)
	expectOverdue("1m late", due)
	runner.node.Started = due.Add(time.Minute)
	expectOverdue("the runner has just started", 0)
	f.Runner = nil
	expectOverdue("no runner", 0)
}
