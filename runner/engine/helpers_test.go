package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/engine/enginetest"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
)

// fixture adds assertions to a simulator. They format instants as offsets from its epoch.
type fixture struct {
	*enginetest.Simulator
	t      *testing.T
	runner *enginetest.Node
}

// runScenario runs a scenario with and without a lookahead. The results must be the same.
func runScenario(t *testing.T, name string, scenario func(w *fixture), nodes ...string) {
	for _, lookahead := range []time.Duration{0, 50 * ms} {
		t.Run(fmt.Sprintf("%s/lookahead %s", name, lookahead), func(t *testing.T) {
			scenario(newFixture(t, lookahead, nodes...))
		})
	}
}

func newFixture(t *testing.T, lookahead time.Duration, nodes ...string) *fixture {
	w := enginetest.New(t, enginetest.NewMemory(), lookahead, nodes...)
	return &fixture{w, t, w.Nodes[0]}
}

func formatOffset(at job.Instant) string { return job.FormatDuration(at.Sub(enginetest.Epoch)) }

func (w *fixture) assertJoined(what string, got []string, separator, expected string) {
	w.t.Helper()
	if text := strings.Join(got, separator); text != expected {
		w.t.Errorf("%s:\n got %s\nwant %s", what, text, expected)
	}
}

// assertStarts checks when the job's processes started.
func (w *fixture) assertStarts(name, expected string) {
	w.t.Helper()
	var got []string
	for _, p := range w.Launches {
		if p.Run.Job == name {
			got = append(got, formatOffset(p.Started))
		}
	}
	w.assertJoined("starts of "+name, got, " ", expected)
}

// assertStartDates is assertStarts with dates in the job's zone.
func (w *fixture) assertStartDates(name, expected string) {
	w.t.Helper()
	var got []string
	for _, p := range w.Launches {
		if p.Run.Job == name {
			got = append(got, p.Started.In(p.Spec.Zone()).Format("Mon 01-02 15:04"))
		}
	}
	w.assertJoined("starts of "+name, got, ", ", expected)
}

// assertWorkers checks every start, as "job@time worker".
func (w *fixture) assertWorkers(expected string) {
	w.t.Helper()
	var got []string
	for _, p := range w.Launches {
		got = append(got, fmt.Sprintf("%s@%s %s", p.Run.Job, formatOffset(p.Started), p.Run.Worker))
	}
	w.assertJoined("starts", got, ", ", expected)
}

// assertRows checks the job's history, as "due status", "first..last status xCOUNT"
// or "due status #ATTEMPT".
func (w *fixture) assertRows(name, expected string) {
	w.t.Helper()
	var got []string
	for _, row := range w.Rows(name) {
		if !row.Reserved(w.Now) {
			got = append(got, describeRow(row))
		}
	}
	w.assertJoined("history of "+name, got, ", ", expected)
}

func describeRow(row *job.Run) string {
	switch {
	case row.Count > 1:
		return fmt.Sprintf("%s..%s %s x%d", formatOffset(row.Due), formatOffset(row.LastDue), row.Status, row.Count)
	case row.Attempt > 1:
		return fmt.Sprintf("%s %s #%d", formatOffset(row.Due), row.Status, row.Attempt)
	}
	return fmt.Sprintf("%s %s", formatOffset(row.Due), row.Status)
}

func (w *fixture) assertReason(name string, row int, expected job.Reason) {
	w.t.Helper()
	if got := w.Rows(name)[row].Reason; got != expected {
		w.t.Errorf("reason of row %d of %s is %q, expected %q", row, name, got, expected)
	}
}

func (w *fixture) assertPhase(name string, expected job.Phase) {
	w.t.Helper()
	if got := w.Job(name).Phase(w.Now); got != expected {
		w.t.Errorf("%s is %s, expected %s", name, got, expected)
	}
}

func (w *fixture) assertAlerts(expected string) {
	w.t.Helper()
	var got []string
	for _, runEvent := range w.runner.RunEvents {
		if runEvent.Alert != "" {
			got = append(got, string(runEvent.Alert)+": "+describeRow(runEvent.Run))
		}
	}
	w.assertJoined("alerts", got, ", ", expected)
}

func (w *fixture) assertIdleWorkers(pool, expected string) {
	w.t.Helper()
	w.assertJoined("idle workers at "+formatOffset(w.Now), w.runner.Engine.IdleWorkers(w.Now)[pool], " ", expected)
}

// addOnce adds one job for each letter of names, whose runs take duration.
func (w *fixture) addOnce(names string, duration time.Duration, options ...string) {
	for name := range strings.SplitSeq(names, "") {
		w.SetDuration(name, duration)
		w.Add(name, options...)
	}
}

// stopRunnerFor stops the runner, and starts it again after d.
func (w *fixture) stopRunnerFor(d time.Duration) {
	w.runner.Stop()
	w.Run(d)
	w.runner.Start()
	w.Run(0)
}

func (w *fixture) remove(name string) { w.Command(name, (*engine.Editor).Remove) }
func (w *fixture) purge(name string)  { w.Command(name, (*engine.Editor).Purge) }
