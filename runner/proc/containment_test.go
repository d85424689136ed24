//go:build linux

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/wait"
)

// newRunCommand returns the command of run id, with the variables that a runner gives it.
func newRunCommand(dir string, id uint64, line string) Command {
	return Command{
		Line: line, Dir: "/", Run: Run{Worker: fmt.Sprint("w", id), Home: dir, ID: id, DiscardMarker: fmt.Sprint(dir, "/out/discarded/", id)},
		Env: []string{testPath + ":/usr/sbin:/sbin", HomeVariable + "=" + dir, fmt.Sprint(RunVariable, "=", id), "DIR=" + dir},
	}
}

// sleeperScript writes its pid to the file in $1 and sleeps.
const sleeperScript = `sh -c 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 300'`

// waitForPID waits for the pid that sleeperScript writes, and kills that process at test cleanup.
func waitForPID(t *testing.T, file string) int {
	wait.Until(t, file, func() bool { return fileExists(file) })
	pid := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(file))))))
	killAfterTest(t, pid)
	return pid
}

func killAfterTest(t *testing.T, pid int) {
	id := readIdentity(pid, noFD)
	t.Cleanup(func() {
		if _, err := id.lookup(); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
}

// detachCommands start sleeperScript so that only the attribute in the key links it to the run.
var detachCommands = map[string]string{
	"ancestry":  "env -i setsid " + sleeperScript + " $DIR/ancestry >/dev/null 2>&1 10>&- &",
	"fifo":      "(env -i setsid " + sleeperScript + " $DIR/fifo 10>&- &);",
	"keep-fd":   "(env -i setsid " + sleeperScript + " $DIR/keep-fd >/dev/null 2>&1 &);",
	"variables": "(setsid " + sleeperScript + " $DIR/variables >/dev/null 2>&1 10>&- &);",
	"session":   "setsid bash -c '(env -i \"$@\" &); exec sleep 300' - " + sleeperScript + " $DIR/session >/dev/null 2>&1 10>&- &",
}

func TestTerminateEndsEveryDescendant(t *testing.T) {
	for name, terminate := range map[string]func(t *testing.T, m *Manager, c Command, r *testRun){
		"own run": func(_ *testing.T, _ *Manager, _ Command, r *testRun) {
			r.Terminate(20 * time.Millisecond)
			r.waitForExit()
		},
		"adopted run": func(t *testing.T, m *Manager, c Command, r *testRun) {
			m.Freeze()
			adopted := newTestRun()
			newTestManager(t, m.dir, newPoller).AdoptAndTerminate(r.Identity(), c.Run, adopted, adopted.done, 20*time.Millisecond)
			adopted.waitForExit()
		},
		"no manager": func(_ *testing.T, m *Manager, c Command, r *testRun) {
			m.Freeze()
			Terminate(r.Identity(), m.dir, c.Run, 20*time.Millisecond)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTestManager(t, t.TempDir(), newPoller)
			line := "trap '' TERM; "
			for _, launchLine := range detachCommands {
				line += launchLine + " "
			}
			// TERM kills the leader, which orphans the processes that ignore it.
			c := newRunCommand(m.dir, 7, line+"trap - TERM; exec sleep 300")
			c.Shell = "bash"
			r := startRun(m, c)
			pids := map[string]int{}
			for name := range detachCommands {
				pids[name] = waitForPID(t, m.dir+"/"+name)
			}
			terminate(t, m, c, r)
			for name, pid := range pids {
				if isAlive(pid) {
					t.Errorf("the process that is linked only by %s is alive", name)
				}
			}
		})
	}
}

func TestTerminateEndsAnotherUsersLoginShell(t *testing.T) {
	if os.Geteuid() != 0 {
		skipUnlessCI(t, "su and runuser need root")
	}
	const script = ` -c 'echo pid=$$.; exec sleep 300'`
	for _, line := range []string{"su - nobody -s /bin/sh" + script, "runuser nobody -s /bin/sh" + script} {
		m := newTestManager(t, t.TempDir(), newPoller)
		r := startRun(m, newRunCommand(m.dir, 1, line))
		r.waitForOutput(".\n")
		r.waitForOutput("pid=")
		_, text, _ := strings.Cut(r.output(), "pid=")
		pid := must(strconv.Atoi(strings.TrimSuffix(text, ".\n")))
		killAfterTest(t, pid)
		r.Terminate(0)
		if r.waitForExit(); isAlive(pid) {
			t.Errorf("%s: the shell is alive", line)
		}
	}
}

func TestTerminateSkipsUnrelatedProcesses(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	daemon := func(name string) string { return "(setsid " + sleeperScript + " $DIR/" + name + " &)" }
	earlier := newRunCommand(m.dir, 6, daemon("earlier-run"))
	earlier.Worker = "w7"
	startRun(m, earlier).waitForExit()

	runner := DetachedVariable + "=1 setsid sh -c '\"$@\"; :' - " + sleeperScript + " $DIR/background-runner >/dev/null 2>&1 10>&-"
	c := newRunCommand(m.dir, 7, "("+runner+" &); "+strings.Replace(runner, "background", "attached", 1)+" & wait")
	c.Shell = "bash"
	r := startRun(m, c)

	startRun(m, newRunCommand(m.dir, 8, daemon("later-run")))
	otherHome := newRunCommand(t.TempDir(), 7, daemon("other-home"))
	otherHome.Env, otherHome.Worker = append(otherHome.Env, "DIR="+m.dir), "other"
	startRun(m, otherHome)
	hook := newRunCommand(m.dir, 7, daemon("hook-daemon")+"; exec "+sleeperScript+" $DIR/hook")
	hook.Env, hook.Run = append(hook.Env, AlertVariable+"=stuck"), Run{Worker: "hook"}
	startRun(m, hook)
	// Simulate a user's shell that has the run's variables and writes to its FIFO.
	unrelated := exec.Command("sh", "-c", "exec "+sleeperScript+" $DIR/unrelated > "+r.fifoPath)
	unrelated.Env = c.Env
	if err := unrelated.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = unrelated.Wait() }()

	// Simulate atd: a service that starts after the run and executes a command with the run's variables.
	service := fmt.Sprintf(`(setsid sh -c '%s=$DIR %s=7 "$@" $DIR/submitted & exec "$@" $DIR/service' - %s &)`, HomeVariable, RunVariable, sleeperScript)
	startRun(m, Command{Line: service, Env: []string{testPath, "DIR=" + m.dir}, Worker: "service"})

	pids := map[string]int{}
	const names = "earlier-run background-runner attached-runner later-run other-home hook hook-daemon unrelated service submitted"
	for name := range strings.FieldsSeq(names) {
		pids[name] = waitForPID(t, m.dir+"/"+name)
	}
	r.Terminate(0)
	r.waitForExit()
	for name, pid := range pids {
		if !isAlive(pid) {
			t.Errorf("%s was killed", name)
		}
	}
}

