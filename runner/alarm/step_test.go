package alarm

import (
	"math/rand/v2"
	"testing"
	"time"
)

// preemptedClocks advance by delay() on every read, which simulates preemption.
type preemptedClocks struct {
	real, offset time.Duration
	delay        func() time.Duration
}

func (c *preemptedClocks) elapsed() time.Duration { c.real += c.delay(); return c.real }
func (c *preemptedClocks) wall() time.Time        { return time.Unix(1e9, 0).Add(c.elapsed() + c.offset) }

func TestStepsAreMeasured(t *testing.T) {
	c := &preemptedClocks{delay: func() time.Duration { return 0 }}
	w := newStepWatch(c.wall, c.elapsed)
	for _, step := range []time.Duration{0, time.Hour, 0, -20 * time.Millisecond, 70 * 365 * 24 * time.Hour, 0} {
		c.real += time.Second
		c.offset += step
		if actual := w.Check(); actual != step {
			t.Errorf("got %v, expected %v", actual, step)
		}
	}
}

func TestPreemptionIsNotReportedAsStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, chance := range []float64{0.2, 1} {
		c := &preemptedClocks{delay: func() time.Duration {
			if random.Float64() < chance {
				return time.Duration(random.Int64N(int64(time.Second)))
			}
			return 20
		}}
		w := newStepWatch(c.wall, c.elapsed)
		for range 10000 {
			if actual := w.Check(); actual != 0 {
				t.Fatalf("saw a step of %v", actual)
			}
		}
		c.offset -= time.Minute
		if actual := w.Check(); (actual + time.Minute).Abs() > 2*time.Second {
			t.Errorf("a step of -1m read as %v", actual)
		}
	}
}

func TestRealClockHasNoSteps(t *testing.T) {
	w := NewStepWatch()
	for range 10000 {
		if actual := w.Check(); actual != 0 {
			t.Fatalf("saw a step of %v", actual)
		}
	}
}
