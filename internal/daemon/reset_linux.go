package daemon

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type rlimitValue = uint64

// The arguments of ioprio_set.
const (
	ioPriorityWhoProcess = 1
	ioPriorityDefault    = 0
)

// listDefaultLimits returns the limits that the kernel and systemd give a service.
func listDefaultLimits() []resourceLimit {
	const unlimited = unix.RLIM_INFINITY
	taskLimit := rlimitValue(unlimited)
	data, _ := os.ReadFile("/proc/sys/kernel/threads-max") // Without /proc the parsing fails.
	if threadCount, err := strconv.ParseUint(strings.TrimSpace(string(data)), 10, 64); err == nil {
		taskLimit = threadCount / 2
	}
	return []resourceLimit{
		{unix.RLIMIT_CPU, "CPU seconds (ulimit -t)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_FSIZE, "the bytes of a file (ulimit -f)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_DATA, "the bytes of the data segment (ulimit -d)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_AS, "the bytes of virtual memory (ulimit -v)", unlimited, unlimited, unlimited},
		{unix.RLIMIT_STACK, "the bytes of the stack (ulimit -s)", 8 << 20, unlimited, 8 << 20},
		{unix.RLIMIT_NOFILE, "open files (ulimit -n)", 1024, 524288, 1024},
		{unix.RLIMIT_NPROC, "processes (ulimit -u)", taskLimit, taskLimit, min(taskLimit, 4096)},
		{unix.RLIMIT_SIGPENDING, "pending signals (ulimit -i)", taskLimit, taskLimit, min(taskLimit, 1024)},
		{unix.RLIMIT_MEMLOCK, "the bytes of locked memory (ulimit -l)", 8 << 20, 8 << 20, 64 << 10},
		{resource: unix.RLIMIT_MSGQUEUE, soft: 819200, hard: 819200},
		{resource: unix.RLIMIT_RSS, soft: unlimited, hard: unlimited},
		{resource: unix.RLIMIT_LOCKS, soft: unlimited, hard: unlimited},
		{resource: unix.RLIMIT_RTTIME, soft: unlimited, hard: unlimited},
		{resource: unix.RLIMIT_CORE, soft: 0, hard: unlimited},
	}
}

// resetScheduling resets the CPU affinity, scheduling policy and I/O priority
// of the calling thread, and an exemption from the OOM killer.
func resetScheduling() {
	// The affinity of PID 1 excludes the CPUs that the administrator has isolated.
	var cpus unix.CPUSet
	if unix.SchedGetaffinity(1, &cpus) != nil || os.Getpid() == 1 {
		cpus.Fill()
	}
	_ = unix.SchedSetaffinity(0, &cpus) // It fails if the cpuset contains none of cpus. The cpuset then applies.
	if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy != unix.SCHED_NORMAL {
		normal := &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(getNiceness())}
		_ = unix.SchedSetAttr(0, normal, 0) // listInheritedScheduling reports a failure.
	}
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioPriorityWhoProcess, 0, ioPriorityDefault) // It needs no privilege.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)                            // Only lowering it can fail.
}

func listInheritedScheduling() []string {
	if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy == unix.SCHED_IDLE {
		return []string{"the scheduling policy SCHED_IDLE"}
	}
	return nil
}

func getNiceness() int {
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return 0
	}
	return 20 - priority // The system call returns 1 to 40.
}
