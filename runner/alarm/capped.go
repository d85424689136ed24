package alarm

import (
	"sync"
	"time"
)

// maxSleep is the maximum interval between two reads of the wall clock.
const maxSleep = time.Second

// cappedTimer is the portable timer. It sleeps for at most maxSleep, then reads the wall clock.
type cappedTimer struct {
	now     func() time.Time
	steps   *StepWatch
	changed chan struct{}
	closed  chan struct{}
	once    sync.Once

	mu sync.Mutex
	at time.Time
}

func newPortableTimer() *cappedTimer { return newCappedTimer(wallClock, NewStepWatch()) }

func newCappedTimer(now func() time.Time, steps *StepWatch) *cappedTimer {
	return &cappedTimer{now: now, steps: steps, changed: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (t *cappedTimer) arm(at time.Time) bool {
	t.mu.Lock()
	t.at = at
	t.mu.Unlock()
	select {
	case t.changed <- struct{}{}:
	default:
	}
	return false
}

func (t *cappedTimer) wait() (stepped, open bool) {
	for {
		if t.steps.Check() != 0 {
			return true, true
		}
		sleep := t.nextSleep()
		if sleep <= 0 {
			return false, true
		}
		select {
		case <-time.After(sleep):
		case <-t.changed:
		case <-t.closed:
			return false, false
		}
	}
}

// nextSleep returns the next sleep duration. It disarms the timer if the deadline has passed.
func (t *cappedTimer) nextSleep() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.at.IsZero() {
		return maxSleep
	}
	remaining := t.at.Sub(t.now())
	if remaining <= 0 {
		t.at = time.Time{}
	}
	return min(remaining, maxSleep)
}

func (t *cappedTimer) close() error {
	t.once.Do(func() { close(t.closed) })
	return nil
}
