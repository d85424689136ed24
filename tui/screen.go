package tui

import (
	"context"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// screen is the view between the header and the footer. It reaches the model only through host, so it cannot
// change the state of another screen.
type screen interface {
	// snapshotRequest returns the data to fetch; applySnapshot receives the result.
	snapshotRequest() service.SnapshotRequest
	applySnapshot(request service.SnapshotRequest, snap *service.Snapshot) tea.Cmd
	// handleKey reports whether the screen consumed the key.
	handleKey(tea.KeyPressMsg) (bool, tea.Cmd)
	draw(area)
	// keyHints returns the key bindings for the footer, most important first.
	keyHints() []key.Binding
	// selection returns the name of the selected job or "", and the selected run or nil.
	selection() (string, *job.Run)
}

// filterable is a screen that accepts a filter or search text after "/".
type filterable interface {
	filterText() string
	setFilter(string)
}

// previewer is a screen that shows the output of a run beside its list.
type previewer interface {
	// updatePreview loads the output of the selected run, or stops loading if visible is false.
	updatePreview(visible bool) tea.Cmd
}

// host is the part of the model that screens can use.
type host interface {
	// state returns a copy of the shared state. Call it only from Update or View, not from a tea.Cmd.
	state() sharedState
	invalidate()
	isCurrent() bool
}

// sharedState is the state that the model writes and all screens read.
type sharedState struct {
	Config
	clock
	ctx  context.Context
	keys *keyMap
	// after returns a command that delivers a message after a delay.
	after         func(time.Duration, tea.Msg) tea.Cmd
	columns, rows int
	// zoom is the time range of timelines, or zero before initZoom.
	zoom time.Duration
	// snapshot is the latest snapshot of any screen, or nil before the first.
	snapshot *service.Snapshot
}

func (s sharedState) state() sharedState { return s }

// windowRadius returns the number of rows to fetch on each side of the selection, enough for PgUp and PgDn.
func (s sharedState) windowRadius() int { return 2 * max(s.rows, 1) }

func (s sharedState) liveNodeCount() (count int) {
	for _, node := range s.snapshot.Nodes {
		count += boolToInt(node.Alive)
	}
	return count
}

func (s sharedState) isRunnerDown() bool {
	return s.snapshot != nil && s.snapshot.Runner == nil && s.liveNodeCount() == 0
}

// workerName returns the name of the worker of run, prefixed with its node in a cluster.
func (s sharedState) workerName(run *job.Run) string {
	if s.snapshot.Shared && run.Node != "" && run.Worker != "" {
		return run.Node + "/" + run.Worker
	}
	return run.Worker
}
