package daemon

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/proc"
)

// runnerHost implements service.Runner.
type runnerHost struct {
	*runner.Runner
	daemon *daemon
}

func (h runnerHost) Status() service.RunnerStatus {
	node, storeErr := h.Runner.Status()
	status := service.RunnerStatus{PID: os.Getpid(), Node: &node, Inherited: listInheritedState()}
	link := h.daemon.link
	status.Supervision = machine.DescribeCrashes(link.SupervisorPID, link.Crashes)
	status.SchedulerPID, status.RestartError = os.Getpid(), h.daemon.restartError
	if link.ReportsSupervisorPID {
		status.PID = link.SupervisorPID
	}
	if storeErr != nil {
		status.StartError = storeErr.Error()
	}
	return status
}

func (h runnerHost) Stop(request service.StopRequest) { h.daemon.stop("sched stop", request) }

func (h runnerHost) Restart(binary string) error {
	if err := unix.Access(binary, unix.X_OK); err != nil {
		return fmt.Errorf("the runner cannot execute %s: %w", binary, err)
	}
	if err := verifySuccessor(binary, h.daemon.config.Store); err != nil {
		return fmt.Errorf("%w: %w", service.ErrRestartRejected, err)
	}
	h.daemon.flushAlerts()
	h.daemon.successor.Store(&binary)
	return h.Handover()
}

var _ service.ResourceHost = runnerHost{}

func (h runnerHost) ResourceControl() service.ResourceControl {
	control := machine.NewResourceControl(h.Processes.CgroupSupport())
	control.MinNice = proc.MinNice()
	return control
}
