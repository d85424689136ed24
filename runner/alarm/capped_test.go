package alarm

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// steppableClock is a wall clock that can be set, on top of synctest's time.
type steppableClock struct{ offset atomic.Int64 }

func (c *steppableClock) now() time.Time       { return wallClock().Add(time.Duration(c.offset.Load())) }
func (c *steppableClock) step(d time.Duration) { c.offset.Add(int64(d)) }

func withPortableAlarm(t *testing.T, test func(t *testing.T, a *Alarm, clock *steppableClock)) {
	synctest.Test(t, func(t *testing.T) {
		clock, origin := new(steppableClock), time.Now()
		steps := newStepWatch(clock.now, func() time.Duration { return time.Since(origin) })
		a := newAlarm(newCappedTimer(clock.now, steps), clock.now, 0)
		defer a.Close()
		test(t, a, clock)
	})
}

func measureSignalDelay(a *Alarm) time.Duration {
	begin := time.Now()
	<-a.C()
	return time.Since(begin)
}

func TestPortableFiresOnceOnTime(t *testing.T) {
	withPortableAlarm(t, func(t *testing.T, a *Alarm, clock *steppableClock) {
		const wait = time.Minute + 1234*time.Microsecond
		a.Set(clock.now().Add(time.Hour))
		a.Set(clock.now().Add(wait))
		if actual := measureSignalDelay(a); actual != wait {
			t.Errorf("fired after %v", actual)
		}
		if time.Sleep(2 * time.Hour); len(a.C()) > 0 {
			t.Error("fired again")
		}
	})
}

func TestPortableDetectsSteps(t *testing.T) {
	for _, step := range []time.Duration{time.Minute, -time.Minute} {
		withPortableAlarm(t, func(t *testing.T, a *Alarm, clock *steppableClock) {
			at := clock.now().Add(time.Hour)
			a.Set(at)
			synctest.Wait()
			clock.step(step)
			if actual := measureSignalDelay(a); actual > maxSleep {
				t.Errorf("a step of %v fired after %v", step, actual)
			}
			if <-a.C(); !clock.now().Equal(at) {
				t.Errorf("after a step of %v it fired at %v, not %v", step, clock.now(), at)
			}
		})
	}
}

func TestStepSignalSurvivesSet(t *testing.T) {
	withPortableAlarm(t, func(t *testing.T, a *Alarm, clock *steppableClock) {
		clock.step(-time.Hour)
		time.Sleep(2 * maxSleep)
		a.Set(clock.now().Add(time.Hour))
		if actual := measureSignalDelay(a); actual != 0 {
			t.Errorf("the signal for the step was lost; the next came after %v", actual)
		}
		a.Set(clock.now())
		if a.Set(time.Time{}); len(a.C()) > 0 {
			t.Error("a signal for an earlier deadline was kept")
		}
	})
}
