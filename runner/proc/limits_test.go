//go:build linux

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

func init() {
	// allocate touches size MiB of memory and holds it until EOF on stdin.
	helpers["allocate"] = func(size string) {
		memory := must(unix.Mmap(-1, 0, must(strconv.Atoi(size))*mebibyte, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		_, _ = os.Stdin.Read(make([]byte, 1))
	}
}

func allocateLine(mebibytes int) string {
	return fmt.Sprintf("PROC_HELPER=allocate GORACE=atexit_sleep_ms=0 '%s' %d", must(os.Executable()), mebibytes)
}

func TestSettingsApplyToOneRun(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	const line = "nice; umask; ionice"
	plain := startRun(m, Command{Line: line})
	plain.waitForExit()
	settings := Settings{Nice: new(19), Umask: new(0o27), IOClass: 2, IOLevel: 7}
	for range 5 {
		limited, other := startRun(m, Command{Line: line, Settings: settings, Worker: "a"}), startRun(m, Command{Line: line})
		expectExit(t, limited, 0, "19\n0027\nbest-effort: prio 7\n")
		expectExit(t, other, 0, plain.output())
	}
}

func TestExecHelperMatchesForkExec(t *testing.T) {
	m, dir := newTestManager(t, t.TempDir(), newPoller), t.TempDir()
	writeScript(t, dir+"/bare", "echo no interpreter $1", 0o755)
	commands := []Command{
		{Args: []string{"env"}, Dir: dir, Env: []string{testPath, "GOGC=bad", "GODEBUG=inittrace=1", "odd-name=\xff"}},
		{Line: "ls /proc/self/fd"},
		{Line: "grep -e SigBlk -e SigIgn /proc/self/status; ulimit -n; cat; pwd; exit 3", Stdin: "input\n", Dir: dir},
		{Args: []string{"./bare", "x"}, Dir: dir},
	}
	if os.Geteuid() == 0 {
		commands = append(commands, Command{Line: "id", Dir: "/", User: &Account{Name: "n", UID: 65534, GID: 65534, Groups: []uint32{4242}}})
	}
	for _, c := range commands {
		direct := startRun(m, c)
		code := direct.waitForExit().Code
		c.Settings.Umask = new(0o22)
		expectExit(t, startRun(m, c), code, direct.output())
	}
	for _, c := range []Command{{Args: []string{"no-such-program"}}, {Line: "date", Dir: dir + "/gone"}} {
		_, err := tryStart(m, c)
		c.Settings.Umask = new(0o22)
		r := startRun(m, c)
		exit := r.waitForExit()
		expectStartError(t, err, exit.Code, exit.StartError)
		if r.output() != "sched: "+err.Error()+"\n" || exit.StartError == "" {
			t.Errorf("output %q, exit %+v", r.output(), exit)
		}
	}
}

func TestCPULimitIsRefusedWithoutACgroup(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	c := newRunCommand(m.dir, 1, "date")
	c.Settings.CPULimit = 0.5
	_, err := tryStart(m, c)
	expectStartError(t, err, 126, "--cpu-limit needs a delegated cgroup v2")
}

func TestSampledLimitCoversTheWholeTree(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	// Each process is under the limit, and one has left the session and its parent.
	hold := "sleep 300 | " + allocateLine(100)
	c := newRunCommand(m.dir, 1, `(setsid sh -c "`+hold+`" &); `+hold)
	c.MemoryLimit = 170 * mebibyte
	exit := startRun(m, c).waitForExit()
	if !exit.OutOfMemory || exit.ExceededLimit != c.MemoryLimit || exit.PeakMemory <= c.MemoryLimit || exit.Signal != syscall.SIGKILL {
		t.Errorf("%+v", exit)
	}
}

func TestSampledLimitCountsSharedPagesOnce(t *testing.T) {
	if _, err := exec.LookPath("perl"); err != nil {
		skipUnlessCI(t, "forking with memory in use needs perl")
	}
	m := newTestManager(t, t.TempDir(), newPoller)
	c := newRunCommand(m.dir, 1, `perl -e '$n = 40e6; $x = "a"; $x x= $n; fork; fork; fork; sleep 1; 1 while wait > 0'`)
	c.MemoryLimit = 150 * mebibyte
	if exit := startRun(m, c).waitForExit(); exit.OutOfMemory || exit.Code != 0 || exit.PeakMemory < 40e6 || exit.PeakMemory > c.MemoryLimit {
		t.Errorf("%+v", exit)
	}
}

func TestPeakMemoryExcludesRunner(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	padding := []byte(strings.Repeat("x", 32*mebibyte))
	if peak := startRun(m, newRunCommand(m.dir, 1, "/bin/true")).waitForExit().PeakMemory; peak <= 0 || peak > 8*mebibyte {
		t.Errorf("the peak of true is %d", peak)
	}
	runtime.KeepAlive(padding)

	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	size := int(own.Maxrss>>10) * 2
	peak := int(startRun(m, newRunCommand(m.dir, 2, allocateLine(size))).waitForExit().PeakMemory / mebibyte)
	if peak < size || peak > size+64 {
		t.Errorf("the peak of a run that allocates %d MiB is %d MiB", size, peak)
	}
}

func TestOOMKillIsClaimedOnceAndOnlyIfRecent(t *testing.T) {
	current, now := readOOMKillCount(), time.Now()
	var recent, stale oomCounter
	recent.record(current, now)
	recent.record(current+1, now)
	if !recent.claimKill() || recent.claimKill() {
		t.Error("one kill was not claimed exactly once")
	}
	stale.record(current, now.Add(-time.Hour))
	stale.record(current+1, now)
	if stale.claimKill() {
		t.Error("a kill of unknown age was claimed")
	}
}
