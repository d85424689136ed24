package job

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ReasonCode identifies why a run ended, is waiting or did not start. The values are stored, and appear in JSON as
// reason_code.
type ReasonCode string

// Why a queued run waits.
const (
	ReasonWaitPreviousRun ReasonCode = "waiting-for-previous-run"
	ReasonWaitWorker      ReasonCode = "waiting-for-worker"
	ReasonWaitCaller      ReasonCode = "waiting-for-caller"
	ReasonWaitRetry       ReasonCode = "waiting-to-retry"
	ReasonWaitResume      ReasonCode = "waiting-for-resume"
	ReasonRecovering      ReasonCode = "recovering"
)

// Why a fire did not start.
const (
	ReasonOverlap          ReasonCode = "overlap"
	ReasonBacklogFull      ReasonCode = "backlog-full"
	ReasonReplaced         ReasonCode = "replaced"
	ReasonCountReached     ReasonCode = "count-reached"
	ReasonRetriesLowered   ReasonCode = "retries-lowered"
	ReasonAlreadySucceeded ReasonCode = "already-succeeded"
	ReasonLateSuccess      ReasonCode = "late-success"
	ReasonCalendar         ReasonCode = "calendar"
	ReasonPaused           ReasonCode = "paused"
	ReasonRemoved          ReasonCode = "removed"
	ReasonRescheduled      ReasonCode = "rescheduled"
	ReasonManualRun        ReasonCode = "manual-run"
	ReasonRunnerDown       ReasonCode = "runner-down"
	ReasonRunnerStalled    ReasonCode = "runner-stalled"
	ReasonClockStep        ReasonCode = "clock-step"
	ReasonStoreError       ReasonCode = "store-error"
	ReasonBackupRestored   ReasonCode = "backup-restored"
	ReasonNoNode           ReasonCode = "no-node"
	ReasonPoolFull         ReasonCode = "pool-full"
	ReasonDiscarded        ReasonCode = "discarded"
	ReasonDiscardedOldest  ReasonCode = "discarded-oldest"
)

// Why a run ended.
const (
	ReasonKilled        ReasonCode = "killed"
	ReasonRunnerStopped ReasonCode = "runner-stopped"
	ReasonRunnerDied    ReasonCode = "runner-died"
	ReasonNodeLost      ReasonCode = "node-lost"
	ReasonTimeout       ReasonCode = "timeout"
	ReasonSignal        ReasonCode = "signal"
	ReasonNotExecutable ReasonCode = "not-executable"
	ReasonNotFound      ReasonCode = "command-not-found"
	ReasonStartFailed   ReasonCode = "start-failed"
	ReasonOutOfMemory   ReasonCode = "out-of-memory"
)

// Reason is a code with the details that belong to it. The zero value is no
// reason. Consecutive skips share a row of history while their reasons are equal.
type Reason struct {
	Code ReasonCode `cbor:"1,keyasint"`
	// Message replaces the text of the code: the system's error for ReasonStartFailed.
	Message string `cbor:"2,keyasint,omitempty"`
	// Pool, MaxWorkers and QueueSize describe the pool that was full or busy.
	Pool       string `cbor:"3,keyasint,omitempty"`
	MaxWorkers int32  `cbor:"4,keyasint,omitempty"`
	QueueSize  int32  `cbor:"5,keyasint,omitempty"`
	// Node is the node whose lease expired.
	Node    string         `cbor:"6,keyasint,omitempty"`
	Timeout time.Duration  `cbor:"7,keyasint,omitempty"`
	Signal  syscall.Signal `cbor:"8,keyasint,omitempty"`
	// Path is the PATH in which a command was searched.
	Path string `cbor:"9,keyasint,omitempty"`
	// Overdue is set if a command changed the job after the due time, but before a runner processed the fire.
	Overdue bool `cbor:"10,keyasint,omitempty"`
	// OutcomeUnknown is set if the process had started on the lost node.
	OutcomeUnknown bool `cbor:"11,keyasint,omitempty"`
	// MemoryLimit is the limit that the run exceeded; 0 if the machine ran out of memory.
	MemoryLimit Size `cbor:"20,keyasint,omitempty"`
	// Survivors are the processes that were still alive after SIGKILL.
	Survivors Survivors `cbor:"21,keyasint,omitzero"`
}

