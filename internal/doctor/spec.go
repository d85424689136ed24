package doctor

import (
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/jobcheck"
)

// specChecker has one checker for jobs that can run on this machine, and one without host checks for the others.
type specChecker struct{ local, remote *jobcheck.Checker }

func (in *inspector) newSpecChecker(ctx context.Context) specChecker {
	remote := jobcheck.Checker{Catalog: in.catalog, Now: in.Now}
	// Labels are unknown while no runner is running.
	if in.state.Running || in.state.LiveNodes > 0 {
		remote.HasNode = func(spec *job.Spec) bool { return service.HasLiveNode(in.nodes, spec) }
	}
	resources, _ := service.Resources.Call(ctx, in.Conn, service.None{}) // An older runner lacks this operation.
	local := remote
	local.Host = &jobcheck.Host{Command: in.Command, CheckResources: resources.Check}
	return specChecker{&local, &remote}
}

// checkSpec reports the warnings that "sched add" gives for spec.
func (in *inspector) checkSpec(spec *job.Spec) {
	checker := in.checker.remote
	runsHere := func(node service.NodeView) bool {
		return node.Name == in.state.Node && node.Alive && node.Matches(spec)
	}
	if !in.state.Shared || slices.ContainsFunc(in.nodes, runsHere) {
		checker = in.checker.local
	}
	for _, finding := range checker.Inspect(spec) {
		severity := Warning
		if finding.Fails {
			severity = Problem
		}
		in.addFinding(diagnostic{severity, Check(finding.Kind), finding.Message, finding.Fix}, spec.Name)
	}
}
