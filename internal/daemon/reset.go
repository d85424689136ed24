package daemon

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/home"
)

const (
	defaultUmask = 0o022
	// resetDone is the value of home.DetachedVariable once ResetInheritedState has run.
	resetDone = "reset"
)

// ResetInheritedState gives a background runner the process attributes of a service, as far as the kernel allows, since
// its runs inherit them. Some belong to a thread and some are read once by the Go runtime, so it then executes the
// program again. It does nothing in the foreground, or a second time.
func ResetInheritedState() {
	if !home.IsDetached() || os.Getenv(home.DetachedVariable) == resetDone {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	syscall.Umask(defaultUmask)
	for _, limit := range listDefaultLimits() {
		limit.reset()
	}
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0) // listInheritedState reports a failure.
	resetScheduling()
	os.Setenv(home.DetachedVariable, resetDone)
	if executable, err := os.Executable(); err == nil {
		_ = syscall.Exec(executable, os.Args, os.Environ()) // If the exec fails, continue with the attributes that other threads still have.
	}
}

// listInheritedState describes the attributes of a background runner that ResetInheritedState could not reset.
func listInheritedState() []string {
	if !home.IsDetached() {
		return nil
	}
	attributes := listInheritedScheduling()
	if nice := getNiceness(); nice != 0 {
		attributes = append(attributes, fmt.Sprintf("niceness %d", nice))
	}
	for _, limit := range listDefaultLimits() {
		var current syscall.Rlimit
		if syscall.Getrlimit(limit.resource, &current) == nil && current.Max < limit.minimum {
			attributes = append(attributes, fmt.Sprintf("a hard limit of %d on %s", current.Max, limit.description))
		}
	}
	return attributes
}

// resourceLimit is the default of one rlimit.
type resourceLimit struct {
	resource    int
	description string
	soft, hard  rlimitValue
	// minimum is the lowest hard limit that is not reported.
	minimum rlimitValue
}

// reset raises the hard limit if that is permitted, and sets the soft limit as close to its default as possible.
func (l resourceLimit) reset() {
	var current syscall.Rlimit
	if syscall.Getrlimit(l.resource, &current) != nil {
		return
	}
	for _, hard := range []rlimitValue{max(current.Max, l.hard), max(current.Max, l.soft), current.Max} {
		if syscall.Setrlimit(l.resource, &syscall.Rlimit{Cur: min(l.soft, hard), Max: hard}) == nil {
			return
		}
	}
}
