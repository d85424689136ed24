package supervisor

import (
	"os"
	"runtime"
	"strconv"
)

const ownExecutableLink = "/proc/self/exe"

// findOwnExecutable returns a path of the running program. On Linux a crash
// therefore never starts a binary that has replaced it without a restart.
func findOwnExecutable() (string, error) {
	path, err := os.Executable()
	running, linkErr := os.Stat(ownExecutableLink)
	if runtime.GOOS != "linux" || linkErr != nil {
		return path, err
	}
	if named, err := os.Stat(path); err == nil && os.SameFile(named, running) {
		return path, nil
	}
	return ownExecutableLink, nil
}

// restoreProcessName replaces the name "exe", which ownExecutableLink gives a process, with that of its parent.
func restoreProcessName() {
	if name, _ := os.ReadFile("/proc/self/comm"); string(name) != "exe\n" {
		return
	}
	if name, err := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/comm"); err == nil {
		_ = os.WriteFile("/proc/self/comm", name[:len(name)-1], 0) // The name is only for ps.
	}
}
