package engine_test

import (
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine/enginetest"
	"github.com/sched/sched/store"
)

func TestClockStepsForward(t *testing.T) {
	for _, before := range []time.Duration{2 * second, 20 * ms} {
		runScenario(t, "an hour gives one run, not 720, "+before.String()+" before a fire", func(w *fixture) {
			w.Add("a", "every=5s")
			w.RunTo(5*second - before)
			w.StepClock(hour)
			w.Run(0)
			w.assertRows("a", "0s ok, 5s..59m55s missed x719, 1h ok")
			w.assertReason("a", 1, job.ReasonClockStep.Reason())
		})
	}
}

func TestClockStepsBack(t *testing.T) {
	runScenario(t, "15:00, 17:00, then 15:01", func(w *fixture) {
		w.RunTo(15 * hour)
		w.Add("a", "cron=* * * * *")
		w.Run(10 * second)
		w.StepClock(2 * hour)
		w.Run(10 * second)
		w.StepClock(-119 * minute)
		w.Run(minute)
		w.assertStarts("a", "15h 17h10s 15h2m")
	})
	runScenario(t, "under a minute nothing repeats", func(w *fixture) {
		w.Add("a", "cron=*/10 * * * * *")
		w.RunTo(25 * second)
		w.StepClock(-20 * second)
		w.RunTo(30 * second)
		w.assertStarts("a", "0s 10s 20s 30s")
	})
	runScenario(t, "a fixed time repeats only after a correction", func(w *fixture) {
		w.Add("a", "cron=0 9 * * *")
		w.RunTo(10 * hour)
		w.StepClock(-2 * hour)
		w.RunTo(12 * hour)
		w.assertStarts("a", "9h")
		w.StepClock(-4 * hour)
		w.RunTo(12 * hour)
		w.assertStarts("a", "9h 9h")
	})
	for _, trigger := range []string{"every=10s", "fixed-delay=10s"} {
		for _, before := range []time.Duration{4 * second, 20 * ms} {
			runScenario(t, trigger+" keeps its real spacing, "+before.String()+" before a fire", func(w *fixture) {
				w.RunTo(hour)
				w.Add("a", trigger)
				w.Run(10*second - before)
				w.StepClock(-33 * second)
				w.Run(before + 10*second)
				w.assertStarts("a", "1h 59m37s 59m47s")
			})
		}
	}
	runScenario(t, "a retry's wait and a pause keep their length", func(w *fixture) {
		w.RunTo(2 * hour)
		w.SetDuration("a", 0, 1, 0)
		w.Add("a", "in=0s", "retries=1")
		w.Add("b", "cron=* * * * * *", "count=1")
		w.Pause("b", 20*second)
		w.Run(second)
		w.StepClock(-hour)
		w.Run(minute)
		w.assertStarts("a", "2h 1h10s")
		w.assertStarts("b", "1h20s")
	})
	runScenario(t, "a correction puts an anchored grid back on the wall clock", func(w *fixture) {
		w.Add("a", "every=1d", "start=09:00")
		w.StepClock(100*day + 5*hour)
		w.Run(minute)
		w.StepClock(-100*day - 5*hour)
		w.RunTo(day)
		w.assertStarts("a", "100d5h 9h")
	})
}

func TestJobsFireAfterClockErrorOfYears(t *testing.T) {
	const years = 72 * 365 * day
	for name, setBack := range map[string]func(*fixture){
		"while up": func(w *fixture) { w.StepClock(-years) },
		"while down": func(w *fixture) {
			w.runner.Stop()
			w.StepClock(-years)
			w.runner.Start()
		},
		"while down, and a little more at the start": func(w *fixture) {
			w.runner.Stop()
			w.StepClock(-years)
			w.runner.Start()
			w.StepClock(-second)
		},
		"while down, and edited before the start": func(w *fixture) {
			w.runner.Stop()
			w.Pause("a", 0)
			w.StepClock(-years)
			w.Resume("a")
			w.runner.Start()
		},
	} {
		for _, options := range [][]string{
			{"cron=* * * * *"}, {"cron=30 0 * * *"}, {"every=7m"}, {"every=7m", "start=00:00:30"}, {"fixed-delay=7m"},
			{"every=7m", "end=2030-01-01"}, {"cron=* * * * *", "retries=1", "retry-delay=10m"},
		} {
			runScenario(t, name+"/"+options[0], func(w *fixture) {
				w.SetDuration("a", second, 1)
				w.Add("a", options...)
				w.Run(5 * second)
				w.StepClock(years)
				w.Run(5 * second)
				setBack(w)
				w.Launches = nil
				w.Run(hour)
				if len(w.Launches) == 0 || len(w.Launches) > 61 {
					w.t.Errorf("%d starts in the hour after, with %v", len(w.Launches), options)
				}
			})
		}
	}
}

