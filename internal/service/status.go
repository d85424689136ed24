package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/store"
)

// RunnerStatus is the state that a runner reports.
type RunnerStatus struct {
	PID int
	Supervision
	// Node has the runner's name, labels, version, start time and draining state.
	Node *job.Node
	// StartError is the store error that prevents runs from starting, or "".
	StartError string
	// Inherited describes the process attributes that a background runner could not reset.
	Inherited []string
}

// State is the result of Status. Its JSON keys are also its CBOR keys on the socket.
type State struct {
	Running bool `json:"running"`
	PID     int  `json:"pid"`
	Supervision
	// Version is the runner's version, or "".
	Version  string      `json:"version"`
	Jobs     int         `json:"jobs"`
	Started  job.Instant `json:"started"`
	Stopping bool        `json:"stopping"`
	// StartError is the error that prevents a running runner from starting runs, or "".
	StartError string `json:"trouble"`
	// HistoryDamage describes corrupt history records, which do not stop jobs.
	HistoryDamage string `json:"history_damage,omitempty"`
	Node          string `json:"node"`
	Home          string `json:"home"`
	Store         string `json:"store"`
	// Shared is true if other machines may use the store. LiveNodes is the number of runners that do.
	Shared    bool `json:"shared"`
	LiveNodes int  `json:"live_nodes"`
	// Busy is the number of running runs, and Waiting the number of queued runs.
	Busy    int `json:"busy"`
	Waiting int `json:"waiting"`
	// Paused is true if all jobs are paused. PausedUntil is the end of that pause.
	Paused      bool        `json:"paused"`
	PausedUntil job.Instant `json:"paused_until"`
	// Runs and Output are the size of the stored history.
	Runs    int         `json:"runs"`
	Output  job.Size    `json:"output_bytes"`
	Next    job.Instant `json:"next"`
	NextJob string      `json:"next_job"`
	// Overdue is the time of a fire of OverdueJob that the runner should have handled long ago, or zero.
	Overdue    job.Instant `json:"overdue"`
	OverdueJob string      `json:"overdue_job"`
	// Inherited describes the process attributes that a background runner could not reset.
	Inherited []string `json:"inherited,omitempty"`
}

// Status returns the state of the home. Its cost does not grow with the number of jobs or runs.
var Status = Declare("status", func(s *Service, ctx context.Context, _ None) (State, error) {
	state := State{Home: s.Home, Store: s.StoreName, Shared: s.isShared()}
	if s.Runner != nil {
		runner := s.Runner.Status()
		state.Running, state.PID, state.StartError = true, runner.PID, runner.StartError
		state.Inherited = runner.Inherited
		state.Version, state.Started, state.Stopping, state.Node = runner.Node.Version, runner.Node.Started, runner.Node.Draining, runner.Node.Name
		state.Supervision = runner.Supervision
	} else if reader, ok := s.Machine.(BackoffReader); ok {
		state.Supervision = reader.ReadBackoff()
	}
	state.HistoryDamage = s.describeHistoryCorruption()
	err := s.fillCounts(ctx, &state)
	if err != nil && state.Running {
		// Report the runner's state even if the store fails.
		if state.StartError == "" {
			state.StartError = err.Error()
		}
		return state, nil
	}
	return state, err
}).Idempotent()

func (s *Service) fillCounts(ctx context.Context, state *State) error {
	counts, err := s.Store.Counts(ctx)
	if err != nil {
		return err
	}
	state.Jobs, state.Runs, state.Output = counts.Jobs, counts.Runs, counts.Output
	nextDue, err := NextDueJobs.Call(ctx, s, 1)
	if err != nil {
		return err
	}
	if len(nextDue) > 0 {
		state.Next, state.NextJob = Summarize(nextDue[0], s.now()).Next, nextDue[0].Spec.Name
	}
	nodes, err := s.listNodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if node.Alive {
			state.LiveNodes++
		}
	}
	if err := s.detectOverdueFire(ctx, state, nodes); err != nil {
		return err
	}
	running, err := s.listRuns(ctx, store.RunQuery{Statuses: []job.Status{job.Running}})
	if err != nil {
		return err
	}
	state.Busy = len(running)
	if state.Waiting, err = s.countQueued(ctx); err != nil {
		return err
	}
	return s.detectPauseOfAll(ctx, state)
}

