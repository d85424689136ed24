// Package supervisor is the parent of the scheduling process. It restarts that
// process after a crash and meanwhile keeps what the crash would lose: the home's
// lock and socket, the FIFOs, the run table and the exit statuses of the runs.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/runner/runtable"
)

// Signals that commands send when the socket is unavailable.
const (
	// SignalReadStop requests the stop that Home.ReadStop returns.
	SignalReadStop = syscall.SIGUSR1
	// SignalEndBackoff ends a backoff, and does nothing otherwise.
	SignalEndBackoff = syscall.SIGUSR2
)

// messageBatchInterval lets the messages of a burst of starts share one wake-up.
const messageBatchInterval = 2 * time.Millisecond

// Home is the supervisor's interface to the home directory that this process has locked.
type Home interface {
	// PrepareExec returns the arguments and environment of a program that inherits the lock and the socket.
	// resumed is true if a scheduling process has been ready before.
	PrepareExec(resumed bool) (args, env []string)
	// BeginBackoff closes the socket, so that commands do not wait for it, and publishes crashes.
	BeginBackoff(crashes Crashes)
	// EndBackoff reverses BeginBackoff. It returns the binary that "sched restart" requested meanwhile, or "".
	EndBackoff() (binary string, err error)
	ReadStop() (request string, found bool)
	// IsLost reports whether the home has been deleted or replaced.
	IsLost() bool
}

// Config holds the dependencies of Run.
type Config struct {
	Home    Home
	FIFODir string
	Log     *slog.Logger
	// Signals must be the result of NotifySignals.
	Signals chan os.Signal
	// Resumed is true if a runner executed this program. Stop is that runner's pending stop request, or nil.
	Resumed bool
	Stop    *string
	// ReportStart is called with nil once the runner is scheduling, or with the startup error.
	ReportStart func(error)
}

// ExitError is the exit code of a scheduling process that has printed its own error.
type ExitError struct{ Code int }

func (e *ExitError) Error() string {
	return "the scheduler ended with exit code " + strconv.Itoa(e.Code)
}

// state is preserved across the supervisor's exec.
type state struct {
	Handoff
	ChannelFD  int `json:"channel_fd"`
	LivenessFD int `json:"liveness_fd"`
	// SchedulerPID is 0 while there is no scheduling process.
	SchedulerPID int `json:"scheduler_pid"`
}

type supervisor struct {
	Config
	state   state
	table   *runtable.Table
	reaper  *proc.Reaper
	channel *channel
	// fifos are the descriptors of the held FIFOs, by path.
	fifos map[string]int

	// readyAt is when the scheduling process reported that it is ready, or zero.
	readyAt time.Time
	// exitMessage is set once the scheduling process has announced its exit.
	exitMessage *string
	// backoff is the backoff timer, or nil.
	backoff <-chan time.Time
	// stopAttempts counts the crashes since a stop was requested.
	stopAttempts int
}

// errStopped makes Run return nil.
var errStopped = errors.New("the runner has stopped")

// After an upgrade the scheduling process is the child of the main thread, so that must be the one that Run locks.
func init() {
	if os.Getenv(supervisorVariable) != "" {
		runtime.LockOSThread()
	}
}

// NotifySignals must precede locking the home, since commands signal the holder of the lock.
func NotifySignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, SignalReadStop, SignalEndBackoff)
	return signals
}

