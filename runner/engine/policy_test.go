package engine_test

import (
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
)

func TestOverlap(t *testing.T) {
	for _, c := range []struct {
		name         string
		options      []string
		starts, rows string
	}{
		{"skip", []string{"overlap=skip"}, "0s 40s", "0s ok, 10s..30s skipped x3, 40s running"},
		{"queue", nil, "0s 35s", "0s ok, 10s running, 20s..30s skipped x2, 40s queued"},
		{"backlog", []string{"backlog=2"}, "0s 35s", "0s ok, 10s running, 20s queued, 30s skipped, 40s queued"},
		{"no backlog", []string{"backlog=0"}, "0s 40s", "0s ok, 10s..30s skipped x3, 40s running"},
		{"replace", []string{"overlap=replace"}, "0s 10s 20s 30s 40s", "0s killed, 10s killed, 20s killed, 30s killed, 40s running"},
	} {
		runScenario(t, c.name, func(w *fixture) {
			w.SetDuration("a", 35*second)
			w.Add("a", append(c.options, "every=10s")...)
			w.RunTo(41 * second)
			w.assertStarts("a", c.starts)
			w.assertRows("a", c.rows)
		})
	}
	runScenario(t, "a waiting run counts", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("a", 25*second, "in=0s", "pool=p")
		w.Add("b", "every=10s", "overlap=skip", "pool=p")
		w.Add("c", "every=10s", "overlap=replace", "pool=p")
		w.RunTo(29 * second)
		w.assertRows("b", "0s ok, 10s..20s skipped x2")
		w.assertRows("c", "0s skipped, 10s skipped, 20s ok")
	})
	runScenario(t, "forbidding it lines up the runs that wait", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.SetDuration("a", 10*second)
		w.Add("a", "every=1s", "overlap=allow", "pool=p", "end=00:00:02")
		w.RunTo(3 * second)
		w.Edit("a", "overlap=skip", "pool=default")
		w.RunTo(minute)
		w.assertStarts("a", "0s 10s 20s")
	})
	runScenario(t, "three skips in a row alert once", func(w *fixture) {
		w.SetDuration("a", 55*second)
		w.Add("a", "cron=*/10 * * * * *")
		w.RunTo(50 * second)
		if !w.Job("a").Stuck() {
			w.t.Error("the job is not stuck")
		}
		w.RunTo(56 * second)
		w.assertAlerts("stuck: 10s..30s skipped x3, recovery: 0s ok")
	})
}

func TestRetries(t *testing.T) {
	runScenario(t, "back off, and alert after the last", func(w *fixture) {
		w.SetDuration("a", second, 1)
		w.Add("a", "in=0s", "retries=3", "retry-delay=2s", "backoff=3")
		w.RunTo(hour)
		w.assertStarts("a", "0s 3s 10s 29s")
		w.assertAlerts("failure: 0s failed #4")
	})
	runScenario(t, "follow a timeout, and end at a success", func(w *fixture) {
		w.SetDuration("a", minute)
		w.Add("a", "in=0s", "retries=5", "timeout=5s")
		w.RunTo(second)
		w.Edit("a", "timeout=2m")
		w.RunTo(hour)
		w.assertRows("a", "0s timeout, 0s ok #2")
		w.assertReason("a", 0, job.Reason{Code: job.ReasonTimeout, Timeout: 5 * second})
		w.assertAlerts("")
	})
	runScenario(t, "the wait holds no worker but counts for overlap", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "cron=*/6 * * * * *", "retries=1", "pool=p")
		w.Add("b", "in=5s", "pool=p")
		w.RunTo(13 * second)
		w.assertWorkers("a@0s p-1, b@5s p-1, a@11s p-1, a@12s p-1")
		w.assertRows("a", "0s failed, 0s ok #2, 6s skipped, 12s ok")
	})
	runScenario(t, "a fixed delay counts from the last attempt", func(w *fixture) {
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "fixed-delay=3s", "retries=1")
		w.RunTo(16 * second)
		w.assertStarts("a", "0s 11s 15s")
	})
	runScenario(t, "the wait survives a crash", func(w *fixture) {
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "in=0s", "retries=1")
		w.RunTo(3 * second)
		w.runner.Crash()
		w.runner.Start()
		w.RunTo(minute)
		w.assertStarts("a", "0s 11s")
	})
	runScenario(t, "a kill is not retried", func(w *fixture) {
		w.SetDuration("a", minute)
		w.Add("a", "in=0s", "retries=1")
		w.RunTo(second)
		w.Kill("a")
		w.RunTo(hour)
		w.assertRows("a", "0s killed")
	})
	runScenario(t, "a failure ends no series", func(w *fixture) {
		w.SetDuration("a", second, 1, 1, 0)
		w.Add("a", "every=10s")
		w.RunTo(29 * second)
		w.assertAlerts("failure: 0s failed, failure: 10s failed, recovery: 20s ok")
	})
}

