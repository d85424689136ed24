package crontab

import (
	"cmp"
	"slices"

	"github.com/sched/sched/internal/job"
)

// Index lists the lines of the last version of a crontab, in order, with their jobs.
// It is stored as a blob for each source.
type Index []IndexEntry

// IndexEntry is a line that is active, commented out or a placeholder.
type IndexEntry struct {
	Line int `cbor:"1,keyasint"`
	// Job is empty for a commented-out line that never had a job.
	Job string `cbor:"2,keyasint,omitempty"`
	// ID is set for a commented-out line, whose job is removed and so cannot be found by name.
	ID job.ID `cbor:"3,keyasint,omitempty"`
	// Key and Command are stored only for a commented-out line. An active line's job has its own.
	Key         string `cbor:"4,keyasint,omitempty"`
	Command     string `cbor:"5,keyasint,omitempty"`
	Commented   bool   `cbor:"6,keyasint,omitempty"`
	Placeholder bool   `cbor:"7,keyasint,omitempty"`
	// WasPaused is set if the job was already paused when its line got a schedule that never fires, which also
	// pauses it.
	WasPaused bool `cbor:"8,keyasint,omitempty"`
}

// IndexBlobKey returns the key of the blob that holds the Index of source.
func IndexBlobKey(source job.Source) string { return "lines:" + string(source) }

// Sort orders the entries by line number.
func (index Index) Sort() {
	slices.SortFunc(index, func(a, b IndexEntry) int { return cmp.Compare(a.Line, b.Line) })
}

// ListCommentedJobs returns the IDs of the jobs whose lines are commented out.
func (index Index) ListCommentedJobs() []job.ID {
	var ids []job.ID
	for _, entry := range index {
		if entry.Commented && entry.ID != 0 {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}

// IndexEntry returns the entry for a line. Only a placeholder names its job. zone is as for Spec.
func (e *Entry) IndexEntry(zone string) IndexEntry {
	entry := IndexEntry{Line: e.Line, Key: e.Key(zone).String(), Command: e.Command, Commented: e.commented}
	if e.placeholder {
		entry.Job, entry.Commented, entry.Placeholder = e.Name, false, true
	}
	return entry
}

// RebuildIndex returns the index of a table that storage format 1 stored without one.
// jobs are those of the table, oldest first, and removed its removed jobs, newest first.
func RebuildIndex(table *Table, jobs, removed []*job.Job) Index {
	var index Index
	var lines []Line
	for _, e := range table.allEntries() {
		index = append(index, IndexEntry{Line: e.Line, Commented: e.commented})
		lines = append(lines, Line{Key: e.Key(""), Commented: e.commented})
	}
	candidates := slices.Concat(jobs, removed)
	previous := make([]Previous, len(candidates))
	for i, j := range candidates {
		previous[i] = Previous{Key: JobKey(j), Commented: j.Removed != 0, Job: j.Spec.Name}
	}
	m := newMatcher(previous, lines)
	for _, key := range []keyFunc{exactKey, textScheduleKey} {
		m.matchEqual(isActive, isActiveJob, key)
	}
	m.matchEqual(isCommented, hasJob, textScheduleKey)
	for i, match := range m.matches {
		if match != NoMatch {
			index[i].Job, index[i].ID = candidates[match].Spec.Name, candidates[match].ID
		}
	}
	return index
}

// allEntries returns Entries and Commented in the order of their lines.
func (t *Table) allEntries() []*Entry {
	entries := slices.Concat(t.Entries, t.Commented)
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Line, b.Line) })
	return entries
}
