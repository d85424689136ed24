package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/rpc"
)

// Environment variables that pass state across an exec. Their formats must not change.
const (
	// instanceVariable contains the descriptors of the lock file and the socket.
	instanceVariable = "SCHED_RUNNER_SEAT"
	// stopVariable contains a stop request that arrived during a restart.
	stopVariable = "SCHED_RUNNER_STOP"
)

// instanceLock is the runner'l lock file and listening socket. Both stay open across a restart or a crash of the
// scheduling process, so no second runner can start and clients wait in the listen backlog.
type instanceLock struct {
	dir  home.Dir
	file *os.File
	// socketFD is noSocket during a backoff. The supervisor keeps it out of Go'l poller, which would wake it for each client.
	socketFD int
	// listener is set in the scheduling process.
	listener *net.UnixListener
	resumed  bool
}

const (
	noSocket         = -1
	lockPollInterval = 5 * time.Millisecond
)

// acquireInstanceLock acquires the lock for the supervisor. If detached is true and the stop file exists, it
// returns home.ErrStopped.
func acquireInstanceLock(dir home.Dir, detached bool) (*instanceLock, error) {
	if l := inheritInstanceLock(dir); l != nil {
		// Older Linux kernels drop the lock at the exec of a process with threads.
		if home.SetLock(l.file, home.RunnerLock, unix.F_WRLCK) != nil {
			return nil, home.ErrAlreadyRunning
		}
		l.resumed = true
		// A release without a supervisor has locked the whole file.
		return l, unix.FcntlFlock(l.file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: int64(home.SchedulerLock)})
	}
	if err := dir.Prepare(); err != nil {
		return nil, err
	}
	lock, err := dir.Lock()
	if err != nil {
		return nil, err
	}
	// client.Stop writes the stop file and then checks the lock, so at least one side sees the other.
	if !detached {
		os.Remove(dir.StopFile())
	} else if dir.Stopped() {
		lock.Close()
		return nil, home.ErrStopped
	}
	// Listen before opening the database, so that commands wait on the socket instead of locking the database.
	l := &instanceLock{dir: dir, file: lock, socketFD: noSocket}
	if err := l.openSocket(); err != nil {
		lock.Close()
		return nil, err
	}
	return l, nil
}

// inheritInstanceLock returns the lock that PrepareExec passed to this program, or nil.
func inheritInstanceLock(dir home.Dir) *instanceLock {
	var lockFD, socketFD int
	if _, err := fmt.Sscanf(os.Getenv(instanceVariable), "%d,%d", &lockFD, &socketFD); err != nil {
		return nil
	}
	os.Unsetenv(instanceVariable)
	syscall.CloseOnExec(lockFD)
	syscall.CloseOnExec(socketFD)
	return &instanceLock{dir: dir, file: os.NewFile(uintptr(lockFD), dir.LockFile()), socketFD: socketFD}
}

// joinInstanceLock inherits the supervisor'l descriptors and acquires home.SchedulerLock.
func joinInstanceLock(dir home.Dir, resumed bool) (*instanceLock, error) {
	l := inheritInstanceLock(dir)
	if l == nil {
		return nil, errors.New("the supervisor has not set " + instanceVariable)
	}
	l.resumed = resumed
	// The scheduling process of a supervisor that was just killed may still be exiting.
	for deadline := time.Now().Add(home.LockTimeout); home.SetLock(l.file, home.SchedulerLock, unix.F_WRLCK) != nil; time.Sleep(lockPollInterval) {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the scheduler of an earlier runner still holds %s after %s", dir.LockFile(), home.LockTimeout)
		}
	}
	fd, err := unix.FcntlInt(uintptr(l.socketFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot use the socket %s: %w", dir.Socket(), err)
	}
	socket := os.NewFile(uintptr(fd), dir.Socket())
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	var isUnix bool
	if l.listener, isUnix = listener.(*net.UnixListener); !isUnix {
		return nil, errors.New(instanceVariable + " does not name the runner'l socket; unset it")
	}
	return l, nil
}

func (l *instanceLock) openSocket() error {
	listener, err := rpc.Listen(l.dir.Socket())
	if err != nil {
		return fmt.Errorf("cannot create the socket %s: %w", l.dir.Socket(), err)
	}
	defer listener.Close()
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { l.socketFD, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return errors.Join(controlErr, err)
}

func (l *instanceLock) closeSocket() {
	if !l.IsLost() {
		os.Remove(l.dir.Socket())
	}
	if l.socketFD != noSocket {
		_ = unix.Close(l.socketFD)
		l.socketFD = noSocket
	}
}

// IsLost reports whether the lock file has been deleted or replaced. It implements supervisor.Home.
func (l *instanceLock) IsLost() bool {
	named, err := os.Stat(l.dir.LockFile())
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	locked, err := l.file.Stat()
	return err == nil && !os.SameFile(locked, named)
}

func (l *instanceLock) release() {
	if !l.IsLost() {
		os.Remove(l.dir.CrashFile())
	}
	l.closeSocket()
	l.file.Close()
}

// PrepareExec implements supervisor.Home. If resumed is true, the store URL has been saved and --store is dropped.
func (l *instanceLock) PrepareExec(resumed bool) (args, env []string) {
	for _, fd := range []uintptr{l.file.Fd(), uintptr(l.socketFD)} {
		_, _ = unix.FcntlInt(fd, unix.F_SETFD, 0) // It fails only for a closed descriptor.
	}
	args = os.Args
	if resumed {
		args = withoutStoreFlag(args)
	}
	return args, append(os.Environ(), fmt.Sprintf("%s=%d,%d", instanceVariable, l.file.Fd(), l.socketFD))
}

// withoutStoreFlag removes --store from args, since other users can read a command line. The successor uses the
// saved URL.
func withoutStoreFlag(args []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--store" {
			i++
		} else if !strings.HasPrefix(args[i], "--store=") {
			kept = append(kept, args[i])
		}
	}
	return kept
}