func TestDaylightSaving(t *testing.T) {
	runScenario(t, "moves a zoned job and leaves a UTC job alone", func(w *fixture) {
		local := time.Local
		time.Local, _ = job.LoadZone("America/New_York")
		defer func() { time.Local = local }()
		w.RunTo(12 * day)
		w.Add("utc", "cron=30 2 * * *")
		w.Add("zoned", "cron=30 2 * * *", "tz=America/New_York")
		w.RunTo(15 * day)
		w.assertStarts("utc", "12d2h30m 13d2h30m 14d2h30m")
		w.assertStartDates("zoned", "Sat 03-13 02:30, Sun 03-14 03:00, Mon 03-15 02:30")
	})
}

func TestCrash(t *testing.T) {
	runScenario(t, "a survivor counts for overlap, and ends as interrupted", func(w *fixture) {
		w.SetDuration("a", 25*second)
		w.Add("a", "cron=*/10 * * * * *")
		w.RunTo(second)
		w.runner.Crash()
		w.runner.Start()
		w.RunTo(30 * second)
		w.assertRows("a", "0s interrupted, 10s..20s skipped x2, 30s running")
		w.assertAlerts("failure: 0s interrupted")
	})
	runScenario(t, "a survivor can be killed", func(w *fixture) {
		w.addOnce("a", hour, "in=0s", "recover")
		w.RunTo(second)
		w.runner.Crash()
		w.Kill("a")
		w.runner.Start()
		w.RunTo(minute)
		w.assertRows("a", "0s killed")
	})
	runScenario(t, "a dead run makes no fire skip and no pool reject", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "queue=0")
		w.SetDuration("a", hour)
		w.Add("a", "cron=0 0 * * *", "pool=p")
		w.RunTo(minute)
		w.runner.PowerOff()
		w.RunTo(day + hour)
		w.runner.Start()
		w.RunTo(day + 3*hour)
		w.assertRows("a", "0s interrupted, 1d ok")
	})
	runScenario(t, "--recover reruns, and uses up no retry", func(w *fixture) {
		w.SetDuration("a", 5*second, 0, 1, 0)
		w.Add("a", "in=0s", "recover", "retries=1")
		w.RunTo(second)
		w.runner.PowerOff()
		w.runner.Start()
		w.RunTo(minute)
		w.assertStarts("a", "0s 1s 16s")
		w.assertRows("a", "0s interrupted, 0s failed #2, 0s ok #3")
	})
	runScenario(t, "a fixed delay goes on", func(w *fixture) {
		w.SetDuration("a", 5*second)
		w.Add("a", "fixed-delay=10s")
		w.RunTo(second)
		w.runner.PowerOff()
		w.runner.Start()
		w.RunTo(20 * second)
		w.assertStarts("a", "0s 11s")
	})
}

func TestFullStore(t *testing.T) {
	runScenario(t, "starts nothing, holds results and resumes", func(w *fixture) {
		w.SetDuration("a", 3*second)
		w.Add("a", "every=10s")
		w.RunTo(second)
		w.BeforeCommit = func(*enginetest.Node, *store.Change) enginetest.Fault { return enginetest.FailedWrite }
		w.RunTo(35*second - ms)
		w.BeforeCommit = nil
		w.RunTo(45 * second)
		w.assertStarts("a", "0s 35s 40s")
		w.assertRows("a", "0s ok, 10s..20s missed x2, 30s ok, 40s ok")
		w.assertReason("a", 1, job.ReasonStoreError.Reason())
	})
}

func TestPurgedJob(t *testing.T) {
	runScenario(t, "holds its worker to the end and is never written", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("a", 5*second, "every=1s", "pool=p", "retries=1")
		w.Add("b", "in=1s", "pool=p")
		w.RunTo(2 * second)
		w.purge("a")
		w.StepClock(-ms)
		w.RunTo(minute)
		w.assertWorkers("a@0s p-1, b@4.999s p-1")
		if w.Job("a") != nil {
			w.t.Error("the job is back")
		}
	})
}

