package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// During a restart two releases communicate, so the formats of the messages and variables must not change.

// Environment variables that pass state across an exec.
const (
	// supervisorVariable contains the supervisor's state as JSON.
	supervisorVariable = "SCHED_RUNNER_SUPERVISOR"
	// schedulerVariable contains a Handoff as JSON and identifies the scheduling process.
	schedulerVariable = "SCHED_RUNNER_SCHEDULER"
)

// messageKind is the first word of a datagram. The rest is its argument.
type messageKind string

// Messages sent by the scheduling process.
const (
	messageHoldFIFO   messageKind = "hold" // path, with a descriptor
	messageDropFIFO   messageKind = "drop" // path
	messageReady      messageKind = "ready"
	messageStopping   messageKind = "stopping" // the stop request
	messageSignalled  messageKind = "signalled"
	messageRestarting messageKind = "restarting"
	messageUpgrade    messageKind = "upgrade" // binary
	messageExit       messageKind = "exit"    // error message, or nothing
)

// Messages sent by the supervisor.
const (
	messageSignal   messageKind = "signal"   // number
	messageUpgraded messageKind = "upgraded" // error message, or nothing
)

const (
	noDescriptor   = -1
	maxMessageSize = 2000 // within the datagram limit of macOS and FreeBSD
	// channelBufferSize buffers a burst of messages while the supervisor gets no CPU time.
	channelBufferSize = 1 << 20
)

type message struct {
	kind     messageKind
	argument string
	fd       int
}

// channel is one end of a datagram socket pair. Unread messages survive an exec or crash of their reader.
type channel struct {
	fd int
	// readable is signalled when a message may have arrived.
	readable chan struct{}
	// data and control are the buffers of receive.
	data, control []byte
}

func createChannelPair() (fds [2]int, err error) {
	if fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); err != nil {
		return fds, fmt.Errorf("create the supervisor's socket pair: %w", err)
	}
	for _, fd := range fds {
		// The default sizes work too.
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, channelBufferSize)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, channelBufferSize)
	}
	return fds, nil
}

func openChannel(fd int) (*channel, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("open the supervisor's socket %d: %w", fd, err)
	}
	conn, err := os.NewFile(uintptr(fd), "supervisor").SyscallConn()
	if err != nil {
		return nil, err
	}
	c := &channel{fd: fd, readable: make(chan struct{}, 1), data: make([]byte, maxMessageSize), control: make([]byte, unix.CmsgSpace(4))}
	go func() {
		// Read calls the function again whenever the poller reports the socket.
		_ = conn.Read(func(uintptr) bool {
			c.notify()
			return false
		})
	}()
	return c, nil
}

func (c *channel) notify() {
	select {
	case c.readable <- struct{}{}:
	default:
	}
}

// send does not block. fd may be noDescriptor.
func (c *channel) send(kind messageKind, argument string, fd int) error {
	var rights []byte
	if fd != noDescriptor {
		rights = unix.UnixRights(fd)
	}
	data := []byte(string(kind) + " " + argument)
	return unix.Sendmsg(c.fd, data[:min(len(data), maxMessageSize)], rights, nil, 0)
}

// receive returns the next message, if there is one. Only one goroutine may call it.
func (c *channel) receive() (received message, ok bool) {
	size, controlSize, _, _, err := unix.Recvmsg(c.fd, c.data, c.control, 0)
	if err != nil {
		return received, false
	}
	kind, argument, _ := strings.Cut(string(c.data[:size]), " ")
	received = message{messageKind(kind), argument, noDescriptor}
	if controls, _ := unix.ParseSocketControlMessage(c.control[:controlSize]); len(controls) == 1 {
		if fds, _ := unix.ParseUnixRights(&controls[0]); len(fds) == 1 {
			received.fd = fds[0]
			unix.CloseOnExec(received.fd)
		}
	}
	return received, true
}

// setInheritable sets whether the descriptors stay open across an exec.
func setInheritable(inheritable bool, fds ...int) {
	flags := unix.FD_CLOEXEC
	if inheritable {
		flags = 0
	}
	for _, fd := range fds {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags) // It fails only for a closed descriptor.
	}
}

func encodeVariable(name string, value any) string {
	encoded, _ := json.Marshal(value) // The types have only plain fields.
	return name + "=" + string(encoded)
}

// takeVariable decodes and unsets the variable, and reports whether it was set.
func takeVariable(name string, value any) (found bool, err error) {
	encoded, found := os.LookupEnv(name)
	if !found {
		return false, nil
	}
	os.Unsetenv(name)
	if err := json.Unmarshal([]byte(encoded), value); err != nil {
		return true, fmt.Errorf("%s is invalid (%w); unset it", name, err)
	}
	return true, nil
}
