package cmd

import (
	"strconv"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

// newStatusCell returns the word for status, with its symbol and color on a terminal.
func (a *App) newStatusCell(status job.Status) console.Cell {
	label := present.RunStatus(status)
	if !a.Out.Terminal {
		return console.Text(label.Word)
	}
	return console.Cell{Text: label.String(), Style: label.Style}
}

// runTable writes rows of history.
type runTable struct {
	*console.Table
	app *App
	// oneJob and oneNode omit the JOB and NODE columns.
	oneJob, oneNode bool
}

func (a *App) newRunTable(oneJob bool) *runTable {
	return &runTable{app: a, oneJob: oneJob, oneNode: !a.usesSharedStore(), Table: console.NewTable(a.Out,
		console.Column{Title: "RUN", NoTruncate: true},
		console.Column{Title: "JOB", OmitEmpty: oneJob},
		console.Column{Title: "STATUS", NoTruncate: true},
		console.Column{Title: "DUE", NoTruncate: true},
		console.Column{Title: "TOOK", NoTruncate: true, AlignRight: true, Minor: true},
		console.Column{Title: "EXIT", NoTruncate: true, AlignRight: true, Optional: true},
		console.Column{Title: "NODE", OmitEmpty: true, Optional: true},
		console.Column{Title: "WORKER", Optional: true},
		console.Column{Title: "NOTE", OmitEmpty: true, Minor: true},
	)}
}

func (t *runTable) add(run *job.Run) {
	name, node, duration, exit, worker := run.Job, run.Node, "-", "-", "-"
	if t.oneJob {
		name = ""
	}
	if t.oneNode {
		node = ""
	}
	if run.Started != 0 {
		worker = run.Worker
	}
	if run.HasDuration() {
		duration = text.FormatDuration(run.Duration(t.app.currentInstant()))
	}
	if run.ExitCode != job.NoExit {
		exit = strconv.Itoa(int(run.ExitCode))
	}
	t.AddRow(
		console.Cell{Text: strconv.FormatUint(uint64(run.ID), 10), Style: console.Faint},
		console.Cell{Text: name, Style: console.Bold},
		t.app.newStatusCell(run.Status),
		console.Text(t.app.formatClockTime(run.Due)),
		console.Text(duration), console.Text(exit), console.Text(node), console.Text(worker),
		console.Cell{Text: formatRunNote(run), Style: console.Faint},
	)
}

func formatRunNote(run *job.Run) string { return strings.Join(present.RunNotes(run), ", ") }
