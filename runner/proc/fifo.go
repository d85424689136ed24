package proc

import (
	"crypto/rand"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

const (
	// noFD is the value of a descriptor that is not open.
	noFD = -1
	// workerPrefix is the name prefix of a worker's FIFO.
	workerPrefix = "worker-"
	// orphanedPrefix is the name prefix of a finished run's FIFO that an orphaned process still has open.
	orphanedPrefix = "stray-"
	// maxPipeSize is the maximum FIFO capacity that an unprivileged process can set.
	maxPipeSize = 1 << 20
	readFlags   = unix.O_RDONLY | unix.O_NONBLOCK
)

// fifoPath hashes worker, which may contain any character and may differ from another name only in case.
func fifoPath(dir, worker string) string {
	h := fnv.New64a()
	h.Write([]byte(worker))
	return dir + "/" + workerPrefix + strconv.FormatUint(h.Sum64(), 16)
}

func openFD(path string, flags int) (int, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return noFD, err
		}
	}
}

func closeFD(fd *int) {
	if *fd != noFD {
		_ = unix.Close(*fd)
		*fd = noFD
	}
}

// copyChunk does one read from fd and writes the n bytes to out. eof means empty with no writers.
func copyChunk(fd int, buf []byte, out io.Writer, slot *runtable.Slot) (n int, eof bool) {
	n, err := slot.CopyOutput(fd, buf, out)
	if err != nil {
		return 0, !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
	}
	return n, n == 0
}

// copyAvailable copies the buffered data from fd to out, and reports whether no writers remain. It stops after
// maxPipeSize bytes, so a continuous writer cannot block it.
func copyAvailable(fd int, buf []byte, out io.Writer, slot *runtable.Slot) (eof bool) {
	for total := 0; total <= maxPipeSize; {
		n, eof := copyChunk(fd, buf, out, slot)
		if n == 0 {
			return eof
		}
		total += n
	}
	return false
}

