package forecast

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/timeheap"
	"github.com/sched/sched/runner/engine"
)

// checkEvery is the number of steps and events between two progress reports.
const checkEvery = 1 << 15

// simulator drives an engine as a runner would, with no store and no processes.
type simulator struct {
	Request
	engine *engine.Engine
	now    job.Instant
	// ends holds the end times of running runs, including runs that were stopped early.
	ends      timeheap.Heap[runEnd]
	unchecked int

	simulatedJobs []*job.Job
	jobs          []Job
	byID          map[job.ID]*Job
	pools         []Pool
	loads         []job.PoolLoad
	peaks         peaks
	// onFull is called, once, when a pool has no free worker.
	onFull func()
	// upperBounds, if set, stop the simulation once every pool's peak has reached its bound.
	upperBounds map[string]int
}

type runEnd struct {
	activeRun *engine.ActiveRun
	fails     bool
}

func newSimulator(request Request, catalog *job.Catalog) *simulator {
	p := &simulator{
		Request: request, now: request.From,
		jobs: make([]Job, len(request.Jobs)), byID: make(map[job.ID]*Job, len(request.Jobs)),
	}
	config := engine.Config{Started: request.From, Resumed: true, Resident: true}
	ids := make([]job.ID, len(request.Jobs))
	for i, j := range request.Jobs {
		ids[i], p.simulatedJobs, p.jobs[i], p.byID[j.ID] = j.ID, append(p.simulatedJobs, j.Clone()), estimateJob(j, &request), &p.jobs[i]
		// One node simulates the whole cluster.
		if j.Spec.On != "" && !slices.Contains(config.Labels, j.Spec.On) {
			config.Labels = append(config.Labels, j.Spec.On)
		}
	}
	p.engine = engine.New(config, catalog)
	p.engine.Load(ids, p.simulatedJobs)
	for _, name := range catalog.PoolNames() {
		pool := catalog.Pools[name]
		p.pools = append(p.pools, Pool{Name: name, Mode: pool.Mode, Max: pool.Limits().Max})
	}
	return p
}

func (p *simulator) run(ctx context.Context) error {
	for p.now < p.To {
		if err := p.decide(); err != nil {
			return err
		}
		p.advanceClock()
		if p.unchecked >= checkEvery {
			p.unchecked = 0
			if err := ctx.Err(); err != nil || p.reachedUpperBounds() {
				return err
			}
			if p.Progress != nil {
				p.Progress(float64(min(p.now, p.To)-p.From) / float64(p.To-p.From))
			}
		}
	}
	// The results up to the end are recorded, and nothing more starts.
	p.now = p.To - 1
	p.engine.Drain()
	return p.decide()
}

func (p *simulator) reachedUpperBounds() bool {
	return p.upperBounds != nil && !slices.ContainsFunc(p.pools, func(pool Pool) bool {
		return (p.Pool == "" || p.Pool == pool.Name) && pool.PeakBusy < p.upperBounds[pool.Name]
	})
}

// advanceClock moves the clock to the engine's next decision, and ends the runs that finish before it.
func (p *simulator) advanceClock() {
	wake := job.Earliest(p.engine.NextWakeTime(), p.To)
	if p.engine.PendingReportCount() > 0 {
		wake = p.now
	}
	for at := p.ends.Next(); at != 0 && at <= max(wake, p.now) && at < p.To; at = p.ends.Next() {
		end := p.ends.Pop()
		if end.activeRun.Run.Stop != "" {
			continue
		}
		if end.activeRun.HasWaiters() {
			wake = at
		}
		result := engine.Result{Finished: at}
		if timeout := end.activeRun.Spec.Timeout; timeout != 0 && at.Sub(end.activeRun.Run.Started) >= timeout {
			result.ExitCode, result.TimedOut = job.NoExit, true
		} else if end.fails {
			result.ExitCode = 1
		}
		p.engine.Ended(end.activeRun, result)
	}
	p.now = max(p.now, wake)
}

func (p *simulator) decide() error {
	// The load falls between decisions, as runs end.
	if p.now > p.From {
		p.observe()
	}
	for ids := p.engine.JobsToLoad(p.now); len(ids) > 0; ids = p.engine.JobsToLoad(p.now) {
		p.engine.Load(ids, make([]*job.Job, len(ids))) // removed dependents
	}
	decision := p.engine.Step(p.now)
	for _, f := range decision.Adopt {
		p.scheduleEnd(f, p.byID[f.Run.JobID])
	}
	for _, f := range decision.Starts {
		forecast := p.byID[f.Run.JobID]
		forecast.Runs++
		p.countWait(forecast, f.Spec, f.Run, f.Run.Started)
		p.scheduleEnd(f, forecast)
	}
	for i := range decision.RunEvents {
		p.countRunEvent(&decision.RunEvents[i])
	}
	p.unchecked += 1 + len(decision.RunEvents)
	p.engine.Confirm()
	for _, active := range decision.Completed {
		// Row may keep the row, and ends still refers to a run that was stopped.
		if p.Row == nil && active.Run.Stop == "" {
			p.engine.Recycle(active)
		}
	}
	if len(decision.Adopt) == 0 {
		p.observe()
	}
	// A replaced or killed run ends immediately.
	for _, f := range decision.Stop {
		p.engine.Ended(f, engine.Result{Finished: p.now, ExitCode: job.NoExit, Stop: f.Run.Stop})
	}
	return errors.Join(decision.Errors...)
}

func (p *simulator) scheduleEnd(f *engine.ActiveRun, forecast *Job) {
	duration := time.Duration(forecast.Duration)
	if f.Spec.Timeout != 0 {
		duration = min(duration, f.Spec.Timeout)
	}
	p.ends.Push(max(p.now, f.Run.Started.Add(duration)), runEnd{f, forecast.Fails})
}
