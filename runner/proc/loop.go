package proc

import (
	"errors"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// readSize is the default pipe capacity. Each run gets one read per iteration, so heavy output starves no
	// other run.
	readSize = 64 << 10
	// pollInterval is the interval for checking processes that have no exit notification.
	pollInterval = 200 * time.Millisecond
)

// poller waits for descriptors to become readable, with possible spurious results. Its methods are safe for
// concurrent use, except wait and close.
type poller interface {
	add(fd int) error
	remove(fd int)
	// wait appends the readable descriptors to ready. It also returns on wake, and at a non-zero deadline.
	wait(ready []int, deadline time.Time) []int
	wake()
	// reportsExits reports whether wait detects process exits on pidfds and EOF on FIFOs.
	reportsExits() bool
	close() error
}

// loop is the only goroutine that reads output, reaps and runs callbacks. That orders these operations, and lets
// Freeze stop them between two iterations.
func (m *Manager) loop() {
	defer close(m.stopped)
	var (
		buf                 = make([]byte, readSize)
		ready               []int
		terminations        terminationPoller
		pollAt, terminateAt time.Time
		lingerAt            time.Time
	)
	for !m.stop.Load() {
		ready = m.poller.wait(ready[:0], earliest(earliest(pollAt, lingerAt), terminateAt))
		for _, fd := range ready {
			m.handleReadyFD(fd, buf)
		}
		now := time.Now()
		childExited := m.childExited.Swap(false)
		if childExited || isDeadlineReached(pollAt, now) {
			pollAt = m.checkUnwatched(buf)
		}
		if m.takeTerminatingChanged() {
			terminations.interval, terminateAt = 0, now
		}
		if isDeadlineReached(terminateAt, now) {
			terminateAt = m.advanceTerminations(&terminations, buf)
		}
		if isDeadlineReached(lingerAt, now) || lingerAt.IsZero() && len(m.lingering) > 0 {
			lingerAt = m.finishLingering(false, buf)
		}
	}
	m.advanceTerminations(&terminations, buf) // Send the signals that were requested before the stop.
	m.finishAllLingering(buf)
}

// earliest returns the earlier of two deadlines. Zero means no deadline.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func isDeadlineReached(deadline, now time.Time) bool {
	return !deadline.IsZero() && !now.Before(deadline)
}

// handleReadyFD handles a descriptor that may be ready.
func (m *Manager) handleReadyFD(fd int, buf []byte) {
	m.mu.Lock()
	p := m.byFD[fd]
	m.mu.Unlock()
	switch {
	case p == nil:
	case fd == p.fifo:
		m.readOutput(p, buf)
	default:
		m.finishIfExited(p, false, buf)
	}
}

func (m *Manager) readOutput(p *Process, buf []byte) {
	size, eof := copyChunk(p.fifo, buf, p.out, p.slot)
	if size > 0 && p.exited {
		p.linger.lastOutput = time.Now()
	}
	if !eof {
		return
	}
	m.mu.Lock()
	fd := m.unwatchFD(&p.fifo)
	m.mu.Unlock()
	closeFD(&fd)
	if p.isOrphanedFIFO {
		os.Remove(p.fifoPath)
	}
	if p.exited {
		m.finish(p, p.linger.exit, buf)
	} else if p.id.PID == 0 {
		m.finishIfExited(p, true, buf)
	}
}

// checkUnwatched polls the processes that the poller does not cover, and returns the time of the next poll.
func (m *Manager) checkUnwatched(buf []byte) (next time.Time) {
	m.mu.Lock()
	procs := slices.Collect(maps.Keys(m.unwatched))
	m.mu.Unlock()
	for _, p := range procs {
		if p.fifo != noFD && (p.polled || p.isOrphanedFIFO) {
			m.readOutput(p, buf)
		}
		if !m.finishIfExited(p, false, buf) && p.polled {
			next = time.Now().Add(pollInterval)
		}
	}
	return next
}

// finishIfExited collects p's exit status if its leader has exited, and reports whether it did. For a terminated
// run it also requires treeEmpty: the unreaped leader prevents pid reuse and preserves its status across Freeze.
func (m *Manager) finishIfExited(p *Process, treeEmpty bool, buf []byte) bool {
	m.mu.Lock()
	if p.exited {
		m.mu.Unlock()
		return true
	}
	var exit Exit
	terminated := p.termination != nil
	if !terminated || treeEmpty {
		exit, p.exited = p.collectExit()
	}
	if terminated && treeEmpty {
		p.abandonSurvivors(&exit)
		if p.termination.hadMembers {
			exit.At = time.Time{} // The run ends now, not at the leader's exit, which the parent may have recorded.
		}
	}
	if p.exited || terminated && pidfdHasExited(p.pidfd) {
		pidfd := m.unwatchFD(&p.pidfd)
		defer closeFD(&pidfd)
	}
	if !p.exited {
		m.terminatingChanged = m.terminatingChanged || terminated && !treeEmpty && !p.polled
		m.mu.Unlock()
		return false
	}
	delete(m.unwatched, p)
	delete(m.terminating, p)
	p.pollStartError()
	exit.StartError = p.startError
	m.mu.Unlock()

	now := time.Now()
	if exit.At.IsZero() {
		exit.At = now
	}
	m.addMemoryResult(p, &exit)
	p.syncMemoryResult(&exit)
	if terminated || p.fifo == noFD {
		m.finish(p, exit, buf)
	} else {
		p.linger = linger{exit: exit, start: now, lastOutput: now}
		m.lingering[p] = struct{}{}
	}
	return true
}

// finish releases p's resources and calls p.done.
func (m *Manager) finish(p *Process, exit Exit, buf []byte) {
	m.mu.Lock()
	p.finished = true
	fifo := m.unwatchFD(&p.fifo)
	delete(m.procs, p)
	m.mu.Unlock()
	delete(m.lingering, p)
	if p.isOrphanedFIFO {
		return
	}
	marker := p.tree.run.DiscardMarker
	if exit.OutputTruncated {
		marker = "" // The output itself gets the mark.
	}
	m.releaseFIFO(p, fifo, buf, marker)
	m.removeGroup(p.tree.group)
	if p.done != nil {
		p.done(exit)
	}
}

// collectExit reports whether the leader has exited, and reaps it if it is a child of this process.
func (p *Process) collectExit() (Exit, bool) {
	unknown := Exit{Unknown: true}
	switch {
	case p.reapedByParent:
		return p.readSlotExit()
	case p.isChild && p.slot != nil:
		return p.collectToSlot()
	case p.isChild:
		return reap(p.id.PID)
	case p.pidfd != noFD:
		return unknown, pidfdHasExited(p.pidfd)
	case p.id.PID == 0:
		return unknown, p.fifo == noFD
	}
	st, err := p.id.lookup()
	return unknown, isProcessGone(err) || err == nil && st.isZombie
}

// reap collects the status of the child pid if it has exited. It does not block.
func reap(pid int) (Exit, bool) {
	var status syscall.WaitStatus
	var usage syscall.Rusage
	actual, err := syscall.Wait4(pid, &status, syscall.WNOHANG, &usage)
	if actual != pid {
		return Exit{Unknown: true}, errors.Is(err, syscall.ECHILD)
	}
	return newExit(status, &usage), true
}

func newExit(status syscall.WaitStatus, usage *syscall.Rusage) Exit {
	exit := Exit{Code: status.ExitStatus(), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), usage: *usage}
	if status.Signaled() {
		exit.Signal = status.Signal()
		exit.Code = 128 + int(exit.Signal)
	}
	return exit
}