func init() {
	// unkillable drops root privileges after the start, so that it may not signal its run.
	helpers["unkillable"] = func(dir string) {
		m := must(NewManager(dir))
		r := startRun(m, Command{Line: "echo $$; exec sleep 300"})
		pid := r.firstPID()
		wait.Until(panicT{}, "the exec", func() bool { return readProcessName(pid) == "sleep" })
		if err := syscall.Setuid(65534); err != nil {
			panic(err)
		}
		r.Terminate(0)
		exit := r.waitForExit()
		fmt.Println(pid, exit.Unknown, exit.Survivors)
	}
}

func TestUnkillableProcessIsReported(t *testing.T) {
	if os.Geteuid() != 0 {
		skipUnlessCI(t, "starting a process that cannot be signalled needs root")
	}
	t.Parallel()
	output := string(must(newHelperCommand(t, "unkillable", t.TempDir()).Output()))
	pid := must(strconv.Atoi(strings.Fields(output)[0]))
	killAfterTest(t, pid)
	if expected := fmt.Sprintf("%d true [{%[1]d sleep true}]\n", pid); output != expected {
		t.Errorf("got %q, expected %q", output, expected)
	}
}

func TestOutputAfterTheExitIsKept(t *testing.T) {
	forEachPoller(t, func(t *testing.T, m *Manager) {
		for range 10 {
			c := Command{Shell: "bash", Line: "exec > >(tee /dev/null) 2>&1; echo first; echo last >&2; exit 3"}
			expectExit(t, startRun(m, c), 3, "first\nlast\n")
		}
		expectExit(t, startRun(m, Command{Line: "(sleep 0.1; echo late) & echo early"}), 0, "early\nlate\n")
	})
}

