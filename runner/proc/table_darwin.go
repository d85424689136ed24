package proc

import "golang.org/x/sys/unix"

// stateZombie is SZOMB of <sys/proc.h>.
const stateZombie = 5

func listProcesses() ([]int, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, 0, len(rows))
	for i := range rows {
		if pid := int(rows[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func readStatus(pid int) (processStatus, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return processStatus{}, err
	}
	if len(rows) == 0 {
		return processStatus{}, errNoProcess
	}
	row := &rows[0]
	return processStatus{
		parentPID: int(row.Eproc.Ppid),
		startTime: uint64(row.Proc.P_starttime.Nano()),
		isZombie:  row.Proc.P_stat == stateZombie,
	}, nil
}

func readBootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
