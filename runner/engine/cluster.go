package engine

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
)

// Each node waits failoverStep longer than its predecessor in a job's node order. Nodes therefore rarely race for
// a fire, and an unresponsive node delays it by one step.
const (
	failoverStep     = 250 * time.Millisecond
	maxFailoverDelay = 3 * failoverStep
)

// SetNodes updates the cluster's nodes, as read at asOf.
func (en *Engine) SetNodes(nodes []job.Node, asOf job.Instant) {
	en.nodes, en.nodesAsOf = nodes, asOf
	for _, e := range en.jobs {
		if slices.ContainsFunc(e.Live, en.isOrphaned) {
			en.markPending(e)
		}
		if en.hasUnclaimedAlert(e) || en.hasLostRun(e) {
			en.pendingLoads[e.ID] = struct{}{}
		}
	}
}

// failoverDelay returns how long this node waits after the due time: failoverStep for each higher-ranked node.
func (en *Engine) failoverDelay(e *jobEntry) time.Duration { return en.shardFailoverDelay(e, 0) }

// shardFailoverDelay is failoverDelay for one shard. Shards are assigned round-robin in the job's node order.
func (en *Engine) shardFailoverDelay(e *jobEntry, shard int) time.Duration {
	if len(en.nodes) < 2 {
		return 0
	}
	rank, nodes := 0, 1
	own := affinity(en.node, e.ID)
	for _, node := range en.nodes {
		if node.Name != en.node && node.Alive && !node.Draining && node.Matches(&e.Spec) {
			nodes++
			if affinity(node.Name, e.ID) > own {
				rank++
			}
		}
	}
	wait := min(time.Duration((rank+nodes-shard%nodes)%nodes)*failoverStep, maxFailoverDelay)
	if nodes > 1 && en.poolOf(e.Spec.Pool).isFull(en.now) {
		// Another node may have capacity for a run that this one would reject.
		return maxFailoverDelay + wait/4
	}
	return wait
}

// affinity ranks a node for a job by rendezvous hashing, so adding or removing a node moves only that node's jobs.
func affinity(node string, id job.ID) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(node))
	return mixBits(hash.Sum64() + mixBits(uint64(id)))
}

// isLocal reports whether a running or pinned run belongs to this node.
func (en *Engine) isLocal(run *job.Run) bool { return !en.shared || run.Node == en.node }

// mayStart reports whether this node may give a queued run a worker.
func (en *Engine) mayStart(e *jobEntry, run *job.Run) bool {
	if run.Pinned {
		return en.isLocal(run)
	}
	return en.self.Matches(&e.Spec)
}

// isOrphaned reports whether a run depends on a node whose lease has ended.
func (en *Engine) isOrphaned(run *job.Run) bool {
	if en.isLocal(run) || run.Status == job.Queued && !run.Pinned || run.Started > en.nodesAsOf {
		return false
	}
	return slices.ContainsFunc(en.nodes, func(node job.Node) bool { return node.Name == run.Node && !node.Alive })
}

func (en *Engine) interruptOrphanedRuns(e *jobEntry) {
	for {
		i := slices.IndexFunc(e.Live, en.isOrphaned)
		if i < 0 {
			return
		}
		run := e.Live[i]
		reason := job.Reason{Code: job.ReasonNodeLost, Node: run.Node, OutcomeUnknown: run.Status == job.Running}
		if run.Status == job.Queued {
			en.dropRun(e, run, job.Missed, reason)
		} else {
			// Not killed, even if Stop is set: the node may not have received the request.
			en.finishWithoutResult(e, run, job.Interrupted, reason)
			e.appendLostRun(run)
		}
	}
}
