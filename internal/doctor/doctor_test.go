package doctor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

const now = job.Instant(1_800_000_000 * time.Second)

// newTestConfig stores n hourly jobs, each modified by configure. commandCalls counts the calls of Config.Command.
func newTestConfig(t testing.TB, n int, configure func(*job.Job)) (config Config, commandCalls *int) {
	home := t.TempDir()
	db, err := bolt.Open(filepath.Join(home, "sched.db"), bolt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	ids, err := db.NewJobIDs(t.Context(), n)
	var change store.Change
	for i, id := range ids {
		j := &job.Job{ID: id, Spec: job.NewSpec(fmt.Sprintf("job%06d", i)), State: job.State{Next: now.Add(time.Hour)}}
		j.Spec.Cron, j.Spec.Dialect, j.Spec.TZ, j.Spec.Command.Line = "@hourly", cronexpr.Unix, "UTC", "true"
		configure(j)
		change.Defined = append(change.Defined, j)
	}
	if err := errors.Join(err, db.Commit(t.Context(), &change)); err != nil {
		t.Fatal(err)
	}
	commandCalls = new(int)
	return Config{
		Home: home, Conn: service.New(service.Config{Store: db}), Getenv: func(string) string { return "" }, Now: now,
		Command: func(spec *job.Spec) (proc.Command, error) {
			*commandCalls++
			return proc.Command{Line: spec.Command.Line, Dir: home}, nil
		},
	}, commandCalls
}

func filterByCheck(check Check, findings []Finding) []Finding {
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Check != check })
}

func TestWarnsWhenDurationExceedsPeriod(t *testing.T) {
	for _, c := range []struct {
		cron     string
		minutes  []int
		expected string
	}{
		{"@hourly", []int{50, 55, 59}, ""},
		{"@hourly", []int{5, 300, 5}, ""},
		{"@hourly", []int{70, 5, 80}, "a run takes 1h10m, longer than the period of 1h, so fires are skipped"},
		{"0,10 3 * * *", []int{15}, "longer than the period of 10m"},
	} {
		config, _ := newTestConfig(t, 1, func(j *job.Job) {
			j.Spec.Cron, j.State.Recent = c.cron, []job.Outcome{{Status: job.Skipped}, {Status: job.Skipped}}
			for _, minutes := range c.minutes {
				j.State.Recent = append(j.State.Recent, job.Outcome{Status: job.OK, Duration: time.Duration(minutes) * time.Minute})
			}
		})
		findings := filterByCheck(CheckPeriod, RunChecks(t.Context(), config))
		if (len(findings) == 0) != (c.expected == "") || len(findings) > 0 && !strings.Contains(findings[0].Message, c.expected) {
			t.Errorf("%s, %d minutes: got %v, expected %q", c.cron, c.minutes, findings, c.expected)
		}
	}
}

func setMissingProgram(j *job.Job) { j.Spec.Command.Line = "no-such-program " + j.Spec.Name }

func TestIdenticalFindingsAreMerged(t *testing.T) {
	config, commandCalls := newTestConfig(t, 2500, setMissingProgram)
	findings := filterByCheck(CheckProgram, RunChecks(t.Context(), config))
	if len(findings) != 1 || len(findings[0].Jobs) != 2500 || *commandCalls != 1 {
		t.Errorf("%d findings after %d calls of Command", len(findings), *commandCalls)
	}
}

type failingConn struct{}

func (failingConn) Do(context.Context, *service.Call) error { return errors.New("sched.db is corrupt") }

func TestUnreadableStoreIsProblem(t *testing.T) {
	config, _ := newTestConfig(t, 1, setMissingProgram)
	config.Conn = failingConn{}
	findings := filterByCheck(CheckStore, RunChecks(t.Context(), config))
	if len(findings) != 1 || findings[0].Severity != Problem || !strings.Contains(findings[0].Message, "sched.db is corrupt") {
		t.Errorf("found %v", findings)
	}
}

func BenchmarkRunChecks100kJobs(b *testing.B) {
	config, _ := newTestConfig(b, 100_000, func(j *job.Job) {
		setMissingProgram(j)
		j.Spec.OnFailure, j.State.Recent = "true", []job.Outcome{{Status: job.OK, Duration: time.Minute}}
	})
	for b.Loop() {
		RunChecks(b.Context(), config)
	}
}

func TestOverdueFireIsProblem(t *testing.T) {
	in := &inspector{Config: Config{Now: now}, findingIndex: map[diagnostic]int{}}
	in.state = service.State{Running: true, Overdue: now.Add(-5 * time.Minute), OverdueJob: "tick"}
	in.checkRunner()
	found := in.findings
	if len(found) != 1 || found[0].Severity != Problem || found[0].Jobs[0] != "tick" || !strings.Contains(found[0].Message, "overdue by 5m") {
		t.Errorf("found %v", found)
	}
}
