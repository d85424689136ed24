package proc

import (
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The sampling interval grows with a run's age, and is shorter if the run has a memory limit.
	minLimitedInterval, maxLimitedInterval     = 10 * time.Millisecond, 100 * time.Millisecond
	minUnlimitedInterval, maxUnlimitedInterval = 250 * time.Millisecond, 5 * time.Second
	// groupInterval is for a limited run with a cgroup. Sampling covers the processes that PAM moves out of it.
	groupInterval = time.Second
	// samplingCostFactor keeps sampling under a tenth of one core.
	samplingCostFactor = 10
	// Runs without a limit are not sampled within burstGap of a start, unless their sample is maxBurstDelay
	// overdue.
	burstGap, maxBurstDelay = 10 * time.Millisecond, time.Second
)

// processMemory is the memory of one process, in bytes.
type processMemory struct {
	// anonymous includes shared memory and swap. file is the resident part of mapped files, which the kernel can reclaim.
	anonymous, file int64
	virtual, peak   int64
}

// memoryState holds the sampling results of one run. It is guarded by m.mu.
type memoryState struct {
	since, due time.Time
	// peak is 0 before the first sample. fileBytes is the largest processMemory.file.
	peak, fileBytes int64
	// overLimitCount counts the consecutive samples above the limit.
	overLimitCount int
	// killed is true if the run was killed for exceeding its limit.
	killed           bool
	kernelTracksPeak bool
}

// sampler measures the memory of runs, on a timer's goroutine.
type sampler struct {
	// timer, due and lastStart are guarded by m.mu. due is zero while the timer is idle.
	timer          *time.Timer
	due, lastStart time.Time

	running sync.Mutex
	scanner scanner
	oom     oomCounter
}

// scheduleFirstSample is called with m.mu held.
func (m *Manager) scheduleFirstSample(p *Process) {
	now := time.Now()
	m.sampler.lastStart = now
	if p.tree.run.ID == 0 || p.id.PID == 0 || p.memory.kernelTracksPeak && p.tree.run.MemoryLimit == 0 {
		return
	}
	p.memory.since = now
	p.memory.due = now.Add(p.sampleInterval(now))
	m.armSampler(p.memory.due)
}

// armSampler is called with m.mu held.
func (m *Manager) armSampler(due time.Time) {
	if due.IsZero() || !m.sampler.due.IsZero() && !due.Before(m.sampler.due) {
		return
	}
	m.sampler.due = due
	if m.sampler.timer == nil {
		m.sampler.timer = time.AfterFunc(time.Until(due), m.sampleMemory)
	} else {
		m.sampler.timer.Reset(time.Until(due))
	}
}

func (p *Process) sampleInterval(now time.Time) time.Duration {
	interval := now.Sub(p.memory.since) / 4
	switch {
	case p.tree.run.MemoryLimit == 0:
		return min(max(interval, minUnlimitedInterval), maxUnlimitedInterval)
	case p.memory.overLimitCount > 0:
		return minLimitedInterval
	case p.tree.group != "":
		return groupInterval
	}
	return min(max(interval, minLimitedInterval), maxLimitedInterval)
}

// sampleMemory measures the runs that are due, and kills those that are over their limit.
func (m *Manager) sampleMemory() {
	m.sampler.running.Lock()
	defer m.sampler.running.Unlock()
	if m.stop.Load() {
		return
	}
	stopTimer := startCostTimer()
	if procs := m.takeDueSamples(time.Now()); len(procs) > 0 {
		m.sampler.oom.update()
		trees := make([]*processTree, len(procs))
		for i, p := range procs {
			trees[i] = &p.tree
		}
		memberships := m.sampler.scanner.scan(trees)
		usage := readMemory(memberships)
		for i, p := range procs {
			m.recordSample(p, memberships[i], usage)
		}
	}
	cost := stopTimer()

	m.mu.Lock()
	defer m.mu.Unlock()
	var next time.Time
	for p := range m.procs {
		next = earliest(next, p.memory.due)
	}
	if next.IsZero() {
		m.sampler.scanner = scanner{} // Free its cache.
	} else {
		pause := min(max(samplingCostFactor*cost, minLimitedInterval), groupInterval)
		m.armSampler(time.Now().Add(max(time.Until(next), pause)))
	}
}

// startCostTimer measures the CPU time of the calling goroutine, since elapsed time would make sampling
// rarer on a loaded machine. Where the samples come from a child process, it measures elapsed time.
func startCostTimer() (stop func() time.Duration) {
	clock := int32(unix.CLOCK_MONOTONIC)
	if runtime.GOOS == "linux" {
		clock = unix.CLOCK_THREAD_CPUTIME_ID
	}
	runtime.LockOSThread()
	var start, end unix.Timespec
	_ = unix.ClockGettime(clock, &start)
	return func() time.Duration {
		defer runtime.UnlockOSThread()
		_ = unix.ClockGettime(clock, &end)
		return time.Duration(end.Nano() - start.Nano())
	}
}

// takeDueSamples also returns the runs that are nearly due, so that they share one scan.
func (m *Manager) takeDueSamples(now time.Time) (procs []*Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sampler.due = time.Time{}
	inBurst := now.Sub(m.sampler.lastStart) < burstGap
	for p := range m.procs {
		interval := p.sampleInterval(now)
		switch overdue := now.Sub(p.memory.due); {
		case p.memory.due.IsZero(), overdue < -interval/2:
		case inBurst && p.tree.run.MemoryLimit == 0 && overdue < maxBurstDelay:
		case p.pollStartError(): // Before that, the memory is the exec helper's.
			p.memory.due = now.Add(interval)
			procs = append(procs, p)
		}
	}
	return procs
}

