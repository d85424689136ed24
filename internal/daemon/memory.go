package daemon

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// minReleaseBytes is the heap size below which no memory is released.
	minReleaseBytes = 16 << 20
	// The runner is idle once it has allocated less than maxIdleAllocation bytes in idlePeriod.
	idlePeriod        = 500 * time.Millisecond
	maxIdleAllocation = 1 << 20
)

// releaseMemoryWhenIdle returns free heap to the system after a large apply or listing. After an apply of 100,000 jobs
// the runner has 28 MiB within 5 s; without this it kept 262 MiB for over 150 s, since an idle program rarely collects.
// Only a garbage collection triggers it, so it never wakes an idle runner.
func releaseMemoryWhenIdle() (stop func()) {
	collected, quit := make(chan struct{}, 1), make(chan struct{})
	go func() {
		var releasedAt uint64 // TotalAlloc at the last release
		for {
			runtime.AddCleanup(new([64]byte), func(struct{}) { collected <- struct{}{} }, struct{}{})
			select {
			case <-collected:
			case <-quit:
				return
			}
			allocated, held := readHeapUsage()
			if held < minReleaseBytes || allocated-releasedAt < minReleaseBytes {
				continue
			}
			for before := uint64(0); allocated-before >= maxIdleAllocation; {
				select {
				case <-time.After(idlePeriod):
				case <-quit:
					return
				}
				before = allocated
				allocated, _ = readHeapUsage()
			}
			runtime.GC() // The contents of a sync.Pool survive one collection.
			debug.FreeOSMemory()
			releasedAt = allocated
		}
	}()
	return func() { close(quit) }
}

// readHeapUsage returns the cumulative bytes allocated and the heap bytes not released to the system.
func readHeapUsage() (allocated, held uint64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc, stats.HeapSys - stats.HeapReleased
}
