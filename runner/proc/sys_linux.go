package proc

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// openPidfd returns a pidfd for pid, or noFD and no error if pidfds are unsupported.
func openPidfd(pid int) (int, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case err == nil:
		return fd, nil
	case errors.Is(err, unix.ESRCH):
		return noFD, errNoProcess
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return noFD, err
	}
	return noFD, nil
}

// pidfdHasUniqueInode caches that each process's pidfd has a unique inode number (Linux 6.9 and later).
var pidfdHasUniqueInode atomic.Bool

// readPidfdInode returns a number that is unique to the process within this boot. It is cheaper to read than the
// start time, which is not unique.
func readPidfdInode(pidfd int) (uint64, bool) {
	if pidfd == noFD {
		return 0, false
	}
	if !pidfdHasUniqueInode.Load() {
		var fs unix.Statfs_t
		if unix.Fstatfs(pidfd, &fs) != nil || fs.Type != unix.PID_FS_MAGIC {
			return 0, false
		}
		pidfdHasUniqueInode.Store(true)
	}
	var st unix.Stat_t
	err := unix.Fstat(pidfd, &st)
	return st.Ino | 1<<63, err == nil // The top bit prevents a collision with a start time.
}

func pidfdHasExited(pidfd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return n > 0
}

func listOpenDescriptors() []int {
	fds, _ := listNumericEntries("/proc/self/fd")
	return fds
}

// growDescriptorTable enlarges the table in the background. The kernel doubles it on demand, and in a
// multithreaded process each doubling takes milliseconds, which would delay the first burst of starts.
var growDescriptorTable = sync.OnceFunc(func() {
	go func() {
		var limit unix.Rlimit
		if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
			if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, int(min(limit.Cur, 4096))-1); err == nil {
				closeFD(&fd)
			}
		}
	}()
})

// listIgnoredSignals reads /proc, because signal.Ignored does not report all inherited dispositions.
func listIgnoredSignals() (signals []syscall.Signal) {
	data, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(data), "SigIgn:\t")
	hex, _, _ := strings.Cut(rest, "\n")
	mask, _ := strconv.ParseUint(hex, 16, 64)
	for bit := range 64 {
		if mask&(1<<bit) != 0 {
			signals = append(signals, syscall.Signal(bit+1))
		}
	}
	return signals
}

func hasBlockedSignals() bool {
	var mask unix.Sigset_t
	return unix.PthreadSigmask(unix.SIG_BLOCK, nil, &mask) == nil && mask != unix.Sigset_t{}
}

// unmaskThread unblocks all signals on the thread that is about to fork.
func unmaskThread() (restore func()) {
	runtime.LockOSThread()
	var old unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, &old)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
		runtime.UnlockOSThread()
	}
}
