package home

import (
	"errors"
	"os"
	"time"
)

// The protocol between "sched start" and a background runner. The values must not change.
const (
	// DetachedVariable marks a background runner, which writes ReadyMessage or its startup error to descriptor 3.
	DetachedVariable = "SCHED_RUNNER_DETACHED"
	ReadyMessage     = "ready"
)

// IsDetached reports whether this process is a background runner.
func IsDetached() bool { return os.Getenv(DetachedVariable) != "" }

// ErrStopped means that "sched stop" ran while the runner was starting.
var ErrStopped = errors.New("the runner was stopped as it started")

// StopFile returns the path of the file that exists from "sched stop" until the next explicit
// start. It contains the stop timeout, for a runner whose socket is unreachable.
func (d Dir) StopFile() string { return d.File("stopped") }

// Stopped reports whether the stop file exists, which disables autostart.
func (d Dir) Stopped() bool {
	_, err := os.Lstat(d.StopFile())
	return err == nil
}

// WriteStopFile stores timeout in the stop file. On a full disk an empty file is sufficient.
func (d Dir) WriteStopFile(timeout *time.Duration) error {
	if err := os.WriteFile(d.StopFile(), []byte(FormatStopTimeout(timeout)), 0o600); err != nil && !d.Stopped() {
		return err
	}
	return nil
}

// ReadStopFile returns the stored timeout, and whether the stop file exists.
func (d Dir) ReadStopFile() (timeout *time.Duration, found bool) {
	text, err := os.ReadFile(d.StopFile())
	return ParseStopTimeout(string(text)), err == nil
}

// FormatStopTimeout returns "" for nil, which selects the await settings.
func FormatStopTimeout(timeout *time.Duration) string {
	if timeout == nil {
		return ""
	}
	return timeout.String()
}

// ParseStopTimeout is the inverse of FormatStopTimeout. It returns nil for invalid text.
func ParseStopTimeout(text string) *time.Duration {
	if timeout, err := time.ParseDuration(text); err == nil {
		return &timeout
	}
	return nil
}
