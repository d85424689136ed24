package proc

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

// killTimeout is the maximum wait after KILL for a process that is blocked in the kernel or may not be signalled.
const killTimeout = 3 * time.Second

// Survivor is a process that was still alive killTimeout after KILL.
type Survivor struct {
	PID  int
	Name string
	// Denied is true if kill(2) returns EPERM. Otherwise the process is blocked in the kernel.
	Denied bool
}

// termination is the state of terminating one process tree.
type termination struct {
	tree   *processTree
	killAt time.Time // when to send KILL
	terminationProgress
}

// terminationProgress is the part of a termination that scanAndSignal updates.
type terminationProgress struct {
	termSent bool      // TERM has been sent
	killedAt time.Time // when KILL was first sent
	// hadMembers is true if a scan has found a live process.
	hadMembers bool
	// done is true if no live process remains or killTimeout has expired.
	done      bool
	survivors []Survivor
}

// Terminate sends TERM to every process of the run, and KILL after killAfter. The run then finishes when all have
// exited or killTimeout expires. Terminate does not block. With repeated calls, the earliest KILL deadline
// applies. It returns false if the run had already exited without termination.
func (p *Process) Terminate(killAfter time.Duration) bool {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	p.terminateLocked(time.Now().Add(killAfter))
	return p.termination != nil || !p.exited
}

func (p *Process) terminateLocked(killAt time.Time) {
	m := p.manager
	if p.exited || p.id.PID == 0 {
		return
	}
	if p.termination == nil {
		p.termination = &termination{tree: &p.tree}
		m.terminating[p] = struct{}{}
		if p.memory.killed {
			p.slot.SetFlag(runtable.OverMemoryLimit)
		}
		p.slot.SetFlag(runtable.Terminated)
	}
	p.termination.killAt = earliest(p.termination.killAt, killAt)
	m.terminatingChanged = true
	m.poller.wake()
}

// Terminate is a blocking Process.Terminate for a run without a Manager. If id is zero, the run is located by its
// FIFO.
func Terminate(id Identity, fifoDir string, run Run, killAfter time.Duration) (survivors []Survivor, wasAlive bool) {
	path := findFIFO(fifoDir, &run)
	if !id.isComplete() {
		id, _ = new(fifoWriterCache).findLeader(path)
	}
	if st, err := id.lookup(); err != nil || st.isZombie {
		return nil, false
	}
	tree := &processTree{run: run, leader: id, group: findGroup(listRootLinks(fifoDir), &run)}
	var st unix.Stat_t
	if unix.Stat(path, &st) == nil {
		tree.fifo = newFileID(&st)
	}
	t := &termination{tree: tree, killAt: time.Now().Add(killAfter)}
	var poller terminationPoller
	for poller.scanAndSignal(t); !t.done; poller.scanAndSignal(t) {
		time.Sleep(time.Until(poller.nextScanAt(t.killAt)))
	}
	if tree.group != "" {
		_ = tree.group.Remove() // It fails if there are survivors.
	}
	return t.survivors, true
}

// terminationPoller scans terminating trees with exponential backoff, since no event reports an empty tree.
type terminationPoller struct {
	scanner  scanner
	interval time.Duration
	scanCost time.Duration
}

func (p *terminationPoller) nextScanAt(killAt time.Time) time.Time {
	p.interval = max(min(max(2*p.interval, time.Millisecond), 100*time.Millisecond), p.scanCost)
	now := time.Now()
	if remaining := killAt.Sub(now); remaining > 0 && remaining <= p.interval {
		p.interval = 0
		return killAt
	}
	return now.Add(p.interval)
}

func (m *Manager) takeTerminatingChanged() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.terminatingChanged
	m.terminatingChanged = false
	return changed
}

