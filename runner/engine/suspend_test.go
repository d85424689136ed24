package engine_test

import (
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/engine/enginetest"
	"github.com/sched/sched/store"
)

func (w *fixture) restore(name string) {
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Restore(j, "") })
}

func TestOneOffIsDeferred(t *testing.T) {
	interruptions := map[string]struct {
		begin, end func(w *fixture)
		reason     job.ReasonCode
	}{
		"pause":       {func(w *fixture) { w.Pause("a", 0) }, func(w *fixture) { w.Resume("a") }, job.ReasonPaused},
		"timed pause": {func(w *fixture) { w.Pause("a", 5*minute) }, func(*fixture) {}, job.ReasonPaused},
		"edit":        {func(w *fixture) { w.Edit("a", "paused") }, func(w *fixture) { w.Edit("a", "paused=false") }, job.ReasonPaused},
		"removal":     {func(w *fixture) { w.remove("a") }, func(w *fixture) { w.restore("a") }, job.ReasonRemoved},
	}
	for name, interruption := range interruptions {
		scenario := func(w *fixture, misfire string) {
			w.Add("a", "in=2s", misfire)
			interruption.begin(w)
			w.Run(minute)
			w.stopRunnerFor(4 * minute)
			interruption.end(w)
			w.Run(minute)
			w.assertPhase("a", job.Done)
		}
		runScenario(t, name+" runs it afterwards", func(w *fixture) {
			scenario(w, "misfire=once")
			w.assertStarts("a", "5m")
			w.Pause("a", 0)
			w.Resume("a")
			w.Run(minute)
			w.assertRows("a", "2s ok")
		})
		runScenario(t, name+" with misfire skip records it", func(w *fixture) {
			scenario(w, "misfire=skip")
			w.assertRows("a", "2s missed")
			w.assertReason("a", 0, interruption.reason.Reason())
		})
	}
	runScenario(t, "while it waits for a worker", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("ba", 10*second, "in=1s", "pool=p")
		w.RunTo(5 * second)
		w.Pause("a", 0)
		w.RunTo(minute)
		w.Resume("a")
		w.Run(minute)
		w.assertStarts("a", "1m")
	})
	runScenario(t, "a new time records the old one", func(w *fixture) {
		w.Add("a", "in=2s", "paused")
		w.RunTo(minute)
		w.Edit("a", "in=1m", "paused=false")
		w.Run(hour)
		w.assertRows("a", "2s missed, 2m ok")
	})
}

func TestPausedDependentRunsOnceOnResume(t *testing.T) {
	runScenario(t, "three successes", func(w *fixture) {
		w.Add("a", "every=10s", "count=3")
		w.Add("b", "after=a", "paused")
		w.RunTo(minute)
		w.Trigger("b")
		w.Run(0)
		w.stopRunnerFor(minute)
		w.Resume("b")
		w.Run(minute)
		w.assertRows("b", "0s skipped, 10s skipped, 20s ok, 1m ok")
		w.assertStarts("b", "1m 2m")
	})
}

func TestRetryIsNotDroppedSilently(t *testing.T) {
	begin := func(w *fixture) {
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "in=0s", "retries=1", "on-failure=page")
		w.RunTo(5 * second)
	}
	runScenario(t, "pause suspends it", func(w *fixture) {
		begin(w)
		w.Pause("a", 55*second)
		w.RunTo(hour)
		w.assertStarts("a", "0s 1m")
		w.assertAlerts("")
	})
	for name, drop := range map[string]func(*fixture){
		"rm": func(w *fixture) { w.remove("a") }, "purge": func(w *fixture) { w.purge("a") },
		"kill": func(w *fixture) { w.Kill("a") }, "edit": func(w *fixture) { w.Edit("a", "retries=0") },
	} {
		runScenario(t, name+" with no runner alerts at the next start", func(w *fixture) {
			begin(w)
			w.runner.Stop()
			drop(w)
			w.runner.Start()
			w.RunTo(hour)
			last := w.runner.RunEvents[len(w.runner.RunEvents)-1]
			if len(w.Delivered) != 1 || last.Alert != job.AlertFailure || last.Failed.ExitCode != 1 {
				w.t.Errorf("delivered %v, last %+v", w.Delivered, last)
			}
		})
	}
}

