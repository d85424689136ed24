package proc

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

// maxIdleHeldFIFOs limits the idle FIFOs that the parent keeps open: each counts against the user's pipe quota.
const maxIdleHeldFIFOs = 64

// Parent is the supervisor process, which inherits the runs after a crash. See Reaper.
type Parent interface {
	Table() *runtable.Table
	// HoldFIFO makes the parent keep a copy of fd, replacing any for path: a FIFO loses its data when its last
	// descriptor closes. HoldFIFO and DropFIFO do not block, and report whether the request was sent.
	HoldFIFO(path string, fd int) bool
	DropFIFO(path string) bool
}

// heldFIFOs are the FIFOs that the parent has open, by path.
type heldFIFOs struct {
	mu  sync.Mutex
	ids map[string]fileID
}

// SetParent must precede Start and Adopt.
func (m *Manager) SetParent(parent Parent) {
	m.parent, m.held.ids = parent, map[string]fileID{}
}

// Table returns the parent's table, or nil.
func (m *Manager) Table() *runtable.Table {
	if m.parent == nil {
		return nil
	}
	return m.parent.Table()
}

func (m *Manager) holdFIFO(path string) {
	var st unix.Stat_t
	if m.parent == nil || unix.Stat(path, &st) != nil {
		return
	}
	m.held.mu.Lock()
	defer m.held.mu.Unlock()
	if m.held.ids[path] == newFileID(&st) {
		return
	}
	// Use a separate open file description, so that the parent does not share the flock of isStdoutOpen.
	if fd, err := openFD(path, readFlags); err == nil {
		defer closeFD(&fd)
		if m.parent.HoldFIFO(path, fd) {
			m.held.ids[path] = newFileID(&st)
		}
	}
}

// dropFIFO undoes holdFIFO if more than keepCount FIFOs are held.
func (m *Manager) dropFIFO(path string, keepCount int) {
	m.held.mu.Lock()
	defer m.held.mu.Unlock()
	if _, held := m.held.ids[path]; held && len(m.held.ids) > keepCount && m.parent.DropFIFO(path) {
		delete(m.held.ids, path)
	}
}

// DropUnusedFIFOs releases the FIFOs that the parent held for an earlier process. Call it after all adoptions.
func (m *Manager) DropUnusedFIFOs() {
	entries, _ := os.ReadDir(m.dir)
	m.held.mu.Lock()
	defer m.held.mu.Unlock()
	for _, entry := range entries {
		path := m.dir + "/" + entry.Name()
		if _, held := m.held.ids[path]; !held && m.parent != nil && strings.HasPrefix(entry.Name(), workerPrefix) {
			m.parent.DropFIFO(path)
		}
	}
}

// beginFork records in the slot how to identify p's process after a crash that precedes SetProcess. The caller
// must fork on this goroutine and then call end.
func (m *Manager) beginFork(p *Process) (end func()) {
	table := m.Table()
	if table == nil {
		return func() {}
	}
	fork := runtable.Fork{Time: readStartClock()}
	fork.Tag, end = tagThread()
	if p.slot == nil {
		table.SetOtherForkTime(fork.Time)
		return end
	}
	m.holdFIFO(p.fifoPath)
	var st unix.Stat_t
	if unix.Fstat(p.fifo, &st) == nil {
		id := newFileID(&st)
		fork.FIFODevice, fork.FIFOInode = id.dev, id.ino
	}
	p.slot.Fork = fork
	p.slot.SetState(runtable.Forking)
	return end
}

// locateBySlot is locateLeader for a run whose slot contains its pid.
func (m *Manager) locateBySlot(p *Process) (found bool) {
	state := p.slot.State()
	if state != runtable.Running && state != runtable.Exited {
		return false
	}
	p.id = Identity{PID: p.slot.PID(), StartToken: p.slot.StartToken}
	st, err := p.id.lookup()
	// The parent records an exit before it reaps, so these two checks are race-free in this order.
	p.reapedByParent = err == nil && st.parentPID == os.Getppid() || p.slot.State() == runtable.Exited
	p.memory.killed = p.slot.HasFlag(runtable.OverMemoryLimit)
	return p.reapedByParent
}

// collectToSlot is reap for a child whose exit must survive a crash.
func (p *Process) collectToSlot() (Exit, bool) {
	pid, exit, err := peekExit(p.id.PID)
	if pid != p.id.PID {
		return Exit{Unknown: true}, err == syscall.ECHILD //nolint:errorlint // It is a bare errno.
	}
	p.slot.SetExit(exit)
	reapPeeked(pid)
	return newExit(exit.Status, &exit.Usage), true
}

// readSlotExit returns the exit that an earlier process or the parent recorded.
func (p *Process) readSlotExit() (Exit, bool) {
	if p.slot.State() != runtable.Exited {
		return Exit{Unknown: true}, p.slot.State() != runtable.Running
	}
	exit := newExit(p.slot.Exit.Status, &p.slot.Exit.Usage)
	exit.At = time.Unix(0, p.slot.Exit.At)
	return exit, true
}

// syncMemoryResult saves the memory figures of exit in the slot, or restores those that were saved first.
func (p *Process) syncMemoryResult(exit *Exit) {
	switch {
	case p.slot.HasFlag(runtable.MemoryKnown):
		saved := p.slot.Memory
		exit.PeakMemory, exit.OutOfMemory, exit.ExceededLimit = saved.PeakBytes, saved.OutOfMemory, saved.ExceededLimit
	case p.slot != nil:
		p.slot.Memory = runtable.Memory{PeakBytes: exit.PeakMemory, OutOfMemory: exit.OutOfMemory, ExceededLimit: exit.ExceededLimit}
		p.slot.SetFlag(runtable.MemoryKnown)
	}
}