func TestCluster(t *testing.T) {
	nodes := []string{"n1", "n2", "n3"}
	perNode := func(w *fixture) map[string]int {
		starts := map[string]int{}
		for _, p := range w.Launches {
			starts[p.Node.Name]++
		}
		return starts
	}
	runScenario(t, "each fire starts once, on time, and all nodes share", func(w *fixture) {
		w.addOnce("abcdefghijklmnopqrst", 0, "cron=* * * * * *")
		w.RunTo(9 * second)
		w.assertStarts("a", "0s 1s 2s 3s 4s 5s 6s 7s 8s 9s")
		if starts := perNode(w); len(w.Launches) != 200 || len(starts) != 3 {
			w.t.Errorf("starts by node: %v", starts)
		}
	}, nodes...)
	runScenario(t, "a dead node delays fires by under a second, and its run is recovered", func(w *fixture) {
		w.addOnce("a", hour, "in=0s", "recover")
		w.addOnce("bcdefghi", 0, "in=5s")
		w.RunTo(second)
		dead := w.Launches[0].Node
		dead.PowerOff()
		w.RunTo(6 * second)
		if len(w.Launches) != 9 {
			w.t.Errorf("%d starts, expected 9", len(w.Launches))
		}
		dead.ExpireLease()
		w.RunTo(7 * second)
		w.assertRows("a", "0s interrupted, 0s running #2")
	}, nodes...)
	for name, test := range map[string]struct {
		option string
		rows   string
	}{
		"a late success replaces interrupted and fires the dependent": {"retries=1", "0s ok, 30s ok"},
		"a late success before that of its rerun fires it once":       {"recover", "0s ok, 0s ok #2, 30s ok"},
	} {
		runScenario(t, name, func(w *fixture) {
			w.addOnce("a", 30*second, "in=0s", test.option)
			w.Add("b", "after=a")
			w.RunTo(15 * second)
			w.Launches[0].Node.ExpireLease()
			w.RunTo(16 * second)
			w.assertReason("a", 0, job.Reason{Code: job.ReasonNodeLost, Node: w.Launches[0].Node.Name, OutcomeUnknown: true})
			w.Launches[0].Node.RenewLease()
			w.RunTo(minute)
			w.assertRows("", test.rows)
		}, nodes...)
	}
	runScenario(t, "a kill reaches a run whose node restarts after its lease", func(w *fixture) {
		w.addOnce("a", day, "in=0s")
		w.RunTo(second)
		node := w.Launches[0].Node
		node.Crash()
		node.ExpireLease()
		w.RunTo(minute)
		w.Kill("a")
		node.Start()
		w.Run(second)
		w.assertRows("a", "0s killed")
		if len(node.Processes) != 0 {
			w.t.Error("the process is still alive")
		}
	}, nodes...)
	for _, option := range []string{"broadcast", "shards=3"} {
		runScenario(t, option+" gives each node a run", func(w *fixture) {
			w.addOnce("a", second, "in=1s", option)
			w.RunTo(minute)
			if starts := perNode(w); len(w.Launches) != 3 || len(starts) != 3 {
				w.t.Errorf("starts by node: %v", starts)
			}
		}, nodes...)
	}
	runScenario(t, "a dead node holds up a broadcast on no other", func(w *fixture) {
		w.Add("a", "cron=* * * * * *", "broadcast")
		w.Add("b", "after=a")
		w.RunTo(500 * ms)
		w.Nodes[2].PowerOff()
		w.RunTo(10*second - ms)
		if starts := perNode(w); starts["n1"]+starts["n2"]+starts["n3"] != 22 {
			w.t.Errorf("starts by node: %v", starts)
		}
		w.Nodes[2].ExpireLease()
		w.RunTo(11*second - ms)
		var dead []string
		for _, row := range w.Rows("a") {
			if row.Node == "n3" {
				dead = append(dead, describeRow(row))
			}
		}
		w.assertJoined("rows of the dead node", dead, ", ", "0s ok, 1s missed, 2s..9s skipped x8")
		if got := len(w.Rows("b")); got != 2 {
			w.t.Errorf("%d fires of the follower, expected those at 0s and 10s", got)
		}
	}, nodes...)
	runScenario(t, "a slow node queues and replaces only its own runs", func(w *fixture) {
		for _, policy := range []string{"queue", "replace"} {
			w.Behaviors[policy] = func(run *job.Run) (time.Duration, job.ExitCode) {
				return map[string]time.Duration{"n1": 15 * second}[run.Node], 0
			}
			w.Add(policy, "cron=10,20 * * * * *", "broadcast", "overlap="+policy)
		}
		w.RunTo(21 * second)
		w.assertRows("queue", "10s running, 10s ok, 10s ok, 20s queued, 20s ok, 20s ok")
		w.assertRows("replace", "10s killed, 10s ok, 10s ok, 20s running, 20s ok, 20s ok")
	}, nodes...)
	runScenario(t, "waiting runs go to nodes with free workers", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("abc", minute, "in=1s", "pool=p")
		w.RunTo(2 * second)
		if starts := perNode(w); len(starts) != 3 {
			w.t.Errorf("starts by node: %v", starts)
		}
	}, nodes...)
	runScenario(t, "--on picks the node", func(w *fixture) {
		w.addOnce("abcdef", 0, "in=1s", "on=n2")
		w.RunTo(second)
		if starts := perNode(w); starts["n2"] != 6 {
			w.t.Errorf("starts by node: %v", starts)
		}
	}, nodes...)
}
