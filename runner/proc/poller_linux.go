package proc

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// epoller is an epoll set registered with Go's netpoller. Waiting occupies no thread, and events are batched while
// all cores are busy starting runs.
type epoller struct {
	fd          int
	file        *os.File
	conn        syscall.RawConn
	wakePending atomic.Bool
	events      [128]unix.EpollEvent
}

func newPoller() (poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true) // If this fails, so does setting the deadline.
	e := &epoller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	if e.conn, err = e.file.SyscallConn(); err == nil {
		err = e.file.SetReadDeadline(time.Time{})
	}
	if err != nil {
		e.file.Close()
		return nil, err
	}
	return e, nil
}

func (e *epoller) add(fd int) error {
	return unix.EpollCtl(e.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (e *epoller) remove(fd int) { _ = unix.EpollCtl(e.fd, unix.EPOLL_CTL_DEL, fd, nil) }

func (e *epoller) wait(ready []int, deadline time.Time) []int {
	runtime.Gosched() // Under heavy output wait never blocks, so yield to other goroutines.
	n := 0
	poll := func(uintptr) bool {
		n, _ = unix.EpollWait(e.fd, e.events[:], 0)
		return n != 0
	}
	// Set the deadline before the swap, so that a later wake overrides it.
	_ = e.file.SetReadDeadline(deadline)
	if e.wakePending.Swap(false) || e.conn.Read(poll) != nil {
		poll(0)
	}
	for _, event := range e.events[:max(n, 0)] {
		ready = append(ready, int(event.Fd))
	}
	return ready
}

func (e *epoller) wake() {
	e.wakePending.Store(true)
	_ = e.file.SetReadDeadline(time.Unix(1, 0))
}

func (e *epoller) reportsExits() bool { return true }

func (e *epoller) close() error { return e.file.Close() }
