package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// clockTick is the unit of the times in /proc.
	clockTick = 10 * time.Millisecond
	// hostNamespace is the fixed name of the kernel's first PID namespace.
	hostNamespace = "pid:[4026531836]"
)

// listNumericEntries lists, in order, the names in dir that are numbers.
func listNumericEntries(dir string) ([]int, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func listProcesses() ([]int, error) { return listNumericEntries("/proc") }

func readStatus(pid int) (processStatus, error) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return processStatus{}, errNoProcess
	} else if err != nil {
		return processStatus{}, err
	}
	// The comm field is in parentheses, and may contain parentheses and spaces.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	const state, parent, threads, started = 0, 1, 17, 19
	if len(fields) <= started {
		return processStatus{}, fmt.Errorf("the status of process %d is truncated", pid)
	}
	// A process whose first thread has exited shows as a zombie while the others run.
	st := processStatus{isZombie: fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")}
	st.parentPID, _ = strconv.Atoi(fields[parent])
	st.startTime, err = strconv.ParseUint(fields[started], 10, 64)
	return st, err
}

// listWrittenFIFOs lists the worker FIFOs that a process has open for writing.
func listWrittenFIFOs(pid int) (fifos []fileID) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	fds, _ := listNumericEntries(dir)
	for _, fd := range fds {
		link := dir + strconv.Itoa(fd)
		// Check the name first: stat can block on a network mount.
		if target, _ := os.Readlink(link); !strings.HasPrefix(filepath.Base(target), workerPrefix) {
			continue
		}
		var st unix.Stat_t
		if unix.Lstat(link, &st) == nil && st.Mode&unix.S_IWUSR != 0 && unix.Stat(link, &st) == nil {
			fifos = append(fifos, newFileID(&st))
		}
	}
	return slices.Compact(fifos)
}

// readPIDNamespace returns the ID of this PID namespace and the start time of its PID 1 since boot. It returns
// zero values in the host's namespace.
func readPIDNamespace() (name string, started time.Duration) {
	name, err := os.Readlink("/proc/self/ns/pid")
	if err != nil || name == hostNamespace {
		return "", 0
	}
	st, _ := readStatus(1)
	return strings.Trim(name, "pid:[]"), time.Duration(st.startTime) * clockTick
}

func readBootID() string {
	data, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	id := string(bytes.TrimSpace(data))
	if name, started := readPIDNamespace(); name != "" {
		id += fmt.Sprintf("/%s/%d", name, started/clockTick)
	}
	return id
}

func readBootTime() time.Time {
	_, started := readPIDNamespace()
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // It fails only for an unknown clock.
	return time.Now().Round(0).Add(started - time.Duration(up.Nano()))
}
