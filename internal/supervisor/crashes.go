package supervisor

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// immediateRestarts is how many consecutive crashes are followed by no backoff.
	immediateRestarts = 5
	minBackoff        = time.Second
	maxBackoff        = 30 * time.Second
	// stableUptime is the uptime after which a crash resets Crashes.Consecutive.
	stableUptime = 10 * time.Second
)

// Crashes is the crash history of the scheduling process under one supervisor.
type Crashes struct {
	Count int `json:"count"`
	// Consecutive is the number of crashes since a process ran for stableUptime or a user ended the backoff.
	Consecutive int       `json:"consecutive"`
	LastAt      time.Time `json:"last_at"`
	LastCause   string    `json:"last_cause"`
	// RestartAt is the end of the backoff, or zero.
	RestartAt time.Time `json:"restart_at"`
}

// add records a crash after uptime, and returns the backoff.
func (c *Crashes) add(now time.Time, uptime time.Duration, cause string) time.Duration {
	if uptime >= stableUptime {
		c.Consecutive = 0
	}
	c.Count++
	c.Consecutive++
	c.LastAt, c.LastCause = now, cause
	if c.Consecutive <= immediateRestarts {
		return 0
	}
	const maxDoublings = 16
	return min(minBackoff<<min(c.Consecutive-immediateRestarts-1, maxDoublings), maxBackoff)
}

func describeStatus(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "killed by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exit code %d", status.ExitStatus())
}
