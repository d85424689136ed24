package engine_test

import (
	"testing"

	"github.com/sched/sched/internal/job"
)

func TestSevenRunsOnAnElasticPool(t *testing.T) {
	const firstFour = "a@1s p-1, b@1s p-2, e@1s p-3, f@1s p-4, "
	for _, c := range []struct{ reject, starts, loser, row string }{
		{"abort", firstFour + "c@11s p-1, d@11s p-2", "g", "1s rejected"},
		{"discard", firstFour + "c@11s p-1, d@11s p-2", "g", "1s skipped"},
		{"discard-oldest", firstFour + "d@11s p-1, g@11s p-2", "c", "1s skipped"},
		{"caller-runs", firstFour + "g@1s p-caller, c@11s p-1, d@11s p-2", "g", "1s ok"},
	} {
		runScenario(t, c.reject, func(w *fixture) {
			w.Pool("p", "mode=elastic", "core=2", "queue=2", "max=4", "reject="+c.reject)
			w.addOnce("abcdefg", 10*second, "in=1s", "pool=p")
			w.RunTo(minute)
			w.assertWorkers(c.starts)
			w.assertRows(c.loser, c.row)
			if c.reject == "abort" {
				w.assertAlerts("failure: 1s rejected")
				w.assertReason("g", 0, job.Reason{Code: job.ReasonPoolFull, Pool: "p", MaxWorkers: 4, QueueSize: 2})
			} else {
				w.assertAlerts("")
			}
		})
	}
}

func TestModes(t *testing.T) {
	for _, c := range []struct {
		name     string
		pool     []string
		expected string
	}{
		{"single", []string{"mode=single"}, "a@1s p-1, b@6s p-1, c@11s p-1"},
		{"fixed", []string{"mode=fixed", "size=2", "prefix=io"}, "a@1s io1, b@1s io2, c@6s io1"},
		{"async", []string{"mode=async"}, "a@1s p-1, b@1s p-2, c@1s p-3"},
		{"async at its max", []string{"mode=async", "max=2"}, "a@1s p-1, b@1s p-2, c@6s p-1"},
		{"elastic queues before it grows", []string{"mode=elastic", "core=1", "max=3"}, "a@1s p-1, b@6s p-1, c@11s p-1"},
		{"direct hand-off", []string{"mode=elastic", "core=1", "max=2", "queue=0"}, "a@1s p-1, b@1s p-2"},
		{"no core", []string{"mode=elastic", "core=0", "max=3"}, "a@1s p-1, b@6s p-1, c@11s p-1"},
	} {
		runScenario(t, c.name, func(w *fixture) {
			w.Pool("p", c.pool...)
			w.addOnce("abc", 5*second, "in=1s", "pool=p")
			w.RunTo(minute)
			w.assertWorkers(c.expected)
		})
	}
}

func TestOrderOfWaitingRuns(t *testing.T) {
	runScenario(t, "earlier due, then higher priority", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("a", 5*second, "in=1s", "pool=p")
		w.addOnce("b", second, "in=3s", "pool=p", "priority=1")
		w.addOnce("c", second, "in=3s", "pool=p", "priority=9")
		w.addOnce("d", second, "in=2s", "pool=p", "priority=-1")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, d@6s p-1, c@7s p-1, b@8s p-1")
		if row := w.Rows("d")[0]; row.BlockedBy != "a" || row.Wait != job.Seconds(4*second) {
			w.t.Errorf("d waited %v for %q", row.Wait, row.BlockedBy)
		}
	})
	runScenario(t, "priority decides who gets a free worker", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("a", second, "in=1s", "pool=p")
		w.addOnce("b", second, "in=1s", "pool=p", "priority=6")
		w.RunTo(minute)
		w.assertWorkers("b@1s p-1, a@2s p-1")
	})
	runScenario(t, "the queue survives a restart", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("abc", 5*second, "in=1s", "pool=p")
		w.RunTo(2 * second)
		w.stopRunnerFor(second)
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@6s p-1, c@11s p-1")
	})
	runScenario(t, "a waiting run follows its job to another pool", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("ab", 5*second, "in=1s", "pool=p")
		w.RunTo(2 * second)
		w.Edit("b", "pool=default")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@2s default-1")
	})
}

func TestKeepAlive(t *testing.T) {
	burst := func(w *fixture, options ...string) {
		w.Pool("p", append([]string{"mode=elastic", "core=1", "max=3", "queue=0", "keep-alive=10s"}, options...)...)
		w.addOnce("abc", second, "in=1s", "pool=p")
		w.RunTo(12*second - ms)
		w.assertIdleWorkers("p", "p-1 p-2 p-3")
		w.RunTo(12 * second)
	}
	runScenario(t, "workers beyond core expire", func(w *fixture) {
		burst(w)
		w.assertIdleWorkers("p", "p-1")
	})
	runScenario(t, "core timeout", func(w *fixture) {
		burst(w, "core-timeout")
		w.assertIdleWorkers("p", "")
	})
	runScenario(t, "a worker that is alive takes a run that would queue", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "max=2", "queue=1", "keep-alive=10s")
		w.addOnce("abc", second, "in=1s", "pool=p")
		w.addOnce("de", second, "in=5s", "pool=p")
		w.addOnce("fg", second, "in=30s", "pool=p")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, c@1s p-2, b@2s p-1, d@5s p-1, e@5s p-2, f@30s p-1, g@31s p-1")
	})
	runScenario(t, "with none, a worker still serves the queue", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "max=2", "queue=1", "keep-alive=0s")
		w.addOnce("a", minute, "in=1s", "pool=p")
		w.addOnce("bc", second, "in=1s", "pool=p")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, c@1s p-2, b@2s p-2")
	})
}

