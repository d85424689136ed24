//go:build darwin || freebsd

package proc

import (
	"runtime"
	"syscall"
	"time"

	"github.com/sched/sched/runner/runtable"
)

// peekKeepsZombie is false on macOS, whose wait4 has no WNOWAIT. No process would inherit the zombie there.
const peekKeepsZombie = runtime.GOOS == "freebsd"

// peekExit returns the exit of child pid (-1 for any); the caller must call reapPeeked. exitedPID is 0 if none.
func peekExit(pid int) (exitedPID int, exit runtable.Exit, err error) {
	exitedPID, err = syscall.Wait4(pid, &exit.Status, syscall.WNOHANG|peekOption, &exit.Usage)
	exit.At = time.Now().UnixNano()
	return max(exitedPID, 0), exit, err
}

func reapPeeked(pid int) {
	if peekKeepsZombie {
		_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	}
}

func isExiting(pid int) bool {
	st, _ := readStatus(pid)
	return peekKeepsZombie && st.isZombie
}

// readStartClock returns the start time of a process forked now, minus the process table's rounding error.
func readStartClock() uint64 { return uint64(max(time.Since(readBootTime())-time.Millisecond, 0)) }

// Thread tags are not supported on these platforms.

func tagThread() (tag uint64, unlock func()) { return 0, func() {} }
func readTag(int) uint64                     { return 0 }
