// Package machine connects the service to the local machine: its users, processes, resource controls and
// the environment of runs. The runner and commands without a runner both use it.
package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/supervisor"
	"github.com/sched/sched/runner"
	"github.com/sched/sched/runner/cgroup"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
)

// NewServiceConfig returns the configuration of a service without a runner.
func NewServiceConfig(target home.Target, opened store.Store) service.Config {
	return service.Config{
		Store: opened, StoreName: target.StoreName(), Home: string(target.Home), Output: output.NewDir(target.Output()),
		Machine: local{target.Home}, Command: NewCommandBuilder(target, false),
	}
}

// local implements service.Machine.
type local struct{ dir home.Dir }

func (local) Boot() string { return proc.BootID() }

func (local) CheckUser(name string) error {
	owner, err := account.Lookup(name)
	if _, unknown := errors.AsType[account.UnknownUserError](err); unknown {
		return fmt.Errorf("there is no user %q on this machine; create it, or omit --user", name)
	}
	if self := os.Geteuid(); err == nil && self != 0 && int(owner.UID) != self {
		return fmt.Errorf("--user %s needs a runner that is root; add the job as root, or as %[1]s without --user", name)
	}
	return err
}

func (m local) Terminate(run *job.Run, killAfter time.Duration) job.Survivors {
	id := proc.Identity{PID: run.PID, StartToken: run.StartToken}
	survivors, _ := proc.Terminate(id, m.dir.FIFODir(), runner.DescribeRun(string(m.dir), run), killAfter)
	return runner.SummarizeSurvivors(survivors)
}

var _ service.ResourceHost = local{}

// ResourceControl returns the resource control that a runner started by this process would have.
func (local) ResourceControl() service.ResourceControl {
	control := NewResourceControl(cgroup.Probe())
	control.MinNice = min(proc.MinNice(), 0) // A service does not inherit this process's niceness.
	return control
}

// NewResourceControl describes support, or the fallback if unavailable is not nil.
func NewResourceControl(support cgroup.Support, unavailable error) service.ResourceControl {
	control := service.ResourceControl{Mode: service.ResourceModeCgroup, HasIOClasses: runtime.GOOS == "linux", Privileged: os.Geteuid() == 0}
	if unavailable != nil {
		control.Mode, control.NoCgroupCause = service.ResourceModeSampling, unavailable.Error()
	}
	if err := proc.CheckCPULimit(support, unavailable); err != nil {
		control.CPULimitError = err.Error()
	}
	return control
}

// ReadBackoff returns the state of a supervisor that is backing off, or the zero value. The runner's own processes
// must not call it: see home.Dir.Runner.
func ReadBackoff(dir home.Dir) service.Supervision {
	pid, held := dir.BackoffHolder()
	if !held {
		return service.Supervision{}
	}
	var crashes supervisor.Crashes
	if encoded, err := os.ReadFile(dir.CrashFile()); err == nil {
		_ = json.Unmarshal(encoded, &crashes) // The details are optional.
	}
	supervision := DescribeCrashes(pid, crashes)
	supervision.CrashLoop = true
	return supervision
}

// ReadBackoff implements service.BackoffReader.
func (m local) ReadBackoff() service.Supervision { return ReadBackoff(m.dir) }

// DescribeCrashes converts crashes to the form that status reports.
func DescribeCrashes(supervisorPID int, crashes supervisor.Crashes) service.Supervision {
	supervision := service.Supervision{SupervisorPID: supervisorPID, Crashes: crashes.Count, LastCrashCause: crashes.LastCause}
	if !crashes.LastAt.IsZero() {
		supervision.LastCrash = job.InstantOf(crashes.LastAt)
	}
	if !crashes.RestartAt.IsZero() {
		supervision.RestartAt = job.InstantOf(crashes.RestartAt)
	}
	return supervision
}
