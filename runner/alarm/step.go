package alarm

import "time"

const (
	// minStep is the smallest change that counts as a step.
	minStep = time.Millisecond
	// A reading that takes longer than maxReadLatency is repeated, up to maxReadings times.
	maxReadLatency = 50 * time.Microsecond
	maxReadings    = 8
)

// StepWatch measures steps of the wall clock against the monotonic clock.
// It is not safe for concurrent use.
type StepWatch struct {
	wall    func() time.Time
	elapsed func() time.Duration
	last    reading
}

// reading is the wall-clock time at the monotonic time at, plus or minus uncertainty.
type reading struct {
	wall            time.Time
	at, uncertainty time.Duration
}

// NewStepWatch returns a StepWatch whose baseline is the current time.
func NewStepWatch() *StepWatch {
	origin := time.Now()
	return newStepWatch(wallClock, func() time.Duration { return time.Since(origin) })
}

func newStepWatch(wall func() time.Time, elapsed func() time.Duration) *StepWatch {
	w := &StepWatch{wall: wall, elapsed: elapsed}
	w.last = w.read()
	return w
}

// Check returns the size of the clock step since the last Check: negative for a backward step, 0 for none. A
// suspend may count as a forward step.
func (w *StepWatch) Check() time.Duration {
	last, now := w.last, w.read()
	w.last = now
	elapsed := now.at - last.at
	step := now.wall.Sub(last.wall.Add(elapsed))
	if step.Abs() < minStep+last.uncertainty+now.uncertainty+time.Duration(maxSlew*float64(elapsed)) {
		return 0
	}
	return step
}

// read reads the wall clock between two monotonic reads, so preemption increases the uncertainty instead of
// appearing as a step.
func (w *StepWatch) read() reading {
	var best reading
	for i := range maxReadings {
		before := w.elapsed()
		wall := w.wall()
		uncertainty := (w.elapsed() - before) / 2
		if i == 0 || uncertainty < best.uncertainty {
			best = reading{wall, before + uncertainty, uncertainty}
		}
		if 2*uncertainty <= maxReadLatency {
			break
		}
	}
	return best
}
