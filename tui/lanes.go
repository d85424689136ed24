package tui

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

const (
	// maxWaitLanes is the maximum number of lanes for one pool's waiting runs.
	maxWaitLanes = 3
	// minQueueWait is the shortest wait that is displayed as time in a queue.
	minQueueWait = 250 * time.Millisecond
)

// lane is a row of the timeline. It holds either the runs of one worker or the waits of queued runs.
type lane struct {
	node, pool, name string
	waiting          bool
	// bars are sorted by start time.
	bars []bar
}

// bar is the interval that a run spent in a lane. to is job.Forever until the interval ends.
type bar struct {
	run      *job.Run
	from, to job.Instant
}

func (l lane) key() string { return l.node + "/" + l.pool + "/" + l.name }

// latestRun returns the run of the last bar, or nil.
func (l lane) latestRun() *job.Run {
	if len(l.bars) == 0 {
		return nil
	}
	return l.bars[len(l.bars)-1].run
}

func (l lane) matches(filter string) bool {
	return containsFold(l.node, filter) || containsFold(l.pool, filter) || containsFold(l.name, filter) ||
		slices.ContainsFunc(l.bars, func(b bar) bool { return containsFold(b.run.Job, filter) })
}

// buildLanes groups the runs of snap by node, pool and worker, and returns the lanes that match filter.
func buildLanes(snap *service.Snapshot, filter string) []lane {
	type laneKey struct{ node, pool, worker string }
	workerBars, waitBars := map[laneKey][]bar{}, map[laneKey][]bar{}
	seen := map[job.RunID]bool{}
	addRun := func(run *job.Run) {
		if seen[run.ID] {
			return
		}
		seen[run.ID] = true
		key := laneKey{pool: run.Pool}
		if snap.Shared {
			key.node = run.Node
		}
		waitedForWorker := time.Duration(run.Wait) >= minQueueWait && run.BlockedBy != "" && run.BlockedBy != run.Job
		if waitedForWorker || run.Status == job.Queued && run.QueueState == job.WaitWorker {
			waitBars[key] = append(waitBars[key], bar{run, run.Ready, cmp.Or(run.Started, job.Forever)})
		}
		key.worker = run.Worker
		if run.Started != 0 && run.Worker != "" {
			workerBars[key] = append(workerBars[key], bar{run, run.Started, endTime(run)})
		}
	}
	for _, run := range snap.Timeline.Runs {
		addRun(run)
	}
	for _, pool := range snap.Pools {
		for _, worker := range pool.Workers {
			if key := (laneKey{worker.Node, pool.Pool.Name, worker.Name}); worker.Run != nil {
				addRun(worker.Run)
			} else if workerBars[key] == nil {
				workerBars[key] = []bar{}
			}
		}
		for _, run := range pool.Queue {
			addRun(run)
		}
	}
	var lanes []lane
	for key, bars := range workerBars {
		lanes = append(lanes, lane{node: key.node, pool: key.pool, name: key.worker, bars: sortByStart(bars)})
	}
	for key, bars := range waitBars {
		for i, row := range packBars(sortByStart(bars)) {
			lanes = append(lanes, lane{node: key.node, pool: key.pool, name: "waiting " + strconv.Itoa(i+1), waiting: true, bars: row})
		}
	}
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.pool, b.pool), boolToInt(a.waiting)-boolToInt(b.waiting),
			len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
	})
	return slices.DeleteFunc(lanes, func(l lane) bool { return filter != "" && !l.matches(filter) })
}

func endTime(run *job.Run) job.Instant {
	if run.Status.Live() {
		return job.Forever
	}
	return max(run.Finished, run.Started)
}

func sortByStart(bars []bar) []bar {
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.run.ID, b.run.ID)) })
	return bars
}

// packBars assigns each bar to the first row where it overlaps no other. Bars beyond maxWaitLanes rows are
// omitted.
func packBars(bars []bar) (rows [][]bar) {
	for _, b := range bars {
		switch rowIndex := slices.IndexFunc(rows, func(row []bar) bool { return row[len(row)-1].to <= b.from }); {
		case rowIndex >= 0:
			rows[rowIndex] = append(rows[rowIndex], b)
		case len(rows) < maxWaitLanes:
			rows = append(rows, []bar{b})
		}
	}
	return rows
}
