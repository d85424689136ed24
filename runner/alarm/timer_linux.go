package alarm

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSpin = 300 * time.Microsecond
	// maxSlew is 0 because Linux slews the monotonic clock along with the wall clock.
	maxSlew = 0
	// maxTimerRange keeps the expiry time within the range of the kernel's clock.
	maxTimerRange = 365 * 24 * time.Hour
)

type settimeFunc = func(fd, flags int, newValue, oldValue *unix.ItimerSpec) error

// timerfd is an absolute timer on the wall clock, which the kernel cancels
// when that clock is set or the machine resumes. After any error, such as
// gVisor's EINVAL for TFD_TIMER_CANCEL_ON_SET, the portable timer replaces it.
type timerfd struct {
	file    *os.File
	conn    syscall.RawConn
	settime settimeFunc

	fallback  *cappedTimer
	hasFailed atomic.Bool
}

func newTimer() timer { return newTimerfd(unix.TimerfdSettime) }

func newTimerfd(settime settimeFunc) timer {
	fallback := newPortableTimer()
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fallback
	}
	t := &timerfd{file: os.NewFile(uintptr(fd), "timerfd"), settime: settime, fallback: fallback}
	if t.conn, err = t.file.SyscallConn(); err != nil {
		t.file.Close()
		return fallback
	}
	return t
}

func (t *timerfd) arm(at time.Time) (stepped bool) {
	if t.hasFailed.Load() {
		return t.fallback.arm(at)
	}
	expiry := at
	if limit := wallClock().Add(maxTimerRange); at.IsZero() || at.After(limit) {
		expiry = limit
	}
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(expiry.UnixNano())}
	var err error
	_ = t.conn.Control(func(fd uintptr) { // Control fails only after close.
		err = t.settime(int(fd), unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &spec, nil)
	})
	if err == nil || errors.Is(err, unix.ECANCELED) { // The timer is armed despite ECANCELED.
		return err != nil
	}
	t.hasFailed.Store(true)
	t.file.Close() // This unblocks wait.
	return t.fallback.arm(at)
}

func (t *timerfd) wait() (stepped, open bool) {
	if t.hasFailed.Load() {
		return t.fallback.wait()
	}
	var readErr error
	pollErr := t.conn.Read(func(fd uintptr) bool {
		var expirations [8]byte
		_, readErr = unix.Read(int(fd), expirations[:])
		return !errors.Is(readErr, unix.EAGAIN)
	})
	stepped = errors.Is(readErr, unix.ECANCELED)
	if pollErr != nil || readErr != nil && !stepped {
		// The caller arms again and waits on the fallback, which also reports a close.
		t.hasFailed.Store(true)
	}
	return stepped, true
}

func (t *timerfd) close() error {
	_ = t.fallback.close() // It cannot fail.
	if err := t.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}
