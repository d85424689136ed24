package runner

import (
	"cmp"
	"io"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/proc"
)

// monitorProcess starts the remaining timeout, and handles a stop request or exit that arrived during the start.
func (t *task) monitorProcess(process *proc.Process, remaining time.Duration) {
	t.mu.Lock()
	t.state, t.process = taskRunning, process
	early := t.earlyExit
	if early == nil && t.stopReason != "" {
		t.terminateLocked()
	}
	t.mu.Unlock()
	if early != nil {
		t.handleExit(*early)
	} else if t.spec.Timeout != 0 {
		t.addTimer(remaining, t.handleTimeout)
	}
}

// addTimer calls callback after wait, unless the task finishes first.
func (t *task) addTimer(wait time.Duration, callback func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != taskFinished {
		t.timers = append(t.timers, time.AfterFunc(wait, callback))
	}
}

func (t *task) handleTimeout() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state == taskRunning && t.stopReason == "" {
		t.terminateLocked()
		t.timedOut = t.signalled
	}
}

// stop terminates the process, or cancels its start.
func (t *task) stop(reason job.ReasonCode) {
	if t.cancelStart() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopReason == "" {
		t.stopReason = reason
	}
	if t.state == taskRunning {
		t.terminateLocked()
	}
}

// terminateLocked requires t.mu. If the leader has already exited, signalled stays false and its result is kept.
func (t *task) terminateLocked() {
	t.signalled = t.process.Terminate(t.spec.KillAfter) || t.signalled
}

// handleExit is the exit callback of proc.Manager.
func (t *task) handleExit(exit proc.Exit) {
	t.mu.Lock()
	if t.state == taskStarting {
		t.earlyExit = &exit
		t.mu.Unlock()
		return
	}
	result := engine.Result{ExitCode: job.ExitCode(exit.Code), CPU: exit.CPU, TimedOut: t.timedOut}
	if t.signalled {
		result.Stop = t.stopReason
	}
	t.mu.Unlock()
	switch {
	case exit.Unknown:
		result.ExitCode, result.Lost, result.Reason = job.NoExit, true, job.ReasonRunnerDied.Reason()
	case exit.Signal != 0:
		result.Reason = job.Reason{Code: job.ReasonSignal, Signal: exit.Signal}
	case exit.Code == 126:
		result.Reason = job.Reason{Code: job.ReasonNotExecutable, Path: lookupPath(t.command.Env)}
	case exit.Code == 127:
		result.Reason = job.Reason{Code: job.ReasonNotFound, Path: lookupPath(t.command.Env)}
	}
	addResourceResult(&result, &exit)
	if exit.OutputTruncated {
		_, _ = io.WriteString(t.sink(), output.DiscardedMessage)
	}
	result.Finished = max(t.r.now().Add(-time.Since(exit.At)), min(t.run.Started, t.r.now()))
	t.finish(result)
}

func (t *task) finish(result engine.Result) {
	t.mu.Lock()
	t.state = taskFinished
	for _, timer := range t.timers {
		timer.Stop()
	}
	t.mu.Unlock()
	result.Finished, result.Output = cmp.Or(result.Finished, t.r.now()), t.closeOutput()
	t.r.post(func() { t.r.reportResult(t, result) })
}
