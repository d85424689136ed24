package daemon

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/home"
)

// watchHome calls onChange after each mount or unmount, and when the lock file is deleted or moved, until stop is
// called. It uses no timer, so it does not wake an idle runner.
func watchHome(dir home.Dir, onChange func()) (stop func()) {
	stopReader, stopWriter, err := os.Pipe()
	if err != nil {
		return func() {} // The runner still checks its home before each fire.
	}
	// poll ignores the descriptor -1 that a failure leaves.
	mounts, _ := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	inotify, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	_, _ = unix.InotifyAddWatch(inotify, dir.LockFile(), unix.IN_ATTRIB|unix.IN_MOVE_SELF)
	_, _ = unix.InotifyAddWatch(inotify, string(dir), unix.IN_MOVE_SELF)
	go func() {
		defer stopReader.Close()
		defer unix.Close(mounts)
		defer unix.Close(inotify)
		fds := []unix.PollFd{
			{Fd: int32(stopReader.Fd()), Events: unix.POLLIN},
			{Fd: int32(mounts), Events: unix.POLLPRI},
			{Fd: int32(inotify), Events: unix.POLLIN},
		}
		events := make([]byte, 4096)
		for {
			onChange()
			if _, err := unix.Poll(fds, -1); err != nil && !errors.Is(err, unix.EINTR) || fds[0].Revents != 0 {
				return
			}
			_, _ = unix.Read(inotify, events) // The event type is irrelevant.
		}
	}()
	return func() { stopWriter.Close() }
}
