//go:build darwin || freebsd

package daemon

import "golang.org/x/sys/unix"

// listDefaultLimits returns the limits whose defaults do not depend on the machine.
func listDefaultLimits() []resourceLimit {
	const unlimited = unix.RLIM_INFINITY
	return []resourceLimit{
		{unix.RLIMIT_CPU, "CPU seconds (ulimit -t)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_FSIZE, "the bytes of a file (ulimit -f)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_AS, "the bytes of virtual memory (ulimit -v)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_NOFILE, "open files (ulimit -n)", 1024, 10240, 1024},
	}
}

func resetScheduling() {}

func listInheritedScheduling() []string { return nil }

func getNiceness() int {
	nice, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return 0
	}
	return nice
}
