package proc

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

// keepFD is a run's read-write descriptor of its FIFO. Shell scripts use descriptors 3 to 9. Stdout itself must be
// write-only: some programs treat a readable stdout as a closed pipe.
const keepFD = 10

// Prepare creates the FIFO and cgroup of c in advance. It keeps no descriptor open, so Start is optional.
func (m *Manager) Prepare(c Command) {
	if c.User == nil {
		path := fifoPath(m.dir, c.Worker)
		_ = m.makeFIFO(path) // Start retries and reports the error.
		m.holdFIFO(path)
	}
	_, _, _ = m.createGroup(&c.Run, false)
}

// Start starts c in a new session. Any error is a *StartError.
//
// done is called once, after the leader has exited and its output has been written, possibly before Start returns.
// It runs on the Manager's loop, so it must not block or call Freeze or Close.
func (m *Manager) Start(c Command, done func(Exit)) (*Process, error) {
	m.startMu.RLock()
	defer m.startMu.RUnlock()
	if m.frozen {
		return nil, newStartError("the runner is stopping")
	}
	l, failure := newLaunch(&c)
	if failure != nil {
		return nil, failure
	}
	p := m.newProcess(&c.Run, fifoPath(m.dir, c.Worker), c.Output, done)
	p.isChild, p.tree.underSubreaper = true, m.parent != nil && runtime.GOOS == "linux"
	pid, failure := m.spawn(&c, l, p)
	if failure != nil {
		p.slot.SetState(runtable.NotStarted)
		closeFD(&p.fifo)
		m.freeFIFO(p)
		m.removeGroup(p.tree.group)
		return nil, failure
	}
	// The pid cannot be reused until the child is reaped.
	p.pidfd, _ = openPidfd(pid)
	p.id = readIdentity(pid, p.pidfd)
	p.slot.SetProcess(pid, p.id.StartToken)
	m.watch(p)
	return p, nil
}

// spawn opens the FIFO, the cgroup and the descriptors that the process inherits, and starts it.
func (m *Manager) spawn(c *Command, l *launch, p *Process) (int, *StartError) {
	if failure := m.setUpGroup(c, p); failure != nil {
		return 0, failure
	}
	var err error
	if p.fifo, err = m.openUnusedFIFO(p.fifoPath, l.user); err != nil {
		return 0, wrapStartError("open a FIFO for the output in "+m.dir, err)
	}
	out, err := openFD(p.fifoPath, unix.O_WRONLY)
	if err != nil {
		return 0, wrapStartError("open a FIFO for the output in "+m.dir, err)
	}
	defer closeFD(&out)
	defer markStdout(out)
	keep, err := openFD(p.fifoPath, unix.O_RDWR)
	if err != nil {
		return 0, wrapStartError("open a FIFO for the output in "+m.dir, err)
	}
	defer closeFD(&keep)

	files := make([]uintptr, keepFD+1)
	for i := range files {
		files[i] = ^uintptr(0) // closed
	}
	files[0], files[1], files[2], files[keepFD] = uintptr(m.nullFD), uintptr(out), uintptr(out), uintptr(keep)
	if c.Stdin != "" {
		in, err := m.openStdin(c.Stdin, l.user)
		if err != nil {
			return 0, wrapStartError("prepare the standard input", err)
		}
		defer in.Close()
		files[0] = in.Fd()
	}
	defer m.beginFork(p)()
	if m.hasSignalMask {
		defer unmaskThread()()
	}
	if c.Settings != (Settings{}) || c.MemoryLimit > 0 && p.tree.group != "" {
		return m.startExecHelper(c, p, files)
	}
	if p.tree.group != "" {
		l.execute = func(file string, args []string) (int, error) { return l.forkExecInTree(&p.tree, file, args) }
	}
	return l.run(c, files)
}

// forkExecInTree starts a process without limits in the tree's cgroup. If the kernel or a seccomp filter rejects
// clone3, it moves the process there after the fork.
func (l *launch) forkExecInTree(tree *processTree, file string, args []string) (int, error) {
	if groupFD, err := openFD(string(tree.group), unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
		defer closeFD(&groupFD)
		if pid, err := forkExecInGroup(file, args, l.attr, groupFD); err == nil {
			return pid, nil
		}
	}
	pid, err := l.forkExec(file, args)
	if err == nil {
		_ = tree.group.AddProcess(pid) // Children forked before this are found by ancestry.
	}
	return pid, err
}

// openStdin returns a descriptor that already contains text, so no writer is needed after the start: a pipe if
// text fits, otherwise an unlinked file.
func (m *Manager) openStdin(text string, owner *Account) (*os.File, error) {
	in, err := createFilledPipe(text)
	if err != nil {
		in, err = createFilledFile(m.dir, text)
	}
	if err == nil && owner != nil {
		_ = in.Chown(int(owner.UID), int(owner.GID)) // Only opening /dev/stdin needs it.
	}
	return in, err
}

func createFilledPipe(text string) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if fd := int(w.Fd()); unix.SetNonblock(fd, true) == nil {
		if n, _ := unix.Write(fd, []byte(text)); n == len(text) {
			return r, nil
		}
	}
	r.Close()
	return nil, io.ErrShortWrite
}

func createFilledFile(dir, text string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "stdin-")
	if err != nil {
		return nil, err
	}
	os.Remove(f.Name())
	if _, err := f.WriteAt([]byte(text), 0); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
