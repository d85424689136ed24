package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/engine/enginetest"
	"github.com/sched/sched/store"
)

var seeds = flag.Uint64("seeds", 30, "how many seeds each simulation plays")

// faultConfig selects the faults that a simulation injects.
type faultConfig struct {
	name          string
	nodes         []string
	faults, steps bool
}

func TestSimulation(t *testing.T) {
	for _, h := range []faultConfig{
		{name: "calm"},
		{name: "faults", faults: true},
		{name: "clock-set-back", faults: true, steps: true},
		{name: "cluster", nodes: []string{"n1", "n2", "n3"}, faults: true},
	} {
		t.Run(h.name, func(t *testing.T) {
			statuses, seedCount := map[job.Status]int{}, 0
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					seedCount++
					for _, row := range simulate(t, h, seed, 120, 0).Rows("") {
						if deferred := row.Reason == job.ReasonPaused.Reason() || row.Reason == job.ReasonRemoved.Reason(); !deferred {
							statuses[row.Status]++
						}
					}
				})
			}
			if !h.faults && statuses[job.Missed]+statuses[job.Interrupted] > 0 {
				t.Errorf("runs were lost with no fault: %v", statuses)
			}
			// Unless only a few seeds were picked, the simulation must have met every outcome.
			for _, status := range job.Statuses {
				possible := !status.Live() && (h.faults || status != job.Missed && status != job.Interrupted)
				if possible && statuses[status] == 0 && seedCount >= 30 {
					t.Errorf("no run ended as %s: %v", status, statuses)
				}
			}
		})
	}
}

func TestCrashAtEveryCommit(t *testing.T) {
	for seed := range max(*seeds/30, 1) {
		commits := simulate(t, faultConfig{}, seed, 12, 0).commits
		for crash := 1; crash <= 2*commits && !t.Failed(); crash++ {
			t.Run(fmt.Sprint(seed, "/", crash), func(t *testing.T) { simulate(t, faultConfig{}, seed, 12, crash) })
		}
	}
}

// simulation applies random commands and faults, and checks the engine's invariants.
type simulation struct {
	*fixture
	faultConfig
	random *rand.Rand
	jobs   []*jobModel
	// commits counts the runners' commits. crash is 2n to crash after commit n, and 2n-1 to crash before it.
	commits, crash int
	faultsDisabled bool
	clockSetBack   bool
	started        map[string]bool
}

