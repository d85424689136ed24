// Package service is sched's operations, written once. A runner serves them over its socket; with no runner, a command
// runs them in its own process. Either way the caller writes
//
//	saved, err := service.Add.Call(ctx, conn, request)
//
// A refusal of the request is a *job.InputError, and has changed nothing.
package service

import (
	"context"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
)

// Runner is the service's interface to a runner in the same process.
type Runner interface {
	Status() RunnerStatus
	// Sync returns once the runner has acted on all that is committed.
	Sync(ctx context.Context)
	// LockCommits blocks the runner's commits until release is called.
	LockCommits() (release func())
	// Pools returns the pools' loads and, by pool, their idle workers.
	Pools() (loads []job.PoolLoad, idle map[string][]string)
	// QueuedRunCount counts the queued runs of all jobs.
	QueuedRunCount() int
	// Stop and Restart start the shutdown or restart and return without waiting for it.
	Stop(request StopRequest)
	Restart(binary string) error
}

// Machine is the service's interface to the local machine.
type Machine interface {
	// Boot identifies this boot.
	Boot() string
	// CheckUser returns an error if jobs cannot run as the named user.
	CheckUser(name string) error
	// Terminate kills a run whose runner has exited and waits for it. It returns the processes that it could not kill.
	Terminate(run *job.Run, killAfter time.Duration) job.Survivors
}

// Config holds the dependencies of a Service.
type Config struct {
	Store   store.Store
	Output  *output.Dir
	Machine Machine
	// Command builds a job's command without starting it. If it is nil, programs are not checked.
	Command func(*job.Spec) (proc.Command, error)
	// Runner is nil when none is running.
	Runner Runner
	// Home is the path of the home directory. StoreName is the name of the store, with secrets redacted.
	Home, StoreName string
	// Now returns the current time. The default is time.Now.
	Now func() time.Time
}

// Service executes operations. It is safe for concurrent use.
type Service struct {
	Config
	// writeMu serializes transactions, so that one cannot invalidate another's checks.
	writeMu sync.Mutex
	commits commitNotifier
	closed  chan struct{}

	unwatchJournal func()
}

// New returns a service. It does not own the store.
func New(config Config) *Service {
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Service{Config: config, closed: make(chan struct{})}
	s.unwatchJournal = s.watchJournal()
	return s
}

// Close stops watching the store. Blocking operations return rpc.ErrInterrupted from then on.
func (s *Service) Close() {
	close(s.closed)
	s.commits.close()
	s.unwatchJournal()
}

func (s *Service) now() job.Instant { return job.InstantOf(s.Now()) }
