package proc

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// selectLimit is FD_SETSIZE: select(2) takes only descriptors below it.
	selectLimit = 1024
	// overflowInterval is how often the descriptors from selectLimit on are reported as ready.
	overflowInterval = 10 * time.Millisecond
)

// portablePoller waits with select(2). On macOS, poll(2) and kqueue miss a write to a FIFO that exceeds its 8 KiB
// buffer. Exits are detected by SIGCHLD.
type portablePoller struct {
	wakeReader, wakeWriter *os.File // a self-pipe that interrupts wait
	watched                []int

	mu          sync.Mutex
	fds         map[int]struct{}
	wakePending bool
}

func newPortablePoller() (poller, error) {
	wakeReader, wakeWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &portablePoller{wakeReader: wakeReader, wakeWriter: wakeWriter, fds: map[int]struct{}{}}, nil
}

func (p *portablePoller) add(fd int) error {
	p.mu.Lock()
	p.fds[fd] = struct{}{}
	p.mu.Unlock()
	p.wake()
	return nil
}

func (p *portablePoller) remove(fd int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.fds, fd)
}

func (p *portablePoller) wait(ready []int, deadline time.Time) []int {
	p.mu.Lock()
	p.watched = append(p.watched[:0], int(p.wakeReader.Fd()))
	for fd := range p.fds {
		p.watched = append(p.watched, fd)
	}
	p.mu.Unlock()

	var readable unix.FdSet
	highest, hasOverflow := -1, false
	for _, fd := range p.watched {
		if fd >= selectLimit {
			hasOverflow = true
			continue
		}
		readable.Set(fd)
		highest = max(highest, fd)
	}
	if hasOverflow {
		deadline = earliest(deadline, time.Now().Add(overflowInterval))
	}
	var timeout *unix.Timeval
	if !deadline.IsZero() {
		// macOS rejects a timeout of more than 10^8 seconds.
		timeout = new(unix.NsecToTimeval(min(max(0, time.Until(deadline)), time.Hour).Nanoseconds()))
	}
	if _, err := unix.Select(highest+1, &readable, nil, nil, timeout); err != nil {
		return ready
	}
	p.clearWake()
	for _, fd := range p.watched[1:] {
		if fd >= selectLimit || readable.IsSet(fd) {
			ready = append(ready, fd)
		}
	}
	return ready
}

func (p *portablePoller) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.wakePending {
		p.wakePending = true
		_, _ = p.wakeWriter.Write([]byte{0})
	}
}

func (p *portablePoller) clearWake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wakePending {
		p.wakePending = false
		_, _ = p.wakeReader.Read(make([]byte, 1))
	}
}

func (p *portablePoller) reportsExits() bool { return false }

func (p *portablePoller) close() error {
	return errors.Join(p.wakeReader.Close(), p.wakeWriter.Close())
}
