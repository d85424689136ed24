package proc

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const peekOption = unix.WNOWAIT

// The commands of procctl(2).
const (
	procReapAcquire  = 2
	procPDeathSigCtl = 11
)

// controlProcess calls procctl(P_PID, getpid(), ...) with the argument layout of the 64-bit systems.
func controlProcess(command uintptr, data unsafe.Pointer) error {
	const idTypePID = 0
	if _, _, errno := unix.Syscall6(unix.SYS_PROCCTL, idTypePID, uintptr(os.Getpid()), command, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func becomeSubreaper() error {
	// EBUSY means that this process was a reaper before its exec.
	if err := controlProcess(procReapAcquire, nil); !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

// DieWithParent makes the kernel kill this process when its parent exits, even while it is stopped.
func DieWithParent() {
	signal := int32(syscall.SIGKILL)
	_ = controlProcess(procPDeathSigCtl, unsafe.Pointer(&signal))
}

// hasExecuted approximates exec by setsid, which a run calls immediately before it.
func hasExecuted(pid int) bool {
	session, _ := unix.Getsid(pid)
	own, _ := unix.Getsid(0)
	return session != own
}
