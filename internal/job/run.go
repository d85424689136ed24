package job

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// RunID identifies a row of history. Later rows have larger IDs.
type RunID uint64

// Status is the state or result of a run.
type Status string

// The statuses.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	OK          Status = "ok"
	Failed      Status = "failed"
	TimedOut    Status = "timeout"
	Killed      Status = "killed"
	Interrupted Status = "interrupted"
	Skipped     Status = "skipped"
	Missed      Status = "missed"
	Rejected    Status = "rejected"
)

// Statuses lists every status. The indexes are part of the storage format.
var Statuses = []Status{Queued, Running, OK, Failed, TimedOut, Killed, Interrupted, Skipped, Missed, Rejected}

// Failures lists the statuses that count as a failure.
var Failures = []Status{Failed, TimedOut, Interrupted, Rejected}

// Live reports whether s is Queued or Running.
func (s Status) Live() bool { return s == Queued || s == Running }

// Failure reports whether s is one of Failures.
func (s Status) Failure() bool { return slices.Contains(Failures, s) }

// Cause identifies what triggered a run.
type Cause string

// The causes.
const (
	CauseSchedule Cause = "schedule"
	CauseCatchUp  Cause = "catch-up"
	CauseManual   Cause = "manual"
	CauseAfter    Cause = "after"
	CauseReboot   Cause = "reboot"
)

// ExitCode is a process's exit code, or 128+n for a death by signal n.
type ExitCode int

// NoExit is the code of a run that has none. JSON shows it as null.
const NoExit ExitCode = -1

// MarshalJSON writes a number or null.
func (c ExitCode) MarshalJSON() ([]byte, error) {
	if c == NoExit {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(c), 10), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *ExitCode) UnmarshalJSON(data []byte) error {
	*c = NoExit
	return json.Unmarshal(data, (*int)(c))
}

// Run is a row of history: one attempt at one due time, or several due times
// that were not run.
type Run struct {
	ID       RunID    `cbor:"1,keyasint" json:"id"`
	JobID    ID       `cbor:"2,keyasint" json:"-"`
	Job      string   `cbor:"3,keyasint" json:"job"`
	Status   Status   `cbor:"4,keyasint" json:"status"`
	Reason   Reason   `cbor:"5,keyasint,omitzero" json:"-"`
	Due      Instant  `cbor:"6,keyasint" json:"due"`
	Started  Instant  `cbor:"7,keyasint,omitempty" json:"started"`
	Finished Instant  `cbor:"8,keyasint,omitempty" json:"finished"`
	ExitCode ExitCode `cbor:"9,keyasint,omitempty" json:"exit_code"`
	Pool     string   `cbor:"10,keyasint,omitempty" json:"pool"`
	Worker   string   `cbor:"11,keyasint,omitempty" json:"worker"`
	Attempt  int      `cbor:"12,keyasint" json:"attempt"`
	// Count is the number of due times that the row covers, from Due to LastDue.
	Count   int     `cbor:"13,keyasint" json:"count"`
	LastDue Instant `cbor:"14,keyasint,omitempty" json:"last_due,omitempty"`
	Node    string  `cbor:"15,keyasint,omitempty" json:"node"`
	Cause   Cause   `cbor:"16,keyasint,omitempty" json:"cause"`
	// Wait is the time from Ready to Started.
	Wait Seconds `cbor:"17,keyasint,omitempty" json:"wait_seconds"`
	CPU  Seconds `cbor:"18,keyasint,omitempty" json:"cpu_seconds"`
	// BlockedBy is the job whose run most recently delayed this one.
	BlockedBy string `cbor:"19,keyasint,omitempty" json:"blocked_by,omitempty"`
	// Shard is an index in [0, Shards). Shards is zero for an unsharded run.
	Shard      int    `cbor:"20,keyasint,omitempty" json:"shard,omitempty"`
	Shards     int    `cbor:"21,keyasint,omitempty" json:"shards,omitempty"`
	PID        int    `cbor:"22,keyasint,omitempty" json:"pid,omitempty"`
	StartToken uint64 `cbor:"23,keyasint,omitempty" json:"-"` // detects PID reuse
	Output     Output `cbor:"24,keyasint,omitzero" json:"-"`

	// Ready is the earliest start: the due time with its jitter, or the end of
	// a retry's wait.
	Ready Instant `cbor:"25,keyasint,omitempty" json:"ready"`
	// FireSeq is shared by the attempts and shards of one fire.
	FireSeq uint64 `cbor:"26,keyasint,omitempty" json:"-"`
	// Number is the fire's ordinal among the started fires, from 1.
	Number     int        `cbor:"27,keyasint,omitempty" json:"-"`
	QueueState QueueState `cbor:"28,keyasint,omitempty" json:"-"`
	// Pinned is set if only Node may start the run.
	Pinned bool `cbor:"29,keyasint,omitempty" json:"-"`
	// Prerecorded marks a run that was committed before its due time. Revision is the job's revision at that
	// commit.
	Prerecorded bool   `cbor:"30,keyasint,omitempty" json:"-"`
	Revision    uint64 `cbor:"31,keyasint,omitempty" json:"-"`
	// Stop is the reason of a pending stop request, if any.
	Stop ReasonCode `cbor:"32,keyasint,omitempty" json:"-"`
	// SiblingFailed is set if another shard of the fire has failed.
	SiblingFailed bool `cbor:"33,keyasint,omitempty" json:"-"`
	// Recoveries counts the attempts that were reruns after a crash. They do not count against --retries.
	Recoveries int `cbor:"34,keyasint,omitempty" json:"-"`
	// Reinstated marks a run that was recorded as interrupted before its node returned.
	// Its retry and its alert have been decided already.
	Reinstated bool `cbor:"36,keyasint,omitempty" json:"-"`
	// PeakMemory is the run's peak memory usage, or zero if it is unknown.
	PeakMemory Size `cbor:"35,keyasint,omitempty" json:"-"`
}