func simulate(t *testing.T, h faultConfig, seed uint64, actions, crash int) *simulation {
	random := rand.New(rand.NewPCG(seed, 1))
	s := &simulation{faultConfig: h, random: random, crash: crash, started: map[string]bool{}}
	s.fixture = newFixture(t, pick(random, 0, 50*ms), h.nodes...)
	s.BeforeCommit, s.OnStart, s.OnLaunch = s.beforeCommit, s.checkStart, s.checkLaunch
	s.Calendar("c", "cron=20-39 * * * * *")
	s.Pool("p", s.poolOptions()...)
	s.Pool("q", s.poolOptions()...)
	for i := 0; i < actions && !t.Failed(); i++ {
		s.wait()
		if i < 5 {
			s.addJob()
		} else {
			s.performRandomAction()
		}
	}
	s.drainAndVerify()
	if t.Failed() && testing.Verbose() {
		for _, row := range s.Rows("") {
			t.Log(row.ID, row.Job, describeRow(row), row.Cause, row.Worker, row.Node, formatOffset(row.Ready), formatOffset(row.Started), formatOffset(row.Finished), row.Reason)
		}
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s *simulation) oneIn(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

// wait advances the clock, often to just before a whole second, when fires are prerecorded. It adds 1 ns so that
// no command coincides with a due time.
func (s *simulation) wait() {
	until := s.Now.Add(time.Duration(s.random.Int64N(int64(3 * second))))
	if s.oneIn(2) {
		until = until.Add(second - time.Duration(until)%second - time.Duration(s.random.Int64N(int64(60*ms))))
	}
	s.Run(max(until.Sub(s.Now), 0) + 1)
	for _, node := range s.Nodes {
		if node.Engine == nil && (!s.faults || s.oneIn(3)) {
			node.Start()
		}
	}
}

func (s *simulation) poolOptions() []string {
	return pick(s.random, []string{"mode=single"}, []string{"mode=fixed", "size=2"}, []string{"mode=async", "max=3"}, []string{
		"mode=elastic", pick(s.random, "core=0", "core=1", "core=2"), pick(s.random, "max=2", "max=3"), pick(s.random, "queue=0", "queue=2"),
		pick(s.random, "keep-alive=0s", "keep-alive=3s"), pick(s.random, "core-timeout", "core-timeout=false"),
		pick(s.random, "reject=abort", "reject=discard", "reject=discard-oldest", "reject=caller-runs"),
	})
}

// policy returns an option that does not affect due times.
func (s *simulation) policy(m *jobModel) string {
	options := []string{
		"pool=p", "pool=p", "pool=q", "pool=default", "priority=9", "backlog=0", "backlog=3", "misfire=once", "misfire=skip", "misfire=all",
		"grace=0s", "grace=3s", "timeout=2s", "retries=2", "retry-delay=1s", "recover", "jitter=900ms", "jitter=",
	}
	if !m.broadcast {
		options = append(options, "shards=2")
	}
	if m.trigger != job.OnFixedDelay && s.oneIn(3) {
		options = []string{"overlap=skip", "overlap=queue", "overlap=allow", "overlap=replace"}
	}
	return pick(s.random, options...)
}

// grid picks a new period for the job, and returns its options.
func (s *simulation) grid(m *jobModel) []string {
	m.period = pick(s.random, second, 2*second, 5*second)
	if m.trigger = pick(s.random, job.OnCron, job.OnEvery); m.trigger == job.OnCron {
		return []string{fmt.Sprintf("cron=*/%d * * * * *", m.period/second)}
	}
	return []string{"every=" + m.period.String(), "start=2027-03-01"}
}

func (s *simulation) addJob() {
	m := &jobModel{name: fmt.Sprint("j", len(s.jobs))}
	var options []string
	switch kind := s.random.IntN(10); {
	case kind == 2:
		m.trigger, options = job.OnceAt, []string{pick(s.random, "in=0s", "in=4s", "in=10s", "in=30s")}
	case (kind == 0 || kind == 3) && len(s.jobs) > 0 && !s.jobs[0].purged:
		m.trigger, options = job.OnSuccess, []string{"after=j0"}
	case kind == 1:
		m.trigger, m.period, options = job.OnFixedDelay, second, []string{"fixed-delay=1s"}
	default:
		options = s.grid(m)
		if m.calendar = s.oneIn(5); m.calendar {
			options = append(options, "calendar=c")
		}
	}
	if m.limited = s.oneIn(6); m.limited {
		options = append(options, pick(s.random, "count=7", "until-success"))
	}
	if m.broadcast = len(s.nodes) > 0 && s.oneIn(5); m.broadcast {
		options = append(options, "broadcast")
	}
	options = append(options, "on-failure=page")
	for range 5 {
		options = append(options, s.policy(m))
	}
	longest := pick(s.random, 100*ms, second, 6*second)
	s.Behaviors[m.name] = func(*job.Run) (time.Duration, job.ExitCode) {
		if s.faultsDisabled {
			return 0, 0
		}
		return time.Duration(s.random.Int64N(int64(longest))), pick[job.ExitCode](s.random, 0, 0, 0, 1)
	}
	s.log("add", m.name, options)
	s.Add(m.name, options...)
	s.jobs = append(s.jobs, m)
	m.update(s.Job(m.name), s.Now)
}

func (s *simulation) log(what ...any) {
	if testing.Verbose() {
		s.t.Log(formatOffset(s.Now), what)
	}
}

func (s *simulation) performRandomAction() {
	node := pick(s.random, s.Nodes...)
	switch n := s.random.IntN(30); {
	case n == 0:
		s.addJob()
	case n <= 2:
		name, options := pick(s.random, "p", "q"), s.poolOptions()
		s.log("pool", name, options)
		s.Pool(name, options...)
	case n <= 20 || !s.faults:
		s.command()
	case n <= 24 && node.Engine != nil:
		how := s.random.IntN(4)
		s.log([]string{"stop", "stop now", "crash", "power off"}[how], node.Name)
		[]func(){node.Stop, node.StopNow, node.Crash, node.PowerOff}[how]()
		if len(s.nodes) > 0 && len(node.Processes) == 0 && node.Engine == nil {
			node.ExpireLease()
		}
	case n <= 26:
		s.log("freeze")
		s.Freeze(pick(s.random, 30*ms, 4*second, 70*second))
	case n <= 27 || !s.steps:
		s.log("step forward")
		s.StepClock(pick(s.random, 30*ms, 4*second, 2*minute))
	default:
		by := pick(s.random, 30*ms, 4*second, 2*minute, 4*hour)
		if by > hour {
			s.setBackAfterError(by)
			return
		}
		s.log("step back", by)
		s.clockSetBack = true
		s.StepClock(-by)
	}
}

// setBackAfterError steps the clock forward and then corrects it.
func (s *simulation) setBackAfterError(by time.Duration) {
	s.log("wrong by", by)
	s.clockSetBack = true
	s.StepClock(by)
	s.Run(2 * second)
	s.StepClock(-by)
}

func (s *simulation) command() {
	m := pick(s.random, s.jobs...)
	if m.purged {
		return
	}
	switch n := s.random.IntN(16); {
	case s.Job(m.name).Removed != 0 && n == 0:
		s.log("purge", m.name)
		s.purge(m.name)
		m.purged = true
		return
	case s.Job(m.name).Removed != 0:
		s.log("restore", m.name)
		s.Command(m.name, func(ed *engine.Editor, j *job.Job) { ed.Restore(j, "") })
	case n == 0:
		s.log("remove", m.name)
		s.remove(m.name)
	case n <= 2:
		span := pick(s.random, 0, 3*second)
		s.log("pause", m.name, span)
		s.Pause(m.name, span)
	case n <= 6:
		s.log("resume", m.name)
		s.Resume(m.name)
	case n == 7:
		s.log("run", m.name)
		s.Trigger(m.name)
	case n == 8:
		s.log("kill", m.name)
		s.Kill(m.name)
	case n == 9 && m.onGrid() && !m.limited:
		options := s.grid(m)
		s.log("edit", m.name, options)
		s.Edit(m.name, options...)
	default:
		option := s.policy(m)
		s.log("edit", m.name, option)
		s.Edit(m.name, option)
	}
	m.update(s.Job(m.name), s.Now)
}

func (s *simulation) beforeCommit(node *enginetest.Node, _ *store.Change) enginetest.Fault {
	switch s.commits++; {
	case s.crash == 2*s.commits-1:
		return enginetest.CrashBefore
	case s.crash == 2*s.commits:
		return enginetest.CrashAfter
	case !s.faults || s.faultsDisabled || !s.oneIn(40):
		return enginetest.NoFault
	case s.oneIn(2) && s.Now%job.Instant(second) != 0:
		s.command() // conflicts with the decision
		return enginetest.NoFault
	}
	fault := pick(s.random, enginetest.FailedWrite, enginetest.FailedWrite, enginetest.LostReply, enginetest.CrashBefore, enginetest.CrashAfter)
	s.log("fault", fault, node.Name)
	return fault
}

// drainAndVerify disables the faults, and checks that every due time and alert is recorded.
func (s *simulation) drainAndVerify() {
	s.faultsDisabled, s.crash = true, 0
	for _, node := range s.Nodes {
		if node.Engine == nil {
			node.Start()
		}
	}
	s.Run(20 * second)
	for _, m := range s.jobs {
		if !m.purged && s.Job(m.name).Removed != 0 {
			s.restore(m.name)
		}
		if !m.purged {
			s.Resume(m.name)
			m.update(s.Job(m.name), s.Now)
		}
	}
	s.Run(10 * second)
	if s.clockSetBack {
		s.Run(10 * minute) // small steps, which schedules do not follow, accumulate
	}
	since := len(s.Launches)
	s.Run(40*second + 1)
	for _, m := range s.jobs {
		if !m.purged {
			s.checkAlive(m, s.Launches[since:])
		}
		if !m.purged && m.period != 0 {
			s.Pause(m.name, 0)
			m.update(s.Job(m.name), s.Now)
		}
	}
	s.Run(minute)
	for _, m := range s.jobs {
		if !m.purged && m.period != 0 {
			s.Kill(m.name) // a retry waits for the resume
		}
	}
	s.Run(second)
	s.checkIdle()
	for _, m := range s.jobs {
		s.checkNothingLost(m)
		if m.onGrid() && !m.purged && !m.broadcast && !s.clockSetBack {
			s.checkDueTimesRecorded(m)
		}
	}
}
