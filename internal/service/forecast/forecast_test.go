package forecast_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/forecast"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/engine/enginetest"
)

const (
	second = time.Second
	minute = time.Minute
)

// fixture is a home on a fake clock, whose jobs have run before.
type fixture struct {
	*enginetest.Simulator
	t     testing.TB
	names []string
}

func newFixture(t testing.TB) *fixture {
	return &fixture{Simulator: enginetest.New(t, enginetest.NewMemory(), 0), t: t}
}

// add adds a job whose past and future runs take duration.
func (w *fixture) add(name string, duration time.Duration, options ...string) {
	w.SetDuration(name, duration)
	w.Add(name, options...)
	w.names = append(w.names, name)
	w.Command(name, func(ed *engine.Editor, j *job.Job) {
		ed.SetSource(j, j.Source, j.Key)
		j.State.Recent = []job.Outcome{{Status: job.OK, Duration: duration}}
	})
}

func (w *fixture) request(span time.Duration) forecast.Request {
	request := forecast.Request{Catalog: w.Catalog, From: w.Now, To: w.Now.Add(span), Assume: second}
	for _, name := range w.names {
		request.Jobs = append(request.Jobs, w.Job(name))
	}
	return request
}

func (w *fixture) simulate(request forecast.Request) *forecast.Forecast {
	result, err := forecast.Simulate(w.t.Context(), request)
	if err != nil {
		w.t.Fatal(err)
	}
	return result
}

func assertEqual[T any](t *testing.T, what string, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, expected)
	}
}

func TestWaitsAndTheSmallestPool(t *testing.T) {
	w := newFixture(t)
	w.Pool("io", "mode=single")
	w.add("a", 10*second, "cron=0 * * * *", "pool=io")
	w.add("b", 20*second, "cron=0 * * * *", "pool=io")
	w.add("c", 5*second, "cron=0 1 * * *", "pool=io")
	got := w.simulate(w.request(3 * time.Hour))

	waits := forecast.Totals{Runs: 7, Waits: 4, WorkerWaits: 4, LongestWait: job.Seconds(30 * second)}
	assertEqual(t, "pool", got.Pools[1], forecast.Pool{Name: "io", Mode: job.Single, Max: 1, Totals: waits, PeakBusy: 1, PeakWaiting: 2, Needed: 3})
	assertEqual(t, "c is blocked by", got.Jobs[2].BlockedBy, "b")
	assertEqual(t, "busiest", got.Busiest, []forecast.Moment{
		{At: enginetest.At(time.Hour), Running: 1, Waiting: 2}, {At: enginetest.Epoch, Running: 1, Waiting: 1}, {At: enginetest.At(2 * time.Hour), Running: 1, Waiting: 1},
	})
	for size, expected := range map[int]int{2: 1, 3: 0} {
		w.Pool("io", "mode=fixed", fmt.Sprint("size=", size))
		assertEqual(t, fmt.Sprint("waits at the size ", size), w.simulate(w.request(3*time.Hour)).Waits, expected)
	}
}

func TestSkipsAndRejections(t *testing.T) {
	w := newFixture(t)
	w.Pool("p", "mode=elastic", "core=1", "queue=0")
	w.add("slow", 5*second, "cron=0/3 * * * * *", "pool=p")
	w.add("loser", second, "cron=1/6 * * * * *", "pool=p")
	w.add("backlog", 5*second, "every=3s")
	got := w.simulate(w.request(minute))
	assertEqual(t, "slow", got.Jobs[0].Totals, forecast.Totals{Runs: 10, Skips: 10})
	assertEqual(t, "its first delay", got.Jobs[0].FirstDelay, enginetest.At(3*second))
	assertEqual(t, "loser", got.Jobs[1].Totals, forecast.Totals{Rejections: 10})
	assertEqual(t, "backlog", got.Jobs[2].Totals, forecast.Totals{Runs: 13, Waits: 12, LongestWait: job.Seconds(5 * second), Skips: 7})
	assertEqual(t, "needed", []int{got.Pools[0].Needed, got.Pools[1].Needed}, []int{1, 2})
}

func TestNeededWorkersCoverLatePeak(t *testing.T) {
	for _, c := range []struct {
		options []string
		takes   time.Duration
		needed  int
	}{
		{[]string{"in=20h"}, second, 3},
		{[]string{"in=20h", "shards=4"}, second, 6},
		{[]string{"every=1s", "initial-delay=20h", "count=5", "overlap=allow"}, minute, 7},
	} {
		w := newFixture(t)
		w.Pool("default", "mode=single")
		w.add("a", time.Millisecond, "every=2s")
		w.add("b", time.Millisecond, "every=2s")
		w.add("late", c.takes, c.options...)
		assertEqual(t, fmt.Sprint(c.options), w.simulate(w.request(21 * time.Hour)).Pools[0].Needed, c.needed)
	}
}

func TestMissedFiresDoNotExplainFutureSkips(t *testing.T) {
	w := newFixture(t)
	w.add("slow", 5*second, "cron=0/3 * * * * *")
	w.Nodes[0].Stop()
	w.Run(10 * second)
	slow := w.simulate(w.request(minute)).Jobs[0]
	assertEqual(t, "missed, first delay, reason", []any{slow.Missed, slow.FirstDelay, slow.ReasonCode}, []any{3, enginetest.At(12 * second), job.ReasonOverlap})
}

