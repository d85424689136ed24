package client

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sched/sched/internal/home"
)

// startDetached starts this program as a runner in a new session, and reads its startup status from a pipe.
func startDetached(target home.Target) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	statusReader, statusWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer statusReader.Close()
	defer statusWriter.Close()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SCHED_STORE=") })
	runner := &exec.Cmd{
		Path: binary, Args: []string{"sched", "daemon", "--home", string(target.Home)}, Dir: "/",
		Env:        append(env, home.DetachedVariable+"=1"),
		ExtraFiles: []*os.File{statusWriter}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// Start without a log if it cannot be opened, such as on a full disk.
	if log, err := os.OpenFile(target.Home.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer log.Close()
		runner.Stderr = log
	}
	markDescriptorsCloseOnExec()
	if err := runner.Start(); err != nil {
		return fmt.Errorf("cannot start the runner: %w", err)
	}
	go func() { _ = runner.Wait() }()
	statusWriter.Close()
	message, _ := io.ReadAll(statusReader)
	switch {
	case string(message) == home.ReadyMessage:
		return nil
	case strings.HasPrefix(string(message), home.ErrAlreadyRunning.Error()):
		return home.ErrAlreadyRunning
	case string(message) == home.ErrStopped.Error():
		return home.ErrStopped
	case len(message) == 0:
		return fmt.Errorf("the runner exited during startup; see %s", target.Home.Log())
	default:
		return fmt.Errorf("the runner could not start: %s", message)
	}
}

// markDescriptorsCloseOnExec prevents children from inheriting the pipes and locks that this process inherited.
func markDescriptorsCloseOnExec() {
	directory := "/dev/fd"
	if runtime.GOOS == "linux" {
		directory = "/proc/self/fd"
	}
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	// Without fdescfs, FreeBSD lists only the descriptors 0 to 2, and not that of the directory itself.
	if err == nil && len(entries) > 3 {
		return
	}
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // A failure leaves 0.
	for fd := 3; fd < int(min(max(limit.Max, 1<<10), 1<<20)); fd++ {
		syscall.CloseOnExec(fd)
	}
}
