// Package forecast simulates future fires with the runner's engine. Each run takes as long as its job's recent
// runs.
package forecast

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sched/sched/internal/job"
)

// Request is the input of a forecast. It is not modified.
type Request struct {
	Jobs    []*job.Job
	Catalog *job.Catalog
	// From is the current time. Fires in [From, To) are simulated.
	From, To job.Instant
	// Pool, if set, is the only one to report on.
	Pool string
	// Assume is the duration of a job that has never run.
	Assume time.Duration
	// Progress, if set, is called periodically with the completed fraction.
	Progress func(done float64)
	// Row, if set, is called for each row when it ends or To is reached, and again whenever a skip row is
	// extended.
	Row func(*job.Run)
}

// Forecast is the result of a simulation.
type Forecast struct {
	From job.Instant `json:"from"`
	To   job.Instant `json:"to"`
	Totals
	// Pools are in the order of their names, and Jobs as they were given.
	Pools []Pool `json:"pools"`
	Jobs  []Job  `json:"jobs"`
	// Busiest are the moments with the most running and queued runs, busiest first.
	Busiest []Moment `json:"busiest"`
}

// Totals counts the outcomes of due times.
type Totals struct {
	// Runs counts the runs that start, and those still queued at the end.
	Runs int `json:"runs"`
	// Waits counts the runs that start late, and WorkerWaits those of them that
	// wait for a worker and not only for their own job's previous run.
	Waits       int         `json:"waits"`
	WorkerWaits int         `json:"worker_waits"`
	LongestWait job.Seconds `json:"longest_wait_seconds"`
	Skips       int         `json:"skips"`
	Rejections  int         `json:"rejections"`
	// Missed are due times that had passed, with no runner up, before From.
	Missed int `json:"missed"`
}

// HasDelays reports whether anything does not start when it is due.
func (t *Totals) HasDelays() bool { return t.Waits+t.Skips+t.Rejections+t.Missed > 0 }

func (t *Totals) add(other *Totals) {
	t.Runs += other.Runs
	t.Waits += other.Waits
	t.WorkerWaits += other.WorkerWaits
	t.LongestWait = max(t.LongestWait, other.LongestWait)
	t.Skips += other.Skips
	t.Rejections += other.Rejections
	t.Missed += other.Missed
}

// Pool is the forecast for one pool.
type Pool struct {
	Name string   `json:"name"`
	Mode job.Mode `json:"mode"`
	Max  int      `json:"max"`
	Totals
	PeakBusy    int `json:"peak_busy"`
	PeakWaiting int `json:"peak_waiting"`
	// Needed is the size of the smallest pool in which no run waits for a worker.
	Needed int `json:"needed"`
}

// Job is the forecast for one job.
type Job struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Duration is the estimated duration of a run. Measured is true if it comes from history.
	Duration job.Seconds `json:"duration_seconds"`
	Measured bool        `json:"measured"`
	// Fails is true if most recent runs failed. Simulated runs then fail too.
	Fails bool `json:"fails"`
	Totals
	// BlockedBy is the job that causes its longest wait.
	BlockedBy string `json:"blocked_by"`
	// FirstDelay is the first due time that does not start on time, and Reason why.
	FirstDelay job.Instant    `json:"first_trouble"`
	Reason     string         `json:"reason"`
	ReasonCode job.ReasonCode `json:"reason_code"`
}

// Moment is the load at one instant.
type Moment struct {
	At      job.Instant `json:"at"`
	Running int         `json:"running"`
	Waiting int         `json:"waiting"`
}

// Simulate makes a forecast.
func Simulate(ctx context.Context, request Request) (*Forecast, error) {
	// Delays shift later runs, so the size that a full pool needs requires a second simulation with unlimited
	// pools. That one stops as soon as every pool has reached its upper bound.
	group, ctx := errgroup.WithContext(ctx)
	var unlimitedRun *simulator
	first := newSimulator(request, request.Catalog)
	first.onFull = func() {
		request.Row, request.Progress = nil, nil
		unlimitedRun = newSimulator(request, withUnlimitedPools(request.Catalog))
		unlimitedRun.upperBounds = computeUpperBounds(&request)
		group.Go(func() error { return unlimitedRun.run(ctx) })
	}
	group.Go(func() error { return first.run(ctx) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	forecast := first.buildForecast()
	for i, pool := range cmp.Or(unlimitedRun, first).pools {
		forecast.Pools[i].Needed = pool.PeakBusy
	}
	if request.Pool != "" {
		forecast.Pools = slices.DeleteFunc(forecast.Pools, func(pool Pool) bool { return pool.Name != request.Pool })
		forecast.Jobs = slices.DeleteFunc(forecast.Jobs, func(j Job) bool { return j.Pool != request.Pool })
	}
	for i := range forecast.Jobs {
		forecast.add(&forecast.Jobs[i].Totals)
	}
	return forecast, nil
}

// unlimited exceeds any possible number of concurrent runs.
const unlimited = job.MaxJobs * job.MaxShards

func withUnlimitedPools(catalog *job.Catalog) *job.Catalog {
	catalog = catalog.Clone()
	for name := range catalog.Pools {
		pool := job.NewPool(name)
		pool.Mode, pool.Max = job.Async, unlimited
		catalog.Pools[name] = pool
	}
	return catalog
}

// computeUpperBounds returns the maximum number of concurrent runs for each pool.
func computeUpperBounds(request *Request) map[string]int {
	most := map[string]int{}
	for _, j := range request.Jobs {
		pool, own := j.Spec.Pool, 0
		switch {
		case j.State.NextStartAt == 0 && j.Spec.After == "" && len(j.Live) == 0:
		case j.Spec.OverlapPolicy() == job.OverlapAllow:
			own = unlimited
		default:
			own = max(j.Spec.Shards, 1)
		}
		// Runs from before an edit may exceed the job's current limits.
		running := 0
		for _, run := range j.Live {
			if run.Status == job.Running {
				running++
			}
			if running > own || run.Shards > own || run.Pinned || run.Pool != pool {
				most[run.Pool] = unlimited
			}
		}
		most[pool] = min(most[pool]+own, unlimited)
	}
	return most
}

// estimateJob returns the median duration of a job's recent runs, and whether most of them failed.
func estimateJob(j *job.Job, request *Request) Job {
	var times []time.Duration
	failures := 0
	for _, outcome := range j.State.Recent {
		switch outcome.Status {
		case job.Failed, job.TimedOut:
			failures++
			fallthrough
		case job.OK:
			times = append(times, outcome.Duration)
		}
	}
	if last := j.State.Last; len(times) == 0 && last != nil && last.Status == job.OK {
		times = append(times, last.Duration(last.Finished)) // Recent holds only skips
	}
	measured := Job{Name: j.Spec.Name, Pool: j.Spec.Pool, Measured: len(times) > 0, Fails: 2*failures > len(times)}
	duration := request.Assume
	if measured.Measured {
		slices.Sort(times)
		duration = times[len(times)/2]
	} else {
		for _, run := range j.Live {
			duration = max(duration, run.Duration(request.From))
		}
	}
	// A run of zero duration could never delay another.
	measured.Duration = job.Seconds(max(duration, time.Microsecond))
	return measured
}
