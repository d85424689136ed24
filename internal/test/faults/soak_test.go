//go:build linux

package faults

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

var runs = flag.Int("runs", 3000, "how many runs TestSoak lasts")

// gauge is a measurement that must stabilize. It may grow by 25% plus its noise.
type gauge struct {
	name  string
	noise int64
	read  func() int64
}

func sizeOf(pattern string) (total int64) {
	for _, root := range must(filepath.Glob(pattern)) {
		// Files may be deleted during the walk.
		_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}

func TestSoak(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	r := s.startBackgroundRunner()
	s.runSched("config", "set", "keep", "10")
	s.runSched("pool", "add", "few", "--mode", "fixed", "--size", "2")
	for i := range 24 {
		kind := []string{"-- true", "-- echo hello", "-- seq 2000", "--retries 1 --retry-delay 10ms -- false", "--pool few --timeout 1h -- true", "-- no-such-program"}[i%6]
		s.runSched(strings.Fields(fmt.Sprintf("add job-%d --fixed-delay 10ms %s", i, kind))...)
	}
	gauges := []gauge{
		{"memory", 4 << 20, func() int64 { return r.readMemory("RssAnon") }},
		{"threads", 8, func() int64 { return must(strconv.ParseInt(r.readStatusField("Threads"), 10, 64)) }},
		{"descriptors", 48, func() int64 { return int64(len(r.listDescriptors())) }},
		{"database", 512 << 10, func() int64 { return sizeOf(s.database()) }},
		{"output", 512 << 10, func() int64 { return sizeOf(s.home + "/output") }},
		{"log", 4 << 10, func() int64 { return sizeOf(s.home + "/*.log*") }},
	}
	// The first third is warm-up. The second is the baseline for the last.
	readings := make([][3][]int64, len(gauges))
	began := time.Now()
	for done := 0; done < *runs; time.Sleep(50 * time.Millisecond) {
		third := done * 3 / *runs
		wait.Until(s, "more runs are recorded", func() bool {
			was := done
			if latest := decode[[]job.Run](s, "history", "--limit", "1"); len(latest) > 0 {
				done = int(latest[0].ID)
			}
			return done > was
		})
		for i, g := range gauges {
			for later := third; later <= min(done*3 / *runs, 2); later++ {
				readings[i][later] = append(readings[i][later], g.read())
			}
		}
	}
	t.Logf("%d runs in %v", *runs, time.Since(began).Round(time.Second))
	for i, g := range gauges {
		thirds := readings[i]
		t.Logf("%-12s peaks %10d %10d %10d", g.name, slices.Max(thirds[0]), slices.Max(thirds[1]), slices.Max(thirds[2]))
		// A leak raises the lowest reading too. A busy machine raises only the highest.
		if level, last := slices.Min(thirds[1]), slices.Min(thirds[2]); last > level+level/4+g.noise {
			t.Errorf("%s rose from %d to %d", g.name, level, last)
		}
	}

	// SIGQUIT makes the Go runtime dump its goroutines.
	s.pauseAndDrain()
	s.requireNoError(r.Signal(syscall.SIGQUIT))
	wait.Until(s, "the scheduler has quit", func() bool { return s.readStatus().Crashes == 1 })
	goroutines := strings.Count(string(must(os.ReadFile(s.home+"/runner.log"))), "\ngoroutine ")
	t.Logf("%d goroutines at the end", goroutines)
	if goroutines == 0 || goroutines > 50 {
		t.Error("the goroutine count grew, or the dump is missing")
	}
	s.runSched("db", "check")
}
