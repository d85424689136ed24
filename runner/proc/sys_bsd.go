//go:build darwin || freebsd

package proc

import (
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxScannedFD limits the search for inherited descriptors, which these platforms cannot list.
const maxScannedFD = 8192

func newPoller() (poller, error) { return newPortablePoller() }

// These platforms have no pidfds.

func openPidfd(int) (int, error)        { return noFD, nil }
func readPidfdInode(int) (uint64, bool) { return 0, false }
func pidfdHasExited(int) bool           { return false }

// listWrittenFIFOs is unsupported, so a run without a stored pid is monitored only by its FIFO.
func listWrittenFIFOs(int) []fileID { return nil }

func growDescriptorTable() {}

// Accessing the signal mask requires cgo.

func hasBlockedSignals() bool        { return false }
func unmaskThread() (restore func()) { return func() {} }

func listOpenDescriptors() []int {
	fds := make([]int, maxScannedFD)
	for i := range fds {
		fds[i] = i
	}
	return fds
}

func listIgnoredSignals() (signals []syscall.Signal) {
	for sig := syscall.SIGHUP; sig <= syscall.SIGUSR2; sig++ {
		if signal.Ignored(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

func readBootTime() time.Time {
	boot, err := unix.SysctlTimeval("kern.boottime")
	if err != nil {
		return time.Time{}
	}
	return time.Unix(boot.Unix())
}
