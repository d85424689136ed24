package proc

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// readProcFile returns /proc/pid/name, or "" if the process has exited or access is denied.
func readProcFile(pid int, name string) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(data)
}

// readEnvironment returns a process's initial variables, separated by NUL.
func readEnvironment(pid int) string { return readProcFile(pid, "environ") }

func readProcessName(pid int) string { return strings.TrimSpace(readProcFile(pid, "comm")) }

func setProcessName(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// parseField returns the number on the line that starts with name, or 0.
func parseField(text, name string) int64 {
	_, rest, _ := strings.Cut(text, "\n"+name)
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
	return value
}

// readMemory returns the memory of every member, by pid.
func readMemory(memberships []*membership) map[int]processMemory {
	usage := map[int]processMemory{}
	for _, m := range memberships {
		for _, member := range m.members {
			text := readProcFile(member.pid, "status")
			file := parseField(text, "RssFile:")
			usage[member.pid] = processMemory{
				anonymous: (parseField(text, "VmRSS:") - file + parseField(text, "VmSwap:")) << 10,
				file:      file << 10,
				virtual:   parseField(text, "VmSize:") << 10,
				peak:      parseField(text, "VmHWM:") << 10,
			}
		}
	}
	return usage
}

// readProportionalMemory is processMemory.anonymous with each page divided among the processes that share it.
func readProportionalMemory(pid int, fallback int64) int64 {
	text := readProcFile(pid, "smaps_rollup")
	proportional := parseField(text, "Pss:") - parseField(text, "Pss_File:") + parseField(text, "SwapPss:")
	return min(cmp.Or(proportional<<10, fallback), fallback)
}

// readPeakFromUsage returns the peak of the largest process in usage. ru_maxrss includes the peak of the forking
// process (the runner), so a value up to that is inexact and is capped by countTouchedBytes.
func readPeakFromUsage(usage *syscall.Rusage) (peak int64, exact bool) {
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	peak = int64(usage.Maxrss) << 10 //nolint:unconvert // The type depends on the architecture.
	// The margin covers the kernel's inexact counters.
	if usage.Maxrss > own.Maxrss+own.Maxrss/8 {
		return peak, true
	}
	return min(peak, cmp.Or(countTouchedBytes(usage), peak)), false
}

func readOOMKillCount() int64 {
	data, _ := os.ReadFile("/proc/vmstat")
	return parseField(string(data), "oom_kill ")
}

func setIOPriority(class, level int) error {
	const whoProcess, classShift = 1, 13
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, whoProcess, 0, uintptr(class<<classShift|level)); errno != 0 {
		return errno
	}
	return nil
}

// forkExecInGroup starts the process inside the cgroup that groupFD refers to.
func forkExecInGroup(file string, args []string, attr syscall.ProcAttr, groupFD int) (int, error) {
	sys := *attr.Sys
	sys.UseCgroupFD, sys.CgroupFD = true, groupFD
	attr.Sys = &sys
	return syscall.ForkExec(file, args, &attr)
}

// MinNice returns the lowest niceness that this process may give a run.
func MinNice() int {
	if os.Geteuid() == 0 {
		return minNice
	}
	// The system call and the limit both count down from 20.
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NICE, &limit)
	return 20 - max(priority, int(min(limit.Cur, 40)))
}
