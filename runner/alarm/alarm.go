// Package alarm fires at a wall-clock time and detects clock steps. A time.Timer does neither: it measures elapsed
// time, stops during a suspend, and fires late after a long sleep.
package alarm

import (
	"sync"
	"time"
)

// spinDivisor limits busy-waiting to 1/100 of the total wait.
const spinDivisor = 100

// timer is the platform's timer. Its wait method may return early.
type timer interface {
	// arm sets the expiry time; zero disarms. It reports a clock step that wait will not report.
	arm(at time.Time) (stepped bool)
	// wait blocks until the timer expires, the clock is stepped or the timer is closed.
	wait() (stepped, open bool)
	close() error
}

// Alarm fires at a wall-clock time. Its methods are safe for concurrent use.
type Alarm struct {
	timer timer
	now   func() time.Time
	// maxSpin is the longest busy-wait before the deadline. It hides the wake-up latency of an idle core.
	maxSpin time.Duration
	signals chan struct{}
	done    chan struct{}

	mu          sync.Mutex
	at          time.Time // zero when disarmed
	wakeAt      time.Time // at minus the busy-wait
	stepPending bool      // the last value sent on signals reports a clock step
}

// New returns a disarmed alarm.
func New() *Alarm { return newAlarm(newTimer(), wallClock, maxSpin) }

func wallClock() time.Time { return time.Now().Round(0) }

func newAlarm(t timer, now func() time.Time, maxSpin time.Duration) *Alarm {
	a := &Alarm{timer: t, now: now, maxSpin: maxSpin, signals: make(chan struct{}, 1), done: make(chan struct{})}
	t.arm(time.Time{})
	go a.run()
	return a
}

// C receives one value per call of Set, never before the deadline. It also receives a value when the clock is
// stepped or the machine resumes, even if the alarm is disarmed.
func (a *Alarm) C() <-chan struct{} { return a.signals }

// Set replaces the deadline and discards an unreceived signal for the previous one. A zero at disarms the alarm; a
// past at fires immediately.
func (a *Alarm) Set(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stepPending {
		select {
		case <-a.signals:
		default:
		}
	}
	a.at, a.wakeAt = at.Round(0), time.Time{}
	if !at.IsZero() {
		remaining := a.at.Sub(a.now())
		if remaining <= 0 {
			a.at = time.Time{}
			a.signal(false)
		} else {
			a.wakeAt = a.at.Add(-min(a.maxSpin, remaining/spinDivisor))
		}
	}
	a.rearm()
}

// Close stops the alarm. C is not closed.
func (a *Alarm) Close() error {
	err := a.timer.close()
	<-a.done
	return err
}

func (a *Alarm) run() {
	defer close(a.done)
	for {
		stepped, open := a.timer.wait()
		if !open {
			return
		}
		for a.check(stepped) {
			stepped = false
		}
	}
}

// check fires or re-arms the timer. It returns true if the caller must busy-wait for the deadline.
func (a *Alarm) check(stepped bool) (busyWait bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if stepped {
		a.signal(true)
	}
	switch now := a.now(); {
	case a.at.IsZero() || now.Before(a.wakeAt):
		a.rearm()
	case now.Before(a.at):
		return true
	default:
		a.at, a.wakeAt = time.Time{}, time.Time{}
		a.signal(false)
	}
	return false
}

func (a *Alarm) rearm() {
	if a.timer.arm(a.wakeAt) {
		a.signal(true)
	}
}

func (a *Alarm) signal(isStep bool) {
	select {
	case a.signals <- struct{}{}:
		a.stepPending = isStep
	default:
		a.stepPending = a.stepPending || isStep
	}
}
