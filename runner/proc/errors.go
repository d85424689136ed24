package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

var (
	errNoProcess = errors.New("no such process")
	errPIDReused = errors.New("the pid belongs to another process")
)

// isProcessGone reports whether err proves that the process no longer exists, unlike a lookup failure such as
// EMFILE.
func isProcessGone(err error) bool {
	return errors.Is(err, errNoProcess) || errors.Is(err, errPIDReused)
}

func newStartError(format string, args ...any) *StartError {
	return &StartError{Code: codeCannotRun, Reason: fmt.Sprintf(format, args...)}
}

// wrapStartError converts err from step to a StartError that names any exhausted resource limit.
func wrapStartError(step string, err error) *StartError {
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return newStartError("cannot %s: out of file descriptors; raise the runner's limit (ulimit -n) or run fewer jobs at once", step)
	case errors.Is(err, syscall.EAGAIN):
		return newStartError("cannot %s: out of processes; raise the runner's limit (ulimit -u, TasksMax) or run fewer jobs at once", step)
	case errors.Is(err, syscall.E2BIG):
		return newStartError("cannot %s: its arguments and variables are too long for the system", step)
	case errors.Is(err, syscall.EINVAL):
		return newStartError("cannot %s: %v (is there a NUL byte in the command or a variable?)", step, err)
	}
	return newStartError("cannot %s: %v", step, err)
}

// diagnoseError converts err from executing program to a StartError. The errno does not distinguish an invalid
// directory from an invalid program, so it checks both.
func (l *launch) diagnoseError(program string, err error) *StartError {
	if l.dir != "" {
		info, statErr := os.Stat(l.dir + "/.")
		switch {
		case errors.Is(statErr, fs.ErrNotExist):
			return newStartError("the working directory %s does not exist", l.dir)
		case statErr != nil:
			return newStartError("cannot enter the working directory %s: %v", l.dir, errors.Unwrap(statErr))
		case l.user != nil && errors.Is(err, syscall.EACCES) && info.IsDir():
			return newStartError("user %s may not run %s or enter the working directory %s", l.user.Name, program, l.dir)
		}
	}
	switch {
	case errors.Is(err, errNotOnPath):
		return &StartError{codeNotFound, fmt.Sprintf("%s: not found in PATH=%s", program, l.searchPath())}
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR):
		if _, statErr := os.Stat(l.resolvePath(program)); statErr == nil {
			return &StartError{codeNotFound, program + ": its interpreter was not found; check the #! line, also for a Windows line ending"}
		}
		return &StartError{codeNotFound, program + ": no such file"}
	case l.user != nil && errors.Is(err, syscall.EPERM):
		return newStartError("cannot run %s as user %s: %v", program, l.user.Name, err)
	}
	return wrapStartError("start "+program, err)
}