// makeFIFO creates the FIFO, and its directory if that was deleted.
func (m *Manager) makeFIFO(path string) error {
	err := unix.Mkfifo(path, 0o600)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(m.dir, 0o700); err == nil {
			err = unix.Mkfifo(path, 0o600)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// openUnusedFIFO opens the read end of a FIFO that no earlier run can write to. The FIFO is recreated before and
// after a run of another user, whose processes could retain read access.
func (m *Manager) openUnusedFIFO(path string, owner *Account) (int, error) {
	fd, err := m.reopenFIFO(path)
	if err == nil {
		var st unix.Stat_t
		var probe [512]byte
		isOwnFIFO := unix.Fstat(fd, &st) == nil && int(st.Uid) == m.uid && st.Mode&unix.S_IFMT == unix.S_IFIFO
		switch idle := copyAvailable(fd, probe[:], nil, nil); {
		case !idle:
			m.detachFIFO(fd, path, "")
		case isOwnFIFO && owner == nil:
			return fd, nil
		default:
			closeFD(&fd)
		}
	}
	if !errors.Is(err, unix.ENOENT) {
		_ = unix.Unlink(path)
	}
	if err := m.makeFIFO(path); err != nil {
		return noFD, err
	}
	if fd, err = openFD(path, readFlags); err == nil && owner != nil {
		// Opening /dev/stderr checks the permissions of the FIFO, not of its directory.
		if err = unix.Chown(path, int(owner.UID), int(owner.GID)); err != nil {
			closeFD(&fd)
		}
	}
	return fd, err
}

// reopenFIFO returns the read end inherited from a frozen Manager, or opens a new one.
func (m *Manager) reopenFIFO(path string) (int, error) {
	m.mu.Lock()
	fd, ok := m.inheritedFIFOs[path]
	delete(m.inheritedFIFOs, path)
	m.mu.Unlock()
	if ok {
		return fd, nil
	}
	return openFD(path, readFlags)
}

// privateFIFOPath is the path to use if the worker's FIFO is in use: two pools can have equal worker names.
func privateFIFOPath(dir string, run *Run) string { return fifoPath(dir, run.Worker) + "-" + run.key() }

// findFIFO returns the path of run's private FIFO if it exists, otherwise that of its worker's FIFO.
func findFIFO(dir string, run *Run) string {
	if private := privateFIFOPath(dir, run); unix.Access(private, unix.F_OK) == nil {
		return private
	}
	return fifoPath(dir, run.Worker)
}

// newProcess reserves path for the run, or the run's private FIFO if another run has path. freeFIFO undoes that.
func (m *Manager) newProcess(run *Run, path string, out io.Writer, done func(Exit)) *Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fifoInUse[path] {
		path = privateFIFOPath(m.dir, run)
	}
	m.fifoInUse[path] = true
	return &Process{manager: m, fifoPath: path, out: out, done: done, fifo: noFD, pidfd: noFD, tree: processTree{run: *run}, slot: run.Slot}
}

// freeFIFO makes p's FIFO available to the next run.
func (m *Manager) freeFIFO(p *Process) {
	if p.fifoPath != fifoPath(m.dir, p.tree.run.Worker) {
		_ = unix.Unlink(p.fifoPath)
		m.dropFIFO(p.fifoPath, 0)
	} else {
		m.dropFIFO(p.fifoPath, maxIdleHeldFIFOs)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.fifoInUse, p.fifoPath)
}

// releaseFIFO copies a finished run's remaining output from fd, closes or detaches fd, and frees the FIFO.
func (m *Manager) releaseFIFO(p *Process, fd int, buf []byte, discardMarker string) {
	if fd != noFD && !copyAvailable(fd, buf, p.out, p.slot) {
		m.detachFIFO(fd, p.fifoPath, discardMarker)
	} else {
		closeFD(&fd)
	}
	m.freeFIFO(p)
}

// detachFIFO renames a FIFO that still has writers, and passes it to the drain helper. If the runner exits first,
// the next Manager finds it by orphanedPrefix.
func (m *Manager) detachFIFO(fd int, path, discardMarker string) {
	orphanedPath := m.dir + "/" + orphanedPrefix + rand.Text()
	if unix.Rename(path, orphanedPath) != nil {
		_ = unix.Unlink(path)
	}
	m.dropFIFO(path, 0)
	m.drainOrphanedFIFO(fd, drainRequest{Path: orphanedPath, Marker: discardMarker})
}

// drainOrphanedFIFO passes fd to the drain helper. If the helper cannot start, the loop reads fd instead.
func (m *Manager) drainOrphanedFIFO(fd int, request drainRequest) {
	m.drain.pending.Go(func() {
		if m.drain.send(fd, request) == nil {
			closeFD(&fd)
			return
		}
		out := &markingDiscard{request.Marker}
		m.watch(&Process{manager: m, isOrphanedFIFO: true, fifoPath: request.Path, out: out, fifo: fd, pidfd: noFD})
	})
}

// markingDiscard discards its input, and creates the marker file at the first write.
type markingDiscard struct{ marker string }

func (d *markingDiscard) Write(data []byte) (int, error) {
	createDiscardMarker(d.marker)
	d.marker = ""
	return len(data), nil
}

// recoverOrphanedFIFOs drains the FIFOs that an earlier Manager detached but did not pass to the helper.
func (m *Manager) recoverOrphanedFIFOs() {
	entries, _ := os.ReadDir(m.dir)
	var buf [4096]byte
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), orphanedPrefix) {
			continue
		}
		path := m.dir + "/" + entry.Name()
		switch fd, err := openFD(path, readFlags); {
		case err != nil:
		case copyAvailable(fd, buf[:], nil, nil):
			closeFD(&fd)
			os.Remove(path)
		default:
			m.drainOrphanedFIFO(fd, drainRequest{Path: path})
		}
	}
}
