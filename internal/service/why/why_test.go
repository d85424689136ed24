package why_test

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/why"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/engine/enginetest"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
)

// fixture is an engine on a fake clock that writes to a real store. It begins on Monday 2027-03-01.
type fixture struct {
	*enginetest.Simulator
	t  *testing.T
	db store.Store
}

func newFixture(t *testing.T) *fixture {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "sched.db"), bolt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return &fixture{enginetest.New(t, db, 50*time.Millisecond), t, db}
}

func (w *fixture) ask(name, when string) (why.Answer, error) {
	return why.Explain(w.t.Context(), w.db, why.Question{Job: w.Job(name), Time: when, Now: w.Now, RunnerUp: w.Nodes[0].Engine != nil})
}

func (w *fixture) assertAnswer(name, when string, cause why.Cause, text string) why.Answer {
	w.t.Helper()
	answer, err := w.ask(name, when)
	if err != nil {
		w.t.Fatal(err)
	}
	if answer.Cause != cause || answer.Text != text {
		w.t.Errorf("why %s %s:\n got %s: %s\nwant %s: %s", name, when, answer.Cause, answer.Text, cause, text)
	}
	return answer
}

func TestRan(t *testing.T) {
	w := newFixture(t)
	w.SetDuration("a", 2*second, 0, 3, 0)
	w.Add("a", "cron=30 2 * * *", "retries=1")
	w.assertAnswer("a", "", why.NotDue,
		"a has not been due yet. Its schedule is: At 02:30 every day. The nearest fire is at 02:30:00.")
	w.RunTo(3 * hour)
	w.assertAnswer("a", "", why.Ran, "a was due at 02:30:00 UTC and ran on time, on the worker default-1 (run 1: ok in 2s).")
	w.assertAnswer("a", "today", why.Ran, "a was due at 02:30:00 UTC and ran on time, on the worker default-1 (run 1: ok in 2s).")
	w.RunTo(day + 2*hour + 30*minute + 5*second)
	w.assertAnswer("a", "02:30", why.Ran,
		"a was due at 02:30:00 UTC and ran on time, on the worker default-1 (run 2: failed with exit code 3 after 2s). Attempt 2 follows at 02:30:12.")
	w.Run(minute)
	if answer := w.assertAnswer("a", "02:30", why.Ran,
		"a was due at 02:30:00 UTC and ran on time, on the worker default-1 (run 2: failed with exit code 3 after 2s). Its last attempt, number 2, is run 3: ok in 2s."); len(answer.Runs) != 2 {
		t.Errorf("%d runs, want both attempts", len(answer.Runs))
	}
	w.Trigger("a")
	w.Run(second)
	w.assertAnswer("a", "", why.Ran,
		"a was triggered by hand at 02:31:05 UTC and ran at once, on the worker default-1 (run 4: running for 1s).")
}

func TestTimeSelectsItsWholeMinute(t *testing.T) {
	w := newFixture(t)
	w.Run(23456 * time.Millisecond)
	w.Add("a", "every=1h")
	w.RunTo(2 * hour)
	w.assertAnswer("a", "01:00", why.Ran, "a was due at 01:00:23 UTC and ran on time, on the worker default-1 (run 2: ok in 0ms).")
	w.assertAnswer("a", "2027-03-01T02:00+01:00", why.Ran, "a was due at 01:00:23 UTC and ran on time, on the worker default-1 (run 2: ok in 0ms).")
	w.assertAnswer("a", "01:00:23", why.Ran, "a was due at 01:00:23 UTC and ran on time, on the worker default-1 (run 2: ok in 0ms).")
	w.assertAnswer("a", "01:00:24", why.NotDue,
		"a was not due at 01:00:24 UTC. Its schedule is: Every hour. The nearest fires are at 01:00:23 and 02:00:23.")
}

