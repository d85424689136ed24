package proc

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// reserveThreads makes the Go runtime create idle threads, which it retains. Threads count against the same limits
// as the runs' processes, and the runtime aborts if it cannot create one.
var reserveThreads = sync.OnceFunc(func() {
	count := min(2*runtime.GOMAXPROCS(0)+12, 128)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur > 0 {
		count = int(min(uint64(count), uint64(limit.Cur)/3)) //nolint:unconvert // Cur's type depends on the system.
	}
	var locked, done sync.WaitGroup
	locked.Add(count)
	for range count {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
})
