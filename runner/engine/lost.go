package engine

import (
	"cmp"
	"slices"

	"github.com/sched/sched/internal/job"
)

// A run on a node whose lease has expired is recorded as interrupted, but its
// process may be alive. State.Lost keeps it, and the node reinstates it on return.

// appendLostRun keeps a copy of a run that was just recorded as interrupted.
func (e *jobEntry) appendLostRun(run *job.Run) { e.State.Lost = append(e.State.Lost, new(*run)) }

// reinstateLost records this node's lost runs as running again. Each is then
// supervised or adopted like any other, and its true result replaces the row.
func (en *Engine) reinstateLost(e *jobEntry) {
	if len(e.State.Lost) == 0 || !en.isAlive(en.node) {
		return
	}
	e.State.Lost = slices.DeleteFunc(e.State.Lost, func(run *job.Run) bool {
		if run.Node != en.node {
			expired := en.now.Sub(run.Finished) > job.RestoreWindow
			if expired {
				en.markModified(e)
			}
			return expired
		}
		run.Status, run.Reason, run.Finished, run.Reinstated = job.Running, job.Reason{}, 0, true
		index, _ := slices.BinarySearchFunc(e.Live, run.ID, func(live *job.Run, id job.RunID) int { return cmp.Compare(live.ID, id) })
		e.Live = slices.Insert(e.Live, index, run)
		en.writeRun(e, run)
		for _, active := range e.activeRuns {
			if active.Run.ID == run.ID {
				active.Run, active.lost = run, false
			}
		}
		return true
	})
	if e.Spec.FixedDelay != 0 && e.State.Next != 0 && len(e.Live) > 0 {
		en.replanNextFire(e)
	}
}

// hasLostRun reports whether the job has a lost run of this node.
func (en *Engine) hasLostRun(e *jobEntry) bool {
	return slices.ContainsFunc(e.State.Lost, func(run *job.Run) bool { return run.Node == en.node })
}

func (en *Engine) isAlive(name string) bool {
	return slices.ContainsFunc(en.nodes, func(node job.Node) bool { return node.Name == name && node.Alive })
}

// prepareLateSuccess undoes what the loss of a reinstated run caused, now that it has succeeded.
func (b *changeBuilder) prepareLateSuccess(e *jobEntry, run *job.Run) {
	isRerun := func(other *job.Run) bool { return other.FireSeq == run.FireSeq && sameShard(run, other) }
	b.dropQueuedRuns(e, isRerun, job.ReasonLateSuccess, job.Skipped)
	for _, other := range e.Live {
		if other.FireSeq == run.FireSeq && other.SiblingFailed && !run.SiblingFailed {
			other.SiblingFailed = false
			b.writeRun(e, other)
		}
	}
}

// sameShard reports whether two runs of one fire are attempts at the same work.
func sameShard(a, b *job.Run) bool { return a.Shard == b.Shard && scopeOf(a) == scopeOf(b) }