// advanceTerminations scans and signals every terminating tree, and returns the time of the next scan.
func (m *Manager) advanceTerminations(poller *terminationPoller, buf []byte) time.Time {
	m.mu.Lock()
	procs := slices.Collect(maps.Keys(m.terminating))
	snapshots := make([]*termination, len(procs))
	for i, p := range procs {
		snapshots[i] = new(*p.termination) // Copy it, so that the scan needs no lock.
	}
	m.mu.Unlock()

	poller.scanAndSignal(snapshots...)
	var nextKill time.Time
	remaining := false
	for i, p := range procs {
		m.mu.Lock()
		p.termination.terminationProgress = snapshots[i].terminationProgress
		m.mu.Unlock()
		if !snapshots[i].done || !m.finishIfExited(p, true, buf) {
			remaining = true
			if time.Until(snapshots[i].killAt) > 0 {
				nextKill = earliest(nextKill, snapshots[i].killAt)
			}
		}
	}
	if !remaining {
		*poller = terminationPoller{} // The scanner's cache is valid only for consecutive scans.
		return time.Time{}
	}
	return poller.nextScanAt(nextKill)
}

// scanAndSignal sends the signals that are due and sets done for the empty trees.
func (p *terminationPoller) scanAndSignal(terminations ...*termination) {
	if len(terminations) == 0 {
		return
	}
	trees := make([]*processTree, len(terminations))
	for i, t := range terminations {
		trees[i] = t.tree
	}
	start := time.Now()
	memberships := p.scanner.scan(trees)
	// Confirm an empty tree with a second scan: one scan misses the child of a process that forks and exits during
	// it.
	if slices.ContainsFunc(memberships, func(m *membership) bool { return len(m.members) == 0 }) {
		first := memberships
		memberships = p.scanner.scan(trees)
		for i, t := range terminations {
			t.done = len(first[i].members) == 0
		}
	}
	p.scanCost = time.Since(start)
	for i, t := range terminations {
		t.sendDueSignals(memberships[i])
	}
}

// sendDueSignals requires t.done to be true if the scan before m found no member.
func (t *termination) sendDueSignals(m *membership) {
	t.done = t.done && m.complete && len(m.members) == 0
	t.hadMembers = t.hadMembers || len(m.members) > 0
	if !t.termSent {
		t.tree.signal(m, syscall.SIGTERM, syscall.SIGCONT)
		t.termSent = m.complete || len(m.members) > 0
	}
	if time.Until(t.killAt) > 0 {
		return
	}
	t.tree.signal(m, syscall.SIGKILL)
	if t.tree.group != "" && !m.groupHasNonMember {
		_ = t.tree.group.Kill() // Without cgroup.kill, only the signals above apply.
	}
	if t.killedAt.IsZero() {
		t.killedAt = time.Now()
	}
	if !t.done && m.scannedAt.Sub(t.killedAt) > killTimeout {
		t.done, t.survivors = true, nil
		for _, member := range m.members {
			t.survivors = append(t.survivors, describeSurvivor(member.pid))
		}
	}
}

// abandonSurvivors adds the survivors to exit, and stops waiting for the leader after killTimeout. The caller
// holds m.mu.
func (p *Process) abandonSurvivors(exit *Exit) {
	t := p.termination
	if !p.exited && !t.killedAt.IsZero() && time.Since(t.killedAt) > killTimeout {
		*exit, p.exited = Exit{Unknown: true}, true
		if len(t.survivors) == 0 { // /proc hides the leader.
			t.survivors = []Survivor{describeSurvivor(p.id.PID)}
		}
		if p.isChild {
			go reapWhenExited(p.id.PID)
		}
	}
	exit.Survivors = t.survivors
}

func describeSurvivor(pid int) Survivor {
	return Survivor{PID: pid, Name: readProcessName(pid), Denied: errors.Is(syscall.Kill(pid, 0), syscall.EPERM)}
}

func reapWhenExited(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// signal sends each of signals once to each member. It prefers process groups, which include children being
// forked.
func (t *processTree) signal(m *membership, signals ...syscall.Signal) {
	targets := map[int]bool{}
	if t.isUnreapedChild {
		targets[-t.leader.PID] = true
	}
	for _, member := range m.members {
		group, groupErr := unix.Getpgid(member.pid)
		session, sessionErr := unix.Getsid(member.pid)
		switch {
		case groupErr != nil || sessionErr != nil:
		case m.sessions[session] && group > 1:
			targets[-group] = true
		default:
			// It has changed its session since the scan, or its pid has been reused.
			if st, err := readStatus(member.pid); err == nil && st.startTime == member.startTime {
				targets[member.pid] = true
			}
		}
	}
	for target := range targets {
		for _, sig := range signals {
			_ = syscall.Kill(target, sig)
		}
	}
}