func TestCallerRunsBlocksOnlyItsPool(t *testing.T) {
	runScenario(t, "", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "queue=0", "reject=caller-runs")
		w.addOnce("a", second, "in=1s", "pool=p")
		w.addOnce("b", 10*second, "in=1s", "pool=p")
		w.addOnce("c", second, "in=5s", "pool=p")
		w.addOnce("d", second, "in=5s")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@1s p-caller, d@5s default-1, c@11s p-1")
		if got := w.Rows("c")[0].BlockedBy; got != "b" {
			w.t.Errorf("c was blocked by %q", got)
		}
	})
}

func TestDiscardsShareARow(t *testing.T) {
	runScenario(t, "", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "queue=0", "reject=discard")
		w.addOnce("a", 35*second, "in=0s", "pool=p")
		w.Add("b", "every=10s", "pool=p")
		w.RunTo(40 * second)
		w.assertRows("b", "0s..30s skipped x4, 40s ok")
	})
}

func TestDiscardOldestTakesTheLongestWaitingRun(t *testing.T) {
	runScenario(t, "not a retry that has only just joined the queue", func(w *fixture) {
		w.Pool("p", "mode=elastic", "core=1", "queue=2", "reject=discard-oldest")
		w.SetDuration("a", 0, 1, 0)
		w.Add("a", "in=0s", "pool=p", "retries=1")
		w.addOnce("h", minute, "in=1s", "pool=p")
		w.Add("b", "in=2s", "pool=p")
		w.Add("c", "in=20s", "pool=p")
		w.RunTo(hour)
		w.assertRows("a", "0s failed, 0s ok #2")
		w.assertRows("b", "2s skipped")
	})
}

func TestResizing(t *testing.T) {
	runScenario(t, "a queue that is cut makes the pool grow, and loses no run", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("abcde", 10*second, "in=1s", "pool=p")
		w.RunTo(3 * second)
		w.Pool("p", "mode=elastic", "core=1", "max=3", "queue=0")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@3s p-2, c@3s p-3, d@11s p-1, e@13s p-2")
	})
	runScenario(t, "growing starts waiting runs at once", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("abc", 10*second, "in=1s", "pool=p")
		w.RunTo(3 * second)
		w.Pool("p", "mode=fixed", "size=3")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@3s p-2, c@3s p-3")
	})
	runScenario(t, "shrinking lets runs finish", func(w *fixture) {
		w.Pool("p", "mode=fixed", "size=3")
		w.addOnce("a", 2*second, "in=1s", "pool=p")
		w.addOnce("bcde", 10*second, "in=1s", "pool=p")
		w.RunTo(2 * second)
		w.Pool("p", "size=1")
		w.RunTo(minute)
		w.assertWorkers("a@1s p-1, b@1s p-2, c@1s p-3, d@11s p-1, e@21s p-1")
		w.assertIdleWorkers("p", "p-1")
	})
}

func TestDrainingStartsNothingAndKeepsTheQueue(t *testing.T) {
	runScenario(t, "", func(w *fixture) {
		w.Pool("p", "mode=single")
		w.addOnce("ab", 5*second, "in=1s", "pool=p")
		w.RunTo(2 * second)
		w.runner.Engine.Drain()
		w.RunTo(20 * second)
		w.assertRows("", "1s ok, 1s queued")
		w.stopRunnerFor(0)
		w.assertStarts("b", "20s")
	})
}

func TestQueueLimit(t *testing.T) {
	w := newFixture(t, 0)
	w.Pool("p", "mode=single")
	const jobs = job.MaxQueue/job.MaxShards + 1
	for i := range jobs {
		name := string(rune('一' + i))
		w.SetDuration(name, hour)
		w.Add(name, "in=1s", "pool=p", "shards=1000")
	}
	w.RunTo(second)
	expected := job.PoolLoad{Pool: "p", Busy: 1, Max: 1, Waiting: job.MaxQueue}
	if got := w.runner.Engine.Loads(nil)[1]; got != expected {
		t.Errorf("load %+v, expected %+v", got, expected)
	}
	if got := len(w.runner.RunEvents); got != job.MaxShards-1 || w.runner.RunEvents[0].Run.Status != job.Rejected {
		t.Errorf("%d runs ended, expected %d rejected", got, job.MaxShards-1)
	}
}
