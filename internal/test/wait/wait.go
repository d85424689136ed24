// Package wait is the one way in which tests wait for a condition.
package wait

import "time"

// Timeout bounds every wait for something that must happen. It is long so that a loaded machine fails no test.
const Timeout = time.Minute

const maxPollInterval = 50 * time.Millisecond

// T is the part of testing.TB that Until needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Until polls condition until it is true, and fails the test after Timeout.
func Until(t T, description string, condition func() bool) {
	t.Helper()
	if !Poll(condition) {
		t.Fatalf("timed out after %s waiting for %s", Timeout, description)
	}
}

// Poll is Until for a caller that reports the timeout itself. It returns false after Timeout.
func Poll(condition func() bool) bool {
	deadline := time.Now().Add(Timeout)
	for interval := time.Millisecond; !condition(); interval = min(2*interval, maxPollInterval) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}
