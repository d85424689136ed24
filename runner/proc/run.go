package proc

import (
	"os"
	"strconv"

	"github.com/sched/sched/runner/runtable"
)

// The variables by which a process is attributed to a run.
const (
	HomeVariable = "SCHED_HOME"
	RunVariable  = "SCHED_RUN"
	// AlertVariable marks a hook, which has the variables of a run without being part of it.
	AlertVariable = "SCHED_ALERT"
	// DetachedVariable marks a background runner, which is not part of the run that started it.
	DetachedVariable = "SCHED_RUNNER_DETACHED"
)

// Run holds the attributes that a Manager needs to start or adopt a run.
type Run struct {
	// Worker determines the FIFO path.
	Worker string
	// Home and ID are the values of HomeVariable and RunVariable. ID 0 disables the cgroup and memory sampling.
	Home string
	ID   uint64
	// Due distinguishes the run from one with the same ID in an earlier database.
	Due int64
	// MemoryLimit is in bytes; 0 is none.
	MemoryLimit int64
	// DiscardMarker is a file to create if output is discarded after the run has ended.
	DiscardMarker string
	// Slot, if set, stores the state that must survive a crash of this process.
	Slot *runtable.Slot
}

// key returns a unique file name component for the run.
func (r *Run) key() string {
	return strconv.FormatUint(r.ID, 10) + "-" + strconv.FormatInt(r.Due, 36)
}

// hasHome reports whether path and r.Home refer to the same directory.
func (r *Run) hasHome(path string) bool {
	if path == r.Home {
		return true
	}
	given, givenErr := os.Stat(path)
	own, ownErr := os.Stat(r.Home)
	return givenErr == nil && ownErr == nil && os.SameFile(given, own)
}

const minNice = -20

// Settings are process attributes that are applied before exec. A zero field is inherited from the runner.
type Settings struct {
	Nice, Umask *int
	// IOClass and IOLevel are as in ioprio_set(2).
	IOClass, IOLevel int
	// CPULimit is in cores.
	CPULimit float64
}
