package rpc_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/wait"
)

// goldenHandler responds to status with state, and to other operations with None.
type goldenHandler struct{ state service.State }

func (h *goldenHandler) Handle(_ context.Context, op string, _ []byte) ([]byte, error) {
	if op == "status" {
		return codec.Marshal(&h.state)
	}
	return codec.Marshal(&service.None{})
}

func TestRestartProtocolMatchesGoldenFile(t *testing.T) {
	text, err := os.ReadFile("testdata/restart_protocol.golden")
	requireNoError(t, err)
	golden := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); fields[0] != "#" {
			golden[fields[0]], err = hex.DecodeString(fields[1])
			requireNoError(t, err)
		}
	}
	requests := []string{"status", "stop", "stop-now", "restart"}
	responses := []string{"status-response", "empty-response", "empty-response", "empty-response"}
	assertNext := func(decoder *cbor.Decoder, name string) {
		var actual cbor.RawMessage
		if err := decoder.Decode(&actual); err != nil || !bytes.Equal(actual, golden[name]) {
			t.Errorf("%s is %x (%v), expected %x", name, []byte(actual), err, golden[name])
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), wait.Timeout)
	defer cancel()
	current := &service.Client{Path: filepath.Join(t.TempDir(), "sched.sock")}
	defer current.Close()
	listener, err := rpc.Listen(current.Path)
	requireNoError(t, err)
	defer listener.Close()

	// The current client calls the recorded server.
	var replay sync.WaitGroup
	replay.Go(func() {
		conn, err := listener.Accept()
		if err != nil {
			return // The calls below fail.
		}
		defer conn.Close()
		_, _ = conn.Write(golden["hello"])
		decoder := codec.NewDecoder(conn)
		for i, name := range requests {
			assertNext(decoder, name)
			_, _ = conn.Write(golden[responses[i]])
		}
	})
	state, statusErr := service.Status.Call(ctx, current, service.None{})
	_, stopErr := service.StopRunner.Call(ctx, current, service.StopRequest{})
	_, stopNowErr := service.StopRunner.Call(ctx, current, service.StopRequest{Await: new(time.Duration)})
	_, restartErr := service.RestartRunner.Call(ctx, current, "/tmp/release/sched")
	requireNoError(t, errors.Join(statusErr, stopErr, stopNowErr, restartErr))
	replay.Wait()

	// The recorded client calls the current server.
	defer rpc.Serve(listener, &goldenHandler{state}, rpc.Hello{Version: "devel", Store: "/tmp/release/home/sched.db"}).Close()
	var conn net.Conn
	requireNoError(t, rpc.WithAddress(current.Path, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	}))
	defer conn.Close()
	requireNoError(t, conn.SetDeadline(time.Now().Add(wait.Timeout)))
	_, err = conn.Write(slices.Concat(golden["stop"], golden["restart"], golden["status"]))
	requireNoError(t, err)
	decoder := codec.NewDecoder(conn)
	for _, name := range []string{"hello", "empty-response", "empty-response"} {
		assertNext(decoder, name)
	}
	// A status response may gain keys, but keeps every recorded key and value.
	decodeBody := func(decoder *cbor.Decoder) (body map[string]any) {
		var response map[int][]byte
		requireNoError(t, decoder.Decode(&response))
		requireNoError(t, codec.Unmarshal(response[1], &body))
		return body
	}
	actual := decodeBody(decoder)
	for key, expected := range decodeBody(codec.NewDecoder(bytes.NewReader(golden["status-response"]))) {
		if actual[key] != expected {
			t.Errorf("status key %q is %v, expected %v", key, actual[key], expected)
		}
	}
}
