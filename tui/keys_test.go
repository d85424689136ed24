package tui

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

func TestSelectionFollowsTheJob(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	h.addJob("aardvark", "every=1h")
	s.refresh()
	s.assertSelected("backup")
	s.press("jj").assertSelected("invoices")
	must(service.Remove.Call(t.Context(), h, service.RemoveRequest{Names: []string{"aardvark", "heartbeat"}}))
	s.refresh()
	s.assertSelected("invoices")
	must(service.Remove.Call(t.Context(), h, service.RemoveRequest{Names: []string{"invoices"}}))
	s.refresh()
	s.assertSelected("newsletter")
}

func TestScrollingBeyondFetchedWindow(t *testing.T) {
	h := newFixture(t)
	h.populate(300, 0)
	s := h.openDashboard(80, 12)
	s.press("G").assertSelected("job-000299")
	s.assertContains("300/300", "job-000294")
	for i := 298; i > 200; i-- {
		s.press("k").assertSelected(fmt.Sprintf("job-%06d", i))
		s.assertContains(fmt.Sprintf("▌  job-%06d", i))
	}
	s.press("g", "<pgdn>").assertSelected("job-000007")
	s.press("/", "00012", "<enter>", "jj").assertSelected("job-000121")
	s.assertContains("11 of 300")
	s.press("<esc>").assertSelected("job-000121")
	s.assertContains("300 jobs")
	s.press("/", "nothing").assertContains(`No job matches "nothing".`)
	s.press("<enter>", "t").assertContains("No job is selected.")
}

func TestBufferedKeysActOnUpdatedSelection(t *testing.T) {
	h := newBusyFixture(t)
	s := h.startDashboard(80, 24).press("/", "BILL", "<enter>", "s")
	s.assertContains("Paused invoices")
	if h.getJob("invoices").PausedUntil() == 0 || h.getJob("backup").PausedUntil() != 0 {
		t.Error("the wrong job was paused")
	}
	s.press("sss").assertContains("Resumed invoices")
	s.press("<esc>", "dy", "u", "t").assertContains("Triggered invoices")
	if live := h.getJob("invoices").Live; len(live) != 1 || live[0].Cause != job.CauseManual {
		t.Errorf("the restored job has the runs %v", live)
	}
}

func TestDeleteAndKillRequireConfirmation(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24).press("/", "stock", "<enter>")
	for _, cancelKey := range []string{"n", "<esc>", "<enter>", "d"} {
		s.press("d").assertContains("Delete stock?")
		s.press(cancelKey, "x").assertContains("Kill stock?")
		s.press(cancelKey).assertNotContains("Kill stock?")
	}
	if len(h.getJob("stock").Live) != 1 {
		t.Fatal("the run was killed without confirmation")
	}
	s.press("xy").waitForText("Killed 1 run of stock")
	if len(h.getJob("stock").Live) != 0 {
		t.Error("the run is still live")
	}
	s.press("<esc>", "dy", "dy").assertContains("Deleted upload")
	s.press("u").assertSelected("upload")
	s.press("u").assertSelected("stock")
	s.press("u").assertContains("Nothing was deleted here.")
}

func TestActionErrorIsShownAndDropsBufferedKeys(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24).press("dy", "jdy")
	s.assertContains("upload would never fire again without backup")
	s.press("<esc>").assertContains("1/9")
}

func TestHistoryFiltersByJobAndResult(t *testing.T) {
	s := newBusyFixture(t).openDashboard(80, 24).press("4", "f")
	s.assertContains("only failures", "upload")
	s.assertNotContains("heartbeat")
	s.press("<enter>").assertContains("error: connection reset", "exit 1")
	s.press("<esc>", "f", "/", "sa", "<enter>").assertContains("only ok", "sales", "usage")
	s.assertNotContains("heartbeat", "queued")
	s.press("1", "j", "<enter>").assertContains("History of heartbeat", "1.4s")
	s.assertNotContains("sales")
	s.press("<esc>").assertSelected("heartbeat")
}

