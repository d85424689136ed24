package alarm

import (
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/wait"
)

// forEachTimer runs test with the native timer and with the portable timer.
func forEachTimer(t *testing.T, test func(t *testing.T, a *Alarm)) {
	t.Run("native", func(t *testing.T) { test(t, startAlarm(t, newTimer())) })
	t.Run("portable", func(t *testing.T) { test(t, startAlarm(t, newPortableTimer())) })
}

func startAlarm(t testing.TB, timer timer) *Alarm {
	a := newAlarm(timer, wallClock, maxSpin)
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	})
	return a
}

func waitForSignal(t *testing.T, a *Alarm) {
	t.Helper()
	select {
	case <-a.C():
	case <-time.After(wait.Timeout):
		t.Fatal("the alarm did not fire")
	}
}

func TestNeverFiresEarly(t *testing.T) {
	forEachTimer(t, func(t *testing.T, a *Alarm) {
		for i := range 200 {
			// The previous deadline, which expires about now, must not fire for the next Set.
			a.Set(time.Now().Add(time.Duration(i) * 100 * time.Nanosecond))
			at := time.Now().Add(time.Duration(i) * 10 * time.Microsecond)
			a.Set(at)
			waitForSignal(t, a)
			if early := time.Until(at); early > 0 {
				t.Fatalf("fired %v early", early)
			}
		}
	})
}

func TestPastTimeFiresImmediately(t *testing.T) {
	forEachTimer(t, func(t *testing.T, a *Alarm) {
		for _, at := range []time.Time{time.Now(), time.Unix(0, 0), time.Unix(-1e10, 0)} {
			if a.Set(at); len(a.C()) != 1 {
				t.Errorf("%v did not fire", at)
			}
		}
	})
}

func TestDisarmedOrDistantAlarmDoesNotFire(t *testing.T) {
	forEachTimer(t, func(t *testing.T, a *Alarm) {
		reference := startAlarm(t, newTimer())
		for _, at := range []time.Time{{}, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)} {
			a.Set(time.Now().Add(time.Millisecond))
			a.Set(at)
			reference.Set(time.Now().Add(10 * time.Millisecond))
			if waitForSignal(t, reference); len(a.C()) > 0 {
				t.Errorf("fired when set to %v", at)
			}
		}
		a.Set(time.Now().Add(time.Millisecond))
		waitForSignal(t, a)
	})
}

func TestUseAfterClose(t *testing.T) {
	forEachTimer(t, func(t *testing.T, a *Alarm) {
		a.Close()
		var at time.Time
		wait.Until(t, "Set to return before its deadline", func() bool {
			at = time.Now().Add(5 * time.Millisecond)
			a.Set(at)
			return time.Now().Before(at)
		})
		reference := startAlarm(t, newTimer())
		reference.Set(at.Add(20 * time.Millisecond))
		waitForSignal(t, reference)
		if len(a.C()) > 0 {
			t.Error("a closed alarm fired")
		}
	})
}

func BenchmarkLateness(b *testing.B) {
	const delay = 50 * time.Millisecond
	a := startAlarm(b, newTimer())
	for name, sleep := range map[string]func(time.Time){
		"alarm":      func(at time.Time) { a.Set(at); <-a.C() },
		"time.Timer": func(at time.Time) { <-time.After(time.Until(at)) },
	} {
		b.Run(name, func(b *testing.B) {
			var late []time.Duration
			for b.Loop() {
				at := time.Now().Add(delay)
				sleep(at)
				late = append(late, time.Since(at))
			}
			slices.Sort(late)
			b.ReportMetric(float64(late[len(late)/2].Microseconds()), "median-µs-late")
		})
	}
}
