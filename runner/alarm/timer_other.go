//go:build !linux

package alarm

const (
	// maxSpin is 0 because Go's timers are too coarse for a short busy-wait to help.
	maxSpin = 0
	// maxSlew is the maximum slew rate of the wall clock relative to the monotonic clock.
	maxSlew = 0.005
)

func newTimer() timer { return newPortableTimer() }
