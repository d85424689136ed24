package metrics

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sched/sched/internal/job"
)

// listenRetryDelay is the delay before a failed listen is retried.
const listenRetryDelay = 2 * time.Second

// Server serves /metrics at the address in the metrics setting, and collects nothing while that is empty.
// Configure, Started and HandleEvent do not block.
type Server struct {
	collector   *collector
	reportError func(detail string)
	enabled     atomic.Bool
	// scraping serializes the store reads of concurrent scrapes.
	scraping sync.Mutex

	mu      sync.Mutex
	address string
	stop    context.CancelFunc
	stopped chan struct{}
}

// NewServer returns a server that is not listening yet. It calls reportError when it cannot listen on an address.
func NewServer(store Store, loads Loads, reportError func(detail string)) *Server {
	s := &Server{collector: newCollector(store, loads), reportError: reportError, stop: func() {}, stopped: make(chan struct{})}
	close(s.stopped)
	return s
}

// Configure applies the metrics setting of catalog.
func (s *Server) Configure(catalog *job.Catalog) { s.switchAddress(catalog.Settings.Metrics) }

// Started records the start of run.
func (s *Server) Started(_ *job.Spec, run job.Run) {
	if s.enabled.Load() {
		s.collector.recordStart(&run)
	}
}

// HandleEvent records a finished run or a due time that did not run.
func (s *Server) HandleEvent(event job.RunEvent) {
	if s.enabled.Load() && !event.AlertOnly {
		s.collector.recordEvent(event)
	}
}

// Close stops listening.
func (s *Server) Close() { <-s.switchAddress("") }

// switchAddress starts listening on address. It returns a channel that is closed when the server stops serving that
// address.
func (s *Server) switchAddress(address string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if address == s.address {
		return s.stopped
	}
	s.stop()
	ctx, stop := context.WithCancel(context.Background())
	previous, stopped := s.stopped, make(chan struct{})
	s.address, s.stop, s.stopped = address, stop, stopped
	s.enabled.Store(address != "")
	go func() {
		defer close(stopped)
		<-previous // The two addresses may share a port.
		if address != "" {
			s.serveWithRetry(ctx, address)
		}
	}()
	return stopped
}

func (s *Server) serveWithRetry(ctx context.Context, address string) {
	for complained := false; ; complained = true {
		err := s.serve(ctx, address)
		if ctx.Err() == nil && !complained {
			s.reportError(fmt.Sprintf("metrics are not served: %v", err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(listenRetryDelay):
		}
	}
}

func (s *Server) serve(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", s.handleScrape)
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	// The limit reserves file descriptors for jobs.
	return server.Serve(netutil.LimitListener(listener, 16))
}

func (s *Server) handleScrape(w http.ResponseWriter, r *http.Request) {
	s.scraping.Lock()
	page, err := s.collector.scrape(r.Context())
	s.scraping.Unlock()
	if err != nil {
		http.Error(w, "cannot read the metrics; see: sched status", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(page) // A write fails only if the client has disconnected.
}
