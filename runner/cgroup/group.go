// Package cgroup puts runs into cgroups (v2). It writes only below a Root, which
// systemd has delegated to sched.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// cpuPeriod is the period of cpu.max, in microseconds.
const cpuPeriod = 100_000

// Group is the directory of one cgroup.
type Group string

// Limits are the settings of a Group. A zero value sets nothing.
type Limits struct {
	MemoryBytes int64
	CPUCores    float64
	// Nice sets the weight: with the cpu controller, a process's niceness counts only inside its own cgroup.
	Nice int
}

// Usage holds the memory controller's statistics for a Group.
type Usage struct {
	// PeakBytes is 0 before Linux 5.19.
	PeakBytes int64
	// LimitBytes is 0 if there is no limit.
	LimitBytes int64
	// OOMKills counts the processes that any OOM killer has killed.
	OOMKills int64
	// LimitReached is true if an allocation failed at the group's own limit.
	LimitReached bool
}

// Child returns the group below g with that name.
func (g Group) Child(name string) Group { return Group(filepath.Join(string(g), name)) }

// Exists reports whether the directory exists.
func (g Group) Exists() bool {
	_, err := os.Stat(string(g))
	return err == nil
}

// Create makes the group unless it exists.
func (g Group) Create() error {
	if err := os.Mkdir(string(g), 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Remove deletes the group and those below it. It fails while they contain a process.
func (g Group) Remove() error {
	if os.Remove(string(g)) == nil {
		return nil
	}
	for _, child := range g.Children() {
		_ = child.Remove() // On error, removing g fails too.
	}
	return os.Remove(string(g))
}

// Children lists the groups directly below g.
func (g Group) Children() []Group {
	entries, _ := os.ReadDir(string(g))
	var children []Group
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, g.Child(entry.Name()))
		}
	}
	return children
}

// SetLimits applies limits to the group.
func (g Group) SetLimits(limits Limits) error {
	var errs []error
	if limits.MemoryBytes > 0 {
		errs = append(errs,
			g.write("memory.max", strconv.FormatInt(limits.MemoryBytes, 10)),
			g.writeIfPresent("memory.swap.max", "0"), // Otherwise the run swaps instead of failing.
			g.writeIfPresent("memory.oom.group", "1"))
	}
	if limits.CPUCores > 0 {
		errs = append(errs, g.write("cpu.max", fmt.Sprint(int64(math.Round(limits.CPUCores*cpuPeriod)), cpuPeriod)))
	}
	if limits.Nice != 0 {
		errs = append(errs, g.writeIfPresent("cpu.weight.nice", strconv.Itoa(limits.Nice)))
	}
	return errors.Join(errs...)
}

// AddProcess moves the process into the group. A pid of 0 is the caller.
func (g Group) AddProcess(pid int) error { return g.write("cgroup.procs", strconv.Itoa(pid)) }

// ListProcesses returns the pids in the group and in those below it.
func (g Group) ListProcesses() []int {
	pids := g.listOwnProcesses()
	for _, child := range g.Children() {
		pids = append(pids, child.ListProcesses()...)
	}
	return pids
}

func (g Group) listOwnProcesses() []int {
	var pids []int
	for field := range strings.FieldsSeq(g.read("cgroup.procs")) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Kill sends SIGKILL to every process of the group, whatever its user. It fails before Linux 5.14.
func (g Group) Kill() error { return g.write("cgroup.kill", "1") }

// ReadUsage returns the group's memory statistics. Those that cannot be read are zero.
func (g Group) ReadUsage() Usage {
	var usage Usage
	usage.PeakBytes, _ = strconv.ParseInt(g.read("memory.peak"), 10, 64)
	for line := range strings.SplitSeq(g.read("memory.events"), "\n") {
		name, value, _ := strings.Cut(line, " ")
		switch name {
		case "oom_kill":
			usage.OOMKills, _ = strconv.ParseInt(value, 10, 64)
		case "oom":
			usage.LimitReached = value != "0"
		}
	}
	if usage.OOMKills > 0 {
		usage.LimitBytes, _ = strconv.ParseInt(g.read("memory.max"), 10, 64) // "max" gives 0
	}
	return usage
}

func (g Group) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(string(g), name))
	return strings.TrimSpace(string(data))
}

func (g Group) write(name, value string) error {
	file, err := os.OpenFile(filepath.Join(string(g), name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func (g Group) writeIfPresent(name, value string) error {
	if err := g.write(name, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
