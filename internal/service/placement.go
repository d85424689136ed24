package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/sched/sched/internal/job"
)

// HasLiveNode reports whether a live node in nodes matches the --on selector of spec.
func HasLiveNode(nodes []NodeView, spec *job.Spec) bool {
	return slices.ContainsFunc(nodes, func(node NodeView) bool { return node.Alive && node.Matches(spec) })
}

// CheckPlacement returns an error if spec has an --on selector that no live node matches.
func CheckPlacement(ctx context.Context, conn Conn, spec *job.Spec) error {
	if spec.On == "" {
		return nil
	}
	nodes, err := Nodes.Call(ctx, conn, None{})
	if err != nil || HasLiveNode(nodes, spec) {
		return err
	}
	return fmt.Errorf("no live node is named or labelled %s; start one with: sched start --label %[1]s", spec.On)
}