func TestLate(t *testing.T) {
	w := newFixture(t)
	w.Pool("io", "mode=single")
	w.SetDuration("hog", 10*minute)
	w.SetDuration("brief", second)
	w.Add("hog", "in=0s", "pool=io")
	w.Add("brief", "in=30s", "pool=io")
	w.Add("a", "cron=1 * * * *", "pool=io")
	w.RunTo(5 * minute)
	w.assertAnswer("a", "", why.Waiting,
		"a was due at 00:01:00 UTC and is still waiting for a worker of the pool io: hog holds io-1.")
	w.RunTo(20 * minute)
	if answer := w.assertAnswer("a", "00:01", why.Late,
		"a was due at 00:01:00 UTC and ran 9m01s late, because hog held the worker it waited for in the pool io. It started at 00:10:01, on the worker io-1 (run 3: ok in 0ms)."); answer.BlockedBy != "hog" {
		t.Errorf("blocked by %q", answer.BlockedBy)
	}
	w.assertAnswer("a", "00:10", why.Late,
		"a was due at 00:01:00 UTC and ran 9m01s late, because hog held the worker it waited for in the pool io. It started at 00:10:01, on the worker io-1 (run 3: ok in 0ms).")
}

func TestBlockingJobIsNamedAcrossStop(t *testing.T) {
	w := newFixture(t)
	w.Pool("io", "mode=single")
	w.SetDuration("hog", 10*minute)
	w.Add("hog", "in=0s", "pool=io")
	w.Add("a", "in=1m", "pool=io")
	w.Add("b", "in=6m", "misfire=skip")
	w.RunTo(5 * minute)
	w.Nodes[0].Engine.Drain()
	w.RunTo(10 * minute)
	w.Nodes[0].Stop()
	w.RunTo(11 * minute)
	w.Nodes[0].Start()
	w.Run(second)
	w.assertAnswer("a", "00:01", why.Late,
		"a was due at 00:01:00 UTC and ran 10m late, because the runner was down from 00:10:00 until 00:11:00, and hog held the worker it waited for in the pool io. It started at 00:11:00, on the worker io-1 (run 2: ok in 0ms).")
	w.assertAnswer("b", "00:06", why.RunnerDown,
		"b was due at 00:06:00 UTC but was missed, because the runner was stopping, and then the runner was down from 00:10:00 until 00:11:00. The job's --misfire policy is skip, which runs only a fire that is at most 1m late.")
}

func TestOverlapWithQueuedRun(t *testing.T) {
	w := newFixture(t)
	w.Pool("io", "mode=single")
	w.SetDuration("a", 0, 1, 0)
	w.SetDuration("hog", 90*second)
	w.Add("a", "cron=* * * * *", "retries=1", "retry-delay=90s")
	w.Add("hog", "in=0s", "pool=io")
	w.Add("b", "cron=* * * * *", "pool=io")
	w.RunTo(5 * minute)
	w.assertAnswer("a", "00:01", why.Overlap,
		"a was due at 00:01:00 UTC but was skipped to avoid an overlap: the previous run had not finished (run 4 was waiting to retry).")
	w.assertAnswer("b", "00:01", why.Overlap,
		"b was due at 00:01:00 UTC but was skipped to avoid an overlap: the previous run had not finished (run 3 was waiting for a worker of the pool io).")
}

func TestDependentReportsParentFailure(t *testing.T) {
	w := newFixture(t)
	w.SetDuration("a", second, 0, 3)
	w.Add("a", "cron=0 * * * *")
	w.Add("b", "after=a")
	w.RunTo(90 * minute)
	const failure = " The run of a that was due at 01:00:00 has not succeeded (run 3: failed with exit code 3 after 1s)."
	w.assertAnswer("b", "01:00", why.NotDue, "b was not due at 01:00:00 UTC. Its schedule is: When a succeeds. The nearest fire is at 00:00:01."+failure)
	w.assertAnswer("b", "", why.Ran, "b was due at 00:00:01 UTC, when a succeeded, and ran on time, on the worker default-1 (run 2: ok in 0ms)."+failure)
}

func TestManualRunDoesNotHidePause(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 9 * * *", "paused")
	w.RunTo(10 * hour)
	w.Trigger("a")
	w.Run(minute)
	w.assertAnswer("a", "today", why.Paused, "a did not fire at 09:00:00 UTC, because it has been paused since 00:00:00; resume it with: sched resume a")
}

