//go:build vm

package vm

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	powerCutCount = flag.Int("power-cuts", 20, "how often TestPowerCuts kills QEMU")
	powerCutSeed  = flag.Uint64("seed", 1, "the seed of the delays before the power cuts")
)

// tickCommand reports its due time on the serial console. That reaches the host
// at once, and unlike an fsync it flushes nothing that sched has failed to sync.
const tickCommand = `echo "started $SCHED_DUE" >/dev/ttyS0`

func TestPowerCuts(t *testing.T) {
	g := startGuest(t)
	root := g.root(t)
	// With --misfire all, a due time whose record was lost would start again after the boot.
	root.run("sched service install; sched add tick --every 2s --misfire all --overlap allow --keep 1000000 -- '" + tickCommand + "'; sync")

	random := rand.New(rand.NewPCG(*powerCutSeed, 0))
	var confirmed []string
	startCounts := map[time.Time]int{}
	for cut := range *powerCutCount {
		// Every other cut directly follows a confirmation. The rest hit a command at a random point.
		var delay time.Duration
		if cut%2 == 1 {
			delay = time.Duration(random.Int64N(int64(3 * time.Second)))
		}
		confirmed = append(confirmed, g.addJobsUntilPowerCut(t, fmt.Sprint("cut", cut), delay)...)
		for _, due := range g.readStartedDueTimes(t) {
			startCounts[due]++
		}

		g.boot(t)
		root.waitUntil("sched status")
		var jobs []struct{ Name string }
		root.decodeJSON("sched list --json", &jobs)
		for _, name := range confirmed {
			if !slices.Contains(jobs, struct{ Name string }{name}) {
				t.Fatalf("power cut %d lost the confirmed job %s", cut+1, name)
			}
		}
	}

	root.run("sched pause tick; sched db check")
	for _, due := range g.readStartedDueTimes(t) {
		startCounts[due]++
	}
	rowCounts := map[time.Time]int{}
	for _, run := range root.listRuns("tick") {
		rowCounts[run.Due.UTC()]++
	}
	for due, startCount := range startCounts {
		if startCount != 1 || rowCounts[due] != 1 {
			t.Errorf("the due time %s has %d starts and %d rows, expected 1 of each", due, startCount, rowCounts[due])
		}
	}
	if len(startCounts) < *powerCutCount {
		t.Errorf("only %d runs started", len(startCounts))
	}
	t.Logf("%d power cuts, %d confirmed changes, %d starts", *powerCutCount, len(confirmed), len(startCounts))
}

// addJobsUntilPowerCut cuts the power delay after the first job is added, and returns the confirmed jobs' names.
func (g *guest) addJobsUntilPowerCut(t *testing.T, prefix string, delay time.Duration) []string {
	var confirmed []string
	for index := 0; ; index++ {
		name := fmt.Sprintf("%s-%d", prefix, index)
		result, err := g.root(t).call("sched add " + name + " @yearly -- true")
		switch {
		case err != nil && index > 0:
			g.cutPower()
			return confirmed
		case err != nil || result.ExitCode != 0:
			t.Fatalf("add %s: %v\n%s", name, err, result.Output)
		case index == 0:
			time.AfterFunc(delay, g.cutPower)
		}
		confirmed = append(confirmed, name)
	}
}

// readStartedDueTimes returns what tickCommand has reported in this boot.
func (g *guest) readStartedDueTimes(t *testing.T) []time.Time {
	var dueTimes []time.Time
	for line := range strings.Lines(g.readConsole()) {
		_, text, _ := strings.Cut(line, "started ")
		if due, err := time.Parse(time.RFC3339Nano, strings.TrimSpace(text)); err == nil {
			dueTimes = append(dueTimes, due.UTC())
		}
	}
	return dueTimes
}