func (m *Manager) recordSample(p *Process, scanned *membership, usage map[int]processMemory) {
	var anonymous, file, processPeak int64
	var pids []int
	enforce := false
	inGroup := make(map[int]bool, len(scanned.inGroup))
	for _, pid := range scanned.inGroup {
		inGroup[pid] = true
	}
	for _, member := range scanned.members {
		// Between vfork and exec, a child reports the memory of its parent.
		if memory := usage[member.pid]; memory != usage[member.parentPID] {
			anonymous += memory.anonymous
			file, processPeak = max(file, memory.file), max(processPeak, memory.peak)
			pids = append(pids, member.pid)
		}
		enforce = enforce || !inGroup[member.pid]
	}
	limit := p.tree.run.MemoryLimit
	m.mu.Lock()
	previousPeak := p.memory.peak
	m.mu.Unlock()
	// Forked processes share pages. Counting them once is slow, so it is done only if the result matters.
	if len(pids) > 1 && (anonymous+file > previousPeak || limit > 0 && anonymous > limit) {
		anonymous = 0
		for _, pid := range pids {
			anonymous += readProportionalMemory(pid, usage[pid].anonymous)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	state := &p.memory
	if state.due.IsZero() {
		return // The leader has exited meanwhile.
	}
	state.fileBytes = max(state.fileBytes, file)
	if enforce || !state.kernelTracksPeak {
		state.peak = max(state.peak, anonymous+file, processPeak)
	}
	if limit == 0 || anonymous <= limit || !enforce {
		state.overLimitCount = 0
		return
	}
	// A sum over several processes is not read at one instant, so it needs a second sample.
	state.overLimitCount++
	state.due = time.Now().Add(minLimitedInterval)
	if len(pids) == 1 || state.overLimitCount > 1 {
		state.killed = p.termination == nil || state.killed
		p.terminateLocked(time.Now())
		if p.termination != nil {
			p.termination.termSent = true // KILL without TERM, as from the kernel.
		}
	}
}

// addMemoryResult sets PeakMemory, OutOfMemory and ExceededLimit in exit.
func (m *Manager) addMemoryResult(p *Process, exit *Exit) {
	m.mu.Lock()
	p.memory.due = time.Time{}
	state, terminated := p.memory, p.termination != nil
	m.mu.Unlock()
	if p.tree.run.ID == 0 {
		return
	}
	limit := p.tree.run.MemoryLimit
	processPeak, exact := readPeakFromUsage(&exit.usage)
	exit.PeakMemory = state.peak
	if exact {
		exit.PeakMemory = max(state.peak, processPeak)
	}

	switch {
	case p.tree.group != "":
		usage := p.tree.group.ReadUsage()
		exit.PeakMemory = max(exit.PeakMemory, usage.PeakBytes)
		if usage.OOMKills > 0 && usage.LimitReached && usage.LimitBytes > 0 {
			exit.OutOfMemory, exit.ExceededLimit = true, usage.LimitBytes
		} else {
			exit.OutOfMemory = usage.OOMKills > 0 && !terminated && (exit.Code != 0 || limit > 0)
		}
	case limit > 0 && exact && min(processPeak-state.fileBytes, countTouchedBytes(&exit.usage)) > limit && !terminated:
		// The limit was exceeded between two samples. A mapped file also raises the peak, with far fewer faults.
		exit.OutOfMemory, exit.ExceededLimit = true, limit
	case exit.Code == 128+int(syscall.SIGKILL) && !terminated:
		exit.OutOfMemory = m.sampler.oom.claimKill()
	}
	if state.killed {
		exit.OutOfMemory, exit.ExceededLimit = true, limit
	}
	if exit.PeakMemory == 0 {
		exit.PeakMemory = processPeak
	}
}

// countTouchedBytes returns the page fault count times the page size.
func countTouchedBytes(usage *syscall.Rusage) int64 {
	return int64(usage.Minflt+usage.Majflt) * int64(syscall.Getpagesize()) //nolint:unconvert // The type depends on the architecture.
}

// oomCounter tracks the system-wide OOM kill count. Without a cgroup the kernel does not identify the killed
// process, so a kill is attributed to a run that exits by SIGKILL within oomWindow.
type oomCounter struct {
	mu     sync.Mutex
	count  int64
	readAt time.Time
	// unclaimed holds the detection time of each recent kill that is not attributed to a run.
	unclaimed []time.Time
}

// oomWindow is how long a kill can be claimed, and how old the previous count may be.
const oomWindow = 2 * maxUnlimitedInterval

func (c *oomCounter) update() { c.record(readOOMKillCount(), time.Now()) }

func (c *oomCounter) record(count int64, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unclaimed = slices.DeleteFunc(c.unclaimed, func(at time.Time) bool { return now.Sub(at) > oomWindow })
	if now.Sub(c.readAt) <= oomWindow {
		for range count - c.count {
			c.unclaimed = append(c.unclaimed, now)
		}
	}
	c.count, c.readAt = max(c.count, count), now
}

func (c *oomCounter) claimKill() bool {
	c.update()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unclaimed) == 0 {
		return false
	}
	c.unclaimed = c.unclaimed[1:]
	return true
}
