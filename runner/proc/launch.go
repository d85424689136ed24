package proc

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	defaultShell = "/bin/sh"
	// defaultPath is searched when a command has no PATH, as execvp does.
	defaultPath = "/usr/bin:/bin"
)

var errNotOnPath = errors.New("not found in PATH")

// launch holds the attributes for executing a Command.
type launch struct {
	dir  string
	user *Account
	path string // the PATH variable
	// canBypassShell is true if a shell would pass the environment through unchanged.
	canBypassShell bool
	attr           syscall.ProcAttr
	sys            syscall.SysProcAttr
	// execute starts one program. It is forkExec, except in a cgroup and in the exec helper.
	execute func(file string, args []string) (pid int, err error)
}

func (l *launch) forkExec(file string, args []string) (int, error) {
	pid, err := syscall.ForkExec(file, args, &l.attr)
	if errors.Is(err, syscall.EBADF) {
		err = syscall.EMFILE // The child moves its descriptors above the highest one, which may be the limit.
	}
	return pid, err
}

func newLaunch(c *Command) (*launch, *StartError) {
	l := &launch{dir: c.Dir, user: c.User, sys: syscall.SysProcAttr{Setsid: true}}
	l.attr = syscall.ProcAttr{Dir: c.Dir, Sys: &l.sys}
	l.execute = l.forkExec
	l.setEnv(c.Env)
	if u := c.User; u != nil {
		switch self := os.Geteuid(); {
		case int(u.UID) == self && (self != 0 || int(u.GID) == os.Getegid()):
			l.user = nil
		case self != 0:
			return nil, newStartError("cannot run as user %s: the runner is not root", u.Name)
		default:
			l.sys.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
		}
	}
	return l, nil
}

// setEnv keeps the last value of each name and sets PWD, so the environment is the same with and without a shell.
func (l *launch) setEnv(given []string) {
	env := make([]string, 0, len(given)+1)
	seen := make(map[string]bool, 24)
	if pwd, ok := logicalDir(l.dir); ok {
		env = append(env, "PWD="+pwd)
		seen["PWD"], l.canBypassShell = true, true
	}
	for _, entry := range slices.Backward(given) {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || seen[name] {
			continue
		}
		seen[name] = true
		env = append(env, entry)
		l.canBypassShell = l.canBypassShell && isPreservedByShell(name)
		if name == "PATH" {
			l.path = value
		}
	}
	// Shells have default paths of their own, and dash reads "%" in a path as an option.
	if l.path == "" || strings.Contains(l.path, "%") {
		l.canBypassShell = false
	}
	slices.Reverse(env)
	l.attr.Env = env
}

// logicalDir returns the PWD value for dir. It rejects "..", which cannot be resolved lexically across symlinks.
func logicalDir(dir string) (string, bool) {
	if strings.Contains(dir, "..") {
		return "", false
	}
	abs, err := filepath.Abs(dir)
	return abs, err == nil
}

// run starts the command with the given descriptors and returns its pid.
func (l *launch) run(c *Command, files []uintptr) (int, *StartError) {
	l.attr.Files = files
	if len(c.Args) > 0 {
		return l.exec(c.Args)
	}
	shell := cmp.Or(c.Shell, defaultShell)
	if shell == defaultShell && l.canBypassShell {
		if words := splitSimpleCommand(c.Line); words != nil {
			for file := range l.candidateFiles(words[0]) {
				if pid, err := l.execute(file, words); err == nil {
					return pid, nil
				}
				break // Fall back to the shell, which handles or reports the error.
			}
		}
	}
	return l.exec([]string{shell, "-c", c.Line})
}

// exec starts a program the way execvp does.
func (l *launch) exec(args []string) (int, *StartError) {
	program, failure := args[0], errNotOnPath
	for file := range l.candidateFiles(args[0]) {
		pid, err := l.execute(file, args)
		if errors.Is(err, syscall.ENOEXEC) { // A script without a #! line.
			pid, err = l.execute(defaultShell, append([]string{defaultShell, "--", file}, args[1:]...))
		}
		if err == nil {
			return pid, nil
		}
		program, failure = file, err
		if !errors.Is(err, syscall.EACCES) {
			break
		}
	}
	return 0, l.diagnoseError(program, failure)
}

// candidateFiles yields the files that name resolves to, in PATH order.
func (l *launch) candidateFiles(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if strings.Contains(name, "/") {
			yield(name)
			return
		}
		for dir := range strings.SplitSeq(l.searchPath(), ":") {
			file := name
			if dir != "" {
				file = dir + "/" + name
			}
			var st syscall.Stat_t
			if syscall.Stat(l.resolvePath(file), &st) == nil && st.Mode&syscall.S_IFMT == syscall.S_IFREG && !yield(file) {
				return
			}
		}
	}
}

func (l *launch) searchPath() string { return cmp.Or(l.path, defaultPath) }

// resolvePath resolves file against the command's working directory.
func (l *launch) resolvePath(file string) string {
	if l.dir == "" || filepath.IsAbs(file) {
		return file
	}
	return l.dir + "/" + file
}