func TestTerminateAfterExitSkipsDaemon(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	r := startRun(m, newRunCommand(m.dir, 1, sleeperScript+" $DIR/daemon &"))
	pid := waitForPID(t, m.dir+"/daemon")
	wait.Until(t, "the exit", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return r.exited
	})
	if r.Terminate(0) {
		t.Error("Terminate reported a live run")
	}
	if expectExit(t, r, 0, ""); !isAlive(pid) {
		t.Error("the daemon was killed")
	}
}

func TestDiscardedOutputIsMarked(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	quiet := newRunCommand(m.dir, 1, "("+waitForFileCommand(m.dir+"/go")+"; echo late) & echo hi")
	quietRun := startRun(m, quiet)
	verbose := startRun(m, newRunCommand(m.dir, 2, "until [ -e $DIR/go ] || [ ! -d $DIR ]; do echo more; sleep 0.02; done &"))
	if exit := expectExit(t, quietRun, 0, "hi\n"); exit.OutputTruncated || fileExists(quiet.DiscardMarker) {
		t.Error("output is marked before any was discarded")
	}
	if !verbose.waitForExit().OutputTruncated {
		t.Error("the output of a daemon that keeps printing is not marked")
	}
	m.Close()
	createFile(m.dir + "/go")
	wait.Until(t, "the marker", func() bool { return fileExists(quiet.DiscardMarker) })
}

func TestRunsWithOneWorkerNameKeepTheirOutput(t *testing.T) {
	m := newTestManager(t, t.TempDir(), newPoller)
	var commands []Command
	var runs []*testRun
	for id := range uint64(2) {
		c := newRunCommand(m.dir, id+1, fmt.Sprintf("echo ready; %s; echo %d", waitForFileCommand(m.dir+"/go"), id))
		c.Worker = "shared-1"
		commands, runs = append(commands, c), append(runs, startRun(m, c))
		runs[id].waitForOutput("ready")
	}
	m.Freeze()
	createFile(m.dir + "/go")
	next := newTestManager(t, m.dir, newPoller)
	for i, c := range slices.Backward(commands) {
		adopted := newTestRun()
		next.Adopt(runs[i].Identity(), c.Run, adopted, adopted.done)
		expectExit(t, adopted, 0, fmt.Sprintln(i))
	}
	if fifos := must(filepath.Glob(m.dir + "/" + workerPrefix + "*")); len(fifos) != 1 {
		t.Errorf("FIFOs left: %v", fifos)
	}
}

func TestOrphanedDaemonsShareOneHelper(t *testing.T) {
	const daemonCount = 30
	m := newTestManager(t, t.TempDir(), newPoller)
	descriptorCount := len(listOpenDescriptors())
	var runs []*testRun
	for id := range uint64(daemonCount) {
		runs = append(runs, startRun(m, newRunCommand(m.dir, id+1, fmt.Sprint(sleeperScript, " $DIR/", id, " &"))))
	}
	for id, r := range runs {
		waitForPID(t, fmt.Sprint(m.dir, "/", id))
		r.waitForExit()
	}
	wait.Until(t, "the descriptors to close", func() bool { return len(listOpenDescriptors()) <= descriptorCount+1 })
	m.Close()
	readers := map[string]int{}
	wait.Until(t, "the helper to have every FIFO", func() bool {
		clear(readers)
		for _, link := range must(filepath.Glob("/proc/[0-9]*/fd/*")) {
			pid := must(strconv.Atoi(strings.Split(link, "/")[2]))
			if target, _ := os.Readlink(link); strings.HasPrefix(target, m.dir+"/"+orphanedPrefix) && readProcessName(pid) != "sleep" {
				readers[fmt.Sprint(readProcessName(pid), pid)]++
			}
		}
		for name, count := range readers {
			return len(readers) == 1 && count == daemonCount && strings.HasPrefix(name, drainHelperName)
		}
		return false
	})
}
