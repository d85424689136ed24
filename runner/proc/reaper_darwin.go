package proc

import "errors"

const peekOption = 0

func becomeSubreaper() error { return errors.ErrUnsupported }

// DieWithParent does nothing: macOS has no parent-death signal.
func DieWithParent() {}

func hasExecuted(int) bool { return true }
