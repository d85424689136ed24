package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// A filter such as `exec > >(tee log)` still has output to write when the leader exits. As with SO_LINGER, a run
// whose FIFO has writers therefore lingers until they close it or a timeout expires.

const (
	// lingerIdleTimeout is the maximum wait without output. `sleep 300 &` takes this long.
	lingerIdleTimeout = 700 * time.Millisecond
	// lingerTimeout is the maximum total wait, for a daemon that keeps writing.
	lingerTimeout = 2 * time.Second
	// lingerCheckInterval is how often to check whether any process still has the run's stdout.
	lingerCheckInterval = 25 * time.Millisecond
	// stopLingerTimeout is how long lingering runs may delay a restart.
	stopLingerTimeout = 100 * time.Millisecond
)

// linger is the state of a run between its leader's exit and the end of its output. Only the loop uses it.
type linger struct {
	exit              Exit
	start, lastOutput time.Time
}

// markStdout takes a shared lock on a run's stdout. The lock lasts while any process has a copy of that descriptor.
func markStdout(fd int) { _ = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) }

// isStdoutOpen reports whether any process has the run's stdout open, as opposed to only keepFD. It returns true
// if the FIFO cannot be locked.
func isStdoutOpen(fifo int) bool {
	if unix.Flock(fifo, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return true
	}
	_ = unix.Flock(fifo, unix.LOCK_UN)
	return false
}

// finishAllLingering finishes every lingering run, whose exit status would otherwise be lost.
func (m *Manager) finishAllLingering(buf []byte) {
	for deadline := time.Now().Add(stopLingerTimeout); len(m.lingering) > 0; time.Sleep(time.Millisecond) {
		m.finishLingering(time.Now().After(deadline), buf)
	}
}

// finishLingering finishes the lingering runs that are due, or all of them, and returns when to check again.
func (m *Manager) finishLingering(all bool, buf []byte) (next time.Time) {
	for p := range m.lingering {
		if p.fifo != noFD {
			m.readOutput(p, buf) // The loop itself may have been delayed.
		}
		if p.finished {
			continue
		}
		now := time.Now()
		silence := now.Sub(p.linger.lastOutput)
		switch {
		case silence >= lingerIdleTimeout, silence >= lingerCheckInterval && !isStdoutOpen(p.fifo):
			m.finish(p, p.linger.exit, buf)
		case all, now.Sub(p.linger.start) >= lingerTimeout:
			p.linger.exit.OutputTruncated = p.linger.lastOutput != p.linger.start
			m.finish(p, p.linger.exit, buf)
		default:
			next = now.Add(lingerCheckInterval)
		}
	}
	return next
}
