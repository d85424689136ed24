package service

import (
	"context"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

const (
	maxTimelineRuns = 2000
	tailSize        = 2048
)

// SnapshotRequest selects the data for one dashboard screen. A zero field selects nothing.
type SnapshotRequest struct {
	Jobs JobWindow
	Runs RunWindow
	// NextDue is the number of next-due jobs to return.
	NextDue int
	Pools   bool
	// Timeline is the length of the recent period whose started runs to return.
	Timeline time.Duration
	// Tail selects the end of the last output of the job at the cursor of Jobs.
	Tail bool
}

// Snapshot is the data for one dashboard frame.
type Snapshot struct {
	// Runner is nil when none is running here.
	Runner *RunnerStatus
	// Shared is true if other machines may use the store.
	Shared bool
	Nodes  []job.Node
	Counts store.Counts

	// Jobs has masked variable values.
	Jobs     Window[*job.Job]
	Runs     Window[*job.Run]
	NextDue  []Summary
	Pools    []PoolView
	Timeline Timeline
	Tail     OutputChunk
}

// Timeline lists recently started runs, newest first.
type Timeline struct {
	Runs []*job.Run
	// From is set if Runs was truncated. Runs that started before From are missing.
	From job.Instant
}

// TakeSnapshot returns the data that request selects. Its cost depends on request, not on the number of jobs and runs.
var TakeSnapshot = Declare("snapshot", func(s *Service, ctx context.Context, request SnapshotRequest) (snap Snapshot, err error) {
	if s.Runner != nil {
		status := s.Runner.Status()
		snap.Runner = &status
	}
	snap.Shared = s.isShared()
	readIf := func(requested bool, read func()) {
		if requested && err == nil {
			read()
		}
	}
	readIf(true, func() { snap.Counts, err = s.Store.Counts(ctx) })
	readIf(true, func() { snap.Nodes, err = s.listNodes(ctx) })
	readIf(request.Jobs.Radius > 0, func() { snap.Jobs, err = s.readJobWindow(ctx, request.Jobs) })
	readIf(request.Runs.Radius > 0, func() { snap.Runs, err = s.readRunWindow(ctx, request.Runs) })
	readIf(request.NextDue > 0, func() { snap.NextDue, err = s.summarizeAll(NextDueJobs.Call(ctx, s, request.NextDue)) })
	readIf(request.Pools, func() { snap.Pools, err = Workers.Call(ctx, s, None{}) })
	readIf(request.Timeline > 0, func() { snap.Timeline, err = s.readTimeline(ctx, s.now().Add(-request.Timeline)) })
	readIf(request.Tail && len(snap.Jobs.Rows) > 0, func() { snap.Tail, err = s.readOutputTail(ctx, snap.Jobs.Rows[snap.Jobs.CursorIndex].ID) })
	return snap, err
})

func (s *Service) readTimeline(ctx context.Context, since job.Instant) (timeline Timeline, err error) {
	timeline.Runs, err = s.listRuns(ctx, store.RunQuery{Started: true, Since: since, Limit: maxTimelineRuns})
	if len(timeline.Runs) == maxTimelineRuns {
		timeline.From = timeline.Runs[maxTimelineRuns-1].Started
	}
	return timeline, err
}

// readOutputTail returns the last tailSize bytes of the output of the job's last finished run, if any.
func (s *Service) readOutputTail(ctx context.Context, id job.ID) (OutputChunk, error) {
	finished := slices.DeleteFunc(slices.Clone(job.Statuses), job.Status.Live)
	rows, err := s.Store.Runs(ctx, store.RunQuery{Job: id, Statuses: finished, Started: true, Limit: 1})
	if len(rows) == 0 {
		return OutputChunk{}, err
	}
	result, err := s.readChunk(ctx, rows[0].ID, max(0, rows[0].Output.Total-tailSize))
	if isNotFound(err) { // The run was pruned concurrently.
		return OutputChunk{}, nil
	}
	return result, err
}