func TestLatestFireIgnoresFutureRows(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 * * * *")
	w.StepClock(365 * day)
	w.Run(minute)
	w.StepClock(-365 * day)
	w.Run(hour)
	if answer, err := w.ask("a", ""); err != nil || answer.Due != enginetest.At(hour) || answer.Cause != why.Ran {
		t.Errorf("got %q, %v", answer.Text, err)
	}
}

func TestOverlap(t *testing.T) {
	w := newFixture(t)
	w.SetDuration("a", 270*second)
	w.Add("a", "every=1m")
	w.RunTo(90 * second)
	w.assertAnswer("a", "", why.Waiting,
		"a was due at 00:01:00 UTC and is still waiting for its own previous run to finish (overlap queue).")
	w.RunTo(280 * second)
	w.assertAnswer("a", "00:01", why.Late,
		"a was due at 00:01:00 UTC and ran 3m30s late, because it waited for its own previous run to finish. It started at 00:04:30, on the worker default-1 (run 2: running for 10s).")
	w.assertAnswer("a", "00:03", why.Overlap,
		"a was due at 00:03:00 UTC but was skipped to avoid an overlap: the previous run had not finished and the backlog was full (run 1, started at 00:00:00: ok in 4m30s). It is one of 3 fires from 00:02:00 to 00:04:00 that went that way.")
	w.assertAnswer("a", "00:03:30", why.NotDue,
		"a was not due at 00:03:30 UTC. Its schedule is: Every minute. The nearest fires are at 00:03:00 and 00:04:00.")
}

func TestPausedAndRemoved(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 * * * *")
	w.RunTo(30 * minute)
	w.Pause("a", 0)
	w.assertAnswer("a", "", why.Ran,
		"a was due at 00:00:00 UTC and ran on time, on the worker default-1 (run 1: ok in 0ms). The job is paused now; resume it with: sched resume a")
	w.RunTo(90 * minute)
	w.assertAnswer("a", "", why.Paused,
		"a did not fire at 01:00:00 UTC, because it has been paused since 00:30:00; resume it with: sched resume a")
	w.Resume("a")
	w.assertAnswer("a", "01:00", why.Paused, "a did not fire at 01:00:00 UTC, because it was paused from 00:30:00 until 01:30:00.")
	w.Pause("a", hour)
	w.assertAnswer("a", "today 02:00", why.Paused,
		"a will not fire at 02:00:00 UTC, because it has been paused since 01:30:00, until 02:30:00.")
	w.assertAnswer("a", "today 03:00", why.Upcoming, "a is due at 03:00:00 UTC, which has not come yet.")
	w.RunTo(210 * minute)
	w.Command("a", (*engine.Editor).Remove)
	w.RunTo(5 * hour)
	w.assertAnswer("a", "04:00", why.Removed,
		"a did not fire at 04:00:00 UTC, because it was removed at 03:30:00; bring it back with: sched restore a")
}

func TestCalendar(t *testing.T) {
	w := newFixture(t)
	w.Calendar("work", "weekday=SAT,SUN")
	w.Add("a", "cron=0 9 * * *", "calendar=work")
	w.Add("b", "cron=0 9 6 * *", "calendar=work", "shift=previous")
	w.RunTo(5*day + 10*hour)
	w.assertAnswer("a", "", why.Calendar,
		"a does not fire at 09:00:00 UTC, because the calendar work excludes that time. The next time it allows is Mar 8 09:00:00.")
	w.assertAnswer("b", "09:00", why.Calendar,
		"b does not fire at 09:00:00 UTC, because the calendar work excludes that time; --shift previous moves the fire to Mar 5 09:00:00.")
	w.Calendar("work", "weekday=", "annual=12-25")
	w.assertAnswer("a", "09:00", why.Calendar, "a did not fire at 09:00:00 UTC, because the calendar work excluded that time.")
}

