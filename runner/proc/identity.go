package proc

import (
	"encoding/binary"
	"hash/fnv"
	"sync"
	"time"
)

// Identity identifies a process uniquely, even after pid reuse.
type Identity struct {
	PID int
	// StartToken differs between processes that had the same pid, also across reboots.
	StartToken uint64
}

// processStatus is a row of the system's process table.
type processStatus struct {
	parentPID int
	startTime uint64 // in a platform-specific unit; constant for the process
	isZombie  bool
}

var bootID = sync.OnceValue(readBootID)

// BootID identifies this boot of the machine or, in a PID namespace, of the container.
func BootID() string { return bootID() }

// BootTime returns the time of that boot according to the current wall clock.
func BootTime() time.Time { return readBootTime() }

// computeStartToken hashes the boot ID with serial, which is unique within one boot.
func computeStartToken(serial uint64) uint64 {
	h := fnv.New64a()
	h.Write(binary.LittleEndian.AppendUint64([]byte(BootID()), serial))
	return h.Sum64()
}

// readIdentity returns the identity of process pid. pidfd may be noFD. StartToken is 0 if the lookup fails.
func readIdentity(pid, pidfd int) Identity {
	if serial, ok := readPidfdInode(pidfd); ok {
		return Identity{pid, computeStartToken(serial)}
	}
	if st, err := readStatus(pid); err == nil {
		return Identity{pid, computeStartToken(st.startTime)}
	}
	return Identity{PID: pid}
}

// isComplete reports whether PID and StartToken are set.
func (id Identity) isComplete() bool { return id.PID > 0 && id.StartToken != 0 }

// lookup returns the status of the process, which may be a zombie. The error is errNoProcess if the pid is unused,
// and errPIDReused if it belongs to another process.
func (id Identity) lookup() (processStatus, error) {
	st, err := readStatus(id.PID)
	if err != nil || computeStartToken(st.startTime) == id.StartToken {
		return st, err
	}
	pidfd, err := openPidfd(id.PID)
	if err != nil {
		return st, err
	}
	defer closeFD(&pidfd)
	if readIdentity(id.PID, pidfd) != id {
		return st, errPIDReused
	}
	return st, nil
}
