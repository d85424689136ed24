package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
)

// outputUploadTimeout limits the wait for a finished run's output to reach a shared store.
const outputUploadTimeout = 5 * time.Second

// isShared reports whether other machines may use the store too.
func (s *Service) isShared() bool {
	_, shared := s.Store.(store.Shared)
	return shared
}

// listNodes returns the nodes of a shared store, or nil for a local one.
func (s *Service) listNodes(ctx context.Context) ([]job.Node, error) {
	if shared, ok := s.Store.(store.Shared); ok {
		return shared.Nodes(ctx)
	}
	return nil, nil
}

// NodeView is a node with its current load.
type NodeView struct {
	job.Node
	// State is "up", "stopping", "stopped" or, once the lease has expired, "dead".
	State string `json:"state"`
	// Busy is the number of runs that occupy a worker on the node.
	Busy int `json:"busy"`
	// Local is true for this home's runner.
	Local bool `json:"local"`
}

// Nodes returns the nodes sorted by name. With a local store, it returns only the runner, if one is running.
var Nodes = Declare("nodes", func(s *Service, ctx context.Context, _ None) ([]NodeView, error) {
	nodes, err := s.listNodes(ctx)
	if err != nil {
		return nil, err
	}
	if !s.isShared() && s.Runner != nil {
		self := *s.Runner.Status().Node
		self.Alive, self.LastHeartbeat = true, s.now()
		nodes = append(nodes, self)
	}
	running, err := s.listRuns(ctx, store.RunQuery{Statuses: []job.Status{job.Running}})
	busy := map[string]int{}
	for _, run := range running {
		busy[run.Node]++
	}
	views := make([]NodeView, len(nodes))
	for i, node := range nodes {
		node.Labels = append([]string{}, node.Labels...)
		views[i] = NodeView{Node: node, State: describeNodeState(&node), Busy: busy[node.Name], Local: s.isLocalNode(node.Name)}
	}
	return views, err
})

func describeNodeState(node *job.Node) string {
	switch {
	case node.Alive && node.Draining:
		return "stopping"
	case node.Alive:
		return "up"
	case node.Draining:
		return "stopped"
	}
	return "dead"
}

// findLostRunsToKill returns the runs of j on unresponsive nodes that have no stop request yet.
func findLostRunsToKill(j *job.Job) []*job.Run {
	return slices.DeleteFunc(slices.Clone(j.State.Lost), func(run *job.Run) bool { return run.Stop != "" })
}

func (s *Service) isLocalNode(node string) bool {
	return s.Runner != nil && s.Runner.Status().Node.Name == node
}

// readOutput reads output that is not stored inline, or returns output.ErrNone. In a cluster, the run's node
// writes the output locally and then uploads it to the store.
func (s *Service) readOutput(ctx context.Context, run *job.Run, offset int64) (output.Chunk, error) {
	shared, isShared := s.Store.(store.Shared)
	if !isShared || s.isLocalNode(run.Node) {
		chunk, err := s.Output.Read(uint64(run.ID), offset, chunkSize)
		if !isShared || !errors.Is(err, output.ErrNone) {
			return chunk, err
		}
	}
	for deadline := time.Now().Add(outputUploadTimeout); ; {
		chunk, err := shared.ReadOutput(ctx, run.ID, offset, chunkSize)
		if err != nil || chunk.Next > offset || offset >= run.Output.Total {
			return chunk, err
		}
		if time.Now().After(deadline) {
			return chunk, fmt.Errorf("the rest of the output of run %d is still on the node %s; that node uploads it once it can connect to the database", run.ID, run.Node)
		}
		if err := sleep(ctx, outputPollInterval); err != nil {
			return chunk, err
		}
	}
}
