package proc

import (
	"os"
	"runtime"
)

// The names under which this program runs as a helper, in argv[0].
const (
	execHelperName  = "sched-exec"
	drainHelperName = "sched-drain"
)

// init dispatches the helpers, so that they work in every program that imports
// this package. It runs on the main thread, whose attributes an exec keeps.
func init() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case execHelperName:
		os.Exit(runExecHelper())
	case drainHelperName:
		os.Exit(runDrainHelper())
	}
}

// findOwnExecutable returns a path of the running program. On Linux it stays valid after an upgrade.
func findOwnExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
