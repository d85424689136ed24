package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/runner/runtable"
)

const (
	// replyTimeout limits the wait for a suspended supervisor.
	replyTimeout      = 10 * time.Second
	sendRetryInterval = 5 * time.Millisecond
)

// descriptors are the file descriptors that the scheduling process inherits.
type descriptors struct {
	Channel int `json:"channel"`
	// Liveness is a pipe that returns EOF once the supervisor has exited.
	Liveness int `json:"liveness"`
	Table    int `json:"table"`
	Spool    int `json:"spool"`
}

func (d descriptors) list() []int { return []int{d.Channel, d.Liveness, d.Table, d.Spool} }

func (d descriptors) openTable() (*runtable.Table, error) {
	return runtable.Open(os.NewFile(uintptr(d.Table), "run table"), os.NewFile(uintptr(d.Spool), "output spool"))
}

// Handoff is the state that a scheduling process receives at startup.
type Handoff struct {
	Descriptors   descriptors `json:"descriptors"`
	SupervisorPID int         `json:"supervisor_pid"`
	// Resumed is true if an earlier scheduling process became ready under this supervisor.
	Resumed bool `json:"resumed"`
	// ReportsSupervisorPID is true after an upgrade from a release without a supervisor. Status then keeps
	// reporting that process's PID, which is now the supervisor's.
	ReportsSupervisorPID bool `json:"reports_supervisor_pid"`
	// Stop is the pending stop request, or nil.
	Stop *string `json:"stop"`
	// Signalled is true if an earlier process handled a SIGTERM or SIGINT. A second signal kills the runs.
	Signalled bool    `json:"signalled"`
	Crashes   Crashes `json:"crashes"`
	// Upgrade is the path of the binary that the supervisor must still execute, or empty.
	Upgrade []byte `json:"upgrade"`
}

// Link is the scheduling process's connection to its supervisor. It implements proc.Parent.
type Link struct {
	Handoff
	table   *runtable.Table
	channel *channel
	// signals were received while waiting for a reply.
	signals []syscall.Signal
}

// Connect returns nil if this process is not a scheduling process. Otherwise it
// also arranges for this process to be killed when the supervisor exits.
func Connect() (*Link, error) {
	link := &Link{}
	found, err := takeVariable(schedulerVariable, &link.Handoff)
	if !found || err != nil {
		return nil, err
	}
	fds := link.Descriptors
	setInheritable(false, fds.list()...)
	if link.table, err = fds.openTable(); err != nil {
		return nil, err
	}
	if link.channel, err = openChannel(fds.Channel); err != nil {
		return nil, err
	}
	proc.DieWithParent()
	_ = unix.SetNonblock(fds.Liveness, true) // Otherwise the read takes a thread.
	go func() {
		_, _ = os.NewFile(uintptr(fds.Liveness), "liveness").Read(make([]byte, 1))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	restoreProcessName()
	return link, nil
}

// Table implements proc.Parent.
func (l *Link) Table() *runtable.Table { return l.table }

// HoldFIFO implements proc.Parent.
func (l *Link) HoldFIFO(path string, fd int) bool {
	return l.channel.send(messageHoldFIFO, path, fd) == nil
}

// DropFIFO implements proc.Parent.
func (l *Link) DropFIFO(path string) bool {
	return l.channel.send(messageDropFIFO, path, noDescriptor) == nil
}

// report retries for replyTimeout while the socket is full. After a lost report, the supervisor treats the next
// exit as a crash.
func (l *Link) report(kind messageKind, argument string) {
	deadline := time.Now().Add(replyTimeout)
	for l.channel.send(kind, argument, noDescriptor) != nil && time.Now().Before(deadline) {
		time.Sleep(sendRetryInterval)
	}
}

// ReportReady reports that this process has begun scheduling.
func (l *Link) ReportReady() { l.report(messageReady, "") }

// ReportStopping stores request in the supervisor, for the next scheduling process if this one crashes.
func (l *Link) ReportStopping(request string) { l.report(messageStopping, request) }

// ReportSignalled sets Signalled for the next scheduling process.
func (l *Link) ReportSignalled() { l.report(messageSignalled, "") }

// ReportExit reports that the coming exit is not a crash. cause is nil after a stop.
func (l *Link) ReportExit(cause error) { l.report(messageExit, errorText(cause)) }

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// PrepareExec returns the environment variable that makes binary continue as the scheduling process.
func (l *Link) PrepareExec(binary string) (variable string) {
	l.report(messageRestarting, "")
	handoff := l.Handoff
	handoff.Resumed, handoff.Stop, handoff.Upgrade = true, nil, []byte(binary)
	setInheritable(true, handoff.Descriptors.list()...)
	return encodeVariable(schedulerVariable, handoff)
}

// UpgradeSupervisor asks the supervisor to execute l.Upgrade, if that is set, and waits for the reply. It must not
// be called concurrently with ReceiveSignals.
func (l *Link) UpgradeSupervisor() error {
	if len(l.Upgrade) == 0 {
		return nil
	}
	l.report(messageUpgrade, string(l.Upgrade))
	l.Upgrade = nil
	defer l.channel.notify()
	for timeout := time.After(replyTimeout); ; {
		switch reply, replied := l.receiveAll(); {
		case replied && reply != "":
			return errors.New(reply)
		case replied:
			return nil
		}
		select {
		case <-l.channel.readable:
		case <-timeout:
			return fmt.Errorf("the supervisor (pid %d) did not answer in %s", l.SupervisorPID, replyTimeout)
		}
	}
}

// Readable is signalled when ReceiveSignals may have a result.
func (l *Link) Readable() <-chan struct{} { return l.channel.readable }

// ReceiveSignals returns the signals that the supervisor has received since the last call.
func (l *Link) ReceiveSignals() (signals []syscall.Signal) {
	l.receiveAll()
	signals, l.signals = l.signals, nil
	return signals
}

func (l *Link) receiveAll() (reply string, replied bool) {
	for received, ok := l.channel.receive(); ok; received, ok = l.channel.receive() {
		if received.kind == messageUpgraded {
			reply, replied = received.argument, true
		} else if number, err := strconv.Atoi(received.argument); received.kind == messageSignal && err == nil {
			l.signals = append(l.signals, syscall.Signal(number))
		}
	}
	return reply, replied
}