// Reason returns the reason that has this code and no details.
func (c ReasonCode) Reason() Reason { return Reason{Code: c} }

// Text returns the text of the code without details.
func (c ReasonCode) Text() string { return c.Reason().String() }

// IsOverlap reports whether c results from the overlap policy.
func (c ReasonCode) IsOverlap() bool {
	return c == ReasonOverlap || c == ReasonBacklogFull || c == ReasonReplaced
}

// reasonTexts has the codes whose text needs no details. topic is printed before the clause.
var reasonTexts = map[ReasonCode]struct{ topic, clause string }{
	ReasonWaitPreviousRun:  {"", "waiting for the previous run"},
	ReasonWaitWorker:       {"", "waiting for a worker"},
	ReasonWaitRetry:        {"", "waiting to retry"},
	ReasonWaitResume:       {"", "waiting for the job to be resumed"},
	ReasonRecovering:       {"", "rerun of an interrupted run"},
	ReasonOverlap:          {"overlap", "the previous run had not finished"},
	ReasonBacklogFull:      {"overlap", "the previous run had not finished and the backlog was full"},
	ReasonReplaced:         {"overlap", "replaced by a newer fire"},
	ReasonCountReached:     {"count", "the queued runs already reach --count"},
	ReasonRetriesLowered:   {"retries", "an edit left the fire no further attempt"},
	ReasonAlreadySucceeded: {"until-success", "the job had already succeeded"},
	ReasonLateSuccess:      {"", "the interrupted run succeeded on its node"},
	ReasonCalendar:         {"calendar", "the time is excluded"},
	ReasonPaused:           {"", "the job was paused"},
	ReasonRemoved:          {"", "the job was removed"},
	ReasonRescheduled:      {"", "the schedule was edited"},
	ReasonManualRun:        {"", "the job was run manually"},
	ReasonRunnerDown:       {"", "the runner was down"},
	ReasonRunnerStalled:    {"", "the runner was suspended or could not keep up"},
	ReasonClockStep:        {"", "the clock stepped forward, or the machine was suspended"},
	ReasonStoreError:       {"", "the runner could not write to its store"},
	ReasonBackupRestored:   {"", "the database was restored from an earlier backup; it may have run before the restore"},
	ReasonNoNode:           {"", "no live node matches the job"},
	ReasonDiscarded:        {"discarded", ""},
	ReasonDiscardedOldest:  {"discarded for a newer run", ""},
	ReasonKilled:           {"", "killed with sched kill"},
	ReasonRunnerStopped:    {"", "the runner was stopped"},
	ReasonRunnerDied:       {"", "the runner died during the run; outcome unknown"},
	ReasonNotExecutable:    {"", "a command could not be executed"},
	ReasonNotFound:         {"", "a command was not found"},
	ReasonOutOfMemory:      {"", "out of memory"},
}

// String returns the text for display, or "" for no reason.
func (r Reason) String() string {
	if topic := reasonTexts[r.Code].topic; topic != "" && r.Message == "" {
		return topic + ": " + r.Clause()
	}
	return r.Clause()
}

// Clause returns the text without its topic, for use in a sentence.
func (r Reason) Clause() string {
	if r.Message != "" {
		return r.Message
	}
	clause := reasonTexts[r.Code].clause
	switch r.Code {
	case ReasonPoolFull, ReasonDiscarded, ReasonDiscardedOldest:
		clause = fmt.Sprintf("the pool %s was full (max %d, queue %d)", r.Pool, r.MaxWorkers, r.QueueSize)
	case ReasonWaitCaller:
		clause = "waiting for the run on " + (&Pool{Name: r.Pool}).CallerName()
	case ReasonNodeLost:
		clause = "the node " + r.Node + " stopped responding"
	case ReasonTimeout:
		clause = "stopped at its timeout of " + FormatDuration(r.Timeout)
	case ReasonOutOfMemory:
		clause += describeMemoryCause(r.MemoryLimit)
	case ReasonSignal:
		clause = fmt.Sprintf("died of %s (%s)", unix.SignalName(r.Signal), r.Signal)
	}
	if r.Path != "" {
		clause += "; PATH=" + r.Path
	}
	if r.Survivors.Count > 0 {
		clause += "; " + r.Survivors.String()
	}
	if r.Overdue {
		clause += " before it could run"
	}
	if r.OutcomeUnknown {
		clause += "; outcome unknown"
	}
	return clause
}
