package proc

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/cgroup"
	"github.com/sched/sched/runner/runtable"
)

// Manager starts processes and monitors them until they exit. Its methods are safe for concurrent use.
type Manager struct {
	dir           string
	uid           int
	nullFD        int  // /dev/null
	hasSignalMask bool // this process blocks signals, and runs must not inherit the mask
	poller        poller
	fifoWriters   fifoWriterCache
	cgroups       cgroupState
	sampler       sampler
	drain         drainClient
	parent        Parent // nil if there is none
	held          heldFIFOs
	// rootLinks are symlinks to the cgroup roots of earlier runners.
	rootLinks []cgroup.Group
	// lingering are the runs whose leader has exited but whose output has not ended. Only the loop uses it.
	lingering map[*Process]struct{}

	// startMu is held for reading while a process may exist that is not yet in procs.
	startMu sync.RWMutex
	frozen  bool
	closed  bool

	stop        atomic.Bool
	stopped     chan struct{} // closed when the loop has returned
	childExited atomic.Bool
	sigchld     chan os.Signal
	sigchldOnce sync.Once

	mu                 sync.Mutex
	procs              map[*Process]struct{}
	byFD               map[int]*Process
	unwatched          map[*Process]struct{} // processes whose exit the poller does not report
	terminating        map[*Process]struct{}
	terminatingChanged bool            // since the last scan
	inheritedFIFOs     map[string]int  // read ends from a frozen Manager, by path
	fifoInUse          map[string]bool // by path
}

// Process is a run that a Manager monitors.
type Process struct {
	manager        *Manager
	id             Identity // zero if the run is monitored only by its FIFO
	isChild        bool
	isOrphanedFIFO bool // not a run: a detached FIFO to drain
	fifoPath       string
	out            io.Writer
	done           func(Exit)
	tree           processTree
	slot           *runtable.Slot // may be nil
	// reapedByParent is true if the Parent writes the exit to the slot and then sends SIGCHLD.
	reapedByParent bool

	// After watch, only the loop changes these fields, with manager.mu held.
	fifo, pidfd int
	polled      bool // neither the poller nor SIGCHLD covers it
	exited      bool // the leader has exited or survived killTimeout
	finished    bool
	linger      linger

	// These fields are guarded by manager.mu.
	termination    *termination
	memory         memoryState
	startErrorPipe *os.File // from the exec helper, until it has executed the command
	startError     string
}

// Identity returns the leader's identity, or zero for an adopted run whose leader was not found.
func (p *Process) Identity() Identity { return p.id }

// NewManager returns a Manager that keeps its FIFOs in fifoDir, which it creates if necessary.
//
// So that runs inherit neither, it sets FD_CLOEXEC on open descriptors and installs handlers for ignored signals.
// Do not call signal.Ignore afterwards.
func NewManager(fifoDir string) (*Manager, error) {
	return newManager(fifoDir, newPoller)
}

func newManager(fifoDir string, newPoller func() (poller, error)) (*Manager, error) {
	if err := os.MkdirAll(fifoDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the directory for output FIFOs: %w", err)
	}
	dir, err := filepath.Abs(fifoDir)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		dir:           dir,
		uid:           os.Geteuid(),
		hasSignalMask: hasBlockedSignals(),
		stopped:       make(chan struct{}),
		sigchld:       make(chan os.Signal, 1),
		procs:         map[*Process]struct{}{},
		byFD:          map[int]*Process{},
		unwatched:     map[*Process]struct{}{},
		terminating:   map[*Process]struct{}{},
		lingering:     map[*Process]struct{}{},
		fifoInUse:     map[string]bool{},
		rootLinks:     listRootLinks(dir),
	}
	if m.nullFD, err = openFD(os.DevNull, unix.O_RDONLY); err != nil {
		return nil, fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	if m.poller, err = newPoller(); err != nil {
		closeFD(&m.nullFD)
		return nil, fmt.Errorf("create the process poller: %w", err)
	}
	BootID() // Read it now rather than during the first start.
	catchIgnoredSignals()
	m.inheritedFIFOs = setCloseOnExecOnInherited(dir)
	m.recoverOrphanedFIFOs()
	reserveThreads()
	growDescriptorTable()
	go m.loop()
	return m, nil
}

