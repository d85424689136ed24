package home

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// LockTimeout limits the wait for a lock or database that another process holds.
const LockTimeout = 15 * time.Second

// ErrAlreadyRunning means that another process holds RunnerLock.
var ErrAlreadyRunning = errors.New("a runner is already running")

// Lock acquires RunnerLock until the returned file is closed. It is an fcntl lock, which survives an exec, is not
// inherited by children, and can be queried without being acquired.
func (d Dir) Lock() (*os.File, error) {
	file, err := os.OpenFile(d.LockFile(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = SetLock(file, RunnerLock, unix.F_WRLCK); err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		pid, _ := d.Runner()
		if scheduler, held := d.LockHolder(SchedulerLock); held && scheduler != pid {
			return nil, fmt.Errorf("%w for %s (pid %d, supervisor pid %d); see: sched status", ErrAlreadyRunning, d, scheduler, pid)
		}
		return nil, fmt.Errorf("%w for %s (pid %d); see: sched status", ErrAlreadyRunning, d, pid)
	}
	return nil, fmt.Errorf("cannot lock %s: %w", d.LockFile(), err)
}

// LockOffset is the offset of one lock's byte in the lock file.
type LockOffset int64

const (
	// RunnerLock is held by the supervisor, and SchedulerLock by the scheduling process.
	RunnerLock LockOffset = iota
	SchedulerLock
	// BackoffLock is held by the supervisor during a backoff.
	BackoffLock
	// unusedLock is held only by a release that locks the whole file.
	unusedLock
)

// SetLock sets the lock at offset in file to lockType, without blocking.
func SetLock(file *os.File, offset LockOffset, lockType int16) error {
	return unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: lockType, Start: int64(offset), Len: 1})
}

// Runner reports whether a runner holds the lock, and its supervisor's PID if that is visible to this process. The
// runner's own processes must not call it: closing the file would release their locks.
func (d Dir) Runner() (pid int, running bool) { return d.LockHolder(RunnerLock) }

// LockHolder returns the PID that holds the lock at offset. The restriction of Runner applies.
func (d Dir) LockHolder(offset LockOffset) (pid int, held bool) {
	file, err := os.Open(d.LockFile())
	if err != nil {
		return 0, false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: int64(offset), Len: 1}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0, false
	}
	return int(lock.Pid), true
}

// BackoffHolder returns the PID of a supervisor that is backing off. The restriction of Runner applies.
func (d Dir) BackoffHolder() (pid int, held bool) {
	pid, held = d.LockHolder(BackoffLock)
	_, wholeFile := d.LockHolder(unusedLock) // A release without a supervisor locks the whole file.
	return pid, held && !wholeFile
}