// QueueState is the condition that a queued run waits for.
type QueueState uint8

// The queue states, in the order in which a run passes through them.
const (
	// WaitPreviousRun waits for the job's earlier runs to end.
	WaitPreviousRun QueueState = iota + 1
	// WaitReadyTime waits for Ready. The run has not been submitted to its pool.
	WaitReadyTime
	// WaitWorker waits for a worker.
	WaitWorker
	// WaitResume waits for the job's pause to end, and then passes through the other states.
	WaitResume
)

// Output describes the stored output of a run.
type Output struct {
	// Inline is the whole output, if it was small enough to be stored here.
	Inline []byte `cbor:"1,keyasint,omitempty"`
	// Size is the number of bytes stored, and Total the number of bytes that the run wrote.
	Size  int64 `cbor:"2,keyasint,omitempty"`
	Total int64 `cbor:"3,keyasint,omitempty"`
	// File is set if the output is stored outside the record.
	File bool `cbor:"4,keyasint,omitempty"`
	// Dropped is set if the output was deleted to meet the output budget.
	Dropped bool `cbor:"5,keyasint,omitempty"`
}

// Failure reports whether the run counts as a failure: by its status, or because
// a stop of the runner ended it.
func (r *Run) Failure() bool {
	return r.Status.Failure() || r.Status == Killed && r.Reason.Code == ReasonRunnerStopped
}

// HasDuration reports whether the run's duration is known. The end time of an interrupted run is unknown.
func (r *Run) HasDuration() bool { return r.Started != 0 && r.Status != Interrupted }

// Duration returns the run's duration, measured up to now if it is still running. It is 0 unless HasDuration is
// true.
func (r *Run) Duration(now Instant) time.Duration {
	switch {
	case !r.HasDuration():
		return 0
	case r.Finished != 0:
		now = r.Finished
	}
	return max(now.Sub(r.Started), 0)
}

// Reserved reports whether the run is prerecorded and its start time is after now.
func (r *Run) Reserved(now Instant) bool {
	return r.Prerecorded && r.Status == Running && r.Ready > now
}

// LastDueTime returns the last due time that the row covers.
func (r *Run) LastDueTime() Instant { return max(r.Due, r.LastDue) }

// LastActivityAt returns the latest of the row's due, start and end times.
func (r *Run) LastActivityAt() Instant { return max(r.LastDueTime(), r.Started, r.Finished) }
