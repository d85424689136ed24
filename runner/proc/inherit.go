package proc

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// fileID identifies a file on this machine.
type fileID struct{ dev, ino uint64 }

func newFileID(st *unix.Stat_t) fileID {
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev's type depends on the system.
}

// catchIgnoredSignals installs a no-op handler for each ignored signal: exec preserves SIG_IGN but resets
// handlers.
func catchIgnoredSignals() {
	for _, sig := range listIgnoredSignals() {
		signal.Notify(make(chan os.Signal, 1), sig)
	}
}

// clearCloseOnExec keeps fd open across an exec, for the next Manager.
func clearCloseOnExec(fd int) {
	if fd != noFD {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
	}
}

// setCloseOnExecOnInherited sets FD_CLOEXEC on all inherited descriptors above 2. It returns, by path, those that
// are read ends of FIFOs in dir.
func setCloseOnExecOnInherited(dir string) map[string]int {
	fifos := map[fileID]int{}
	var st unix.Stat_t
	for _, fd := range listOpenDescriptors() {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		unix.CloseOnExec(fd)
		mode, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if mode&unix.O_ACCMODE == unix.O_RDONLY && unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO {
			fifos[newFileID(&st)] = fd
		}
	}
	inherited := map[string]int{}
	if len(fifos) == 0 {
		return inherited
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		if unix.Stat(path, &st) == nil {
			if fd, ok := fifos[newFileID(&st)]; ok {
				inherited[path] = fd
			}
		}
	}
	return inherited
}
