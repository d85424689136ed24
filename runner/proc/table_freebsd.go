package proc

import (
	"encoding/hex"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stateZombie is SZOMB of <sys/proc.h>.
const stateZombie = 5

// kinfoProc is the start of struct kinfo_proc of <sys/user.h>.
type kinfoProc struct {
	size, _     int32
	_           [8]uintptr // kernel addresses
	pid, parent int32
	_           [176]byte  // further ids, signal sets and groups
	_           [6]uintptr // memory sizes
	_           [8]uint32  // scheduler statistics and run time
	started, _  unix.Timeval
	_           [2]uintptr // flags
	_           int32
	state       int8
}

func readTable(name string, args ...int) ([]kinfoProc, error) {
	data, err := unix.SysctlRaw(name, args...)
	var rows []kinfoProc
	const minSize = int(unsafe.Sizeof(kinfoProc{}))
	for len(data) >= minSize {
		row := *(*kinfoProc)(unsafe.Pointer(&data[0]))
		if int(row.size) < minSize || int(row.size) > len(data) {
			return nil, errors.New("the process table has an unknown layout")
		}
		rows, data = append(rows, row), data[row.size:]
	}
	return rows, err
}

func listProcesses() ([]int, error) {
	rows, err := readTable("kern.proc.proc")
	pids := make([]int, 0, len(rows))
	for i := range rows {
		if pid := int(rows[i].pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func readStatus(pid int) (processStatus, error) {
	rows, err := readTable("kern.proc.pid", pid)
	if errors.Is(err, unix.ESRCH) || err == nil && len(rows) == 0 {
		return processStatus{}, errNoProcess
	} else if err != nil {
		return processStatus{}, err
	}
	row := &rows[0]
	// A clock step shifts the start time and the boot time equally.
	started := row.started.Nano() - readBootTime().UnixNano()
	return processStatus{parentPID: int(row.parent), startTime: uint64(started), isZombie: row.state == stateZombie}, nil
}

func readBootID() string {
	id, _ := unix.SysctlRaw("kern.boot_id")
	return hex.EncodeToString(id)
}
