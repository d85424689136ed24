//go:build darwin || freebsd

package proc

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// readEnvironment returns a process's initial variables, separated by NUL. On macOS its arguments precede them.
func readEnvironment(pid int) string {
	name := "kern.proc.env"
	if runtime.GOOS == "darwin" {
		name = "kern.procargs2"
	}
	data, _ := unix.SysctlRaw(name, pid)
	return string(data)
}

func readProcessName(pid int) string {
	output, _ := exec.Command("/bin/ps", "-o", "comm=", "-p", strconv.Itoa(pid)).Output()
	if name := strings.TrimSpace(string(output)); name != "" {
		return filepath.Base(name)
	}
	return ""
}

func setProcessName(string) {}

// readMemory returns the resident memory of every process, by pid. It runs ps, because the macOS API requires cgo.
func readMemory([]*membership) map[int]processMemory {
	output, _ := exec.Command("/bin/ps", "-ax", "-o", "pid=", "-o", "rss=", "-o", "vsz=").Output()
	usage := map[int]processMemory{}
	for line := range strings.Lines(string(output)) {
		var pid int
		var resident, virtual int64
		if _, err := fmt.Sscan(line, &pid, &resident, &virtual); err == nil {
			usage[pid] = processMemory{anonymous: resident << 10, virtual: virtual << 10}
		}
	}
	return usage
}

func readProportionalMemory(_ int, fallback int64) int64 { return fallback }

func readPeakFromUsage(usage *syscall.Rusage) (peak int64, exact bool) {
	peak = int64(usage.Maxrss) //nolint:unconvert // The type depends on the architecture.
	if runtime.GOOS == "darwin" {
		return peak, true
	}
	return peak << 10, false
}

func readOOMKillCount() int64 { return 0 }

func setIOPriority(int, int) error { return errors.New("I/O classes exist only on Linux") }

func forkExecInGroup(string, []string, syscall.ProcAttr, int) (int, error) {
	return 0, errors.ErrUnsupported
}

// MinNice returns the lowest niceness that this process may give a run.
func MinNice() int {
	if unix.Geteuid() == 0 {
		return minNice
	}
	nice, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	return nice
}