func TestAlertSurvivesCrashAfterCommit(t *testing.T) {
	runScenario(t, "once", func(w *fixture) {
		w.SetDuration("a", second, 1)
		w.Add("a", "in=0s", "on-failure=page")
		w.Run(500 * ms)
		w.BeforeCommit = func(*enginetest.Node, *store.Change) enginetest.Fault { return enginetest.CrashAfter }
		w.Run(second)
		w.BeforeCommit = nil
		w.runner.Start()
		w.stopRunnerFor(minute)
		w.stopRunnerFor(minute)
		w.assertAlerts("failure: 0s failed")
	})
}

func TestRunKilledByStop(t *testing.T) {
	for option, expected := range map[string][2]string{
		"retries=3": {"0s killed", "failure: 0s killed"},
		"recover":   {"0s killed, 0s ok #2", "failure: 0s killed, recovery: 0s ok #2"},
	} {
		runScenario(t, option, func(w *fixture) {
			w.SetDuration("a", minute)
			w.Add("a", "in=0s", option)
			w.Run(second)
			w.runner.StopNow()
			w.runner.Start()
			w.Run(hour)
			w.assertRows("a", expected[0])
			w.assertAlerts(expected[1])
		})
	}
}

func TestHungJobThatMayOverlap(t *testing.T) {
	runScenario(t, "is stuck and leaves workers to others", func(w *fixture) {
		w.Pool("default", "max=16")
		for _, name := range []string{"a", "b", "c"} {
			w.SetDuration(name, day)
			w.Add(name, "every=1s", "overlap=allow")
		}
		w.Add("other", "in=1m")
		w.RunTo(2 * minute)
		w.assertStarts("other", "1m")
		w.assertAlerts("stuck: 0s running, stuck: 0s running, stuck: 0s running")
		w.SetDuration("a", 0)
		w.Kill("a")
		w.Run(second)
		if w.Job("a").Stuck() || !w.Job("b").Stuck() {
			w.t.Error("expected b, and no longer a, to be stuck")
		}
	})
	runScenario(t, "is not stuck at its usual duration", func(w *fixture) {
		w.SetDuration("a", 6*second)
		w.Add("a", "every=1s", "overlap=allow")
		w.RunTo(minute)
		w.assertAlerts("")
	})
	runScenario(t, "runs its waiting fires when workers are free", func(w *fixture) {
		w.Pool("default", "max=4")
		w.SetDuration("a", 10*second)
		w.Add("a", "every=1s", "overlap=allow", "count=5")
		w.RunTo(minute)
		w.assertStarts("a", "0s 1s 2s 10s 11s")
	})
}

func TestPurgedRunIsSupervisedAfterRestart(t *testing.T) {
	runScenario(t, "kill ends it", func(w *fixture) {
		w.SetDuration("a", day)
		w.Add("a", "in=0s")
		w.Run(second)
		w.purge("a")
		w.stopRunnerFor(second)
		w.Kill("a")
		w.Run(second)
		if len(w.runner.Processes) != 0 || w.Job("a") != nil {
			w.t.Errorf("%d processes and the job %v are left", len(w.runner.Processes), w.Job("a"))
		}
	})
}

func TestRestoredBackupRepeatsNothing(t *testing.T) {
	runScenario(t, "one-off, recurring and running", func(w *fixture) {
		w.SetDuration("c", hour)
		w.Add("a", "in=30s")
		w.Add("b", "every=20s", "misfire=all")
		w.Add("c", "in=0s", "recover")
		w.Run(second)
		w.runner.PowerOff()
		w.RunTo(50 * second)
		for _, name := range []string{"a", "b", "c"} {
			w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.RecordRestore(j, "") })
		}
		w.runner.Start()
		w.RunTo(minute)
		w.assertRows("a", "30s missed")
		w.assertRows("b", "0s ok, 20s..40s missed x2, 1m ok")
		w.assertRows("c", "0s interrupted")
	})
}
