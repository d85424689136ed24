package proc

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// DieWithParent makes the kernel kill this process when its parent exits, even while it is stopped.
func DieWithParent() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0) }

// childInfo is siginfo_t as waitid fills it.
type childInfo struct {
	_        [3]int32
	_        [0]uintptr // The union is aligned like a pointer.
	pid, uid int32
	status   int32
}

// peekExit returns the exit of child pid (-1 for any); the caller must call reapPeeked. exitedPID is 0 if none.
func peekExit(pid int) (exitedPID int, exit runtable.Exit, err error) {
	const codeExited, exitCodeShift = 1, 8
	idType := unix.P_PID
	if pid < 0 {
		idType, pid = unix.P_ALL, 0
	}
	var buffer struct {
		_    [0]uintptr
		info unix.Siginfo
	}
	usage := (*unix.Rusage)(unsafe.Pointer(&exit.Usage))
	if err := unix.Waitid(idType, pid, &buffer.info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, usage); err != nil {
		return 0, exit, err
	}
	child := (*childInfo)(unsafe.Pointer(&buffer))
	exit.At, exit.Status = time.Now().UnixNano(), syscall.WaitStatus(child.status)
	if buffer.info.Code == codeExited {
		exit.Status <<= exitCodeShift
	}
	return int(child.pid), exit, nil
}

func reapPeeked(pid int) { _, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) }

// The PF_ flags of /proc/PID/stat.
const (
	flagExiting    = 0x4
	flagForkNoExec = 0x40
)

func readProcessFlags(pid int) uint64 {
	const flagsField = 6
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= flagsField {
		return 0
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	return flags
}

// isExiting also returns true briefly during an exec. If /proc reports no flags, it detects only zombies.
func isExiting(pid int) bool {
	st, _ := readStatus(pid)
	return st.isZombie || readProcessFlags(pid)&flagExiting != 0
}

func hasExecuted(pid int) bool { return readProcessFlags(pid)&flagForkNoExec == 0 }

// readStartClock returns the start time of a process forked now.
func readStartClock() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Zero is a valid lower bound.
	return uint64(time.Duration(now.Nano()) / clockTick)
}

// A zombie has no descriptors or environment, and Go runs no user code between fork and exec. However, a zombie
// retains the time slice of the forking thread (sched_attr.sched_runtime, Linux 6.12 and later). A tag adds up to
// 5 µs to the default slice, which identifies the fork without affecting scheduling.

const (
	// tagCount is the number of tags, which follow a multiple of tagAlignment nanoseconds.
	tagCount     = 3900
	tagAlignment = 10_000
	// firstTag is an offset that distinguishes tags from the round default values.
	firstTag = 1001
)

var (
	tagCounter atomic.Uint64
	// tagsSupported is false if the kernel ignores the slice or a seccomp filter rejects the calls.
	tagsSupported = sync.OnceValue(func() bool {
		tag := setThreadTag()
		return tag != 0 && readTag(0) == tag
	})
)

// tagThread locks the goroutine to its thread until unlock, and sets a new tag on it. tag is 0 if unsupported.
func tagThread() (tag uint64, unlock func()) {
	runtime.LockOSThread()
	if tagsSupported() {
		tag = setThreadTag()
	}
	return tag, runtime.UnlockOSThread
}

func setThreadTag() uint64 {
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil || attr.Runtime == 0 || attr.Flags != 0 || attr.Policy != unix.SCHED_NORMAL && attr.Policy != unix.SCHED_BATCH {
		return 0
	}
	attr.Runtime += firstTag + tagCounter.Add(1)%tagCount - attr.Runtime%tagAlignment
	if unix.SchedSetAttr(0, attr, 0) != nil {
		return 0
	}
	return attr.Runtime
}

// readTag returns the tag of a process, or of this thread for pid 0. It is 0 if there is none.
func readTag(pid int) uint64 {
	attr, err := unix.SchedGetAttr(pid, 0)
	if err != nil || attr.Runtime%tagAlignment < firstTag || attr.Runtime%tagAlignment >= firstTag+tagCount {
		return 0
	}
	return attr.Runtime
}