func TestFailureAlertsWhenRetryNeverStarts(t *testing.T) {
	runScenario(t, "replaced", func(w *fixture) {
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "every=5s", "overlap=replace", "retries=3")
		w.RunTo(7 * second)
		w.assertAlerts("failure: 0s skipped #2, recovery: 5s ok")
		if failed := w.runner.RunEvents[1].Failed; failed == nil || describeRow(failed) != "0s failed" {
			w.t.Errorf("the alert is about %+v", failed)
		}
	})
	runScenario(t, "discarded", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "queue=0", "reject=discard")
		w.SetDuration("a", 0, 1)
		w.Add("a", "in=0s", "pool=p", "retries=3")
		w.addOnce("h", minute, "in=1s", "pool=p")
		w.RunTo(hour)
		w.assertAlerts("failure: 0s skipped #2")
	})
	runScenario(t, "missed", func(w *fixture) {
		w.SetDuration("a", 0, 1)
		w.Add("a", "in=0s", "retries=3", "misfire=skip")
		w.RunTo(second)
		w.stopRunnerFor(hour)
		w.assertAlerts("failure: 0s missed #2")
	})
}

func TestEditAppliesToQueuedRuns(t *testing.T) {
	for _, c := range []struct{ edit, starts, rows string }{
		{"retries=1", "0s 1m", "0s failed, 0s failed #2, 0s skipped #3"},
		{"retries=2", "0s 1m 3m", "0s failed, 0s failed #2, 0s failed #3"},
		{"backoff=1", "0s 1m 2m 3m", "0s failed, 0s failed #2, 0s failed #3, 0s failed #4"},
		{"retry-delay=1s", "0s 1m 1m30s 1m34s", "0s failed, 0s failed #2, 0s failed #3, 0s failed #4"},
	} {
		runScenario(t, c.edit, func(w *fixture) {
			w.SetDuration("a", 0, 1)
			w.Add("a", "in=0s", "retries=3", "retry-delay=1m")
			w.RunTo(90 * second)
			w.Edit("a", c.edit)
			w.RunTo(hour)
			w.assertStarts("a", c.starts)
			w.assertRows("a", c.rows)
		})
	}
	runScenario(t, "count", func(w *fixture) {
		w.SetDuration("a", 10*second)
		w.Add("a", "every=1s", "backlog=5", "end=00:00:03")
		w.RunTo(5 * second)
		w.Edit("a", "count=2")
		w.RunTo(minute)
		w.assertRows("a", "0s ok, 1s ok, 2s skipped, 3s skipped")
	})
}

func TestUntilSuccess(t *testing.T) {
	runScenario(t, "ends the job", func(w *fixture) {
		w.SetDuration("a", second, 1, 1, 0)
		w.Add("a", "every=10s", "until-success")
		w.RunTo(hour)
		w.assertStarts("a", "0s 10s 20s")
		w.assertPhase("a", job.Done)
	})
	runScenario(t, "skips the backlog", func(w *fixture) {
		w.SetDuration("a", 15*second)
		w.Add("a", "every=10s", "until-success")
		w.RunTo(hour)
		w.assertRows("a", "0s ok, 10s skipped")
	})
	runScenario(t, "a success just before the next fire", func(w *fixture) {
		w.SetDuration("a", 10*second-10*ms)
		w.Add("a", "every=10s", "until-success", "overlap=allow")
		w.RunTo(hour)
		w.assertRows("a", "0s ok")
	})
}

