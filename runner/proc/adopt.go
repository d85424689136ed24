package proc

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Adopt resumes monitoring a run after a crash or an exec. If id is zero, the run is located by its FIFO. The exit
// is Unknown unless the run is a child of this process or of its Parent.
//
// If the run no longer exists, Adopt copies the FIFO's remaining data to out and returns false without calling
// done.
func (m *Manager) Adopt(id Identity, run Run, out io.Writer, done func(Exit)) (*Process, bool) {
	return m.adopt(id, run, out, done, time.Time{})
}

// AdoptAndTerminate is an atomic Adopt and Terminate. With separate calls, a leader that has already exited would
// finish the run and leave the other processes of its session alive.
func (m *Manager) AdoptAndTerminate(id Identity, run Run, out io.Writer, done func(Exit), killAfter time.Duration) (*Process, bool) {
	return m.adopt(id, run, out, done, time.Now().Add(killAfter))
}

func (m *Manager) adopt(id Identity, run Run, out io.Writer, done func(Exit), killAt time.Time) (*Process, bool) {
	m.startMu.RLock()
	defer m.startMu.RUnlock()
	if m.frozen {
		return nil, false
	}
	p := m.newProcess(&run, findFIFO(m.dir, &run), out, done)
	p.id, p.tree.group = id, findGroup(m.rootLinks, &run)
	p.fifo, _ = m.reopenFIFO(p.fifoPath) // A run can be monitored without its FIFO.
	m.holdFIFO(p.fifoPath)
	buf := make([]byte, 4096)
	if m.locateBySlot(p) || m.locateLeader(p, buf) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watchLocked(p)
		if !killAt.IsZero() {
			p.terminateLocked(killAt)
		}
		return p, true
	}
	closeFD(&p.pidfd)
	m.releaseFIFO(p, p.fifo, buf, run.DiscardMarker)
	return nil, false
}

// locateLeader finds p's leader, and reports whether there is a process to wait for.
func (m *Manager) locateLeader(p *Process, buf []byte) bool {
	if !p.id.isComplete() {
		if p.fifo == noFD || copyAvailable(p.fifo, buf, p.out, p.slot) {
			return false
		}
		var seen bool
		if p.id, seen = m.fifoWriters.findLeader(p.fifoPath); !p.id.isComplete() {
			// If no writer is visible, monitor the FIFO only. A visible writer without a leader is an orphan of
			// the run.
			return !seen
		}
	}
	// Open the pidfd before the identity check, so that both refer to the same process.
	p.pidfd, _ = openPidfd(p.id.PID)
	st, err := p.id.lookup()
	if err != nil {
		return !isProcessGone(err)
	}
	p.isChild = st.parentPID == os.Getpid()
	return p.isChild || !st.isZombie
}

// fifoWriterCache maps FIFOs to session leaders, so that the adoptions after a crash share one process scan.
type fifoWriterCache struct {
	mu        sync.Mutex
	leaders   map[fileID]Identity
	scannedAt time.Time
}

// findLeader returns the leader of the session that writes to the FIFO at path, or zero if that leader has exited.
// seen reports whether any writer was found.
func (c *fifoWriterCache) findLeader(path string) (id Identity, seen bool) {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return Identity{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if id, seen = c.leaders[newFileID(&st)]; seen && time.Since(c.scannedAt) < time.Second {
		return id, true
	}
	c.leaders, c.scannedAt = mapLeadersByFIFO(), time.Now()
	id, seen = c.leaders[newFileID(&st)]
	return id, seen
}

// mapLeadersByFIFO maps each worker FIFO to the session leader of its oldest writer. A newer writer may have
// called setsid.
func mapLeadersByFIFO() map[fileID]Identity {
	leaders, oldest := map[fileID]Identity{}, map[fileID]uint64{}
	own, _ := unix.Getsid(0)
	pids, _ := listProcesses()
	for _, pid := range pids {
		session, err := unix.Getsid(pid)
		if err != nil || session == own || session <= 1 {
			continue
		}
		for _, fifo := range listWrittenFIFOs(pid) {
			st, err := readStatus(pid)
			if started, ok := oldest[fifo]; err != nil || ok && started <= st.startTime {
				continue
			}
			oldest[fifo], leaders[fifo] = st.startTime, Identity{}
			if id := readIdentity(session, noFD); id.isComplete() {
				leaders[fifo] = id
			}
		}
	}
	return leaders
}
