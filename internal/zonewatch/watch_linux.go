package zonewatch

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// watchPaths reports changes to paths and to their entries. events is nil if inotify is unavailable.
func watchPaths(paths []string) (events <-chan struct{}, stop func()) {
	descriptor, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, func() {}
	}
	file := os.NewFile(uintptr(descriptor), "inotify")
	stop = func() { _ = file.Close() }
	const mask = unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	for _, path := range paths {
		// Either a link or its target may be replaced.
		for _, flags := range []uint32{mask, mask | unix.IN_DONT_FOLLOW} {
			if _, err := unix.InotifyAddWatch(descriptor, path, flags); errors.Is(err, unix.ENOSPC) {
				stop()
				return nil, func() {}
			}
		}
	}
	changes := make(chan struct{}, 1)
	go func() {
		buffer := make([]byte, 4096)
		for {
			if _, err := file.Read(buffer); err != nil {
				return
			}
			select {
			case changes <- struct{}{}:
			default:
			}
		}
	}()
	return changes, stop
}
