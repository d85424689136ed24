package runner

import (
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/runner/alarm"
)

// Clock is the wall clock.
type Clock interface {
	Now() time.Time
	NewAlarm() (Alarm, error)
	// Check returns the size of the clock step since the last Check.
	Check() time.Duration
}

// Alarm is the interface of alarm.Alarm.
type Alarm interface {
	Set(at time.Time)
	C() <-chan struct{}
	Close() error
}

// SystemClock returns the machine's clock.
func SystemClock() Clock { return systemClock{alarm.NewStepWatch()} }

type systemClock struct{ *alarm.StepWatch }

func (systemClock) Now() time.Time           { return time.Now() }
func (systemClock) NewAlarm() (Alarm, error) { return alarm.New(), nil }

// minClockStep is the smallest step that the runner handles. A smaller one only delays starts.
const minClockStep = 100 * time.Millisecond

// checkClock detects a clock step, cancels the prerecorded runs and notifies the engine.
func (r *Runner) checkClock() {
	step := r.Clock.Check()
	if step.Abs() < minClockStep {
		return
	}
	r.cancelUnstarted()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commitDeadline, r.retryAt = job.WakeImmediately, 0
	direction := "back"
	switch {
	case step > 0:
		direction = "forward"
		r.engine.SteppedForward(r.now())
	case r.cluster.store != nil:
		// Only this node's clock may have been stepped, so reload the job index instead of shifting due times.
		r.stale.heads = true
	default:
		r.stale.steppedBack -= step
	}
	r.Log.Warn("the clock was stepped", "by", step)
	r.recordEvent(job.Event{Kind: job.EventClockStep, Detail: fmt.Sprintf("%s by %s", direction, text.FormatDuration(step))})
}
