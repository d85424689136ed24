package runner

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
)

const (
	// budgetCheckDivisor triggers a budget check each time a run's output grows by budget/64.
	budgetCheckDivisor = 64
	// largeOutputDivisor marks output above budget/8 as large; see outputMeter.close.
	largeOutputDivisor = 8
	// finalTrimTimeout bounds the delay that trimming adds to the result of a run with large output.
	finalTrimTimeout = time.Second
)

// outputMeter writes a run's output and counts it toward the output budget.
type outputMeter struct {
	pruner *pruner
	writer *output.Writer
	job    job.ID
	// nextCheck is the size above which the pruner is notified. It is zero until the first notification.
	nextCheck atomic.Int64
}

func (m *outputMeter) Write(data []byte) (int, error) {
	defer m.update()
	return m.writer.Write(data)
}

func (m *outputMeter) update() {
	size := m.writer.Size()
	if size <= max(m.nextCheck.Load(), output.InlineMax) {
		return
	}
	p := m.pruner
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[m.writer] = m.job
	m.nextCheck.Store(size + int64(p.settings.OutputBudget)/budgetCheckDivisor)
	trySignal(p.wakeup)
}

// close removes the writer from pruner.running. Finished output can only be deleted entirely, so large output is
// first truncated to fit the budget.
func (m *outputMeter) close() {
	if m.nextCheck.Load() == 0 {
		return
	}
	p := m.pruner
	p.mu.Lock()
	budget := int64(p.settings.OutputBudget)
	p.mu.Unlock()
	if m.writer.Size() > budget/largeOutputDivisor && !p.r.isLockLost() {
		ctx, cancel := context.WithTimeout(context.Background(), finalTrimTimeout)
		defer cancel()
		_ = p.enforceBudget(ctx) // the pruner retries and logs after the result is committed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, m.writer)
}

// enforceBudget truncates the output of the largest jobs until finished and running output fit in the budget.
func (p *pruner) enforceBudget(ctx context.Context) error {
	return p.repeatUntilDone(func() (store.PruneResult, error) {
		p.trimMu.Lock()
		defer p.trimMu.Unlock()
		budget, running, largestWriters := p.measureRunningOutput()
		pruned, err := p.r.Store.TrimOutput(ctx, budget, running)
		if writer := largestWriters[pruned.LargestRunning]; writer != nil {
			shrinkErr := writer.Shrink(max(writer.Size()/2, output.InlineMax))
			if shrinkErr != nil {
				p.r.Log.Warn("cannot shrink running output to fit output-budget", "cause", shrinkErr)
			}
			pruned.More = shrinkErr == nil
		}
		return pruned, err
	})
}

// measureRunningOutput returns the budget, and each job's running output size and largest writer. It skips writers
// of at most output.InlineMax bytes, which cannot be truncated.
func (p *pruner) measureRunningOutput() (job.Size, map[job.ID]job.Size, map[job.ID]*output.Writer) {
	p.mu.Lock()
	budget, writers := p.settings.OutputBudget, maps.Clone(p.running)
	p.mu.Unlock()
	running, largest := map[job.ID]job.Size{}, map[job.ID]*output.Writer{}
	for writer, id := range writers {
		size := writer.Size()
		if size <= output.InlineMax {
			continue
		}
		running[id] += job.Size(size)
		if largest[id] == nil || size > largest[id].Size() {
			largest[id] = writer
		}
	}
	return budget, running, largest
}
