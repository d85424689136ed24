package runtable

import (
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Key identifies a run before the store assigns its ID. The zero Key marks a process from a release without a run
// table, which is looked up by pid.
type Key struct {
	Job, FireSeq   uint64
	Due            int64
	Attempt, Shard int64
}

// State is the state of a run's process. Write the associated fields before publishing a state.
type State uint32

// The values of State.
const (
	free State = iota
	// NotStarted proves that the run's command has not been executed.
	NotStarted
	// Forking means that the process may exist. Fork is set.
	Forking
	// Running means that PID is the process, and that it has not been reaped.
	Running
	// Exited means that Exit is set.
	Exited
	// Untracked means that the process is unknown.
	Untracked
)

// Flag records a decision of the scheduling process that is not yet committed to the store.
type Flag uint32

// The values of Flag.
const (
	// StartCancelled means that the run must not start.
	StartCancelled Flag = 1 << iota
	// Terminated means that termination of the run was requested.
	Terminated
	// OverMemoryLimit means that the run was terminated for exceeding its memory limit.
	OverMemoryLimit
	// MemoryKnown means that Memory is set.
	MemoryKnown
)

// Fork identifies a process whose pid was never recorded.
type Fork struct {
	// Time is the earliest possible start time, in the unit of the process table.
	Time uint64
	// Tag is an attribute that the process inherits from the forking thread, or 0.
	Tag                   uint64
	FIFODevice, FIFOInode uint64
}

// Exit is the result of wait4.
type Exit struct {
	// At is in Unix nanoseconds.
	At     int64
	Status syscall.WaitStatus
	Usage  syscall.Rusage
}

// Memory is the memory usage of an exited run, whose cgroup may have been removed.
type Memory struct {
	PeakBytes, ExceededLimit int64
	OutOfMemory              bool
}

type fields struct {
	Key Key
	// Sequence increases with each allocation.
	Sequence uint64
	// StartedAt is in Unix nanoseconds, or 0.
	StartedAt  int64
	StartToken uint64
	Fork       Fork
	Exit       Exit
	Memory     Memory
	output     outputState
}

type record struct {
	state, flags atomic.Uint32
	pid          atomic.Int64
	// head is the start of the output, which the writer may hold in memory only.
	head [headSize]byte
	fields
}

var _ [slotStride - unsafe.Sizeof(record{})]byte // A record must fit its stride.

// Slot is the entry of one run.
type Slot struct {
	*record
	table *Table
	index int
}

// State returns the state, or Untracked for a nil slot.
func (s *Slot) State() State {
	if s == nil {
		return Untracked
	}
	return State(s.state.Load())
}

// SetState publishes state and the fields that it describes. It ignores a nil slot.
func (s *Slot) SetState(state State) {
	if s != nil {
		s.state.Store(uint32(state))
	}
}

// PID is valid in the states Running and Exited.
func (s *Slot) PID() int { return int(s.pid.Load()) }

// SetProcess moves the slot to Running. It ignores a nil slot.
func (s *Slot) SetProcess(pid int, startToken uint64) {
	if s != nil {
		s.StartToken = startToken
		s.pid.Store(int64(pid))
		s.SetState(Running)
	}
}

// SetExit moves the slot to Exited. It must precede reaping.
func (s *Slot) SetExit(exit Exit) {
	s.Exit = exit
	s.SetState(Exited)
}

// SetFlag ignores a nil slot.
func (s *Slot) SetFlag(flag Flag) {
	if s != nil {
		s.flags.Or(uint32(flag))
	}
}

// HasFlag is false for a nil slot.
func (s *Slot) HasFlag(flag Flag) bool { return s != nil && Flag(s.flags.Load())&flag != 0 }
