package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store/bolt"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	clitest.Scripts{Dir: "testdata"}.Run(t)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTarget returns a target whose socket path needs no symlink.
func newTarget(t *testing.T) home.Target {
	dir, err := os.MkdirTemp("/tmp", "sched-")
	requireNoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return home.Target{Home: home.Dir(dir)}
}

func getRunnerStatus(t *testing.T, target home.Target) (service.State, error) {
	conn := &service.Client{Path: target.Home.Socket()}
	defer conn.Close()
	return service.Status.Call(t.Context(), conn, service.None{})
}

// startForegroundRunner starts a runner that is killed when the test ends.
func startForegroundRunner(t *testing.T, target home.Target) *exec.Cmd {
	runner := exec.CommandContext(t.Context(), clitest.Binary(t), "daemon", "--store", home.LocalStore, "--home", string(target.Home))
	requireNoError(t, runner.Start())
	wait.Until(t, "the runner to respond", func() bool {
		_, err := getRunnerStatus(t, target)
		return err == nil
	})
	return runner
}

func TestSignalsDuringARestartAreNotLost(t *testing.T) {
	t.Parallel()
	target, ctx := newTarget(t), t.Context()
	runner := startForegroundRunner(t, target)
	conn := client.Connect(target)
	defer conn.Close()
	gate := target.Home.File("gate")
	requireNoError(t, os.WriteFile(gate, nil, 0o600))
	spec := job.NewSpec("held")
	spec.TZ, spec.Every, spec.Command.Line = "UTC", time.Hour, "echo up; while [ -e "+gate+" ]; do sleep 0.05; done; exit 7"
	_, err := service.Add.Call(ctx, conn, spec)
	requireNoError(t, err)
	picked, err := service.PickRun.Call(ctx, conn, service.PickRequest{Name: "held", Wait: true})
	requireNoError(t, err)
	_, err = service.ReadOutput.Call(ctx, conn, service.OutputRequest{Run: picked.Run.ID, Wait: true})
	requireNoError(t, err)
	before, err := getRunnerStatus(t, target)
	requireNoError(t, err)

	// A client that does not read its response delays the old runner's exec.
	stalled, err := net.Dial("unix", target.Home.Socket())
	requireNoError(t, err)
	defer stalled.Close()
	requireNoError(t, codec.NewEncoder(stalled).Encode(map[int]string{1: strings.Repeat("x", 4<<20)}))
	_, err = service.RestartRunner.Call(ctx, conn, runner.Path)
	requireNoError(t, err)
	requireNoError(t, errors.Join(runner.Process.Signal(syscall.SIGHUP), runner.Process.Signal(syscall.SIGTERM)))

	// The new scheduler may answer once before it reads the signal that the supervisor has forwarded.
	wait.Until(t, "the new runner to be stopping", func() bool {
		state, err := getRunnerStatus(t, target)
		requireNoError(t, err)
		return state.Started != before.Started && state.Stopping
	})
	requireNoError(t, os.Remove(gate))
	requireNoError(t, runner.Wait())
	if picked, err = service.PickRun.Call(ctx, conn, service.PickRequest{Name: "held"}); err != nil || picked.Run.ExitCode != 7 {
		t.Fatalf("got %+v, %v", picked.Run, err)
	}
}

func TestStopFileBlocksOnlyBackgroundRunner(t *testing.T) {
	dir := newTarget(t).Home
	requireNoError(t, dir.WriteStopFile(nil))
	if _, err := acquireInstanceLock(dir, true); !errors.Is(err, home.ErrStopped) || !dir.Stopped() {
		t.Fatalf("got %v", err)
	}
	instance, err := acquireInstanceLock(dir, false)
	requireNoError(t, err)
	defer instance.release()
	if dir.Stopped() {
		t.Fatal("the foreground runner did not remove the stop file")
	}
}

func TestDisabledAutostartStartsNoRunnerAfterCrash(t *testing.T) {
	t.Parallel()
	target := newTarget(t)
	runner := startForegroundRunner(t, target)
	// Replace the runner's socket, so that the runner can be killed during the status request.
	listener, err := rpc.Listen(target.Home.Socket())
	requireNoError(t, err)
	go func() {
		conn, err := listener.Accept()
		_ = runner.Process.Kill()
		_ = runner.Wait()
		listener.Close()
		if err == nil {
			conn.Close()
		}
	}()
	if outcome, err := client.Autostart(t.Context(), target, func(string) string { return "0" }); outcome != client.Disabled || err != nil {
		t.Fatalf("got %v, %v", outcome, err)
	}
}

// otherVersionRunner reports version 0.0.1.
type otherVersionRunner struct{ service.Runner }

func (otherVersionRunner) Status() service.RunnerStatus {
	return service.RunnerStatus{PID: 1, Node: &job.Node{Version: "0.0.1"}}
}

func (otherVersionRunner) Pools() ([]job.PoolLoad, map[string][]string) { return nil, nil }

func TestCommandWorksWithARunnerOfAnotherVersion(t *testing.T) {
	t.Parallel()
	target := newTarget(t)
	listener, err := rpc.Listen(target.Home.Socket())
	requireNoError(t, err)
	defer listener.Close()
	database, err := bolt.Open(target.Home.Database(), bolt.Options{})
	requireNoError(t, err)
	defer database.Close()
	config := machine.NewServiceConfig(target, database)
	config.Runner = otherVersionRunner{}
	defer rpc.Serve(listener, service.New(config), rpc.Hello{Version: "0.0.1"}).Close()

	message, err := exec.Command(clitest.Binary(t), "status", "--store", home.LocalStore, "--home", string(target.Home)).CombinedOutput()
	if err != nil || !bytes.Contains(message, []byte("version 0.0.1")) || !bytes.Contains(message, []byte("sched restart")) {
		t.Fatalf("got %v: %s", err, message)
	}
}

func TestLogRotatesAtSizeLimit(t *testing.T) {
	path := newTarget(t).Home.Log()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	requireNoError(t, err)
	defer file.Close()
	const lineSize, lines = 1000, 3 * maxLogSize / 1000
	var all bytes.Buffer
	for i := range lines {
		_, err := fmt.Fprintf(io.MultiWriter(&all, &rotatingLog{file, path}), "%*d\n", lineSize-1, i)
		requireNoError(t, err)
	}
	older, olderErr := os.ReadFile(path + ".1")
	newer, newerErr := os.ReadFile(path)
	requireNoError(t, errors.Join(olderErr, newerErr))
	if len(older) > maxLogSize || len(older) <= maxLogSize-lineSize || len(newer) > maxLogSize {
		t.Fatalf("the files have %d and %d bytes", len(older), len(newer))
	}
	if !bytes.HasSuffix(all.Bytes(), append(older, newer...)) {
		t.Fatal("the log files are not a suffix of the written data")
	}
}
