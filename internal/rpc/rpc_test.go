package rpc_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store/bolt"
)

// idleRunner is a non-nil Runner, which allows the service to wait for commits.
type idleRunner struct{ service.Runner }

type fakeMachine struct{ service.Machine }

func (fakeMachine) Boot() string { return "boot" }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer serves on a socket in dir until the test ends or stop is called.
func startServer(t *testing.T, dir string) (client *service.Client, stop func()) {
	requireNoError(t, os.MkdirAll(dir, 0o700))
	database, err := bolt.Open(filepath.Join(dir, "sched.db"), bolt.Options{})
	requireNoError(t, err)
	client = &service.Client{Path: filepath.Join(dir, "sched.sock")}
	listener, err := rpc.Listen(client.Path)
	requireNoError(t, err)
	svc := service.New(service.Config{Store: database, Output: output.NewDir(dir), Machine: fakeMachine{}, Runner: idleRunner{}})
	server := rpc.Serve(listener, svc, rpc.Hello{Version: "1"})
	stopped := false
	stop = func() {
		if !stopped {
			stopped = true
			svc.Close()
			server.Close()
			listener.Close()
			database.Close()
		}
	}
	t.Cleanup(client.Close)
	t.Cleanup(stop)
	return client, stop
}

func newHourlySpec(name, command string) job.Spec {
	spec := job.NewSpec(name)
	spec.Cron, spec.TZ, spec.Command.Line = "@hourly", "UTC", command
	return spec
}

func TestValuesAndErrorsRoundTrip(t *testing.T) {
	for name, subdirectory := range map[string]string{"shallow": "", "deep": strings.Repeat("very-deep/", 30)} {
		t.Run(name, func(t *testing.T) {
			client, _ := startServer(t, filepath.Join(t.TempDir(), subdirectory))
			const command = "echo caf\xe9"
			_, err := service.Add.Call(t.Context(), client, newHourlySpec("latin", command))
			requireNoError(t, err)
			got, err := service.Get.Call(t.Context(), client, "latin")
			requireNoError(t, err)
			if got.Spec.Command.Line != command || got.State.NextStartAt == 0 {
				t.Fatalf("got %+v", got)
			}
			_, err = service.Get.Call(t.Context(), client, "latim")
			if input, ok := errors.AsType[*job.InputError](err); !ok || !input.NotFound {
				t.Fatalf("got %#v", err)
			}
			if info, err := os.Stat(client.Path); err != nil || info.Mode().Perm() != 0o600 {
				t.Fatalf("the socket is %v, %v", info, err)
			}
		})
	}
}

func TestClientReconnectsAfterServerRestart(t *testing.T) {
	dir := t.TempDir()
	client, stop := startServer(t, dir)
	_, err := service.Add.Call(t.Context(), client, newHourlySpec("a", "true"))
	requireNoError(t, err)
	stop()
	// The socket file and the client's idle connection still exist.
	if _, err := service.Get.Call(t.Context(), client, "a"); !errors.Is(err, rpc.ErrNotListening) {
		t.Fatalf("got %v", err)
	}
	startServer(t, dir)
	_, err = service.Get.Call(t.Context(), client, "a")
	requireNoError(t, err)
}

func TestAwaitChangeReturnsOnCommitCancelOrClose(t *testing.T) {
	client, stop := startServer(t, t.TempDir())
	seen, err := service.AwaitChange(t.Context(), client, 0)
	requireNoError(t, err)
	startWatch := func(ctx context.Context) <-chan uint64 {
		serials := make(chan uint64, 1)
		go func() {
			serial, _ := service.AwaitChange(ctx, client, seen)
			serials <- serial
		}()
		return serials
	}

	cancelled, cancel := context.WithCancel(t.Context())
	serials := startWatch(cancelled)
	cancel()
	<-serials

	serials = startWatch(t.Context())
	_, err = service.Add.Call(t.Context(), client, newHourlySpec("a", "true"))
	requireNoError(t, err)
	if serial := <-serials; serial != seen+1 {
		t.Fatalf("got %d after %d", serial, seen)
	}
	seen++
	serials = startWatch(t.Context())
	stop()
	if serial := <-serials; serial != 0 {
		t.Fatalf("got %d from a server that has closed", serial)
	}
}

func TestUnknownFieldOrOperationIsRejected(t *testing.T) {
	client, _ := startServer(t, t.TempDir())
	newerRequest := struct {
		job.Spec
		NewOption string `cbor:"999,keyasint"`
	}{newHourlySpec("a", "true"), "matters"}
	for _, op := range []string{"add", "a-new-operation"} {
		err := client.Do(t.Context(), &service.Call{Name: op, Encode: func() ([]byte, error) { return codec.Marshal(&newerRequest) }})
		if err == nil || !strings.Contains(err.Error(), "sched restart") {
			t.Fatalf("%s returned %v, expected a version error", op, err)
		}
	}
}

func TestStalledOrMalformedClientsDoNotBlockOthers(t *testing.T) {
	client, stop := startServer(t, t.TempDir())
	for _, sent := range []string{"", "\xa2\x01", "GET / HTTP/1.0\r\n\r\n"} {
		requireNoError(t, rpc.WithAddress(client.Path, func(address *net.UnixAddr) error {
			conn, err := net.DialUnix("unix", nil, address)
			if err == nil {
				t.Cleanup(func() { conn.Close() })
				_, err = conn.Write([]byte(sent))
			}
			return err
		}))
	}
	_, err := service.Add.Call(t.Context(), client, newHourlySpec("a", "true"))
	requireNoError(t, err)
	stop()
}