func TestDurationsAreMeasured(t *testing.T) {
	w := newFixture(t)
	w.names = []string{"varied", "new", "failing"}
	times := []time.Duration{2 * second, 50 * second, 3 * second}
	w.Behaviors["varied"] = func(run *job.Run) (time.Duration, job.ExitCode) { return times[run.Number-1], 0 }
	w.SetDuration("failing", second, 1)
	w.Add("varied", "every=1m")
	w.Add("new", "in=1h")
	w.Add("failing", "every=1m", "retries=1")
	w.RunTo(150 * second)
	request := w.request(minute)
	request.Assume = 7 * second
	jobs := w.simulate(request).Jobs
	assertEqual(t, "median", jobs[0], forecast.Job{Name: "varied", Pool: "default", Duration: job.Seconds(3 * second), Measured: true, Runs: 1})
	assertEqual(t, "assumed", jobs[1], forecast.Job{Name: "new", Pool: "default", Duration: job.Seconds(7 * second)})
	assertEqual(t, "runs of a failing job, with its retry", jobs[2].Runs, 2)
}

// The simulator commits every decision and reads it back; a forecast does neither.
func TestForecastMatchesStoredEngine(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		w := newFixture(t)
		w.Pool("p", "mode=fixed", "size=2")
		w.Pool("q", "mode=elastic", "core=1", "max=2", "queue=1", "keep-alive=0s",
			pick("reject=abort", "reject=discard-oldest", "reject=caller-runs"))
		for i := range 10 {
			options := []string{
				pick("every=3s", "every=7s", "cron=*/5 * * * * *", "fixed-delay=2s", "after=j0"), pick("pool=p", "pool=q", "pool=default"),
				pick("priority=9", "jitter=2s", "timeout=2s", "count=9", "retries=1"),
			}
			if i == 0 {
				options[0] = "every=4s"
			}
			if options[0] != "fixed-delay=2s" {
				options = append(options, pick("overlap=skip", "overlap=queue", "overlap=allow", "overlap=replace"))
			}
			w.add(fmt.Sprint("j", i), time.Duration(1+random.Int64N(int64(5*second))), options...)
		}
		w.Run(30*second + 1)

		predicted, rows := map[string]bool{}, 0
		request := w.request(2 * minute)
		request.Row = func(row *job.Run) {
			if !row.Status.Live() {
				predicted[describe(row)], rows = true, rows+1
			}
		}
		before := len(w.Nodes[0].RunEvents)
		assertEqual(t, "the forecast that keeps no rows", w.simulate(w.request(2*minute)), w.simulate(request))
		assertEqual(t, "the jobs given", request.Jobs, w.request(0).Jobs)
		w.Run(2*minute - 1)
		happened := slices.DeleteFunc(w.Nodes[0].RunEvents[before:], func(runEvent job.RunEvent) bool { return runEvent.AlertOnly })
		for _, runEvent := range happened {
			if !predicted[describe(runEvent.Run)] {
				t.Fatalf("seed %d: not predicted: %s", seed, describe(runEvent.Run))
			}
		}
		if len(happened) < 50 || rows != len(happened) {
			t.Fatalf("seed %d: %d rows predicted, and %d happened", seed, rows, len(happened))
		}
	}
}

func TestLongForecastReportsProgressAndCancels(t *testing.T) {
	w := newFixture(t)
	w.add("a", time.Millisecond, "every=10ms")
	ctx, cancel := context.WithCancel(t.Context())
	request := w.request(365 * 24 * time.Hour)
	var reports []float64
	request.Progress = func(done float64) {
		if reports = append(reports, done); len(reports) == 2 {
			cancel()
		}
	}
	if _, err := forecast.Simulate(ctx, request); !errors.Is(err, context.Canceled) || len(reports) != 2 || reports[0] <= 0 || reports[1] <= reports[0] {
		t.Errorf("error %v after the reports %v", err, reports)
	}
}

func describe(row *job.Run) string {
	return fmt.Sprint(row.Job, " ", row.Status, " ", row.LastDueTime().Sub(enginetest.Epoch), " ", row.Attempt, " ", row.Started, row.Finished, " ", row.Worker)
}

// A full pool needs a second simulation, which stops early only if all jobs run concurrently.
func BenchmarkADayOfAThousandMinutelyJobs(b *testing.B) {
	for _, c := range []struct {
		name    string
		pool    []string
		seconds int // over which the jobs are spread
	}{
		{"async", []string{"mode=async"}, 1},
		{"fixed", []string{"mode=fixed", "size=4"}, 1},
		{"fixed and staggered", []string{"mode=fixed", "size=4"}, 60},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newFixture(b)
			w.Pool("default", c.pool...)
			for i := range 1000 {
				w.add(fmt.Sprint("j", i), time.Duration(1000+i*7919%9000)*time.Microsecond, fmt.Sprintf("cron=%d * * * * *", i%c.seconds))
			}
			request := w.request(24 * time.Hour)
			b.ReportAllocs()
			for b.Loop() {
				if runs := w.simulate(request).Runs; runs != 1_440_000 {
					b.Fatalf("%d runs", runs)
				}
			}
		})
	}
}
