package runner

import (
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/proc"
)

// DescribeRun returns the attributes that identify the processes of run in home.
func DescribeRun(home string, run *job.Run) proc.Run {
	return proc.Run{Worker: run.Worker, Home: home, ID: uint64(run.ID), Due: int64(run.Due)}
}

func (t *task) describeRun() proc.Run {
	run := DescribeRun(t.r.Environment.SchedHome, &t.run)
	run.Slot = t.slot
	run.MemoryLimit, run.DiscardMarker = int64(t.spec.MemoryLimit), t.r.Output.DiscardMarker(run.ID)
	return run
}

func newProcessSettings(spec *job.Spec) proc.Settings {
	return proc.Settings{
		Nice: spec.Nice, Umask: spec.Umask, IOClass: int(spec.IONice.Class), IOLevel: int(spec.IONice.Level), CPULimit: spec.CPULimit,
	}
}

// addResourceResult copies the memory usage, start error and survivors from exit to result.
func addResourceResult(result *engine.Result, exit *proc.Exit) {
	result.PeakMemory = job.Size(exit.PeakMemory)
	switch {
	case exit.OutOfMemory:
		// Out of memory takes precedence over an unknown exit code and a later timeout.
		result.Lost, result.TimedOut = false, false
		result.Reason = job.Reason{Code: job.ReasonOutOfMemory, MemoryLimit: job.Size(exit.ExceededLimit)}
	case exit.StartError != "":
		result.Reason = job.Reason{Code: job.ReasonStartFailed, Message: exit.StartError}
	}
	result.Reason.Survivors = SummarizeSurvivors(exit.Survivors)
}

// SummarizeSurvivors converts survivors to the summary that job.Reason stores.
func SummarizeSurvivors(survivors []proc.Survivor) job.Survivors {
	if len(survivors) == 0 {
		return job.Survivors{}
	}
	first := survivors[0]
	return job.Survivors{Count: int32(len(survivors)), PID: int32(first.PID), Name: first.Name, Denied: first.Denied}
}
