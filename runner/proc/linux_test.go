//go:build linux

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/test/wait"
)

func init() {
	// dirty executes the helper "inherit" with a blocked signal and an extra descriptor.
	helpers["dirty"] = func(string) {
		runtime.LockOSThread()
		var mask unix.Sigset_t
		mask.Val[0] = 1 << (syscall.SIGUSR1 - 1)
		_ = unix.PthreadSigmask(unix.SIG_BLOCK, &mask, nil)
		must(unix.FcntlInt(0, unix.F_DUPFD, 20))
		panic(syscall.Exec(must(os.Executable()), os.Args, []string{"PROC_HELPER=inherit", "GORACE=atexit_sleep_ms=0"}))
	}
	helpers["inherit"] = func(dir string) {
		m := must(NewManager(dir))
		for _, line := range []string{"grep -e SigBlk -e SigIgn /proc/self/status", "ls /proc/self/fd"} {
			r := startRun(m, Command{Line: line})
			r.waitForExit()
			fmt.Println(strings.Fields(r.output()))
		}
	}
	helpers["exhaust-descriptors"] = exhaustDescriptors
	helpers["exhaust-processes"] = exhaustProcesses
	helpers["init"] = reportContainerBoot
}

func TestRunsInheritNothing(t *testing.T) {
	cmd := newHelperCommand(t, "dirty", t.TempDir(), "sh", "-c", `trap '' HUP INT PIPE TSTP TTOU; exec "$@"`, "sh")
	expectHelper(t, cmd, "[SigBlk: 0000000000000000 SigIgn: 0000000000000000]\n[0 1 10 2 3]") // ls opens descriptor 3.
}

func TestSimpleCommandBypassesShell(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	r := startRun(m, Command{Line: "cat /proc/self/stat", Shell: defaultShell})
	r.waitForExit()
	const pid, session = 0, 5
	if stat := strings.Fields(r.output()); stat[pid] != fmt.Sprint(r.Identity().PID) || stat[session] != stat[pid] {
		t.Errorf("leader %d, stat %v", r.Identity().PID, stat)
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		startRun(m, Command{Line: "date"}).waitForExit()
		before := len(listOpenDescriptors())
		for range 10 {
			startRun(m, Command{Line: "cat; sleep 0.01 &", Stdin: "x"}).waitForExit()
			_, _ = tryStart(m, Command{Args: []string{"missing"}, Stdin: "x"})
		}
		wait.Until(t, "descriptors to close", func() bool { return len(listOpenDescriptors()) <= before })
	})
}

func exhaustDescriptors(dir string) {
	m := must(NewManager(dir))
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 40, Max: 40}); err != nil {
		panic(err)
	}
	var runs []*testRun
	for {
		r, err := tryStart(m, Command{Line: "sleep 300", Worker: fmt.Sprint(len(runs))})
		if err != nil {
			fmt.Println(strings.Contains(err.Error(), "out of file descriptors"))
			break
		}
		runs = append(runs, r)
	}
	// Termination must work with no free descriptors.
	var extraFDs []int
	for fd, err := syscall.Dup(0); err == nil; fd, err = syscall.Dup(0) {
		extraFDs = append(extraFDs, fd)
	}
	codes := map[int]bool{}
	for _, r := range runs {
		r.Terminate(wait.Timeout)
		codes[r.waitForExit().Code] = true
	}
	for _, fd := range extraFDs {
		closeFD(&fd)
	}
	fmt.Println(codes, startRun(m, Command{Line: "exit 2"}).waitForExit().Code)
}

func TestDescriptorExhaustion(t *testing.T) {
	expectHelper(t, newHelperCommand(t, "exhaust-descriptors", t.TempDir()), "true\nmap[143:true] 2")
}

// exhaustProcesses reaches RLIMIT_NPROC, which also counts threads.
func exhaustProcesses(dir string) {
	m := must(NewManager(dir))
	limit := uint64(len(must(listNumericEntries("/proc/self/task"))) + 20)
	if err := unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
		panic(err)
	}
	var runs []*testRun
	for {
		r, err := tryStart(m, Command{Line: "sleep 300", Worker: fmt.Sprint(len(runs))})
		if err != nil {
			fmt.Println(len(runs) > 0, strings.Contains(err.Error(), "out of processes"))
			break
		}
		runs = append(runs, r)
	}
	// The Go runtime aborts if it cannot create a thread.
	var blocked sync.WaitGroup
	for range 8 {
		blocked.Go(func() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 100e6}, nil) })
	}
	blocked.Wait()
	for _, r := range runs {
		r.Terminate(wait.Timeout)
		r.waitForExit()
	}
	fmt.Println(startRun(m, Command{Line: "exit 2"}).waitForExit().Code)
}

func TestProcessExhaustion(t *testing.T) {
	// RLIMIT_NPROC does not apply to root, and a user namespace has a separate count.
	dir := must(os.MkdirTemp("", "proc"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	writeScript(t, dir+"/test", string(must(os.ReadFile(must(os.Executable())))), 0o755)
	cmd := newHelperCommand(t, "exhaust-processes", dir)
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 65534, 65534
	}
	if err := os.Chown(dir, uid, gid); err != nil {
		skipUnlessCI(t, "chown: %v", err)
	}
	cmd.Path, cmd.SysProcAttr = dir+"/test", &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: gid, Size: 1}},
		Credential:  &syscall.Credential{Uid: 1, Gid: 1, NoSetGroups: true},
	}
	probe := exec.Command(cmd.Path, "-test.list=none")
	probe.SysProcAttr = cmd.SysProcAttr
	if err := probe.Run(); err != nil {
		skipUnlessCI(t, "no user namespace: %v", err)
	}
	expectHelper(t, cmd, "true true\n2")
}

func reportContainerBoot(string) {
	fmt.Println(time.Since(BootTime()) < 2*wait.Timeout, BootID() != os.Getenv("OUTER_BOOT"))
}

// newPID1Command returns a helper that runs as the first process of a PID namespace.
func newPID1Command(t *testing.T, name string) *exec.Cmd {
	wrapper := []string{"unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if out, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		skipUnlessCI(t, "no PID namespace: %v: %s", err, out)
	}
	cmd := newHelperCommand(t, name, t.TempDir(), wrapper...)
	cmd.Env = append(cmd.Env, "OUTER_BOOT="+BootID())
	return cmd
}

func TestPIDNamespaceHasItsOwnBoot(t *testing.T) {
	expectHelper(t, newPID1Command(t, "init"), "true true")
}

func TestAdoptAfterExecAsPID1(t *testing.T) {
	expectHelper(t, newPID1Command(t, "exec"), "7 early\n8 late")
}
