package metrics

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// snapshot is a copy of the metrics, so that formatting does not hold the collector's lock.
type snapshot struct {
	jobCount int
	jobs     []jobRow
	others   statusCounts
	pools    []poolRow
}

type jobRow struct {
	*job.Job
	jobMetrics
}

type poolRow struct {
	job.PoolLoad
	poolMetrics
}

func (c *collector) scrape(ctx context.Context) ([]byte, error) {
	counts, err := c.store.Counts(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := c.store.Jobs(ctx, store.JobQuery{Limit: maxJobs})
	if err != nil {
		return nil, err
	}
	shot := c.takeSnapshot(jobs, c.loads())
	shot.jobCount = counts.Jobs
	for i := range shot.jobs {
		if err := c.findLastSuccess(ctx, &shot.jobs[i]); err != nil {
			return nil, err
		}
	}
	return shot.formatText(job.InstantOf(time.Now())), nil
}

// takeSnapshot copies the metrics, and deletes the state of jobs and pools that are absent from jobs and loads.
func (c *collector) takeSnapshot(jobs []*job.Job, loads []job.PoolLoad) *snapshot {
	shot := &snapshot{jobs: make([]jobRow, len(jobs)), pools: make([]poolRow, len(loads))}
	listed := make(map[job.ID]bool, len(jobs))
	for _, j := range jobs {
		listed[j.ID] = true
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for id, metrics := range c.jobs {
		if !listed[id] {
			for status, count := range metrics.runs {
				c.others[status] += count
			}
			delete(c.jobs, id)
		}
	}
	shot.others = slices.Clone(c.others)
	for i, j := range jobs {
		metrics := c.ensureJob(j.ID)
		metrics.observeRun(j.State.Last) // Another node may have run it.
		shot.jobs[i] = jobRow{j, *metrics}
		shot.jobs[i].runs = slices.Clone(metrics.runs)
	}
	maps.DeleteFunc(c.pools, func(name string, _ *poolMetrics) bool {
		return !slices.ContainsFunc(loads, func(load job.PoolLoad) bool { return load.Pool == name })
	})
	for i, load := range loads {
		metrics := c.ensurePool(load.Pool)
		shot.pools[i] = poolRow{load, poolMetrics{metrics.lateness.clone(), metrics.duration.clone()}}
	}
	return shot
}

// findLastSuccess queries the history for a success that this runner did not observe: one before its start, or one
// on another node that was followed by a failure between two scrapes.
func (c *collector) findLastSuccess(ctx context.Context, row *jobRow) error {
	last := row.State.Last
	if last == nil || last.Status == job.OK || last.ID == row.searchedThrough {
		return nil
	}
	query := store.RunQuery{Job: row.ID, Statuses: []job.Status{job.OK}, After: min(row.searchedThrough, last.ID), Limit: 1}
	runs, err := c.store.Runs(ctx, query)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	metrics := c.ensureJob(row.ID)
	for _, run := range runs {
		metrics.observeRun(run)
	}
	metrics.searchedThrough, row.lastSuccess = last.ID, metrics.lastSuccess
	return nil
}

func (s *snapshot) formatText(now job.Instant) []byte {
	var page exposition
	page.writeFamily("sched_jobs", "gauge", "Jobs that are stored.")
	page.writeSample("", float64(s.jobCount))

	page.writeFamily("sched_runs_total", "counter", "Attempts that ended, and due times that were not run, by status.")
	runs := func(name string, counts statusCounts) {
		for i, status := range job.Statuses {
			if !status.Live() {
				page.writeSample("", float64(counts[i]), label{"job_name", name}, label{"status", string(status)})
			}
		}
	}
	for _, row := range s.jobs {
		runs(row.Spec.Name, row.runs)
	}
	if s.jobCount > maxJobs || slices.Max(s.others) > 0 {
		runs(otherJobs, s.others)
	}

	perJob := func(name, help string, value func(jobRow) float64) {
		page.writeFamily(name, "gauge", help)
		for _, row := range s.jobs {
			page.writeSample("", value(row), label{"job_name", row.Spec.Name})
		}
	}
	perJob("sched_job_last_success_timestamp_seconds", "When the job last succeeded; 0 if no success is on record.",
		func(row jobRow) float64 { return row.lastSuccess.Sub(0).Seconds() })
	page.writeFamily("sched_job_last_duration_seconds", "gauge", "How long the job's latest finished run took.")
	for _, row := range s.jobs {
		switch last, name := row.State.Last, (label{"job_name", row.Spec.Name}); {
		case last == nil:
			page.writeSample("", 0, name)
		case last.Status != job.Interrupted:
			page.writeSample("", last.Duration(now).Seconds(), name)
		}
	}
	perJob("sched_job_failing", "1 from a failure or a stuck run until the next success.",
		func(row jobRow) float64 { return boolToFloat(row.State.Failing) })
	perJob("sched_job_paused", "1 while the job is paused.",
		func(row jobRow) float64 { return boolToFloat(row.Phase(now) == job.Paused) })

	perPool := func(name, kind, help string, write func(poolRow, label)) {
		page.writeFamily(name, kind, help)
		for _, row := range s.pools {
			write(row, label{"pool", row.Pool})
		}
	}
	perPool("sched_run_lateness_seconds", "histogram", "Time from when a run could start until it did.",
		func(row poolRow, pool label) { page.writeHistogram(row.lateness, pool) })
	perPool("sched_run_duration_seconds", "histogram", "Time from a run's start to its end.",
		func(row poolRow, pool label) { page.writeHistogram(row.duration, pool) })
	perPool("sched_pool_busy_workers", "gauge", "Workers that hold a run.",
		func(row poolRow, pool label) { page.writeSample("", float64(row.Busy), pool) })
	perPool("sched_pool_max_workers", "gauge", "The most workers that the pool may have.",
		func(row poolRow, pool label) { page.writeSample("", float64(row.Max), pool) })
	perPool("sched_pool_queue_depth", "gauge", "Runs that wait for a worker.",
		func(row poolRow, pool label) { page.writeSample("", float64(row.Waiting), pool) })
	return page.text
}

func boolToFloat(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
