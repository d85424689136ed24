package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// MaxMatchedJobs is the maximum number of jobs whose runs one RunWindow merges.
const MaxMatchedJobs = 50

// Cursor identifies a row of a list by its key.
type Cursor[K comparable] struct {
	// Key is zero for the first row. If no row has Key, the cursor is on the next row.
	Key K
	// Last selects the last row instead of Key.
	Last bool
}

// Window is the rows of a list around a Cursor.
type Window[T any] struct {
	Rows []T
	// CursorIndex is the index of the cursor's row in Rows.
	CursorIndex int
	// HasPrevious and HasNext are true if the list has more rows before or after Rows.
	HasPrevious, HasNext bool
	// Partial is true if the filter matched more than MaxMatchedJobs jobs.
	Partial bool
}

// JobWindow selects Radius jobs on each side of the cursor, sorted by name.
type JobWindow struct {
	Cursor[string]
	Radius int
	// Contains is text that the name or group must contain.
	Contains string
}

// RunWindow selects Radius history rows on each side of the cursor, newest first.
type RunWindow struct {
	Cursor[job.RunID]
	Radius int
	// Query filters the rows. The window sets its ID bounds and Limit.
	Query store.RunQuery
	// Contains is text that the name or group of the job must contain.
	Contains string
}

// newWindow joins above, the rows before the cursor in reverse order, and below, the rows from the cursor on. A
// slice longer than radius indicates more rows.
func newWindow[T any](above, below []T, radius int) Window[T] {
	window := Window[T]{HasPrevious: len(above) > radius, HasNext: len(below) > radius}
	above, below = above[:min(len(above), radius)], below[:min(len(below), radius)]
	slices.Reverse(above)
	window.Rows = append(above, below...)
	window.CursorIndex = max(0, min(len(above), len(window.Rows)-1))
	return window
}

func (s *Service) readJobWindow(ctx context.Context, w JobWindow) (Window[*job.Job], error) {
	var above, below []*job.Job
	var err error
	if w.Last {
		w.Key = ""
	} else {
		below, err = s.Store.Jobs(ctx, store.JobQuery{From: w.Key, Contains: w.Contains, Limit: w.Radius + 1})
	}
	if err == nil && (w.Last || w.Key != "") {
		above, err = s.Store.Jobs(ctx, store.JobQuery{After: w.Key, Backward: true, Contains: w.Contains, Limit: w.Radius + 1})
	}
	window := newWindow(above, below, w.Radius)
	for _, j := range window.Rows {
		j.Spec = j.Spec.Masked()
	}
	return window, err
}

func (s *Service) readRunWindow(ctx context.Context, w RunWindow) (window Window[*job.Run], err error) {
	ids := []job.ID{w.Query.Job}
	if w.Contains != "" {
		if ids, err = s.findMatchingJobs(ctx, w.Contains); err != nil {
			return window, err
		}
	}
	if w.Last {
		w.Key = 0
	}
	var above, below []*job.Run
	for _, id := range ids[:min(len(ids), MaxMatchedJobs)] {
		query := w.Query
		query.Job, query.Limit = id, w.Radius+1
		if w.Last || w.Key != 0 {
			newer := query
			newer.After, newer.Ascending = w.Key, true
			rows, err := s.listRuns(ctx, newer)
			if err != nil {
				return window, err
			}
			above = append(above, rows...)
		}
		if w.Key != 0 {
			query.Before = w.Key + 1
		}
		if !w.Last {
			rows, err := s.listRuns(ctx, query)
			if err != nil {
				return window, err
			}
			below = append(below, rows...)
		}
	}
	slices.SortFunc(above, func(a, b *job.Run) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(below, func(a, b *job.Run) int { return cmp.Compare(b.ID, a.ID) })
	window = newWindow(above, below, w.Radius)
	window.Partial = len(ids) > MaxMatchedJobs
	return window, nil
}

// findMatchingJobs returns up to MaxMatchedJobs+1 jobs whose name or group contains text, name prefix matches
// first. If there are none, it falls back to a removed job named text.
func (s *Service) findMatchingJobs(ctx context.Context, text string) (ids []job.ID, err error) {
	for _, query := range []store.JobQuery{{From: text}, {After: text, Backward: true}} {
		if query.Contains, query.Limit = text, MaxMatchedJobs+1-len(ids); query.Limit == 0 {
			break
		}
		jobs, err := s.Store.Jobs(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, j := range jobs {
			ids = append(ids, j.ID)
		}
	}
	if len(ids) == 0 {
		if removed := s.findLastRemoved(ctx, text); removed != nil {
			ids = append(ids, removed.ID)
		}
	}
	return ids, nil
}