func TestDaylightSaving(t *testing.T) {
	w := newFixture(t)
	w.RunTo(13 * day)
	w.Add("fixed", "cron=30 1,2 * * *", "tz=America/New_York")
	w.Add("wild", "cron=*/30 2,3 * * *", "tz=America/New_York")
	w.RunTo(13*day + 12*hour)
	w.assertAnswer("fixed", "02:30", why.DaylightSaving,
		"Daylight saving in America/New_York: On Sunday 14 March 2027 clocks go forward from 02:00 to 03:00, so the fire at 02:30 happens at 03:00 instead. fixed was due at 03:00:00 EDT and ran on time, on the worker default-1 (run 2: ok in 0ms).")
	w.assertAnswer("wild", "2027-03-14 02:30", why.DaylightSaving,
		"Daylight saving in America/New_York: On Sunday 14 March 2027 clocks go forward from 02:00 to 03:00, so the fire at 02:30 is skipped.")
	w.assertAnswer("fixed", "2027-11-07T01:30:00-05:00", why.DaylightSaving,
		"Daylight saving in America/New_York: On Sunday 7 November 2027 clocks go back from 02:00 to 01:00, so the fire at 01:30 happens only before the change, not again after it.")
	w.assertAnswer("fixed", "2026-03-08 02:30", why.DaylightSaving,
		"Daylight saving in America/New_York: On Sunday 8 March 2026 clocks go forward from 02:00 to 03:00, so the fire at 02:30 happens at 03:00 instead.")
}

func TestRunnerDown(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 * * * *")
	w.RunTo(30 * minute)
	w.Nodes[0].Stop()
	w.RunTo(210 * minute)
	w.assertAnswer("a", "", why.RunnerDown,
		"a was due at 03:00:00 UTC but has not run, because the runner is down, stopped at 00:30:00; start it with: sched start")
	w.Nodes[0].Start()
	w.Run(second)
	w.assertAnswer("a", "02:00", why.RunnerDown,
		"a was due at 02:00:00 UTC but was missed, because the runner was down from 00:30:00 until 03:30:00. It is one of 2 fires from 01:00:00 to 02:00:00 that went that way. The job's --misfire policy is once, which runs only the latest missed fire.")
	w.assertAnswer("a", "03:00", why.RunnerDown,
		"a was due at 03:00:00 UTC and ran 30m late, because the runner was down from 00:30:00 until 03:30:00. It started at 03:30:00, on the worker default-1 (run 3: ok in 0ms).")
	w.Nodes[0].Crash()
	w.RunTo(330 * minute)
	w.Nodes[0].Start()
	w.Run(second)
	w.assertAnswer("a", "04:00", why.RunnerDown,
		"a was due at 04:00:00 UTC but was missed, because the runner was down until 05:30:00, having died without being stopped. The job's --misfire policy is once, which runs only the latest missed fire.")
	w.StepClock(2 * hour)
	w.Run(second)
	w.assertAnswer("a", "06:00", why.Missed,
		"a was due at 06:00:00 UTC but was missed, because the clock stepped forward, or the machine was suspended. The job's --misfire policy is once, which runs only the latest missed fire.")
}

func TestCommandDoesNotHideRunnerOutage(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 * * * *")
	w.RunTo(30 * minute)
	w.Nodes[0].Stop()
	w.RunTo(90 * minute)
	w.Pause("a", 0)
	w.assertAnswer("a", "01:00", why.RunnerDown,
		"a was due at 01:00:00 UTC but was missed, because the runner was down from 00:30:00, and the job was paused before it could run.")
	w.assertAnswer("a", "00:45", why.NotDue,
		"a was not due at 00:45:00 UTC. Its schedule is: Every hour, on the hour. The nearest fires are at 00:00:00 and 01:00:00. Besides, the runner was down from 00:30:00.")
}

