package engine

import (
	"math/bits"
	"slices"

	"github.com/sched/sched/internal/job"
)

// pool implements all four modes. A worker is a numbered slot.
type pool struct {
	def    job.Pool
	limits job.Limits
	names  []string

	busyBits []uint64 // bit n-1 is set while worker n holds a run
	busy     int
	// idle holds the time at which each idle worker became idle, oldest first.
	idle []job.Instant
	// reservedWorkers counts the workers kept free for fires that are about to be due.
	reservedWorkers int

	queue queue
	// overShare holds the runs that wait although workers may be free: see withinShare.
	overShare []*jobQueue
	// callerBusy is true while a run uses the caller worker. callerQueue holds the runs that arrive meanwhile.
	callerBusy  bool
	callerQueue queue

	// last and longest are the uses of a worker that most likely delayed a queued run.
	last, longest workerUse
}

// workerUse is an interval in which a job held a worker.
type workerUse struct {
	job      string
	from, to job.Instant
}

func (h workerUse) durationSince(start job.Instant) job.Instant { return h.to - max(h.from, start) }

// callerSlot is the worker number of the caller.
const callerSlot = 0

func (p *pool) configure(def job.Pool) {
	p.def, p.limits, p.names = def, def.Limits(), nil
}

// expireIdleWorkers removes the idle workers whose keep-alive has elapsed. It runs on demand, so keep-alive needs
// no timer.
func (p *pool) expireIdleWorkers(now job.Instant) {
	floor := p.limits.Core
	if p.limits.CoreTimeout {
		floor = 0
	}
	expired := 0
	for ; expired < len(p.idle); expired++ {
		size := p.busy + len(p.idle) - expired
		// A worker is not idle while a run is queued.
		if size <= p.limits.Max && (size <= floor || len(p.queue) > 0 || now < p.idle[expired].Add(p.limits.KeepAlive)) {
			break
		}
	}
	if expired > 0 {
		p.idle = slices.Delete(p.idle, 0, expired)
	}
}

// countFreeWorkers returns how many runs could start without the pool growing past core.
// A pool with a core of zero still starts one worker for its queue.
func (p *pool) countFreeWorkers(now job.Instant) int {
	p.expireIdleWorkers(now)
	return max(len(p.idle), max(p.limits.Core, 1)-p.busy)
}

// hasCapacity reports whether a queued run may start: on a free worker, or on a new one if an edit made the queue
// exceed its limit.
func (p *pool) hasCapacity(now job.Instant) bool {
	return p.countFreeWorkers(now) > 0 || len(p.queue) > p.limits.Queue && p.busy < p.limits.Max
}

// isFull reports whether one more run would be rejected.
func (p *pool) isFull(now job.Instant) bool {
	return p.countFreeWorkers(now) == 0 && len(p.queue) >= p.limits.Queue && p.busy >= p.limits.Max
}

// lowestFreeWorker returns the first worker from n on that holds no run.
func (p *pool) lowestFreeWorker(n int) int {
	for word := (n - 1) / 64; word < len(p.busyBits); word, n = word+1, (word+1)*64+1 {
		if free := ^p.busyBits[word] >> ((n - 1) % 64); free != 0 {
			return n + bits.TrailingZeros64(free)
		}
	}
	return n
}

func (p *pool) acquire(n int) {
	if n == callerSlot {
		p.callerBusy = true
		return
	}
	for len(p.busyBits) <= (n-1)/64 {
		p.busyBits = append(p.busyBits, 0)
	}
	p.busyBits[(n-1)/64] |= 1 << ((n - 1) % 64)
	p.busy++
	p.idle = p.idle[:max(0, len(p.idle)-1)]
}

func (p *pool) release(n int, h workerUse) {
	if len(p.queue) == 0 || h.durationSince(p.queue[0].run.Ready) > p.longest.durationSince(p.queue[0].run.Ready) {
		p.longest = h
	}
	p.last = h
	if n == callerSlot {
		p.callerBusy = false
		return
	}
	p.busyBits[(n-1)/64] &^= 1 << ((n - 1) % 64)
	p.busy--
	p.idle = append(p.idle, h.to)
}

// findBlocker returns the job that held a worker for most of a run's wait, or "".
func (p *pool) findBlocker(run *job.Run) string {
	h := p.last
	if p.longest.durationSince(run.Ready) > h.durationSince(run.Ready) {
		h = p.longest
	}
	if h.durationSince(run.Ready) <= 0 {
		return ""
	}
	return h.job
}

func (p *pool) workerName(n int) string {
	if n == callerSlot {
		return p.def.CallerName()
	}
	for len(p.names) < n {
		p.names = append(p.names, p.def.WorkerName(len(p.names)+1))
	}
	return p.names[n-1]
}

// idleNames lists the idle workers.
func (p *pool) idleNames(now job.Instant) []string {
	p.expireIdleWorkers(now)
	count := len(p.idle)
	if p.def.Mode == job.Single || p.def.Mode == job.Fixed {
		count = p.countFreeWorkers(now)
	}
	names := make([]string, 0, count)
	for n := p.lowestFreeWorker(1); len(names) < count; n = p.lowestFreeWorker(n + 1) {
		names = append(names, p.workerName(n))
	}
	return names
}
