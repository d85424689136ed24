package proc

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/codec"
)

// An orphaned daemon blocks when its FIFO is full, and may get SIGPIPE if there is no reader. One helper process
// reads all such FIFOs. It exits when the runner has disconnected and all writers have closed.

const (
	// drainSocketFD is the helper's end of the socket. It receives a drainRequest with
	// each descriptor, and answers with one byte when it has closed one.
	drainSocketFD = 3
	// drainIdleTimeout is how long the connection to a helper without FIFOs stays open.
	drainIdleTimeout = 10 * time.Second
	// drainSendTimeout is the write timeout, in case the helper is suspended.
	drainSendTimeout = 5 * time.Second
	// drainServeArgument marks the second stage of the helper's double fork.
	drainServeArgument = "serve"
)

type drainRequest struct {
	// Path is the FIFO's name, which the helper removes.
	Path string
	// Marker is a file to create at the first discarded byte, or "".
	Marker string
}

// drainClient is the runner's side of the helper.
type drainClient struct {
	pending sync.WaitGroup

	mu   sync.Mutex
	conn *net.UnixConn // nil while there is no helper
	// openCount is the number of FIFOs that the helper holds.
	openCount int
}

// send passes a copy of fd to the helper, and starts the helper if necessary.
func (d *drainClient) send(fd int, request drainRequest) error {
	payload, err := codec.Marshal(&request)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.openCount >= drainCapacity() {
		d.disconnectLocked()
	}
	for range 2 { // The helper may have been killed.
		if d.conn == nil {
			if d.conn, err = startDrainHelper(); err != nil {
				return err
			}
			go d.readAcknowledgements(d.conn)
		}
		_ = d.conn.SetWriteDeadline(time.Now().Add(drainSendTimeout))
		if _, _, err = d.conn.WriteMsgUnix(frame, unix.UnixRights(fd), nil); err == nil {
			d.openCount++
			return nil
		}
		d.disconnectLocked()
	}
	return err
}

// drainCapacity is how many FIFOs one helper can hold under the descriptor limit that it inherits.
func drainCapacity() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<14) / 2)
}

func (d *drainClient) readAcknowledgements(conn *net.UnixConn) {
	var acknowledgements [256]byte
	for connected := true; connected; {
		count, err := conn.Read(acknowledgements[:])
		timedOut := errors.Is(err, os.ErrDeadlineExceeded)
		d.mu.Lock()
		if d.conn == conn {
			d.openCount -= max(count, 0)
			switch {
			case err != nil && (!timedOut || d.openCount == 0):
				d.disconnectLocked()
			case d.openCount == 0:
				_ = conn.SetReadDeadline(time.Now().Add(drainIdleTimeout))
			default:
				_ = conn.SetReadDeadline(time.Time{})
			}
		}
		connected = d.conn == conn
		d.mu.Unlock()
	}
}

func (d *drainClient) disconnect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.disconnectLocked()
}

func (d *drainClient) disconnectLocked() {
	if d.conn != nil {
		d.conn.Close()
		d.conn, d.openCount = nil, 0
	}
}

func startDrainHelper() (*net.UnixConn, error) {
	syscall.ForkLock.RLock() // macOS has no SOCK_CLOEXEC.
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	local, remote := os.NewFile(uintptr(fds[0]), "drain"), os.NewFile(uintptr(fds[1]), "drain")
	defer local.Close()
	defer remote.Close()
	cmd, err := newDrainCommand(remote)
	if err == nil {
		err = cmd.Run()
	}
	if err != nil {
		return nil, err
	}
	return newUnixConn(local)
}

func newDrainCommand(socket *os.File, args ...string) (*exec.Cmd, error) {
	executable, err := findOwnExecutable()
	return &exec.Cmd{
		Path: executable, Args: append([]string{drainHelperName}, args...), Dir: "/", Env: []string{"GOMAXPROCS=1"},
		ExtraFiles: []*os.File{socket}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}, err
}

func newUnixConn(file *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// runDrainHelper is the helper's main function.
func runDrainHelper() int {
	socket := os.NewFile(drainSocketFD, "drain")
	if len(os.Args) == 1 {
		cmd, err := newDrainCommand(socket, drainServeArgument)
		if err != nil || cmd.Start() != nil {
			return 1
		}
		return 0
	}
	// The helper must survive `pkill sched`, or the daemons would block.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	setProcessName(drainHelperName)
	conn, err := newUnixConn(socket)
	if err != nil {
		return 1
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for {
		fd, request, err := receiveDrainRequest(conn)
		if err != nil {
			return 0
		}
		os.Remove(request.Path)
		readers.Go(func() {
			discardOutput(fd, request.Marker)
			_, _ = conn.Write([]byte{0}) // The runner may have exited.
		})
	}
}

func receiveDrainRequest(conn *net.UnixConn) (fd int, request drainRequest, err error) {
	var header [4]byte
	control := make([]byte, unix.CmsgSpace(4))
	size, controlSize, _, _, err := conn.ReadMsgUnix(header[:], control)
	if err != nil {
		return noFD, request, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) != 1 || size != len(header) {
		return noFD, request, io.ErrUnexpectedEOF
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return noFD, request, err
	}
	payload := make([]byte, binary.BigEndian.Uint32(header[:]))
	if _, err := io.ReadFull(conn, payload); err != nil {
		return noFD, request, err
	}
	err = codec.Unmarshal(payload, &request)
	return fds[0], request, err
}

// discardOutput reads a FIFO until its last writer has closed it.
func discardOutput(fd int, marker string) {
	_ = unix.SetNonblock(fd, runtime.GOOS == "linux") // Elsewhere Go's poller may miss the last writer's close.
	fifo := os.NewFile(uintptr(fd), "fifo")
	defer fifo.Close()
	if size, _ := fifo.Read(make([]byte, 1)); size == 0 {
		return
	}
	createDiscardMarker(marker)
	_, _ = io.Copy(io.Discard, fifo)
}

// createDiscardMarker creates marker and two levels of parent directories, but never a deleted home.
func createDiscardMarker(marker string) {
	if marker == "" {
		return
	}
	directory := filepath.Dir(marker)
	_ = os.Mkdir(filepath.Dir(directory), 0o700)
	_ = os.Mkdir(directory, 0o700)
	_ = os.WriteFile(marker, nil, 0o600) // The helper has no log.
}