func TestRejected(t *testing.T) {
	w := newFixture(t)
	w.Pool("p", "mode=elastic", "core=1", "queue=0")
	w.SetDuration("hog", hour)
	w.Add("hog", "in=0s", "pool=p")
	w.Add("a", "cron=*/10 * * * *", "pool=p")
	w.RunTo(minute)
	w.assertAnswer("a", "", why.Rejected, "a was due at 00:00:00 UTC but was rejected, because the pool p was full (max 1, queue 0).")
	w.Pool("p", "reject=discard")
	w.RunTo(11 * minute)
	w.assertAnswer("a", "", why.Rejected,
		"a was due at 00:10:00 UTC but was skipped, because the pool p was full (max 1, queue 0) and it was discarded.")
}

func TestNotDue(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 9 * * MON,WED")
	w.Add("b", "after=a")
	w.Add("c", "every=1h", "count=2")
	w.RunTo(day + 12*hour)
	answer := w.assertAnswer("a", "09:00", why.NotDue,
		"a was not due at 09:00:00 UTC. Its schedule is: At 09:00 every Monday and Wednesday. The nearest fires are at Mar 1 09:00:00 and Mar 3 09:00:00.")
	if answer.Previous != enginetest.At(9*hour) || answer.Next != enginetest.At(2*day+9*hour) {
		t.Errorf("the nearest fires are %v and %v", answer.Previous.Time(), answer.Next.Time())
	}
	w.assertAnswer("a", "2027-02-24 09:00", why.NotDue,
		"a was not due at Feb 24 09:00:00 UTC: it was only added at Mar 1 00:00:00. Its schedule is: At 09:00 every Monday and Wednesday. The nearest fire is at Mar 1 09:00:00.")
	w.assertAnswer("b", "", why.Ran,
		"b was due at Mar 1 09:00:00 UTC, when a succeeded, and ran on time, on the worker default-1 (run 4: ok in 0ms).")
	w.assertAnswer("b", "today", why.NotDue,
		"b was not due on Tue 2027-03-02. Its schedule is: When a succeeds. The nearest fire is at Mar 1 09:00:00.")
	w.assertAnswer("c", "", why.Ran,
		"c was due at Mar 1 01:00:00 UTC and ran on time, on the worker default-1 (run 2: ok in 0ms). The job is done: its --count of 2 is used up.")
	w.assertAnswer("c", "05:00", why.Done, "c did not fire at 05:00:00 UTC, because the job is done: its --count of 2 is used up.")
	w.Edit("a", "cron=0 10 * * *")
	w.assertAnswer("a", "10:00", why.NotDue,
		"a was not due at 10:00:00 UTC. Its schedule was changed later, at 12:00:00. Its schedule is: At 10:00 every day. The nearest fires are at Mar 1 09:00:00 and Mar 3 10:00:00.")
}

func TestJitter(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 0 * * *", "jitter=1h")
	w.Run(second)
	w.assertAnswer("a", "", why.Waiting, "a was due at 00:00:00 UTC, and its jitter holds it back until 00:45:07.")
	w.RunTo(hour)
	w.assertAnswer("a", "", why.Ran,
		"a was due at 00:00:00 UTC and ran after its jitter of 45m07s, on the worker default-1 (run 1: ok in 0ms).")
}

func TestPruned(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "cron=0 * * * *")
	w.RunTo(5*hour + minute)
	if _, err := w.db.Prune(t.Context(), []store.Retention{{Job: w.Job("a").ID, Keep: 2}}); err != nil {
		t.Fatal(err)
	}
	w.assertAnswer("a", "02:00", why.Pruned,
		"What a did at 02:00:00 UTC is no longer known: its history up to 03:00:00 has been pruned; keep more with: sched edit a --keep N")
	w.assertAnswer("a", "02:30", why.NotDue,
		"a was not due at 02:30:00 UTC. Its schedule is: Every hour, on the hour. The nearest fires are at 02:00:00 and 03:00:00.")
}

func TestInvalidTimeIsRejected(t *testing.T) {
	w := newFixture(t)
	w.Add("a", "every=1h")
	_, err := w.ask("a", "noonish")
	if _, refused := errors.AsType[*job.InputError](err); !refused {
		t.Errorf("got %v", err)
	}
}