func TestHistoryFollowsUntilARunIsSelected(t *testing.T) {
	h := newFixture(t)
	h.populate(3, 500)
	s := h.openDashboard(80, 12).press("4")
	assertRunSelected := func(expected job.RunID) {
		t.Helper()
		if _, run := s.currentScreen().selection(); run.ID != expected {
			t.Fatalf("run %d is selected, expected %d:\n%s", run.ID, expected, s.screen())
		}
	}
	newest := h.recordRun("job-000000", "default-1", job.OK, -2, -2, -1).ID
	s.refresh()
	assertRunSelected(newest)
	s.press("j")
	for range 60 {
		h.recordRun("job-000001", "default-1", job.OK, -2, -2, -1)
	}
	s.refresh()
	assertRunSelected(newest - 1)
	s.press("G")
	for id := job.RunID(1); id < 80; id++ {
		assertRunSelected(id)
		s.press("k")
	}
	s.press("g")
	assertRunSelected(newest + 60)
}

func TestAgendaMovesByHourAndDay(t *testing.T) {
	h := newFixture(t)
	h.addJob("backup", "cron=30 2 * * *")
	h.addJob("weekly", "cron=0 12 * * FRI")
	s := h.openDashboard(100, 24).press("3")
	s.assertSelected("backup")
	s.press("]]", "<right>", "<right>").assertContains("from Fri 12:00", "Fri 12:00 · 1 fire", "Fri Mar 5")
	s.assertSelected("weekly")
	s.press("<esc>", "/", "week", "<enter>").assertNotContains("backup")
	h.addJob("weekday", "cron=0 11 * * *")
	s.refresh()
	s.assertSelected("weekday")
}

func TestAgendaSlotsFollowDSTTransitions(t *testing.T) {
	zone := must(job.LoadZone("Europe/Berlin"))
	for date, expected := range map[string]time.Duration{"2027-03-28": 0, "2027-10-31": 2 * time.Hour} {
		edges := slotBoundaries(must(time.ParseInLocation(time.DateOnly, date, zone)))
		if got := edges[3*slotsPerHour].Sub(edges[2*slotsPerHour]); got != expected {
			t.Errorf("02:00 on %s lasts %s, expected %s", date, got, expected)
		}
	}
}

func TestRunnerDownOffersToStartIt(t *testing.T) {
	h := newBusyFixture(t)
	h.Runner = nil
	s := h.openDashboard(80, 24)
	s.assertContains("○ stopped", "S starts it", "backup")
	s.press("S").waitForText("Started the runner")
	s.press("t").processUntil("autostart", func() bool { return s.startCount.Load() == 2 })
}

func TestFailedReadKeepsDataAndRecovers(t *testing.T) {
	h := newBusyFixture(t)
	s := h.openDashboard(80, 24)
	h.injectError(errors.New("the disk is on fire"))
	s.refresh()
	s.assertContains("offline", "the disk is on fire", "backup")
	h.injectError(nil)
	s.refresh()
	s.assertNotContains("offline", "on fire")
}

func TestUnreadableHomeShowsFullError(t *testing.T) {
	h := newFixture(t)
	h.injectError(errors.New(strings.Repeat("a long story ", 30) + "\nand the way out"))
	h.openDashboard(80, 24).assertContains("Cannot read the jobs", "and the way out")
}

func TestQueuedJobShowsBlockingJob(t *testing.T) {
	newBusyFixture(t).openDashboard(80, 24).press("/", "stock", "<enter>").assertContains("queued for a worker, behind sales")
}

func TestQuitKeys(t *testing.T) {
	h := newBusyFixture(t)
	for _, keys := range [][]string{{"q"}, {"l", "q"}, {"n", "q", "<ctrl+c>"}} {
		s := h.openDashboard(80, 24).press(keys...)
		s.processUntil("quit", func() bool { return s.quit })
	}
}
