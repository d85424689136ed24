package service

import (
	"context"
	"errors"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/rpc"
)

const (
	chunkSize = 256 << 10
	// outputPollInterval applies to output that has no change notification.
	outputPollInterval = 100 * time.Millisecond
)

// OutputRequest selects a chunk of a run's output.
type OutputRequest struct {
	Run job.RunID
	// Offset is Next of the previous chunk, or zero.
	Offset int64
	// Wait blocks until there is more output or the run has ended. It needs a runner or a shared store.
	Wait bool
}

// OutputChunk is a chunk of a run's output, with the run's state at the time of the read.
type OutputChunk struct {
	output.Chunk
	Run *job.Run
}

// Empty reports whether the read was at the current end of the output.
func (p *OutputChunk) Empty() bool { return len(p.Data) == 0 && p.Gap == 0 }

// ReadOutput returns one chunk of a run's output. See also Stream.
var ReadOutput = Declare("read-output", func(s *Service, ctx context.Context, request OutputRequest) (OutputChunk, error) {
	shouldWait := request.Wait && s.canWait()
	for {
		var committed <-chan struct{}
		if shouldWait {
			_, committed = s.commits.latest(s.Store)
		}
		result, err := s.readChunk(ctx, request.Run, request.Offset)
		if err == nil {
			s.addDiscardMark(&result)
		}
		if err != nil || !shouldWait || !result.Empty() || !result.Run.Status.Live() {
			return result, err
		}
		var recheck <-chan time.Time
		outputChanged := s.Output.Changed(uint64(request.Run), request.Offset)
		if outputChanged == nil && result.Run.Status == job.Running {
			recheck = time.After(outputPollInterval)
		}
		select {
		case <-committed:
		case <-outputChanged:
		case <-recheck:
		case <-s.closed:
			return result, rpc.ErrInterrupted
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}).Idempotent()

func (s *Service) readChunk(ctx context.Context, id job.RunID, offset int64) (OutputChunk, error) {
	run, err := s.getRun(ctx, id)
	if err != nil {
		return OutputChunk{}, err
	}
	result := OutputChunk{Next: offset, Run: run}
	stored := run.Output
	run.Output.Inline = nil
	// The row of a run on a dead node does not record the output that was uploaded.
	if run.Status.Live() || stored.File || s.isShared() && run.Started != 0 && stored.Total == 0 {
		chunk, err := s.readOutput(ctx, run, offset)
		if !errors.Is(err, output.ErrNone) {
			result.Chunk = chunk
			return result, err
		}
	}
	switch {
	case offset < int64(len(stored.Inline)):
		result.Data, result.Next = stored.Inline[offset:], int64(len(stored.Inline))
	case offset < stored.Total:
		result.Gap, result.Next, result.Lost = stored.Total-offset, stored.Total, stored.File
	}
	return result, nil
}

// addDiscardMark appends output.Discarded if a leftover process of the run wrote output after the run ended.
func (s *Service) addDiscardMark(result *OutputChunk) {
	run := result.Run
	if result.Empty() && !run.Status.Live() && result.Next == run.Output.Total && s.Output.HasDiscardMarker(uint64(run.ID), run.Started.Time()) {
		result.Data = []byte(output.DiscardedMessage)
		result.Next += int64(len(result.Data))
	}
}

// Stream calls use for each chunk of a run's output and returns the run's last state. With follow, it continues
// until the run has ended, also across runner restarts.
func Stream(ctx context.Context, conn Conn, id job.RunID, follow bool, use func(OutputChunk) error) (*job.Run, error) {
	request := OutputRequest{Run: id, Wait: follow}
	for {
		result, err := ReadOutput.Call(ctx, conn, request)
		switch {
		case err != nil:
			return nil, err
		case !result.Empty():
			request.Offset, err = result.Next, use(result)
		case follow && result.Run.Status.Live():
			err = sleep(ctx, pollInterval)
		default:
			return result.Run, nil
		}
		if err != nil {
			return nil, err
		}
	}
}
