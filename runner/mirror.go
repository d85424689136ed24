package runner

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
)

const (
	// mirrorInterval is the interval between copies. A shorter run with inline output causes no extra write.
	mirrorInterval   = 100 * time.Millisecond
	mirrorRetryDelay = time.Second
	// mirrorBytesPerSecond limits the copy rate of an unfinished run. Faster output would mostly be truncated
	// later.
	mirrorBytesPerSecond = 1 << 20
)

// mirror asynchronously copies this node's output files to the shared store, and deletes each fully copied file.
type mirror struct {
	store store.Shared
	files *output.Dir
	log   *slog.Logger
	added chan struct{}

	mu   sync.Mutex
	runs map[job.RunID]*copyProgress
}

// copyProgress is the copy state of one run's output.
type copyProgress struct {
	offset   int64
	resumeAt time.Time
	// gapSize is the size of the truncated range between head and tail, as last written to the store.
	gapSize int64
}

func newMirror(shared store.Shared, files *output.Dir, log *slog.Logger) *mirror {
	return &mirror{store: shared, files: files, log: log, added: make(chan struct{}, 1), runs: map[job.RunID]*copyProgress{}}
}

func (m *mirror) add(run job.RunID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.runs[run] == nil {
		m.runs[run] = &copyProgress{resumeAt: time.Now().Add(mirrorInterval)}
	}
	trySignal(m.added)
}

// run copies until ctx is done. After adopted is closed, it also copies the files of the previous runner.
func (m *mirror) run(ctx context.Context, adopted <-chan struct{}) {
	select {
	case <-adopted:
	case <-ctx.Done():
		return
	}
	for run := range m.files.Runs() {
		m.add(job.RunID(run))
	}
	for wait := mirrorInterval; ; {
		m.mu.Lock()
		idle := len(m.runs) == 0
		m.mu.Unlock()
		if idle {
			select {
			case <-m.added:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		err := m.copyAll(ctx)
		if err != nil && wait == mirrorInterval && ctx.Err() == nil {
			m.log.Warn("cannot copy output to the store; retrying", "cause", err)
		}
		wait = mirrorInterval
		if err != nil {
			wait = mirrorRetryDelay
		}
	}
}

// copyAll copies the new output of every run. It continues after an error, except store.ErrUnreachable.
func (m *mirror) copyAll(ctx context.Context) (failure error) {
	m.mu.Lock()
	runs := maps.Clone(m.runs)
	m.mu.Unlock()
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		done, err := m.copyRun(ctx, run, runs[run])
		if errors.Is(err, store.ErrUnreachable) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			failure = err
		} else if done {
			m.mu.Lock()
			delete(m.runs, run)
			m.mu.Unlock()
		}
	}
	return failure
}

// copyRun copies the new output of run id, and reports whether the copy is complete.
func (m *mirror) copyRun(ctx context.Context, id job.RunID, c *copyProgress) (done bool, err error) {
	capturing := m.files.Changed(uint64(id), 0) != nil
	if capturing && time.Now().Before(c.resumeAt) {
		return false, nil
	}
	var copied int
	c.offset, err = m.files.Copy(uint64(id), c.offset, func(chunks []output.Chunk) error {
		copied += len(chunks[0].Data)
		err := m.store.WriteOutput(ctx, id, chunks)
		if err == nil && len(chunks) > 1 {
			c.gapSize = chunks[1].Gap
		}
		return err
	})
	if err == nil {
		err = m.copyGap(ctx, id, c)
	}
	c.resumeAt = time.Now().Add(time.Duration(copied) * time.Second / mirrorBytesPerSecond)
	switch {
	case errors.Is(err, output.ErrNone):
		return true, nil
	case err != nil || capturing:
		return false, err
	}
	run, err := m.store.Run(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) || run != nil && run.Status.Live() {
		return false, err
	}
	if run != nil && run.Reason.Code == job.ReasonNodeLost {
		return true, nil // this node will reinstate the run, and continue its file
	}
	return true, m.files.Remove([]uint64{uint64(id)})
}

// copyGap deletes from the store the range that output-budget has truncated since the last copy.
func (m *mirror) copyGap(ctx context.Context, id job.RunID, c *copyProgress) error {
	cut, err := m.files.TruncatedGap(uint64(id))
	if err != nil || cut.Gap <= c.gapSize {
		return err
	}
	if err = m.store.WriteOutput(ctx, id, []output.Chunk{cut}); err == nil {
		c.gapSize = cut.Gap
	}
	return err
}
