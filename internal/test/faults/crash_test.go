//go:build linux

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
)

var crashes = flag.Int("crashes", 20, "how often TestCrashes kills the scheduling process")

// longRunningCommand runs across several crashes. It prints continuously, and records a concurrent duplicate of itself.
const longRunningCommand = logStartCommand + `; mkdir lock || echo $SCHED_RUN >> doubled
for i in 1 2 3 4 5 6; do echo $i; sleep 0.05; done; rmdir lock; echo $SCHED_RUN >> survived`

// codedCommand gives each run an exit code and an output of its own. Every third output is too large for the run's row.
const codedCommand = logStartCommand + `; echo $SCHED_RUN; [ $((SCHED_RUN % 3)) != 0 ] || seq 20000; exit $((SCHED_RUN % 100))`

func TestCrashes(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.runSched("config", "set", "output-budget", "10GiB")
	s.addJob("trigger --every 150ms --overlap allow", logStartCommand)
	for index := range 4 {
		s.addJob(fmt.Sprintf("coded-%d --after trigger --overlap allow", index), codedCommand)
	}
	testCrashes(s, *crashes, s.crashSchedulers)
	s.checkResults(s.readHistory())
}

func TestCrashesOfBothProcesses(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	testCrashes(s, 8, s.crashRunners)
}

// waitForCrashTime sleeps until a random moment. One process in four dies while it is starting.
func (s *fixture) waitForCrashTime(r *runner, random *rand.Rand, round int) {
	if before := len(s.readLines("starts")); round%4 == 0 {
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
	} else {
		wait.Until(s, "jobs fire", func() bool { return !r.isAlive() || len(s.readLines("starts")) > before })
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
	}
	if !r.isAlive() {
		s.Fatalf("the runner ended by itself in round %d:\n%s", round, strings.Join(s.readLines("runner.log"), "\n"))
	}
}

// crashSchedulers kills the scheduling process of one supervisor count times.
func (s *fixture) crashSchedulers(count int) {
	random := rand.New(rand.NewPCG(5, 6))
	r := s.startRunner()
	for round := range count {
		s.waitForCrashTime(r, random, round)
		r.killScheduler()
	}
	if state := s.readStatus(); state.Crashes != count {
		s.Errorf("status counts %d crashes, expected %d", state.Crashes, count)
	}
}

// crashRunners kills count supervisors, and starts one more.
func (s *fixture) crashRunners(count int) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range count {
		r := s.spawnRunner()
		s.waitForCrashTime(r, random, round)
		r.crash()
	}
	s.startRunner()
}

// checkResults checks that each run in rows started, and has the correct exit code and complete output.
func (s *fixture) checkResults(rows []job.Run) {
	s.Helper()
	var numbers strings.Builder
	for number := range 20000 {
		fmt.Fprintln(&numbers, number+1)
	}
	started := map[job.RunID]bool{}
	for _, one := range s.readStarts("") {
		started[one.run] = true
	}
	conn := client.Connect(home.Target{Home: home.Dir(s.home)})
	defer conn.Close()
	for _, row := range rows {
		var expectedCode job.ExitCode
		var expectedOutput string
		switch {
		case row.Started == 0 && !started[row.ID]:
			continue
		case strings.HasPrefix(row.Job, "coded"):
			expectedCode, expectedOutput = job.ExitCode(row.ID%100), fmt.Sprintln(row.ID)
			if row.ID%3 == 0 {
				expectedOutput += numbers.String()
			}
		case row.Job == "survivor":
			expectedOutput = "1\n2\n3\n4\n5\n6\n"
		case row.Job == "all" && row.Attempt != 2:
			expectedCode = 1
		}
		if !started[row.ID] || row.ExitCode != expectedCode || row.Status != job.OK && row.Status != job.Failed {
			s.Errorf("expected the exit code %d (started: %t), got %+v", expectedCode, started[row.ID], row)
		}
		if output := s.readOutput(conn, row.ID); output != expectedOutput {
			s.Errorf("run %d of %s has %d bytes of output, expected %d: %.100q", row.ID, row.Job, len(output), len(expectedOutput), output)
		}
	}
}

func (s *fixture) readOutput(conn service.Conn, id job.RunID) string {
	var output []byte
	for request := (service.OutputRequest{Run: id}); ; {
		piece := must(service.ReadOutput.Call(s.Context(), conn, request))
		if piece.Empty() {
			return string(output)
		}
		output, request.Offset = append(append(output, piece.GapMarker()...), piece.Data...), piece.Next
	}
}

