package proc

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Program returns the first program that c executes, or "" if determining it requires the shell.
func (c *Command) Program() string {
	if len(c.Args) > 0 {
		return c.Args[0]
	}
	if !slices.Contains([]string{"sh", "bash", "dash", "ash"}, filepath.Base(cmp.Or(c.Shell, defaultShell))) {
		return ""
	}
	first, rest, _ := strings.Cut(strings.TrimSpace(c.Line), " ")
	if words := splitSimpleCommand(first); words != nil && !strings.HasPrefix(rest, "(") {
		return words[0]
	}
	return ""
}

// Check returns a *StartError if c's shell or Program is missing or not executable. It starts no process.
func (c *Command) Check() error {
	l, failure := newLaunch(c)
	if failure == nil && len(c.Args) == 0 {
		failure = l.checkProgram(cmp.Or(c.Shell, defaultShell))
	}
	if program := c.Program(); failure == nil && program != "" {
		failure = l.checkProgram(program)
	}
	if failure != nil {
		return failure
	}
	return nil
}

func (l *launch) checkProgram(name string) *StartError {
	program, failure := name, errNotOnPath
	for file := range l.candidateFiles(name) {
		err := unix.Access(l.resolvePath(file), unix.X_OK)
		if info, statErr := os.Stat(l.resolvePath(file)); statErr == nil && info.IsDir() {
			err = unix.EISDIR
		}
		if err == nil {
			return nil
		}
		program, failure = file, err
	}
	return l.diagnoseError(program, failure)
}

// IsDirDenied reports whether c's User has no permission to enter c's Dir.
//
// Mode bits do not decide that where there are ACLs or network file systems, so
// it forks a child that takes the user's credentials and changes directory. The
// child runs no program: exec of an empty path always fails with ENOENT.
func (c *Command) IsDirDenied() bool {
	l, failure := newLaunch(c)
	if failure != nil || l.sys.Credential == nil {
		return false
	}
	attr := syscall.ProcAttr{Dir: c.Dir, Sys: &syscall.SysProcAttr{Credential: l.sys.Credential}}
	_, err := syscall.ForkExec("", []string{""}, &attr)
	return errors.Is(err, syscall.EACCES)
}
