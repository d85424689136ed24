package engine_test

import (
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

func TestStartTimesOfAFiveSecondCommandWithAPeriodOfThree(t *testing.T) {
	for _, c := range []struct {
		options      []string
		starts, rows string
	}{
		{[]string{"every=3s"}, "0s 5s 10s 15s", "0s ok, 3s ok, 6s ok, 9s skipped, 12s running, 15s queued"},
		{[]string{"fixed-delay=3s"}, "0s 8s 16s", "0s ok, 8s ok, 16s running"},
		{[]string{"cron=0/3 * * * * *"}, "0s 6s 12s", "0s ok, 3s skipped, 6s ok, 9s skipped, 12s running, 15s skipped"},
		{[]string{"every=3s", "overlap=allow"}, "0s 3s 6s 9s 12s 15s", "0s ok, 3s ok, 6s ok, 9s ok, 12s running, 15s running"},
	} {
		runScenario(t, c.options[len(c.options)-1], func(w *fixture) {
			w.SetDuration("a", 5*second)
			w.Add("a", c.options...)
			w.RunTo(16 * second)
			w.assertStarts("a", c.starts)
			w.assertRows("a", c.rows)
		})
	}
}

func TestTriggers(t *testing.T) {
	for _, c := range []struct {
		name    string
		options []string
		starts  string
		phase   job.Phase
	}{
		{"initial delay", []string{"every=20s", "initial-delay=7s"}, "7s 27s 47s", job.Active},
		{"initial delay of a fixed delay", []string{"fixed-delay=20s", "initial-delay=7s"}, "7s 28s 49s", job.Active},
		{"a past start anchors the grid", []string{"every=25s", "start=2027-02-28 23:59:50"}, "15s 40s", job.Active},
		{"window", []string{"cron=*/10 * * * * *", "start=00:00:20", "end=00:00:40"}, "20s 30s 40s", job.Done},
		{"window of a fixed delay", []string{"fixed-delay=9s", "start=00:00:20", "end=00:00:45"}, "20s 30s 40s", job.Done},
		{"count", []string{"every=10s", "count=3"}, "0s 10s 20s", job.Done},
		{"count of a fixed delay", []string{"fixed-delay=10s", "count=2"}, "0s 11s", job.Done},
		{"in", []string{"in=42s"}, "42s", job.Done},
		{"a time that is past", []string{"at=2020-01-01 09:00", "misfire=skip"}, "0s", job.Done},
		{"added paused", []string{"every=1s", "paused"}, "", job.Paused},
		{"reboot, when added", []string{"cron=@reboot"}, "", job.Active},
	} {
		runScenario(t, c.name, func(w *fixture) {
			w.SetDuration("a", second)
			w.Add("a", c.options...)
			w.RunTo(59 * second)
			w.assertStarts("a", c.starts)
			w.assertPhase("a", c.phase)
		})
	}
}

func TestGrid(t *testing.T) {
	runScenario(t, "survives a restart", func(w *fixture) {
		w.Add("a", "every=10s")
		w.RunTo(13 * second)
		w.stopRunnerFor(4 * second)
		w.RunTo(30 * second)
		w.assertStarts("a", "0s 10s 20s 30s")
	})
	runScenario(t, "a period shorter than the lookahead", func(w *fixture) {
		w.Add("a", "every=10ms", "count=6")
		w.RunTo(second)
		w.assertStarts("a", "0s 10ms 20ms 30ms 40ms 50ms")
	})
	runScenario(t, "a new period counts from the last fire", func(w *fixture) {
		w.Add("a", "every=10s")
		w.RunTo(13 * second)
		w.Edit("a", "every=7s")
		w.RunTo(30 * second)
		w.assertStarts("a", "0s 10s 17s 24s")
	})
	runScenario(t, "a new delay counts from the last end", func(w *fixture) {
		w.SetDuration("a", second)
		w.Add("a", "fixed-delay=10s")
		w.RunTo(3 * second)
		w.Edit("a", "fixed-delay=5s")
		w.RunTo(13 * second)
		w.assertStarts("a", "0s 6s 12s")
	})
	runScenario(t, "a done job is given a new time", func(w *fixture) {
		w.Add("a", "in=1s")
		w.RunTo(5 * second)
		w.Edit("a", "in=2s")
		w.RunTo(minute)
		w.assertStarts("a", "1s 7s")
	})
}

func TestCount(t *testing.T) {
	runScenario(t, "skips and manual runs use none up", func(w *fixture) {
		w.SetDuration("a", 15*second)
		w.Add("a", "cron=*/10 * * * * *", "count=3", "start=00:00:20")
		w.Trigger("a")
		w.RunTo(5 * minute)
		w.assertStarts("a", "0s 20s 40s 1m")
	})
	runScenario(t, "a backlog does not pass it", func(w *fixture) {
		w.SetDuration("a", 10*second)
		w.Add("a", "every=1s", "backlog=5", "count=2")
		w.RunTo(minute)
		w.assertStarts("a", "0s 10s")
		w.assertPhase("a", job.Done)
	})
	runScenario(t, "retries use none up", func(w *fixture) {
		w.SetDuration("a", 0, 1, 0)
		w.Add("a", "every=1m", "count=2", "retries=1")
		w.RunTo(hour)
		w.assertStarts("a", "0s 10s 1m")
	})
	runScenario(t, "raising it revives the job", func(w *fixture) {
		w.Add("a", "every=10s", "count=1")
		w.RunTo(25 * second)
		w.Edit("a", "count=2")
		w.RunTo(minute)
		w.assertStarts("a", "0s 30s")
	})
}

func TestJitter(t *testing.T) {
	delays := func(w *fixture, name string) (delays []time.Duration) {
		for _, p := range w.Launches {
			if p.Run.Job == name {
				delays = append(delays, p.Started.Sub(p.Run.Due))
			}
		}
		return delays
	}
	runScenario(t, "is below its limit, varies, and is not drawn again by a restart", func(w *fixture) {
		restarted := newFixture(w.t, w.Lookahead)
		for _, w := range []*fixture{w, restarted} {
			w.Add("a", "cron=* * * * *", "jitter=30s")
			w.Add("b", "cron=* * * * *", "jitter=30s")
		}
		w.RunTo(20*minute - second)
		for restarted.Now < w.Now {
			restarted.Run(second)
			restarted.stopRunnerFor(0)
		}
		a, b, again := delays(w, "a"), delays(w, "b"), delays(restarted, "a")
		if len(a) != 20 || len(again) != 20 {
			w.t.Fatalf("%d and %d starts, expected 20", len(a), len(again))
		}
		for i, delay := range a {
			if delay < 0 || delay >= 30*second || delay != again[i] || delay == b[i] || i > 0 && delay == a[i-1] {
				w.t.Errorf("fire %d: delay %s; with restarts %s; of the other job %s", i, delay, again[i], b[i])
			}
		}
	})
	runScenario(t, "longer than the period loses no fire", func(w *fixture) {
		w.Add("a", "every=1s", "jitter=1h", "grace=0s", "misfire=skip")
		w.RunTo(minute - ms)
		if got := len(w.Launches); got != 60 {
			w.t.Errorf("%d starts, expected 60", got)
		}
	})
	runScenario(t, "carries no fire past the end or into excluded time", func(w *fixture) {
		w.Calendar("c", "between=09:01-10:00")
		w.Add("a", "cron=0 9 * * *", "jitter=1h", "calendar=c", "count=20")
		w.addOnce("bcdefghijk", 0, "in=1h", "jitter=1h", "end=01:01")
		w.RunTo(30 * day)
		if len(w.Launches) != 30 {
			w.t.Fatalf("%d starts, expected 30", len(w.Launches))
		}
		for _, p := range w.Launches {
			if delay := p.Started.Sub(p.Run.Due); delay <= 0 || delay >= minute {
				w.t.Errorf("%s was delayed by %s", p.Run.Job, delay)
			}
		}
	})
	runScenario(t, "adds to a fixed delay", func(w *fixture) {
		w.SetDuration("a", 2*second)
		w.Add("a", "fixed-delay=3s", "jitter=10s", "count=20")
		w.RunTo(hour)
		if len(w.Launches) != 20 {
			w.t.Fatalf("%d starts, expected 20", len(w.Launches))
		}
		for i, p := range w.Launches[1:] {
			if gap := p.Started.Sub(w.Launches[i].Ended); gap <= 3*second || gap >= 13*second {
				w.t.Errorf("run %d started %s after the last ended", i+2, gap)
			}
		}
	})
}

func TestAfter(t *testing.T) {
	runScenario(t, "fires on success only, down a chain", func(w *fixture) {
		w.SetDuration("a", second, 0, 1, 0)
		w.SetDuration("b", 2*second)
		w.Add("a", "every=10s")
		w.Add("b", "after=a")
		w.Add("c", "after=b")
		w.RunTo(29 * second)
		w.assertStarts("b", "1s 21s")
		w.assertStarts("c", "3s 23s")
	})
	runScenario(t, "waits for the attempt that succeeds", func(w *fixture) {
		w.SetDuration("a", second, 1, 0)
		w.Add("a", "in=0s", "retries=3")
		w.Add("b", "after=a")
		w.RunTo(minute)
		w.assertStarts("b", "12s")
	})
	runScenario(t, "waits for every shard", func(w *fixture) {
		w.Behaviors["a"] = func(run *job.Run) (time.Duration, job.ExitCode) { return time.Duration(run.Shard+1) * second, 0 }
		w.Add("a", "in=0s", "shards=3")
		w.Add("b", "after=a")
		w.RunTo(minute)
		w.assertStarts("b", "3s")
	})
	runScenario(t, "survives a stop", func(w *fixture) {
		w.SetDuration("a", 2*second)
		w.Add("a", "in=0s")
		w.Add("b", "after=a")
		w.RunTo(second)
		w.runner.Engine.Drain()
		w.RunTo(5 * second)
		w.stopRunnerFor(5 * second)
		w.assertStarts("b", "10s")
	})
	runScenario(t, "passes over a paused, removed or purged follower", func(w *fixture) {
		w.SetDuration("a", second)
		w.Add("a", "every=10s")
		w.addOnce("bcde", 0, "after=a")
		w.Pause("b", 0)
		w.remove("c")
		w.purge("d")
		w.RunTo(11 * second)
		w.assertWorkers("a@0s default-1, e@1s default-1, a@10s default-1, e@11s default-1")
	})
}

func TestReboot(t *testing.T) {
	runScenario(t, "once per boot, not per restart", func(w *fixture) {
		w.Add("a", "cron=@reboot")
		w.stopRunnerFor(minute)
		w.runner.PowerOff()
		w.Run(minute)
		w.runner.Start()
		w.Run(minute)
		w.stopRunnerFor(minute)
		w.assertStarts("a", "2m")
	})
}

func TestCalendars(t *testing.T) {
	// March 2027 begins on a Monday.
	for _, c := range []struct {
		name              string
		calendar, options []string
		expected          string
	}{
		{"weekends and a holiday", []string{"weekday=SAT,SUN", "date=2027-03-02..2027-03-04,2027-03-09"}, []string{"cron=0 9 * * *"},
			"Mon 03-01 09:00, Fri 03-05 09:00, Mon 03-08 09:00"},
		{"a make-up day", []string{"weekday=SAT,SUN", "include=2027-03-07"}, []string{"cron=0 9 5-8 * *"},
			"Fri 03-05 09:00, Sun 03-07 09:00, Mon 03-08 09:00"},
		{"shift next", []string{"weekday=SAT,SUN"}, []string{"cron=0 9 6 * *", "shift=next"}, "Mon 03-08 09:00"},
		{"shift previous", []string{"weekday=SAT,SUN", "annual=03-05"}, []string{"cron=0 9 7 * *", "shift=previous"}, "Thu 03-04 09:00"},
		{"shifted fires that meet are one", []string{"weekday=SAT,SUN"}, []string{"cron=0 9 6-8 * *", "shift=next"}, "Mon 03-08 09:00"},
		{"a shifted one-off", []string{"weekday=SAT,SUN"}, []string{"at=2027-03-06 10:30", "shift=next"}, "Mon 03-08 10:30"},
		{"nC", []string{"weekday=SAT,SUN", "monthly=8"}, []string{"cron=0 0 9 6C * ?"}, "Tue 03-09 09:00"},
		{"hours of an interval", []string{"between=22:00-06:00"}, []string{"every=5h", "count=5"},
			"Mon 03-01 10:00, Mon 03-01 15:00, Mon 03-01 20:00, Tue 03-02 06:00, Tue 03-02 11:00"},
		{"a fixed delay waits out the exclusion", []string{"between=22:00-06:00"}, []string{"fixed-delay=9h", "count=3"},
			"Mon 03-01 06:00, Mon 03-01 15:00, Tue 03-02 06:00"},
		{"days are those of the job's zone", []string{"weekday=TUE-SUN"}, []string{"cron=0 7 * * *", "tz=Asia/Tokyo"}, "Mon 03-08 07:00"},
	} {
		runScenario(t, c.name, func(w *fixture) {
			w.Calendar("c", c.calendar...)
			w.Add("a", append(c.options, "calendar=c")...)
			w.RunTo(9 * day)
			w.assertStartDates("a", c.expected)
		})
	}
	runScenario(t, "an edit applies at once", func(w *fixture) {
		w.Calendar("c", "date=2027-03-02")
		w.Add("a", "cron=0 9 * * *", "calendar=c")
		w.RunTo(day)
		w.Calendar("c", "date=", "date=2027-03-03")
		w.RunTo(4 * day)
		w.assertStartDates("a", "Mon 03-01 09:00, Tue 03-02 09:00, Thu 03-04 09:00")
	})
	runScenario(t, "an edit does not put off a fixed delay that waits out an exclusion", func(w *fixture) {
		w.Calendar("c", "weekday=TUE,WED")
		w.Add("a", "fixed-delay=30h", "calendar=c", "count=2")
		w.RunTo(2*day + 13*hour)
		w.Edit("a", "description=new")
		w.RunTo(9 * day)
		w.assertStartDates("a", "Mon 03-01 00:00, Thu 03-04 00:00")
	})
	runScenario(t, "excluded times are not missed", func(w *fixture) {
		w.Calendar("c", "weekday=SAT,SUN")
		w.Add("a", "cron=0 9 * * *", "calendar=c")
		w.stopRunnerFor(8 * day)
		w.assertRows("a", "9h..4d9h missed x5, 7d9h ok")
	})
	runScenario(t, "an excluded --after fire is a skip", func(w *fixture) {
		w.Calendar("c", "weekday=MON")
		w.Add("a", "every=1d")
		w.Add("b", "after=a", "calendar=c")
		w.RunTo(day)
		w.assertRows("b", "0s skipped, 1d ok")
		w.assertReason("b", 0, job.ReasonCalendar.Reason())
	})
}
