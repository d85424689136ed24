package daemon

import (
	"runtime"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/wait"
)

func TestMemoryIsReleasedWhenIdle(t *testing.T) {
	defer releaseMemoryWhenIdle()()
	for range 2 {
		var kept [][]byte
		for range 16 * minReleaseBytes >> 20 {
			kept = append(kept, make([]byte, 1<<20))
			time.Sleep(time.Microsecond)
		}
		runtime.KeepAlive(kept)
		// The runtime's next periodic collection is two minutes away.
		wait.Until(t, "the heap to shrink", func() bool {
			_, held := readHeapUsage()
			return held < 4*minReleaseBytes
		})
	}
}
