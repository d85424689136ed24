package notify

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
)

// startPingServer starts a ping server, and returns it with a function that lists the completed requests.
func startPingServer(t *testing.T, answer http.HandlerFunc) (server *httptest.Server, seen func() []string) {
	var mu sync.Mutex
	var requests []string
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer(w, r)
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.RequestURI)
	}))
	t.Cleanup(server.Close)
	return server, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func TestPingsFollowTheConventionInOrder(t *testing.T) {
	server, seen := startPingServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/start") {
			time.Sleep(20 * time.Millisecond) // An unordered result ping would arrive first.
		}
	})
	h := newHost(t)
	configure := func(s *job.Spec) { s.Ping = server.URL + "/key/?create=1" }
	attempt := func(number int, status job.Status, final bool) {
		event := newRunEvent(1, status, "", configure)
		event.Run.Attempt, event.Final = number, final
		if !final {
			event.Alert = ""
		}
		h.Started(event.Spec, *event.Run)
		h.HandleEvent(event)
	}
	attempt(1, job.Failed, false)
	attempt(2, job.OK, true)
	h.HandleEvent(newRunEvent(1, job.Skipped, "", configure))
	attempt(1, job.TimedOut, true)
	attempt(1, job.Killed, true)
	h.HandleEvent(newRunEvent(1, job.Rejected, "", configure))
	h.waitForAlerts()
	const start, ok, fail = "/key/start?create=1", "/key/?create=1", "/key/fail?create=1"
	if expected := []string{start, ok, start, fail, start, fail, fail}; !slices.Equal(seen(), expected) {
		t.Errorf("got %q, expected %q", seen(), expected)
	}
}

func TestFailedPingIsRecordedWithoutURL(t *testing.T) {
	refuse := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for _, c := range []struct {
		answer   http.HandlerFunc
		timeout  time.Duration
		expected string
		tries    int
	}{
		{refuse(http.StatusNotFound), wait.Timeout, "answered 404 Not Found", 1},
		{refuse(http.StatusBadGateway), wait.Timeout, "answered 502 Bad Gateway", maxPingAttempts},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, wait.Timeout, "EOF", 0},
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 50 * time.Millisecond, "timed out after 50ms", 0},
	} {
		server, seen := startPingServer(t, c.answer)
		h := newHost(t, func(l *Limits) { l.Ping = c.timeout })
		host := server.Listener.Addr().String()
		h.HandleEvent(newRunEvent(1, job.Failed, "", func(s *job.Spec) { s.Ping = "http://secret:secret@" + host + "/secret?secret" }))
		if got := h.expectEvent("ping /fail for run 7 failed: " + host + ": " + c.expected); strings.Contains(got, "secret") {
			t.Errorf("the URL shows: %s", got)
		}
		if c.tries > 0 && len(seen()) != c.tries {
			t.Errorf("%s: %d tries, expected %d", c.expected, len(seen()), c.tries)
		}
	}
}
