// Package job defines sched's data model: jobs, triggers, pools, calendars and runs, with their options and
// validation.
package job

import (
	"errors"
	"fmt"
)

// InputError reports invalid user input. An operation that returns it has changed nothing.
type InputError struct {
	Message string
	// Option is the name of the invalid option, if any.
	Option string
	// Detail is preformatted text to print below Message, such as a caret line.
	Detail string
	// NotFound is set if the input names an object that does not exist.
	NotFound bool
}

func (e *InputError) Error() string { return e.Message }

// Invalidf returns an InputError with a formatted message.
func Invalidf(format string, args ...any) error {
	return &InputError{Message: fmt.Sprintf(format, args...)}
}

func newOptionError(option, format string, args ...any) error {
	return &InputError{Option: option, Message: fmt.Sprintf(format, args...)}
}

// WrapInput prepends prefix, such as a job's name, to the message of err. An InputError keeps its type.
func WrapInput(prefix string, err error) error {
	if input, ok := errors.AsType[*InputError](err); ok {
		wrapped := *input
		wrapped.Message = prefix + ": " + input.Message
		return &wrapped
	}
	return fmt.Errorf("%s: %w", prefix, err)
}
