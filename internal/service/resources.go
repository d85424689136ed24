package service

import (
	"context"

	"github.com/sched/sched/internal/job"
)

// ResourceMode is how runs are contained and their limits enforced.
type ResourceMode string

// The modes.
const (
	ResourceModeCgroup   ResourceMode = "cgroup"
	ResourceModeSampling ResourceMode = "sampling"
)

// ResourceControl describes which resource options work on this machine.
type ResourceControl struct {
	Mode ResourceMode
	// NoCgroupCause is the reason for ResourceModeSampling.
	NoCgroupCause string
	// CPULimitError is the error message for --cpu-limit, or "" if it is supported.
	CPULimitError string
	// MinNice is the lowest niceness that the runner may set.
	MinNice int
	// HasIOClasses is true on Linux. Privileged is true if the runner is root.
	HasIOClasses, Privileged bool
}

// ResourceHost is implemented by a Runner or a Machine that starts processes.
type ResourceHost interface {
	ResourceControl() ResourceControl
}

// Check refuses a spec whose resource options would make every run fail. A nil c accepts any.
func (c *ResourceControl) Check(spec *job.Spec) *job.InputError {
	switch {
	case c == nil:
		return nil
	case spec.CPULimit > 0 && c.CPULimitError != "":
		return &job.InputError{Option: "cpu-limit", Message: c.CPULimitError}
	case spec.Nice != nil && *spec.Nice < c.MinNice:
		return &job.InputError{Option: "nice", Message: "a --nice below the runner's own niceness needs a runner that is root"}
	case spec.IONice.Class != 0 && !c.HasIOClasses:
		return &job.InputError{Option: "ionice", Message: "--ionice works only on Linux"}
	case spec.IONice.Class == job.IORealtime && !c.Privileged:
		return &job.InputError{Option: "ionice", Message: "--ionice realtime needs a runner that is root"}
	}
	return nil
}

// Resources returns the resource control of the runner or, if none is running, what one would have. It is nil if unknown.
var Resources = Declare("resources", func(s *Service, _ context.Context, _ None) (*ResourceControl, error) {
	return s.resourceControl(), nil
})

func (s *Service) resourceControl() *ResourceControl {
	for _, candidate := range []any{s.Runner, s.Machine} {
		if host, ok := candidate.(ResourceHost); ok {
			return new(host.ResourceControl())
		}
	}
	return nil
}
