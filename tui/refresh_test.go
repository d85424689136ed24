package tui

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/proptest"
)

func TestCommitRefreshesWithoutTimer(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	s.fireTimers()
	s.runCommand(s.watchCommits(must(service.AwaitChange(t.Context(), h, 0))))
	h.addJob("added-elsewhere", "every=1h")
	s.waitForText("added-elsewhere")
}

func TestCommitBurstCausesOneRefresh(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	before := h.callCount("snapshot")
	for i := range 100 {
		h.addJob(fmt.Sprint("added-", i), "every=1h")
		s.send(noRedrawMsg(func() tea.Cmd {
			s.markStale()
			return nil
		}))
	}
	s.fireTimers()
	s.waitUntilIdle()
	s.assertContains("/109")
	if got := h.callCount("snapshot") - before; got != 1 {
		t.Errorf("%d refreshes, expected 1", got)
	}
}

func TestIdleScreenChangesOncePerSecond(t *testing.T) {
	h := newBusyFixture(t)
	for name, keys := range keysByScreen {
		s := h.openDashboard(200, 50).press(keys...)
		first := s.View().Content
		for range 3 {
			h.clock.Add(int64(250 * time.Millisecond))
			s.refresh()
			if s.View().Content != first {
				t.Errorf("%s changed within a second", name)
			}
		}
		h.clock.Add(int64(250 * time.Millisecond))
		s.refresh()
		if s.View().Content == first {
			t.Errorf("%s did not change with the second", name)
		}
	}
}

func TestNavigationDoesNotBlockOnService(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	h.mu.Lock() // blocks all service calls
	defer h.mu.Unlock()
	for _, key := range parseKeys("jjj") {
		s.send(key)
	}
	s.assertSelected("newsletter")
	s.send(parseKeys("?")[0])
	s.assertContains("Keys")
}

func TestLogsFollowARunningRun(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "every=1h")
	s := h.openDashboard(80, 24).press("l")
	s.assertContains("It has not run yet.")
	run := h.recordRun("job", "default-1", job.Running, -1, -1, 0)
	writer := h.Service.Output.Create(uint64(run.ID), 1<<20)
	defer writer.Release()
	defer writer.Close()
	s.refresh()
	s.assertContains("No output yet.", "following")
	for i := 1; i <= 100; i++ {
		fmt.Fprintf(writer, "step %d of many\n", i)
	}
	s.waitForOutput("step 100 of many")

	s.press("/", "STEP 4", "<enter>").assertContains("step 4 of", "1 of 11")
	s.press("n").assertContains("step 40 of", "2 of 11")
	s.press("NN").assertContains("step 49 of", "11 of 11")
	fmt.Fprintln(writer, "step 400")
	s.waitForOutput("11 of 12")
	s.assertNotContains("step 400")
	s.press("G").assertContains("step 400", "following")
}

func TestLogsStepBetweenRunsAndWrapLongLines(t *testing.T) {
	h := newFixture(t)
	h.addJob("job", "every=1h")
	h.recordRun("job", "default-1", job.OK, -9, -9, -8, withOutput("the older run"))
	h.recordRun("job", "", job.Skipped, -7, 0, 0)
	h.recordRun("job", "default-1", job.OK, -5, -5, -4, withOutput("first"+strings.Repeat(".", 1010)+"last"))
	s := h.openDashboard(40, 14).press("l")
	s.assertContains("last")
	s.assertNotContains("first")
	s.press("g").assertContains("first")
	s.press("[").assertContains("the older run")
	s.press("]").assertContains("last")
}

func TestOutputBufferIgnoresChunkBoundaries(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.SampledFrom([]string{"a", "宽", "\n", "\r", "\r\n", "\xff", strings.Repeat("宽", 900)})).Draw(t, "parts")
		data := []byte(strings.Join(parts, ""))
		var unchunked, chunked outputBuffer
		unchunked.add(data)
		for chunk := range slices.Chunk(data, rapid.IntRange(1, 5000).Draw(t, "size")) {
			chunked.add(chunk)
		}
		if !slices.Equal(unchunked.lines, chunked.lines) || string(unchunked.partial) != string(chunked.partial) {
			t.Fatalf("%q, but chunked %q", unchunked.lines, chunked.lines)
		}
		var joined strings.Builder
		for n := range chunked.lineCount() {
			joined.WriteString(strings.ToValidUTF8(chunked.rawLine(n), ""))
		}
		if expected := strings.NewReplacer("\n", "", "\r", "", "\xff", "").Replace(string(data)); joined.String() != expected {
			t.Fatalf("joined %q of %q", joined.String(), expected)
		}
	})
}

func TestOutputBufferKeepsTailWithinLimit(t *testing.T) {
	var buffer outputBuffer
	for range 3 * maxBufferBytes >> 20 {
		buffer.add(make([]byte, 1<<20))
	}
	buffer.add([]byte("\nthe end"))
	if bufferedBytes := len(buffer.lines) * maxLineBytes; bufferedBytes > maxBufferBytes || buffer.displayLine(buffer.lineCount()-1) != "the end" {
		t.Errorf("buffered %d bytes, and ends with %q", bufferedBytes, buffer.displayLine(buffer.lineCount()-1))
	}
}

func TestWideScreensPreviewTheSelectedOutput(t *testing.T) {
	h := newBusyFixture(t)
	writer := h.Service.Output.Create(uint64(h.getJob("sales").Live[0].ID), 1<<20)
	defer writer.Release()
	defer writer.Close()
	s := h.openDashboard(200, 50).press("/", "sales", "<enter>")
	fmt.Fprintln(writer, "adding up orders")
	s.waitForOutput("adding up orders")
	s.press("<esc>", "g").assertContains("2 tables dumped")
	s.assertNotContains("adding up")
	s.press("4", "f").assertContains("error: connection reset")
	s.press("2")
	if slices.ContainsFunc(s.runViews(), func(view *runView) bool { return view.run != nil }) {
		t.Error("a screen that is not shown still reads output")
	}
}

func TestSlowActionShowsWaitingMessage(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	h.mu.Lock() // blocks all service calls
	s.send(parseKeys("s")[0])
	h.clock.Add(int64(2 * time.Second))
	s.updateClock()
	s.send(parseKeys("j")[0])
	screen := s.screen()
	h.mu.Unlock()
	if !strings.Contains(screen, "Waiting for a response") {
		t.Errorf("got:\n%s", screen)
	}
	s.waitUntilIdle()
	s.assertNotContains("Waiting for a response")
	s.assertSelected("heartbeat")
}

func TestPeakConcurrencyPerColumn(t *testing.T) {
	toInstant := func(seconds float64) job.Instant { return job.Instant(seconds * float64(time.Second)) }
	lanes := []lane{
		{bars: []bar{{from: toInstant(1), to: toInstant(11.5)}, {from: toInstant(11.5), to: toInstant(12.5)}}},
		{bars: []bar{{from: toInstant(10.2), to: toInstant(10.3)}, {from: toInstant(14.5), to: job.Forever}}},
	}
	if got, expected := peakConcurrency(lanes, timeScale{step: time.Second, firstStep: 10, width: 6}), []int{2, 1, 1, 0, 1, 1}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
