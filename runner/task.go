package runner

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/runner/runtable"
)

// taskState is a task's lifecycle state.
type taskState uint8

const (
	taskReserved taskState = iota
	taskStarting
	taskRunning
	taskFinished
)

// task manages the process of one run, from the commit of its start to the commit of its result.
type task struct {
	r *Runner
	// spec and run are immutable snapshots from the task's creation.
	spec *job.Spec
	run  job.Run
	capture
	// slot is nil without a supervisor process.
	slot *runtable.Slot

	// Only the loop uses these fields. reported is true once the engine has received the outcome.
	active   *engine.ActiveRun
	reported bool
	// launch and result are the values reported to the engine, for savePending.
	launch engine.Launch
	result *engine.Result

	// command and prepareErr are set before the task is added to the launcher.
	command    proc.Command
	prepareErr error

	mu      sync.Mutex
	state   taskState
	process *proc.Process
	// earlyExit is an exit that arrived in the state taskStarting.
	earlyExit  *proc.Exit
	stopReason job.ReasonCode
	timedOut   bool
	// signalled is true if the process was terminated because of stopReason or timedOut.
	signalled bool
	timers    []*time.Timer
}

func (r *Runner) newTask(active *engine.ActiveRun) *task {
	t := &task{r: r, active: active, spec: active.Spec, run: *active.Run, slot: r.slots.take(active.Run)}
	r.tasks[active] = t
	return t
}

// schedule builds the command and adds the task to the launcher.
func (t *task) schedule() {
	t.openOutput(t.r.Output.Create)
	prepare := func() {
		t.command, t.prepareErr = t.r.Environment.Command(t.spec, &t.run)
		t.command.Output, t.command.Run = t.sink(), t.describeRun()
		if t.prepareErr == nil && t.run.Prerecorded {
			t.r.Processes.Prepare(t.command)
		}
		t.r.launcher.add(t)
	}
	if t.spec.EnvFile != "" || t.spec.User != "" {
		go prepare() // a slow env file or user lookup must not block the loop
	} else {
		prepare()
	}
}

// leaveReserved changes the state from taskReserved to the state to. It returns false in any other state.
func (t *task) leaveReserved(to taskState) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != taskReserved {
		return false
	}
	t.state = to
	return true
}

// cancelStart prevents the process from starting. It returns false if the task is no longer reserved.
func (t *task) cancelStart() bool {
	if !t.leaveReserved(taskFinished) {
		return false
	}
	t.slot.SetFlag(runtable.StartCancelled)
	t.r.post(func() { t.r.reportCancelledStart(t) })
	return true
}

// start starts the process, unless the start was cancelled.
func (t *task) start(now job.Instant) {
	if !t.leaveReserved(taskStarting) {
		return
	}
	if t.slot != nil {
		t.slot.StartedAt = now.Time().UnixNano()
	}
	var process *proc.Process
	err := t.prepareErr
	if err == nil {
		process, err = t.r.Processes.Start(t.command, t.handleExit)
	}
	launch := engine.Launch{At: now}
	if err == nil {
		launch.PID, launch.Birth = process.Identity().PID, process.Identity().StartToken
	}
	t.r.post(func() { t.r.reportLaunch(t, launch) })
	if err != nil {
		t.handleStartError(err)
		return
	}
	t.monitorProcess(process, t.spec.Timeout)
}

func (t *task) handleStartError(err error) {
	result := engine.Result{ExitCode: 126, Reason: job.Reason{Code: job.ReasonStartFailed, Message: err.Error()}}
	if failure, ok := errors.AsType[*proc.StartError](err); ok {
		result.ExitCode = job.ExitCode(failure.Code)
	}
	// Write the error to the output, as a shell does, so that alerts and mail include it.
	_, _ = io.WriteString(t.sink(), "sched: "+err.Error()+"\n")
	t.finish(result)
}

// adopt resumes a run that an earlier runner recorded.
func (t *task) adopt() {
	if t.canStartNow() {
		t.schedule()
		return
	}
	t.openOutput(t.r.Output.Resume)
	t.slot.RestoreOutput(t.writer)
	if t.replayPending() {
		return
	}
	now := t.r.now()
	// A run with a future start time cannot have started.
	early := t.slot == nil && t.run.Reserved(now) && t.run.Ready < now.Add(lookahead)
	if t.r.cluster.takeInDoubtStart(&t.run) || early || t.slot.State() == runtable.NotStarted {
		t.cancelStart()
		return
	}
	t.leaveReserved(taskStarting)
	started := t.run.Started
	if t.slot == nil {
		t.slot = t.r.Processes.Table().Allocate(slotKey(&t.run), runtable.Untracked)
		t.slot.RestoreOutput(t.writer)
	} else if t.slot.StartedAt != 0 {
		started = job.InstantOf(time.Unix(0, t.slot.StartedAt))
	}
	remaining := t.spec.Timeout - max(now.Sub(started), 0)
	process, alive := t.adoptProcess(t.spec.Timeout != 0 && remaining <= 0)
	if !alive {
		_, _ = io.WriteString(t.sink(), output.OrphanedMessage)
		t.finish(engine.Result{ExitCode: job.NoExit, Lost: true, Reason: job.ReasonRunnerDied.Reason()})
		return
	}
	id := process.Identity()
	t.r.post(func() {
		t.launch = engine.Launch{At: started, PID: id.PID, Birth: id.StartToken}
		t.r.engine.Launched(t.active, t.launch)
		t.r.cluster.startMirroring(t)
		t.r.commitWithin(0)
	})
	t.monitorProcess(process, remaining)
}

// canStartNow reports whether an adopted run's slot is NotStarted and its start is still valid. Any other
// unstarted run is cancelled, and the engine evaluates it again.
func (t *task) canStartNow() bool {
	if t.slot.State() != runtable.NotStarted || t.slot.HasFlag(runtable.StartCancelled) {
		return false
	}
	_, inDoubt := t.r.cluster.inDoubtStarts[t.run.ID]
	return !inDoubt && t.run.Stop == "" && !t.run.Reinstated && t.r.shutdown == shutdownNone &&
		t.r.now().Sub(t.run.Started).Abs() <= maxStartDelay
}

// adoptProcess adopts the run's process. It resumes a termination in progress, even if the leader has exited.
func (t *task) adoptProcess(overdue bool) (*proc.Process, bool) {
	id := proc.Identity{PID: t.run.PID, StartToken: t.run.StartToken}
	terminated := t.slot.HasFlag(runtable.Terminated)
	// A run that exited without a signal from sched keeps its result, even if adopted after its timeout.
	if !terminated && (t.slot.State() == runtable.Exited || t.run.Stop == "" && !overdue) {
		return t.r.Processes.Adopt(id, t.describeRun(), t.sink(), t.handleExit)
	}
	t.mu.Lock()
	t.stopReason, t.timedOut, t.signalled = t.run.Stop, t.run.Stop == "" && overdue, true
	if t.stopReason == "" && !overdue && !t.slot.HasFlag(runtable.OverMemoryLimit) {
		t.stopReason = job.ReasonRunnerStopped // the only cause that is neither stored nor computed
	}
	t.mu.Unlock()
	return t.r.Processes.AdoptAndTerminate(id, t.describeRun(), t.sink(), t.handleExit, t.spec.KillAfter)
}