// testCrashes calls crash while jobs fire and clients write. crash must leave a runner running.
func testCrashes(s *fixture, count int, crash func(count int)) {
	t := s.T
	t.Cleanup(func() { s.trySched("stop", "--now") }) // stops any runner left by a failure
	grids := map[string]time.Duration{"allow": 40 * time.Millisecond, "queue": 70 * time.Millisecond, "all": 110 * time.Millisecond, "survivor": 130 * time.Millisecond}
	s.addJob("allow --every 40ms --overlap allow", logStartCommand)
	s.addJob("queue --every 70ms --backlog 3 --recover", logStartCommand+"; sleep 0.05")
	s.addJob("all --every 110ms --misfire all --overlap allow --retries 1 --retry-delay 30ms", logStartCommand+"; [ $SCHED_ATTEMPT = 2 ]")
	s.addJob("survivor --every 130ms --overlap skip --recover", longRunningCommand)
	s.addJob("delay --fixed-delay 30ms", logStartCommand)
	s.addJob("follower --after delay --overlap allow", logStartCommand)
	s.addJob("punctual --every 90ms --overlap allow", logStartCommand+"; echo $SCHED_DUE $(date +%s%N) >> clock")

	var stopped atomic.Bool
	var clients sync.WaitGroup
	confirmed := make([]map[string]string, 2)
	for i := range confirmed {
		clients.Go(func() { confirmed[i] = s.editJobsInLoop(fmt.Sprint("client", i), &stopped) })
	}
	clients.Go(func() {
		for !stopped.Load() {
			s.tryUnlessInterrupted("db", "compact")
			time.Sleep(300 * time.Millisecond)
		}
	})
	stopClients := func() {
		stopped.Store(true)
		clients.Wait()
	}
	defer stopClients()
	crash(count)
	stopClients()
	wait.Until(s, "a survivor has run", func() bool { return len(s.readStarts("survivor")) > 0 })
	s.pauseAndDrain()

	rows := s.readHistory()
	s.checkStarts(rows)
	for name, period := range grids {
		s.checkDueTimeCoverage(name, period)
	}
	if doubled := s.readLines("doubled"); len(doubled) > 0 {
		t.Errorf("the runs %v started concurrently with a surviving run", doubled)
	}
	if began, ended := len(s.readStarts("survivor")), len(s.readLines("survived")); began != ended {
		t.Errorf("%d long runs started and %d finished", began, ended)
	}
	s.checkNoneWasEarly(s.readLines("clock"))
	changes := 0
	for _, expected := range confirmed {
		changes += len(expected)
		s.checkGroups(expected)
	}
	s.runSched("db", "check")
	t.Logf("%d crashes, %d starts, %d rows, %d jobs with confirmed changes", count, len(s.readStarts("")), len(rows), changes)
}

// checkNoneWasEarly checks that no run started before its due time. Each of lines has a due time and a start time.
func (s *fixture) checkNoneWasEarly(lines []string) {
	for _, line := range lines {
		due, clock, _ := strings.Cut(line, " ")
		// BusyBox's date may have no nanoseconds.
		if read, err := strconv.ParseInt(clock, 10, 64); err == nil && len(clock) > 18 && time.Unix(0, read).Before(must(time.Parse(time.RFC3339, due))) {
			s.Errorf("the run due at %s was running at %v", due, time.Unix(0, read))
		}
	}
}

// tryUnlessInterrupted runs sched with args, which may fail only because the runner crashed.
func (s *fixture) tryUnlessInterrupted(args ...string) (confirmed bool) {
	r := s.trySched(args...)
	if r.code != 0 && !strings.Contains(r.err, "stopped before it answered") {
		s.Errorf("sched %v: %v", args, r)
	}
	return r.code == 0
}

// editJobsInLoop adds, edits and removes jobs. It returns the group that each job
// is confirmed to have, which is "" for one that was removed.
func (s *fixture) editJobsInLoop(client string, stopped *atomic.Bool) map[string]string {
	confirmed := map[string]string{}
	for n := 0; !stopped.Load() || len(confirmed) == 0 && !s.Failed(); n++ {
		name := client + "-" + strconv.Itoa(n)
		steps := []struct {
			group string
			args  []string
		}{
			{"added", []string{"add", name, "@yearly", "--group", "added", "--", "true"}},
			{"edited", []string{"edit", name, "--group", "edited"}},
			{"", []string{"rm", name}},
		}
		for _, step := range steps[:1+n%3] {
			if !s.tryUnlessInterrupted(step.args...) {
				delete(confirmed, name)
				break
			}
			confirmed[name] = step.group
			time.Sleep(10 * time.Millisecond) // leaves CPU time for the jobs
		}
	}
	return confirmed
}

func (s *fixture) checkGroups(expected map[string]string) {
	groups := map[string]string{}
	for _, j := range decode[[]struct{ Name, Group string }](s, "list") {
		groups[j.Name] = j.Group
	}
	for name, group := range expected {
		if groups[name] != group {
			s.Errorf("%s is in the group %q, but %q was confirmed", name, groups[name], group)
		}
	}
	if len(expected) == 0 {
		s.Error("a client had no change confirmed")
	}
}

