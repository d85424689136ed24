//go:build vm

// Package protocol has the messages between the tests and the agent in the virtual machine.
package protocol

import "time"

// Ready is the byte that the agent writes once it accepts requests.
const Ready = 0x06

// Request is a shell script to run.
type Request struct {
	Script string
	// User, if set, runs Script in a new login session. Otherwise root runs it, outside any session.
	User    string
	Timeout time.Duration
}

// Result is the outcome of a Request.
type Result struct {
	// Output has stdout and stderr.
	Output string
	// ExitCode is -1 after a signal or a timeout.
	ExitCode int
}