func TestMisfire(t *testing.T) {
	runScenario(t, "a daily job after three days off runs once", func(w *fixture) {
		w.Add("a", "cron=30 2 * * *")
		w.stopRunnerFor(3 * day)
		w.assertRows("a", "2h30m..1d2h30m missed x2, 2d2h30m ok")
		w.assertReason("a", 0, job.ReasonRunnerDown.Reason())
	})
	runScenario(t, "a minutely job after eight hours off resumes", func(w *fixture) {
		w.Add("a", "cron=* * * * *")
		w.RunTo(30 * second)
		w.stopRunnerFor(8 * hour)
		w.Run(minute)
		w.assertRows("a", "0s ok, 1m..7h59m missed x479, 8h ok, 8h1m ok")
	})
	runScenario(t, "skip runs the latest only within the grace", func(w *fixture) {
		w.Add("a", "cron=0 * * * *", "misfire=skip")
		w.Add("b", "cron=0 * * * *", "misfire=skip", "grace=5m")
		w.stopRunnerFor(2*hour + 2*minute)
		w.assertRows("a", "0s..2h missed x3")
		w.assertRows("b", "0s..1h missed x2, 2h ok")
	})
	runScenario(t, "all runs them in order, whatever the overlap", func(w *fixture) {
		w.SetDuration("a", second)
		w.Add("a", "cron=0 * * * *", "misfire=all", "overlap=allow")
		w.stopRunnerFor(2*hour + 2*minute)
		w.Run(minute)
		w.assertStarts("a", "2h2m 2h2m1s 2h2m2s")
		w.assertRows("a", "0s ok, 1h ok, 2h ok")
	})
	runScenario(t, "all lets fires overlap that a busy runner is only a little late for", func(w *fixture) {
		w.SetDuration("a", minute)
		w.Add("a", "every=1s", "misfire=all", "overlap=allow", "count=5")
		w.RunTo(500 * ms)
		w.Freeze(3 * second)
		w.Run(hour)
		w.assertStarts("a", "0s 3.5s 3.5s 3.5s 4s")
	})
	runScenario(t, "a fire that comes during the replay waits for its end", func(w *fixture) {
		w.SetDuration("a", 4*second)
		w.Add("a", "cron=* * * * *", "misfire=all")
		w.stopRunnerFor(3*minute - 2*second)
		w.Run(30 * second)
		w.assertRows("a", "0s ok, 1m ok, 2m ok, 3m ok")
		w.assertStarts("a", "2m58s 3m2s 3m6s 3m10s")
	})
	runScenario(t, "a newer fire does not replace those that wait to be replayed", func(w *fixture) {
		w.SetDuration("a", 4*second)
		w.Add("a", "every=1m", "misfire=all", "overlap=replace")
		w.stopRunnerFor(3*minute - 2*second)
		w.Run(30 * second)
		w.assertRows("a", "0s killed, 1m ok, 2m ok, 3m ok")
	})
	runScenario(t, "all runs the last thousand", func(w *fixture) {
		w.Add("a", "every=1m", "misfire=all")
		w.stopRunnerFor(day)
		if rows := w.Rows("a"); len(w.Launches) != 1000 || describeRow(rows[0]) != "0s..7h20m missed x441" || describeRow(rows[1]) != "7h21m ok" {
			w.t.Errorf("%d starts; history begins %s, %s", len(w.Launches), describeRow(rows[0]), describeRow(rows[1]))
		}
	})
	runScenario(t, "all stops at the count", func(w *fixture) {
		w.Add("a", "every=1h", "misfire=all", "count=2")
		w.stopRunnerFor(4 * hour)
		w.assertRows("a", "0s ok, 1h ok, 2h..4h skipped x3")
	})
	runScenario(t, "one-offs and fixed delays", func(w *fixture) {
		w.Add("a", "in=1m")
		w.Add("b", "in=1m", "misfire=skip")
		w.Add("c", "fixed-delay=25m")
		w.Add("d", "fixed-delay=25m", "misfire=skip")
		w.stopRunnerFor(hour)
		w.RunTo(90 * minute)
		w.assertStarts("a", "1h")
		w.assertRows("b", "1m missed")
		w.assertStarts("c", "1h 1h25m")
		w.assertRows("d", "0s missed, 1h15m ok")
	})
	runScenario(t, "a waiting run is subject to the policy", func(w *fixture) {
		w.SetDuration("a", 0, 1, 0)
		w.Add("a", "in=0s", "retries=1", "misfire=skip")
		w.RunTo(second)
		w.stopRunnerFor(hour)
		w.assertRows("a", "0s failed, 0s missed #2")
	})
	runScenario(t, "a frozen runner catches up", func(w *fixture) {
		w.Add("a", "every=5s")
		w.RunTo(second)
		w.Freeze(minute)
		w.Run(4 * second)
		w.assertRows("a", "0s ok, 5s..55s missed x11, 1m ok, 1m5s ok")
		w.assertReason("a", 1, job.ReasonRunnerStalled.Reason())
	})
}

