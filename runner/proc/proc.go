// Package proc starts commands, captures their output, signals them and reaps them, with one goroutine for all
// running processes.
//
// Each run is a session leader and writes to its worker's named FIFO. It also inherits a read-write descriptor of
// that FIFO, so it gets no SIGPIPE when its Manager exits, and a later Manager can adopt it.
package proc

import (
	"io"
	"syscall"
	"time"

	"github.com/sched/sched/internal/account"
)

// Command describes one process to start.
type Command struct {
	// Line is a shell line. It is used when Args is empty.
	Line string
	// Args is a program, searched on the PATH in Env, and its exact arguments.
	Args []string
	// Shell runs Line. Empty means /bin/sh, which is bypassed if Line uses no shell features.
	Shell string
	// Dir is the working directory; empty means the caller's.
	Dir string
	// Env is the complete environment except PWD. The last duplicate wins.
	Env []string
	// Stdin is the standard input; empty means /dev/null.
	Stdin string
	// User is the account to run as; nil means the caller's.
	User *Account
	Run
	Settings Settings
	// Output receives stdout and stderr in order, never after the exit callback. It must not block, and its errors
	// are ignored. Nil discards the output.
	Output io.Writer
}

// Exit is the result of a run.
type Exit struct {
	// Code is the exit code, or 128+n if signal n killed the leader.
	Code int
	// Signal is the signal that killed the leader, or 0.
	Signal syscall.Signal
	// CPU is the user and system time of the leader and the children it waited for.
	CPU time.Duration
	// At is when the exit was detected.
	At time.Time
	// Unknown means that the exit status is unavailable: Code, Signal and CPU are not set.
	Unknown bool

	// PeakMemory is in bytes, for all processes of the run; 0 is unknown.
	PeakMemory int64
	// OutOfMemory is true if the run exceeded ExceededLimit or, if that is 0, the OOM killer killed one of its
	// processes.
	OutOfMemory   bool
	ExceededLimit int64
	// Survivors are the processes of a terminated run that outlived KILL. If the leader is one, Unknown is set.
	Survivors []Survivor
	// StartError is the exec helper's error message, which is also in the output.
	StartError string
	// OutputTruncated is true if an orphaned process was still writing when lingerTimeout expired.
	OutputTruncated bool

	usage syscall.Rusage
}

// The shell's exit codes for a command that could not start.
const (
	codeCannotRun = 126
	codeNotFound  = 127
)

// StartError is the error for a command that did not start.
type StartError struct {
	// Code is 127 if the program was not found, otherwise 126.
	Code int
	// Reason is the user-facing message.
	Reason string
}

func (e *StartError) Error() string { return e.Reason }

// Account is the user that a command runs as.
type Account = account.Account
