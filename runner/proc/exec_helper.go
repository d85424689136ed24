package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/runner/cgroup"
)

// Go runs no code between fork and exec. So a run with Settings or a limit starts
// as this program, which applies them to itself and then executes the command.
// The pid stays the same, and the runner's own attributes never change.

// The descriptors of the exec helper.
const (
	requestFD    = 3
	startErrorFD = 4
)

// execRequest is sent on requestFD. In argv, the variables would be visible to other users; in the environment,
// they would configure the helper's Go runtime.
type execRequest struct {
	Line, Shell, Dir string
	Args, Env        []string
	User             *Account
	Settings         Settings
	Group            cgroup.Group
}

// startExecHelper starts c through the exec helper, and sets p.startErrorPipe.
func (m *Manager) startExecHelper(c *Command, p *Process, files []uintptr) (int, *StartError) {
	const step = "apply the resource options"
	data, err := codec.Marshal(&execRequest{c.Line, c.Shell, c.Dir, c.Args, c.Env, c.User, c.Settings, p.tree.group})
	if err != nil {
		return 0, wrapStartError(step, err)
	}
	executable, err := findOwnExecutable()
	if err != nil {
		return 0, wrapStartError(step, err)
	}
	request, err := m.openStdin(string(data), nil)
	if err != nil {
		return 0, wrapStartError(step, err)
	}
	defer request.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0, wrapStartError(step, err)
	}
	defer writer.Close()
	files[requestFD], files[startErrorFD] = request.Fd(), writer.Fd()
	attr := &syscall.ProcAttr{Env: []string{"GOMAXPROCS=1"}, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
	pid, err := syscall.ForkExec(executable, []string{execHelperName}, attr)
	if err != nil {
		reader.Close()
		return 0, wrapStartError(step, err)
	}
	p.startErrorPipe = reader
	return pid, nil
}

// pollStartError reports whether the exec helper, if there is one, has executed the
// command or failed. It does not block. The caller holds m.mu.
func (p *Process) pollStartError() (done bool) {
	if p.startErrorPipe == nil {
		return true
	}
	fd := int(p.startErrorPipe.Fd())
	_ = unix.SetNonblock(fd, true)
	message := make([]byte, maxStartErrorSize)
	size, err := unix.Read(fd, message)
	if err != nil {
		return false
	}
	p.startError = string(message[:size])
	p.startErrorPipe.Close()
	p.startErrorPipe = nil
	return true
}

// maxStartErrorSize fits into any pipe, so that the helper's write never blocks.
const maxStartErrorSize = 4096

// runExecHelper returns only if the command could not be executed, with its exit code.
func runExecHelper() int {
	unix.CloseOnExec(startErrorFD)
	failure := execRequestedCommand()
	fmt.Fprintln(os.Stderr, "sched:", failure.Reason)
	_, _ = unix.Write(startErrorFD, []byte(failure.Reason[:min(len(failure.Reason), maxStartErrorSize)]))
	return failure.Code
}

func execRequestedCommand() *StartError {
	var request execRequest
	file := os.NewFile(requestFD, "request")
	data, err := io.ReadAll(file)
	if err = errors.Join(err, file.Close(), codec.Unmarshal(data, &request)); err != nil {
		return wrapStartError("read the command", err)
	}
	c := &Command{Line: request.Line, Shell: request.Shell, Dir: request.Dir, Args: request.Args, Env: request.Env, User: request.User}
	l, failure := newLaunch(c)
	if failure != nil {
		return failure
	}
	// Join the cgroup late, so that the Go runtime's memory is not charged to the run.
	if request.Group != "" {
		if err := request.Group.AddProcess(0); err != nil {
			return newStartError("cannot join the run's cgroup: %v", err)
		}
	}
	if failure := request.Settings.apply(); failure != nil {
		return failure
	}
	if credential := l.sys.Credential; credential != nil {
		if err := setCredential(credential); err != nil {
			return newStartError("cannot run as user %s: %v", l.user.Name, err)
		}
	}
	if l.dir != "" {
		if !filepath.IsAbs(l.dir) {
			l.dir, _ = filepath.Abs(l.dir) // If this fails, so does Chdir.
		}
		if err := syscall.Chdir(l.dir); err != nil {
			return l.diagnoseError(c.Program(), err)
		}
	}
	l.execute = func(file string, args []string) (int, error) { return 0, syscall.Exec(file, args, l.attr.Env) }
	_, failure = l.run(c, nil)
	return failure
}

// apply sets the attributes of the calling thread.
func (s Settings) apply() *StartError {
	if s.Umask != nil {
		syscall.Umask(*s.Umask)
	}
	if s.IOClass != 0 {
		if err := setIOPriority(s.IOClass, s.IOLevel); errors.Is(err, os.ErrPermission) {
			return newStartError("cannot set --ionice: %v; the class realtime needs a runner that is root", err)
		} else if err != nil {
			return newStartError("cannot set --ionice: %v", err)
		}
	}
	if s.Nice != nil {
		if err := syscall.Setpriority(syscall.PRIO_PROCESS, 0, *s.Nice); err != nil {
			return newStartError("cannot set --nice %d: %v; a value below the runner's own needs a runner that is root", *s.Nice, err)
		}
	}
	return nil
}

func setCredential(credential *syscall.Credential) error {
	groups := make([]int, len(credential.Groups))
	for i, gid := range credential.Groups {
		groups[i] = int(gid)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(credential.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(credential.Uid))
}