func TestPause(t *testing.T) {
	runScenario(t, "two days of it replay nothing", func(w *fixture) {
		w.Add("a", "cron=0 9 * * *", "misfire=all")
		w.Pause("a", 0)
		w.RunTo(2 * day)
		w.Resume("a")
		w.RunTo(3 * day)
		w.assertRows("a", "2d9h ok")
	})
	runScenario(t, "for a while, across a restart", func(w *fixture) {
		w.Add("a", "every=10s")
		w.RunTo(second)
		w.Pause("a", 25*second)
		w.stopRunnerFor(5 * second)
		w.assertPhase("a", job.Paused)
		w.RunTo(40 * second)
		w.assertStarts("a", "0s 30s 40s")
	})
	runScenario(t, "lets the running run finish and skips the waiting one", func(w *fixture) {
		w.SetDuration("a", 15*second, 1)
		w.Add("a", "every=10s", "retries=2")
		w.RunTo(11 * second)
		w.Pause("a", 0)
		w.RunTo(hour)
		w.assertRows("a", "0s failed, 10s skipped, 0s queued #2")
	})
	runScenario(t, "a job paused by itself stays so when its group resumes", func(w *fixture) {
		w.addOnce("ab", 0, "every=10s", "group=g")
		w.Pause("a", 0)
		for _, name := range []string{"a", "b"} {
			w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Pause(j, engine.WithGroup, job.Forever) })
		}
		w.RunTo(15 * second)
		for _, name := range []string{"a", "b"} {
			w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Resume(j, engine.WithGroup) })
		}
		w.RunTo(20 * second)
		w.assertWorkers("b@20s default-1")
	})
	runScenario(t, "joining a paused group skips the waiting run", func(w *fixture) {
		w.Catalog.GroupPausedUntil["g"] = job.Forever
		w.SetDuration("a", 15*second)
		w.Add("a", "every=10s")
		w.RunTo(11 * second)
		w.Edit("a", "group=g")
		w.RunTo(hour)
		w.assertRows("a", "0s ok, 10s skipped")
	})
	runScenario(t, "accounts for the fires that no runner has seen", func(w *fixture) {
		w.runner.Stop()
		w.Add("a", "every=1m")
		w.Add("b", "every=1h")
		w.RunTo(second)
		w.Pause("b", 0)
		w.RunTo(150 * second)
		w.Pause("a", 0)
		w.assertRows("", "0s skipped, 0s..2m missed x3")
	})
	runScenario(t, "a paused job runs by hand", func(w *fixture) {
		w.Add("a", "every=10s", "paused")
		w.Trigger("a")
		w.RunTo(hour)
		w.assertRows("a", "0s ok")
	})
	runScenario(t, "restoring replays nothing", func(w *fixture) {
		w.Add("a", "every=10s")
		w.RunTo(second)
		w.remove("a")
		w.RunTo(35 * second)
		w.Command("a", func(ed *engine.Editor, j *job.Job) { ed.Restore(j, "") })
		w.RunTo(41 * second)
		w.assertRows("a", "0s ok, 40s ok")
	})
}

// The commands come 20 ms before a fire, which may be recorded by then.
func TestCommandsCancelPrerecordedRuns(t *testing.T) {
	for _, c := range []struct {
		name    string
		command func(*fixture)
		rows    string
	}{
		{"pause", func(w *fixture) { w.Pause("a", 0) }, "0s ok"},
		{"pause and resume", func(w *fixture) { w.Pause("a", 0); w.Resume("a") }, "0s ok, 10s ok"},
		{"short pause", func(w *fixture) { w.Pause("a", second) }, "0s ok, 20s ok"},
		{"remove", func(w *fixture) { w.remove("a") }, "0s ok"},
		{"edit", func(w *fixture) { w.Edit("a", "description=new") }, "0s ok, 10s ok"},
		{"reschedule", func(w *fixture) { w.Edit("a", "cron=15 * * * * *") }, "0s ok, 15s ok"},
		{"stop", func(w *fixture) { w.stopRunnerFor(second) }, "0s ok, 10s ok"},
	} {
		runScenario(t, c.name, func(w *fixture) {
			w.Add("a", "cron=*/10 * * * * *", "count=2")
			w.RunTo(10*second - 20*ms)
			c.command(w)
			w.RunTo(minute)
			w.assertRows("a", c.rows)
			if last := w.Launches[len(w.Launches)-1]; c.name == "edit" && last.Spec.Description != "new" {
				w.t.Error("the run has the old spec")
			}
		})
	}
	runScenario(t, "a start that is taken back uses up no count", func(w *fixture) {
		w.Add("a", "every=10s", "count=1", "jitter=5s")
		w.Run(w.Job("a").State.NextStartAt.Sub(w.Now) - 20*ms)
		w.Pause("a", 5*second)
		w.RunTo(minute)
		if rows := w.Rows("a"); len(rows) != 2 || rows[0].Started != 0 || describeRow(rows[1]) != "10s ok" {
			w.t.Errorf("%d rows, the first %s", len(rows), describeRow(rows[0]))
		}
	})
}