// Run supervises the scheduling process until it exits without crashing. Cancelling ctx acts as SIGTERM.
func Run(ctx context.Context, config Config) error {
	// The scheduling process is killed when the thread that forked it exits. An exec ends all other threads.
	runtime.LockOSThread()
	runtime.GOMAXPROCS(1)
	childExited := make(chan os.Signal, 1)
	signal.Notify(childExited, syscall.SIGCHLD)
	s := &supervisor{Config: config, fifos: map[string]int{}}
	err := s.open()
	if err == nil {
		err = s.reapChildren() // Some may have exited during the exec.
	}
	if err == nil && s.state.SchedulerPID == 0 && s.backoff == nil {
		err = s.startScheduler()
	}
	for cancelled := ctx.Done(); err == nil; {
		select {
		case <-childExited:
			err = s.reapChildren()
		case <-s.channel.readable:
			s.receiveMessages()
			time.Sleep(messageBatchInterval)
		case received := <-s.Signals:
			err = s.handleSignal(received.(syscall.Signal))
		case <-cancelled:
			cancelled = nil
			err = s.handleSignal(syscall.SIGTERM)
		case <-s.backoff:
			err = s.endBackoff()
		}
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// open restores the state from supervisorVariable, or creates it.
func (s *supervisor) open() error {
	upgraded, err := takeVariable(supervisorVariable, &s.state)
	if err != nil {
		return err
	}
	if s.Resumed {
		s.fifos = proc.InheritedFIFOs(s.FIFODir)
	}
	if upgraded {
		s.table, err = s.state.Descriptors.openTable()
	} else {
		err = s.createState()
	}
	if err != nil {
		return err
	}
	if s.channel, err = openChannel(s.state.ChannelFD); err != nil {
		return err
	}
	s.reaper = proc.NewReaper(s.table)
	switch {
	case upgraded && s.state.SchedulerPID != 0:
		s.send(messageUpgraded, "")
	case s.Resumed && !upgraded:
		s.reaper.TrackChildren()
	}
	return nil
}

func (s *supervisor) createState() (err error) {
	if s.table, err = runtable.Create(); err != nil {
		return err
	}
	channel, err := createChannelPair()
	if err != nil {
		return err
	}
	var liveness [2]int
	if err := unix.Pipe(liveness[:]); err != nil {
		return fmt.Errorf("create the supervisor's pipe: %w", err)
	}
	table, spool := s.table.Files()
	s.state = state{ChannelFD: channel[0], LivenessFD: liveness[1], Handoff: Handoff{
		Descriptors:   descriptors{Channel: channel[1], Liveness: liveness[0], Table: int(table.Fd()), Spool: int(spool.Fd())},
		SupervisorPID: os.Getpid(), Resumed: s.Resumed, ReportsSupervisorPID: s.Resumed, Stop: s.Stop,
	}}
	setInheritable(false, s.state.ChannelFD, s.state.LivenessFD)
	return nil
}

func (s *supervisor) startScheduler() error {
	s.readyAt, s.exitMessage = time.Time{}, nil
	binary, err := findOwnExecutable()
	if err == nil {
		args, env := s.Home.PrepareExec(s.state.Resumed)
		setInheritable(true, s.state.Descriptors.list()...)
		attr := &syscall.ProcAttr{Env: append(env, encodeVariable(schedulerVariable, s.state.Handoff)), Files: []uintptr{0, 1, 2}}
		s.state.SchedulerPID, err = syscall.ForkExec(binary, args, attr)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("cannot start the scheduler: %w", err)
	if !s.state.Resumed {
		return err
	}
	return s.handleCrash(err.Error())
}

// send logs and drops the message if the socket is full.
func (s *supervisor) send(kind messageKind, argument string) {
	if err := s.channel.send(kind, argument, noDescriptor); err != nil {
		s.Log.Error("cannot notify the scheduler", "message", kind, "cause", err)
	}
}

func (s *supervisor) receiveMessages() {
	for received, ok := s.channel.receive(); ok; received, ok = s.channel.receive() {
		switch received.kind {
		case messageHoldFIFO, messageDropFIFO:
			if old, held := s.fifos[received.argument]; held {
				_ = unix.Close(old)
				delete(s.fifos, received.argument)
			}
			if received.fd != noDescriptor {
				s.fifos[received.argument] = received.fd
			}
		case messageReady:
			s.readyAt, s.state.Resumed = time.Now(), true
			s.ReportStart(nil)
		case messageRestarting:
			s.readyAt = time.Time{}
		case messageStopping:
			s.state.Stop = new(received.argument)
		case messageSignalled:
			s.state.Signalled = true
		case messageExit:
			s.exitMessage = new(received.argument)
		case messageUpgrade:
			s.send(messageUpgraded, s.exec(received.argument).Error())
		}
	}
}

// exec replaces this program with binary. It returns only if that fails.
func (s *supervisor) exec(binary string) error {
	for len(s.Signals) > 0 {
		s.forwardSignal((<-s.Signals).(syscall.Signal))
	}
	args, env := s.Home.PrepareExec(s.state.Resumed)
	ownFDs := append(slices.Collect(maps.Values(s.fifos)), s.state.ChannelFD, s.state.LivenessFD)
	setInheritable(true, append(s.state.Descriptors.list(), ownFDs...)...)
	defer setInheritable(false, ownFDs...)
	signal.Ignore(syscall.SIGHUP) // It would kill the next program before that has its handlers.
	err := syscall.Exec(binary, args, append(env, encodeVariable(supervisorVariable, s.state)))
	signal.Notify(s.Signals, syscall.SIGHUP)
	return fmt.Errorf("the supervisor cannot execute %s: %w", binary, err)
}

func (s *supervisor) handleSignal(received syscall.Signal) error {
	s.forwardSignal(received)
	if s.backoff == nil || received != SignalEndBackoff && s.state.Stop == nil {
		return nil
	}
	s.state.Crashes.Consecutive = 0
	return s.endBackoff()
}

// forwardSignal sends received over the channel, which buffers it until the scheduling process is ready.
func (s *supervisor) forwardSignal(received syscall.Signal) {
	switch received {
	case SignalEndBackoff:
		return
	case SignalReadStop:
		if request, found := s.Home.ReadStop(); found {
			s.state.Stop = &request
		}
	case syscall.SIGTERM, syscall.SIGINT:
		s.state.Stop = cmp.Or(s.state.Stop, new(string))
	}
	s.send(messageSignal, strconv.Itoa(int(received)))
	if received == SignalReadStop && s.state.SchedulerPID != 0 {
		_ = syscall.Kill(s.state.SchedulerPID, syscall.SIGCONT) // as "sched stop" does for this process
	}
}

func (s *supervisor) reapChildren() error {
	for {
		status := s.reaper.Reap(s.state.SchedulerPID)
		if status == nil {
			return nil
		}
		s.state.SchedulerPID = 0
		s.receiveMessages()
		if err := s.handleExit(*status); err != nil {
			return err
		}
	}
}

func (s *supervisor) handleExit(status syscall.WaitStatus) error {
	switch {
	case s.exitMessage == nil:
		// The process had no handlers yet. The next one waits for the runs.
		if status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGINT {
			s.state.Stop = cmp.Or(s.state.Stop, new(string))
		}
		return s.handleCrash(describeStatus(status))
	case *s.exitMessage == "":
		return errStopped
	case s.readyAt.IsZero() && s.state.Resumed:
		// After the first start, retry startup errors: the store may be down temporarily.
		return s.handleCrash(*s.exitMessage)
	}
	s.ReportStart(errors.New(*s.exitMessage))
	return &ExitError{Code: max(status.ExitStatus(), 1)}
}

func (s *supervisor) handleCrash(cause string) error {
	var uptime time.Duration
	if !s.readyAt.IsZero() {
		uptime = time.Since(s.readyAt)
	}
	crashes := &s.state.Crashes
	delay := crashes.add(time.Now(), uptime, cause)
	s.state.ReportsSupervisorPID = false
	if s.state.Stop != nil {
		s.stopAttempts++
		delay = 0
	}
	switch {
	case s.Home.IsLost():
		return fmt.Errorf("the scheduler crashed (%s), and the home or its lock has been deleted", cause)
	case s.stopAttempts > immediateRestarts:
		return fmt.Errorf("the scheduler keeps crashing (%s); unfinished runs will show as interrupted", cause)
	case delay == 0:
		s.Log.Error("the scheduler crashed; restarting it", "cause", cause, "crashes", crashes.Count)
		return s.startScheduler()
	}
	s.Log.Error("the scheduler is in a crash loop; backing off", "cause", cause, "crashes", crashes.Count, "restart_in", delay)
	s.backoff, crashes.RestartAt = time.After(delay), crashes.LastAt.Add(delay)
	s.Home.BeginBackoff(*crashes)
	s.ReportStart(fmt.Errorf("the scheduler is in a crash loop (%s)", cause))
	return nil
}

func (s *supervisor) endBackoff() error {
	if s.state.Stop != nil && !s.hasRuns() {
		s.Log.Info("stopping", "cause", "requested during the backoff")
		return errStopped
	}
	s.backoff, s.readyAt, s.state.Crashes.RestartAt = nil, time.Time{}, time.Time{}
	binary, err := s.Home.EndBackoff()
	if err != nil {
		return s.handleCrash(err.Error())
	}
	if binary != "" {
		s.Log.Error("cannot restart", "cause", s.exec(binary))
	}
	return s.startScheduler()
}

// hasRuns reports whether a stop needs a scheduling process, to wait for runs or to commit their results.
func (s *supervisor) hasRuns() bool {
	for range s.table.Slots() {
		return true
	}
	return false
}