// watch registers p with the loop.
func (m *Manager) watch(p *Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchLocked(p)
}

func (m *Manager) watchLocked(p *Process) {
	m.procs[p] = struct{}{}
	p.initTree()
	m.scheduleFirstSample(p)
	if !m.poller.reportsExits() {
		closeFD(&p.pidfd)
	}
	for _, fd := range [...]int{p.fifo, p.pidfd} {
		if fd != noFD {
			m.byFD[fd] = p
			p.polled = m.poller.add(fd) != nil || p.polled
		}
	}
	if p.pidfd == noFD && (p.id.PID != 0 || !m.poller.reportsExits()) {
		p.polled = p.polled || !p.isChild && !p.isOrphanedFIFO && !p.reapedByParent
	} else if !p.polled {
		return
	}
	m.unwatched[p] = struct{}{}
	m.subscribeToSIGCHLD()
	m.notifyChildExit() // The child may have exited before signal.Notify.
}

// unwatchFD stops watching one of a process's descriptors and returns it. The caller holds m.mu.
func (m *Manager) unwatchFD(field *int) int {
	fd := *field
	if fd != noFD {
		// Closing is not enough: a child being forked holds a copy.
		m.poller.remove(fd)
		delete(m.byFD, fd)
		*field = noFD
	}
	return fd
}

func (m *Manager) subscribeToSIGCHLD() {
	m.sigchldOnce.Do(func() {
		signal.Notify(m.sigchld, syscall.SIGCHLD)
		go func() {
			for {
				select {
				case <-m.sigchld:
					m.notifyChildExit()
				case <-m.stopped:
					signal.Stop(m.sigchld)
					return
				}
			}
		}()
	})
}

func (m *Manager) notifyChildExit() {
	if !m.childExited.Swap(true) {
		m.poller.wake()
	}
}

// Freeze permanently stops reading and reaping, before an exec or exit. After it returns, no callback or Write
// runs, and all undelivered exit statuses and output remain available to Adopt.
//
// The FIFOs' read ends stay open across exec for the next Manager, because closing the last descriptor of a FIFO
// discards its data.
func (m *Manager) Freeze() {
	m.stopLoop()
	m.mu.Lock()
	defer m.mu.Unlock()
	for p := range m.procs {
		if !p.isOrphanedFIFO {
			clearCloseOnExec(m.unwatchFD(&p.fifo))
		}
	}
	for _, fd := range m.inheritedFIFOs {
		clearCloseOnExec(fd)
	}
	clear(m.inheritedFIFOs)
}

func (m *Manager) stopLoop() {
	m.startMu.Lock()
	m.frozen = true
	m.startMu.Unlock()
	if !m.stop.Swap(true) {
		m.poller.wake()
	}
	<-m.stopped
	m.drain.pending.Wait()
}

// Close stops the Manager and closes its descriptors. Live runs continue. Before an exec, call Freeze instead.
func (m *Manager) Close() error {
	m.stopLoop()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	for p := range m.procs {
		if p.isOrphanedFIFO && p.fifo != noFD {
			_ = m.drain.send(p.fifo, drainRequest{Path: p.fifoPath}) // On error, the next Manager finds it by name.
		}
		closeFD(&p.fifo)
		closeFD(&p.pidfd)
	}
	for _, fd := range m.inheritedFIFOs {
		closeFD(&fd)
	}
	clear(m.inheritedFIFOs)
	closeFD(&m.nullFD)
	m.drain.disconnect()
	if root, _, err := m.getRoot(false); err == nil {
		root.Close()
	}
	return m.poller.close()
}