func TestSurvivingRunIsAdopted(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	first, openFirst := s.newBlockingCommand("first")
	second, _ := s.newBlockingCommand("second")
	r := s.startRunner()
	s.addJob("long --every 100ms --overlap skip", logStartCommand+"; echo before; "+first+"; echo between; echo >> printed; "+second)
	wait.Until(s, "it has printed", func() bool { return strings.Contains(s.trySched("logs", "long").out, "before") })
	r.crash()
	openFirst()
	wait.Until(s, "it has printed with no runner", func() bool { return len(s.readLines("printed")) == 1 })

	s.startRunner()
	wait.Until(s, "its output is taken up", func() bool { return strings.Contains(s.runSched("logs", "long"), "between") })
	resumed := job.InstantOf(time.Now())
	wait.Until(s, "it makes the job skip", func() bool {
		return slices.ContainsFunc(s.readHistory("long"), func(r job.Run) bool { return r.Status == job.Skipped && r.LastDueTime() > resumed })
	})
	s.runSched("pause", "long")
	s.runSched("kill", "long")
	wait.Until(s, "it is killed", func() bool { return s.countRuns("long", job.Killed) == 1 })
	if starts := s.readStarts("long"); len(starts) != 1 {
		t.Errorf("the job started %d times", len(starts))
	}
}

func TestRecover(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.addJob("recovered --in 10ms --recover", logStartCommand+"; "+blockCommand)
	s.addJob("plain --in 10ms", logStartCommand+"; "+blockCommand)
	wait.Until(s, "both have started", func() bool { return len(s.readStarts("")) == 2 })
	r.crash()
	open()

	s.startRunner()
	wait.Until(s, "the rerun is over", func() bool {
		return s.countRuns("recovered", job.OK) == 1 && s.countRuns("plain", job.Interrupted) == 1
	})
	s.pauseAndDrain()
	s.checkStarts(s.readHistory())
	rows := s.readHistory("recovered")
	if len(rows) != 2 || rows[0].Status != job.Interrupted || rows[0].ExitCode != job.NoExit || rows[1].Due != rows[0].Due || len(s.readStarts("plain")) != 1 {
		t.Errorf("the history is %+v", s.readHistory())
	}
}

func TestQueuedRunsSurviveCrash(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	blockCommand, open := s.newBlockingCommand("gate")
	r := s.startRunner()
	s.runSched("pool", "add", "one", "--mode", "single")
	s.addJob("holder --in 10ms --pool one", logStartCommand+"; "+blockCommand)
	wait.Until(s, "the pool is busy", func() bool { return len(s.readStarts("holder")) == 1 })
	s.addJob("waiter --in 10ms --pool one", logStartCommand)
	s.addJob("follower --after waiter", logStartCommand)
	s.addJob("retrier --in 10ms --retries 1 --retry-delay 1s", logStartCommand+"; [ $SCHED_ATTEMPT = 2 ]")
	wait.Until(s, "they wait", func() bool { return s.countRuns("waiter", job.Queued) == 1 && s.countRuns("retrier", job.Failed) == 1 })
	r.crash()

	s.startRunner()
	wait.Until(s, "the retry has started", func() bool { return len(s.readStarts("retrier")) == 2 })
	if len(s.readStarts("waiter")) != 0 {
		t.Error("the survivor's worker was given to another run")
	}
	open()
	wait.Until(s, "the waiting run and its follower are over", func() bool { return s.countRuns("follower", job.OK) == 1 })
	s.checkStarts(s.readHistory())
}

func TestSuspend(t *testing.T) {
	t.Parallel()
	const period = 100 * time.Millisecond
	s := newFixture(t)
	r := s.startRunner()
	s.addJob("once --every 100ms --overlap allow", logStartCommand)
	s.addJob("all --every 100ms --overlap allow --misfire all", logStartCommand)
	wait.Until(s, "jobs fire", func() bool { return len(s.readStarts("all")) > 1 })
	from, to := r.suspend(2 * time.Second)
	wait.Until(s, "the missed fires are made up for", func() bool {
		rows := s.readHistory("all")
		pending := slices.IndexFunc(rows, func(r job.Run) bool { return r.Status.Live() })
		return rows[len(rows)-1].Due.Time().After(to) && (pending < 0 || rows[pending].Due.Time().After(to))
	})
	s.pauseAndDrain()

	// The margins exclude a run that was recorded in advance, and the latest missed one.
	listRunsDuringSuspend := func(name string) []job.Run {
		return slices.DeleteFunc(s.readHistory(name), func(r job.Run) bool {
			return r.LastDueTime().Time().Before(from.Add(period)) || r.Due.Time().After(to.Add(-period))
		})
	}
	if rows := listRunsDuringSuspend("once"); len(rows) != 1 || rows[0].Status != job.Missed || rows[0].Count < 17 {
		t.Errorf("with --misfire once, the suspension left %+v", rows)
	}
	if rows := listRunsDuringSuspend("all"); len(rows) < 17 || slices.ContainsFunc(rows, func(r job.Run) bool { return r.Status != job.OK }) {
		t.Errorf("with --misfire all, the suspension left %+v", rows)
	}
	s.checkStarts(s.readHistory())
	s.checkDueTimeCoverage("once", period)
	s.checkDueTimeCoverage("all", period)
}
