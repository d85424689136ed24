package runner

import (
	"io"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
)

// capture holds the writers that receive a task's output.
type capture struct {
	writer *output.Writer
	meter  outputMeter
	echo   io.WriteCloser
	// inFile is true if the finished output is stored outside the run's row.
	inFile bool
}

func (t *task) openOutput(create func(run uint64, limit int64) *output.Writer) {
	t.writer = create(uint64(t.run.ID), int64(min(t.spec.MaxOutput, t.r.catalog.Settings.OutputBudget)))
	t.meter = outputMeter{pruner: t.r.pruner, writer: t.writer, job: t.run.JobID}
	t.meter.update() // an adopted run may have output already
	if t.r.Echo != nil {
		t.echo = t.r.Echo(&t.run)
	}
}

func (c *capture) sink() io.Writer {
	if c.echo != nil {
		return io.MultiWriter(&c.meter, c.echo)
	}
	return &c.meter
}

func (c *capture) closeOutput() job.Output {
	if c.echo != nil {
		c.echo.Close()
	}
	c.meter.close()
	summary := c.writer.Close()
	c.inFile = summary.File
	return job.Output{Inline: summary.Inline, Size: summary.Size, Total: summary.Total, File: summary.File}
}

// release frees the task's slot and output writer after its result is committed.
func (t *task) release() {
	t.slot.Free()
	t.writer.Release()
	if t.inFile {
		t.r.pruner.checkFile(t.run.ID) // the job may have been purged meanwhile
	}
}