func (s *Service) countQueued(ctx context.Context) (int, error) {
	query := store.RunQuery{Statuses: []job.Status{job.Queued}}
	if s.Runner != nil {
		query.Limit = maxListedQueuedRuns // Above this limit, the runner's count is faster.
	}
	queued, err := s.Store.Runs(ctx, query)
	if s.Runner != nil && len(queued) == maxListedQueuedRuns {
		return max(maxListedQueuedRuns, s.Runner.QueuedRunCount()), err
	}
	return len(queued), err
}

// detectPauseOfAll sets state.Paused for a "pause --all" from which no job with a next fire was resumed. With at
// most jobsPerPage jobs, it also detects other pauses that together cover all jobs.
func (s *Service) detectPauseOfAll(ctx context.Context, state *State) error {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return err
	}
	now, until := s.now(), catalog.AllPausedUntil
	if until <= now && state.Next == 0 && state.Jobs > 0 && state.Jobs <= jobsPerPage {
		jobs, err := s.Store.Jobs(ctx, store.JobQuery{Limit: jobsPerPage})
		if err != nil {
			return err
		}
		until = job.Forever
		for _, j := range jobs {
			until = min(until, j.PausedUntil())
		}
	}
	if until > now && (state.Next == 0 || state.Next >= until) {
		state.Paused, state.PausedUntil = true, until
	}
	return nil
}

// StopRequest sets how long a stopping runner waits for running jobs before it kills them.
type StopRequest struct {
	// Await overrides the await setting and those of the pools.
	Await *time.Duration
}

// StopRunner starts the runner's shutdown. Commands use client.Stop.
var StopRunner = Declare("stop", func(s *Service, _ context.Context, request StopRequest) (None, error) {
	if s.Runner == nil {
		return None{}, rpc.ErrNoRunner
	}
	s.Runner.Stop(request)
	return None{}, nil
})

// ErrRestartRejected wraps the reason why the new binary could not take over.
var ErrRestartRejected = errors.New("the runner was left as it is, since it could not start again")

// RestartRunner makes the runner execute binary in place. Commands use client.Restart.
var RestartRunner = Declare("restart", func(s *Service, _ context.Context, binary string) (None, error) {
	if s.Runner == nil {
		return None{}, rpc.ErrNoRunner
	}
	return None{}, s.Runner.Restart(binary)
})

// Supervision is the state of a runner's two processes.
type Supervision struct {
	SupervisorPID int `json:"supervisor_pid"`
	// SchedulerPID is State.PID, except after an upgrade from a release without a supervisor.
	SchedulerPID int `json:"scheduler_pid"`
	// Crashes is the number of crashes of the scheduling process since the supervisor started.
	Crashes        int         `json:"crashes"`
	LastCrash      job.Instant `json:"last_crash"`
	LastCrashCause string      `json:"last_crash_cause"`
	// CrashLoop is true while the supervisor waits until RestartAt to restart the scheduling process.
	CrashLoop bool        `json:"crash_loop"`
	RestartAt job.Instant `json:"restart_at"`
	// RestartError is the error that left a process on the old binary in the last "sched restart".
	RestartError string `json:"restart_error,omitempty"`
}

// BackoffReader is a Machine that can read the state of a supervisor that has no scheduling process.
type BackoffReader interface{ ReadBackoff() Supervision }

// overdueThreshold exceeds a slow commit and the failover between nodes.
const overdueThreshold = 30 * time.Second

// detectOverdueFire finds a fire that a running runner has neither started, queued
// nor skipped, which means that its timer or its loop does not work.
func (s *Service) detectOverdueFire(ctx context.Context, state *State, nodes []job.Node) error {
	cutoff := s.now().Add(-overdueThreshold)
	if !state.Running || state.Stopping || state.Started > cutoff || state.Next == 0 || state.Next > cutoff {
		return nil
	}
	jobs, err := NextDueJobs.Call(ctx, s, jobsPerPage)
	for _, j := range jobs {
		// A job that matches no live node is reported by the placement check instead.
		canRun := func(node job.Node) bool { return node.Alive && node.Matches(&j.Spec) }
		if j.State.NextStartAt <= cutoff && (j.Spec.On == "" || slices.ContainsFunc(nodes, canRun)) {
			state.Overdue, state.OverdueJob = j.State.NextStartAt, j.Spec.Name
			break
		}
	}
	return err
}
