package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// overlapScope is the set of nodes within which the overlap policy applies. Runs pinned to different nodes do not
// overlap, so a slow or dead node delays no other.
type overlapScope string

// allNodes is the scope of a run that any node may start.
const allNodes overlapScope = ""

func scopeOf(run *job.Run) overlapScope {
	if run.Pinned {
		return overlapScope(run.Node)
	}
	return allNodes
}

func (l overlapScope) contains(run *job.Run) bool {
	return l == allNodes || !run.Pinned || run.Node == string(l)
}

// overlapDecision is the result of the overlap policy in one scope: a queue state, or a reason to skip.
type overlapDecision struct {
	scope      overlapScope
	queueState job.QueueState
	skipReason job.ReasonCode
}

// acceptFire turns one due time into queued runs, or into a skip, by the job's
// overlap policy. It returns the newest run, or else the skip.
func (b *changeBuilder) acceptFire(e *jobEntry, due, ready job.Instant, cause job.Cause) *job.Run {
	decisions := make([]overlapDecision, 0, 1)
	for _, scope := range b.listScopes(e, cause) {
		decisions = append(decisions, b.applyOverlapPolicy(e, scope, cause))
	}
	switch {
	case len(decisions) == 0:
		return b.recordSkip(e, due, cause, job.ReasonNoNode.Reason())
	case !slices.ContainsFunc(decisions, func(p overlapDecision) bool { return p.skipReason == "" }):
		return b.recordOverlapSkip(e, allNodes, due, cause, decisions[0].skipReason)
	case cause != job.CauseManual && e.reachesCount():
		return b.recordSkip(e, due, cause, job.ReasonCountReached.Reason())
	}
	return b.queueFire(e, due, ready, cause, decisions)
}

var allNodesOnly = []overlapScope{allNodes}

// listScopes returns the scopes in which a fire creates runs.
func (b *changeBuilder) listScopes(e *jobEntry, cause job.Cause) (scopes []overlapScope) {
	switch {
	case cause == job.CauseReboot:
		return []overlapScope{overlapScope(b.node)}
	case !e.Spec.Broadcast || len(b.nodes) == 0:
		return allNodesOnly
	}
	for _, node := range b.nodes {
		if node.Alive && !node.Draining && node.Matches(&e.Spec) {
			scopes = append(scopes, overlapScope(node.Name))
		}
	}
	return scopes
}

// reachesCount reports whether the started and the waiting fires together reach --count.
func (e *jobEntry) reachesCount() bool {
	return e.Spec.Count > 0 && e.State.StartedCount+e.countFires(isUncounted) >= e.Spec.Count
}

// applyOverlapPolicy applies the overlap policy in one scope.
func (b *changeBuilder) applyOverlapPolicy(e *jobEntry, scope overlapScope, cause job.Cause) overlapDecision {
	policy := e.Spec.OverlapPolicy()
	replayed := func(run *job.Run) bool { return e.isReplayedInOrder(run.Cause) }
	switch {
	case policy == job.OverlapReplace && !e.isReplayedInOrder(cause):
		b.requestStop(e, scope, job.ReasonReplaced)
		b.dropQueuedRuns(e, func(run *job.Run) bool { return scope.contains(run) && !replayed(run) && !isSuspended(run) }, job.ReasonReplaced, job.Skipped)
	case policy == job.OverlapSkip && cause == job.CauseSchedule && slices.ContainsFunc(e.Live, replayed):
		policy = job.OverlapQueue // replaying missed fires must not skip the current one
	}
	switch {
	case !slices.ContainsFunc(e.Live, func(run *job.Run) bool { return scope.contains(run) && !isSuspended(run) }):
	case e.isReplayedInOrder(cause), policy == job.OverlapReplace, policy == job.OverlapQueue && e.countBacklog(scope) < e.Spec.Backlog:
		return overlapDecision{scope: scope, queueState: job.WaitPreviousRun}
	case policy == job.OverlapSkip:
		return overlapDecision{scope: scope, skipReason: job.ReasonOverlap}
	case policy == job.OverlapQueue:
		return overlapDecision{scope: scope, skipReason: job.ReasonBacklogFull}
	}
	return overlapDecision{scope: scope, queueState: job.WaitReadyTime}
}

// isReplayedInOrder reports whether a fire is one of those that --misfire all runs in
// order, whatever the overlap policy.
func (e *jobEntry) isReplayedInOrder(cause job.Cause) bool {
	return cause == job.CauseCatchUp && e.Spec.Misfire == job.MisfireAll
}

func (b *changeBuilder) queueFire(e *jobEntry, due, ready job.Instant, cause job.Cause, decisions []overlapDecision) (run *job.Run) {
	e.State.FireCount++
	partial := slices.ContainsFunc(decisions, func(p overlapDecision) bool { return p.skipReason != "" })
	if !partial {
		e.previousSkipRow, e.State.Skips = e.State.Skips, nil
	}
	for _, p := range decisions {
		if p.skipReason != "" {
			b.recordOverlapSkip(e, p.scope, due, cause, p.skipReason)
			continue
		}
		for shard := range max(e.Spec.Shards, 1) {
			run = b.newRun(e, due, cause)
			run.Ready, run.FireSeq, run.QueueState, run.SiblingFailed = ready, e.State.FireCount, p.queueState, partial
			run.Shard, run.Shards = shard, e.Spec.Shards
			p.scope.pinRun(run)
			switch p.queueState {
			case job.WaitPreviousRun:
				run.Reason = job.ReasonWaitPreviousRun.Reason()
			case job.WaitResume:
				run.Reason = job.ReasonWaitResume.Reason()
			}
			e.Live = append(e.Live, run)
			b.writeRun(e, run)
		}
	}
	return run
}

func (l overlapScope) pinRun(run *job.Run) {
	if l != allNodes {
		run.Node, run.Pinned = string(l), true
	}
}

// recordOverlapSkip records an overlap, and raises the alert for a stuck run.
func (b *changeBuilder) recordOverlapSkip(e *jobEntry, scope overlapScope, due job.Instant, cause job.Cause, reason job.ReasonCode) *job.Run {
	row := b.recordSkipInScope(e, scope, due, cause, reason.Reason())
	if cause != job.CauseManual {
		if e.State.BlockedCount++; e.State.BlockedCount == job.StuckSkipCount {
			e.State.Failing = true
			b.emitRunEvent(e, job.RunEvent{Spec: &e.Spec, Run: row, Alert: job.AlertStuck, AlertOnly: true})
		}
	}
	return row
}
