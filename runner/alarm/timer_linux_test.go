package alarm

import (
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTimerfdErrorFallsBackToPortableTimer(t *testing.T) {
	for _, successCount := range []int32{0, 1, 2, 3} {
		var callCount atomic.Int32
		settime := func(fd, flags int, newValue, oldValue *unix.ItimerSpec) error {
			if callCount.Add(1) > successCount {
				return unix.EINVAL
			}
			return unix.TimerfdSettime(fd, flags, newValue, oldValue)
		}
		a := startAlarm(t, newTimerfd(settime))
		for range 5 {
			at := time.Now().Add(5 * time.Millisecond)
			a.Set(at)
			waitForSignal(t, a)
			if early := time.Until(at); early > 0 {
				t.Fatalf("fired %v early after %d successful calls", early, successCount)
			}
		}
	}
}
