package cmd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

func addRawFlag(cmd *cobra.Command, enabled *bool) {
	cmd.Flags().BoolVar(enabled, "raw", false, "do not escape control sequences in the output")
}

// runnerPollInterval is how often followOutput checks that a runner is alive.
const runnerPollInterval = time.Second

// followOutput prints the output of run id until it ends, and returns the run. It fails if no runner is alive.
func (a *App) followOutput(ctx context.Context, conn service.Conn, id job.RunID, printer *outputPrinter) (*job.Run, error) {
	target, err := a.resolveTarget()
	if err != nil {
		return nil, err
	}
	followCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for {
			select {
			case <-followCtx.Done():
				return
			case <-time.After(runnerPollInterval):
			}
			if _, running := target.Home.Runner(); running {
				continue
			}
			if !target.Shared() {
				cancel()
			} else if state, err := service.Status.Call(followCtx, conn, service.None{}); err == nil && state.LiveNodes == 0 {
				cancel()
			}
		}
	}()
	run, err := service.Stream(followCtx, conn, id, true, printer.writeChunk)
	if err == nil || followCtx.Err() == nil {
		return run, err
	}
	// The run may have finished just before the runner exited.
	if run, err = service.Stream(ctx, conn, id, false, printer.writeChunk); err == nil && run.Status.Live() {
		return nil, fmt.Errorf("run %d is still %s, but the runner is not running; start it with: sched start", id, run.Status)
	}
	return run, err
}

// outputPrinter writes a run's output, sanitized on a terminal and unchanged elsewhere.
type outputPrinter struct {
	writer    io.Writer
	sanitizer *text.Writer // nil if the output is not sanitized
	// nextOffset is the offset of the first byte that has not been consumed.
	nextOffset int64
	// midLine is true if the consumed output does not end in a newline.
	midLine bool
	// tail, if not nil, buffers the output until flushTail.
	tail *tailBuffer
}

func newOutputPrinter(out *console.Stream, raw bool) *outputPrinter {
	if raw || !out.Terminal {
		return &outputPrinter{writer: out}
	}
	sanitizer := text.NewWriter(out)
	return &outputPrinter{writer: sanitizer, sanitizer: sanitizer}
}

// writeChunk writes the part of chunk at or after p.nextOffset.
func (p *outputPrinter) writeChunk(chunk service.OutputChunk) error {
	newBytes := chunk.Next - p.nextOffset
	if newBytes <= 0 {
		return nil
	}
	data := chunk.Data[max(int64(len(chunk.Data))-newBytes, 0):]
	chunk.Gap = min(chunk.Gap, newBytes-int64(len(data)))
	if chunk.Gap > 0 {
		data = append([]byte(chunk.GapMarker()), data...)
	}
	p.nextOffset = chunk.Next
	if len(data) > 0 {
		p.midLine = data[len(data)-1] != '\n'
	}
	if p.tail != nil {
		p.tail.add(data)
		return nil
	}
	_, err := p.writer.Write(data)
	return err
}

// flushTail writes the buffered lines and disables buffering.
func (p *outputPrinter) flushTail() (err error) {
	if p.tail != nil {
		data := p.tail.bytes()
		p.tail, p.midLine = nil, p.midLine && len(data) > 0
		_, err = p.writer.Write(data)
	}
	return err
}

// finish terminates an incomplete line on a terminal, so that the shell prompt starts on a new line.
func (p *outputPrinter) finish() error {
	if p.sanitizer == nil {
		return nil
	}
	if p.midLine {
		if _, err := p.sanitizer.Write([]byte("\n")); err != nil {
			return err
		}
	}
	return p.sanitizer.Flush()
}

// tailBuffer keeps the last lineCount lines of its input.
type tailBuffer struct {
	lineCount int
	data      []byte
	// trimmedSize is len(data) after the last trim.
	trimmedSize int
}

func (l *tailBuffer) add(data []byte) {
	l.data = append(l.data, data...)
	if len(l.data) > 2*l.trimmedSize {
		l.data = append(l.data[:0], l.bytes()...)
		l.trimmedSize = len(l.data)
	}
}

func (l *tailBuffer) bytes() []byte {
	if l.lineCount == 0 {
		return nil
	}
	start := len(bytes.TrimSuffix(l.data, []byte("\n")))
	for i := 0; i < l.lineCount && start >= 0; i++ {
		start = bytes.LastIndexByte(l.data[:start], '\n')
	}
	return l.data[start+1:]
}
