package daemon

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

const (
	// maxEchoBacklog is the number of bytes buffered for a slow reader before lines are dropped.
	maxEchoBacklog = 8 << 20
	// maxEchoLineLength is the length at which a line is split.
	maxEchoLineLength = 64 << 10
	// echoFlushTimeout limits the final flush.
	echoFlushTimeout = 2 * time.Second
)

// echo copies the output of runs to a writer, line by line. If the writer stalls, echo drops lines and never
// blocks a job.
type echo struct {
	wake chan struct{}
	done chan struct{}

	mu           sync.Mutex
	pending      []byte
	droppedLines int
	closed       bool
}

func newEcho(writer io.Writer) *echo {
	e := &echo{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(e.done)
		for range e.wake {
			e.mu.Lock()
			lines := e.pending
			if e.droppedLines > 0 {
				lines = fmt.Appendf(lines, "sched: %s not echoed; see: sched logs\n", text.Plural(e.droppedLines, "line"))
			}
			e.pending, e.droppedLines = nil, 0
			e.mu.Unlock()
			_, _ = writer.Write(lines) // The output is also stored with the run.
		}
	}()
	return e
}

func (e *echo) printLine(name string, line []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.closed:
		return
	case len(e.pending) > maxEchoBacklog:
		e.droppedLines++
	default:
		e.pending = fmt.Appendf(e.pending, "%s | %s\n", name, text.SanitizeText(string(bytes.TrimSuffix(line, []byte("\r")))))
	}
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (e *echo) close() {
	e.mu.Lock()
	e.closed = true
	close(e.wake)
	e.mu.Unlock()
	select {
	case <-e.done:
	case <-time.After(echoFlushTimeout):
	}
}

func (e *echo) newWriter(run *job.Run) io.WriteCloser { return &echoWriter{echo: e, name: run.Job} }

// echoWriter splits one run's output into lines.
type echoWriter struct {
	echo    *echo
	name    string
	partial []byte
}

func (w *echoWriter) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		line, complete := bytes.CutSuffix(chunk, []byte("\n"))
		w.partial = append(w.partial, line...)
		if complete || len(w.partial) >= maxEchoLineLength {
			w.echo.printLine(w.name, w.partial)
			w.partial = w.partial[:0]
		}
	}
	return len(p), nil
}

func (w *echoWriter) Close() error {
	if len(w.partial) > 0 {
		w.echo.printLine(w.name, w.partial)
	}
	return nil
}
