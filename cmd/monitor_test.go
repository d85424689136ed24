package cmd

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

func TestMonitoring(t *testing.T) {
	clitest.Scripts{Dir: "testdata/monitor", Commands: map[string]clitest.Command{
		"monitor": startMonitor, "address": setFreeAddress, "scrape": waitForMetrics,
	}}.Run(t)
}

// startMonitor starts an HTTP server that appends each request path to the file "pings", and sets MONITOR to its
// URL. Requests under /hang get no response.
func startMonitor(ts *testscript.TestScript, _ bool, _ []string) {
	pings, err := os.Create(ts.MkAbs("pings"))
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(pings, r.URL.Path)
		if strings.HasPrefix(r.URL.Path, "/hang") {
			<-r.Context().Done()
		}
	}))
	ts.Defer(func() {
		server.CloseClientConnections()
		server.Close()
		pings.Close()
	})
	ts.Setenv("MONITOR", server.URL)
}

// setFreeAddress sets ADDRESS to an unused loopback address.
func setFreeAddress(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	defer listener.Close()
	ts.Setenv("ADDRESS", listener.Addr().String())
}

// waitForMetrics waits until the metrics at ADDRESS contain args[0] or, if negated, do not.
func waitForMetrics(ts *testscript.TestScript, negated bool, args []string) {
	var body []byte
	succeeded := wait.Poll(func() bool {
		body = nil
		if response, err := http.Get("http://" + ts.Getenv("ADDRESS") + "/metrics"); err == nil {
			body, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		return strings.Contains(string(body), args[0]) != negated
	})
	if !succeeded {
		ts.Fatalf("timed out after %s; the metrics are:\n%s", wait.Timeout, body)
	}
}
