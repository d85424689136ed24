package forecast

import (
	"cmp"
	"slices"

	"github.com/sched/sched/internal/job"
)

// countWait counts a run's wait up to an instant, if it has had one.
func (p *simulator) countWait(forecast *Job, spec *job.Spec, run *job.Run, until job.Instant) {
	wait := job.Seconds(until.Sub(max(run.Ready, p.From)))
	if wait <= 0 {
		return
	}
	forecast.Waits++
	reason := job.ReasonWaitPreviousRun.Reason()
	if run.QueueState == job.WaitWorker || run.QueueState != job.WaitPreviousRun && (run.BlockedBy != spec.Name || spec.OverlapPolicy() == job.OverlapAllow) {
		forecast.WorkerWaits++
		reason = job.ReasonWaitWorker.Reason()
	}
	if wait > forecast.LongestWait {
		forecast.LongestWait, forecast.BlockedBy = wait, cmp.Or(run.BlockedBy, forecast.BlockedBy)
	}
	forecast.recordDelay(run.Due, reason)
}

func (p *simulator) countRunEvent(runEvent *job.RunEvent) {
	if runEvent.AlertOnly {
		return
	}
	run := runEvent.Run
	if p.Row != nil {
		p.Row(run)
	}
	if run.Started != 0 {
		return
	}
	switch forecast := p.byID[run.JobID]; run.Status {
	case job.Rejected:
		forecast.Rejections += runEvent.Count
		forecast.recordDelay(run.Due, run.Reason)
	case job.Missed:
		forecast.Missed += runEvent.Count // past due times do not count as delays
	default:
		forecast.Skips += runEvent.Count
		forecast.recordDelay(run.LastDueTime(), run.Reason)
	}
}

func (j *Job) recordDelay(due job.Instant, reason job.Reason) {
	if j.FirstDelay == 0 || due < j.FirstDelay {
		j.FirstDelay, j.Reason, j.ReasonCode = due, reason.String(), reason.Code
	}
}

// observe records the current load of the pools.
func (p *simulator) observe() {
	moment := Moment{At: p.now}
	p.loads = p.engine.Loads(p.loads[:0])
	for i, load := range p.loads {
		pool := &p.pools[i]
		pool.PeakBusy, pool.PeakWaiting = max(pool.PeakBusy, load.Busy), max(pool.PeakWaiting, load.Waiting)
		if p.Pool == "" || p.Pool == load.Pool {
			moment.Running += load.Busy
			moment.Waiting += load.Waiting
		}
		if p.onFull != nil && (load.Waiting > 0 || load.Busy >= load.Max) {
			p.onFull()
			p.onFull = nil
		}
	}
	p.peaks.observe(moment)
}

// buildForecast adds the runs that are still queued, and sums the totals.
func (p *simulator) buildForecast() *Forecast {
	p.peaks.close()
	forecast := &Forecast{From: p.From, To: p.To, Pools: p.pools, Jobs: p.jobs, Busiest: append([]Moment{}, p.peaks.best...)}
	for i, j := range p.simulatedJobs {
		one := &p.jobs[i]
		for _, run := range j.Live {
			if p.Row != nil {
				p.Row(run)
			}
			if run.Status == job.Queued && run.Ready < p.To && run.QueueState != job.WaitResume {
				one.Runs++
				p.countWait(one, &j.Spec, run, p.To)
			}
		}
		if at, found := slices.BinarySearchFunc(p.pools, one.Pool, func(pool Pool, name string) int { return cmp.Compare(pool.Name, name) }); found {
			p.pools[at].add(&one.Totals)
		}
	}
	return forecast
}

// busiestShown is the maximum length of Forecast.Busiest.
const busiestShown = 5

// peaks keeps the busiest moments, one for each busy interval.
type peaks struct {
	best []Moment
	// intervalPeak is the busiest moment of the current interval, which ends when the load has halved. The next
	// begins when the load rises.
	intervalPeak Moment
	last         int
}

func (m Moment) load() int { return m.Running + m.Waiting }

func (p *peaks) observe(now Moment) {
	switch load := now.load(); {
	case load > p.intervalPeak.load() && load > p.last:
		p.intervalPeak = now
	case 2*load <= p.intervalPeak.load():
		p.close()
	}
	p.last = now.load()
}

func (p *peaks) close() {
	if p.intervalPeak.load() > 0 && (len(p.best) < busiestShown || p.intervalPeak.load() > p.best[busiestShown-1].load()) {
		p.best = append(p.best, p.intervalPeak)
		slices.SortStableFunc(p.best, func(a, b Moment) int { return cmp.Compare(b.load(), a.load()) })
		p.best = p.best[:min(len(p.best), busiestShown)]
	}
	p.intervalPeak = Moment{}
}
