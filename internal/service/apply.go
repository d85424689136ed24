package service

import (
	"context"
	"errors"
	"maps"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
)

// Match selects how the jobs of a file are paired with stored jobs.
type Match uint8

// The matching modes.
const (
	// ByName is for a file that names its jobs.
	ByName Match = iota
	// ByLine is for a crontab. An edited line keeps its job: see crontab.Match.
	ByLine
	// BySchedule is for a source that may be another crontab each time, such as
	// standard input. See crontab.MatchStrictly.
	BySchedule
)

// DeclaredJob is a job as declared in a file.
type DeclaredJob struct {
	Line int      `cbor:"1,keyasint"`
	Spec job.Spec `cbor:"2,keyasint"`
	// Key is crontab.Entry.Key or, with ByName, keyPaused, keyActive or "".
	Key string `cbor:"3,keyasint,omitempty"`
	// Done creates a new job in the finished state.
	Done bool `cbor:"9,keyasint,omitempty"`
}

// The keys of a named job whose file sets paused. A file that omits paused keeps a manual pause, but ends a pause
// that the file set earlier.
const keyPaused, keyActive = "paused", "active"

// ApplyRequest describes the desired state of one source. Apply resolves and may rename Jobs in place.
type ApplyRequest struct {
	Source    job.Source
	Match     Match
	Pools     []jobfile.Pool
	Calendars []jobfile.Calendar
	Jobs      []*DeclaredJob
	// Commented are a crontab's commented-out lines and placeholders.
	Commented crontab.Index
	// Reserved maps the names of jobs that other files of the same load declare to those
	// files. Such a job is not pruned, and no line is given its name.
	Reserved map[string]job.Source
	// Prune removes the source's jobs that the file no longer has.
	Prune  bool
	DryRun bool
	// Reveal leaves secret values unmasked in ApplyResult.Changes.
	Reveal bool `cbor:",omitempty"`
	// FireReboot lets a new @reboot job fire in this boot.
	FireReboot bool
}

// Writes sets rpc.Call.Writes.
func (r ApplyRequest) Writes() bool { return !r.DryRun }

// FileRequest returns the request for a TOML file.
func FileRequest(source job.Source, file *jobfile.File) ApplyRequest {
	request := ApplyRequest{Source: source, Pools: file.Pools, Calendars: file.Calendars, Jobs: make([]*DeclaredJob, len(file.Jobs))}
	for i, j := range file.Jobs {
		request.Jobs[i] = &DeclaredJob{Line: j.Line, Spec: j.Spec, Done: j.Done}
		switch {
		case j.Spec.Paused:
			request.Jobs[i].Key = keyPaused
		case j.SetsPaused:
			request.Jobs[i].Key = keyActive
		}
	}
	return request
}

// TableRequest returns the request for a crontab. zone is for lines without CRON_TZ.
func TableRequest(source job.Source, table *crontab.Table, zone string) ApplyRequest {
	request := ApplyRequest{Source: source, Match: ByLine, Jobs: make([]*DeclaredJob, len(table.Entries))}
	for i, e := range table.Entries {
		request.Jobs[i] = &DeclaredJob{Line: e.Line, Spec: e.Spec(zone), Key: e.Key(zone).String()}
	}
	for _, e := range table.Commented {
		request.Commented = append(request.Commented, e.IndexEntry(zone))
	}
	return request
}

// Action is the kind of a Change.
type Action string

// The actions.
const (
	Added   Action = "add"
	Changed Action = "change"
	Removed Action = "remove"
)

// Change is one line of an apply's diff.
type Change struct {
	Action Action `cbor:"1,keyasint" json:"action"`
	// Kind is job, pool or calendar.
	Kind string `cbor:"2,keyasint" json:"kind"`
	Name string `cbor:"3,keyasint" json:"name"`
	// Options lists the changed options. An added or removed job has Schedule and Command instead.
	Options  []job.Difference `cbor:"4,keyasint,omitempty" json:"options,omitempty"`
	Schedule string           `cbor:"5,keyasint,omitempty" json:"schedule,omitempty"`
	Command  string           `cbor:"6,keyasint,omitempty" json:"command,omitempty"`
}

// ApplyResult describes the changes that an apply made or, in a dry run, would make.
type ApplyResult struct {
	// Problems lists validation errors. If there are any, nothing was changed.
	Problems inputfile.Problems
	Warnings inputfile.Problems
	Changes  []Change
	// Names has the job name of each line in ApplyRequest.Jobs, for a crontab.
	Names     []string
	Unchanged int
	// Leftover lists the source's jobs that the file no longer declares and that were not pruned.
	Leftover []string
	// Adopted are jobs from another source that now belong to the file.
	Adopted []string
	Orphans []Orphans
	// Stale is true if nothing was changed because another client has modified the crontab.
	Stale bool
}

// Apply executes the request atomically.
var Apply = Declare("apply", func(s *Service, ctx context.Context, request ApplyRequest) (ApplyResult, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	p, err := s.newPlan(ctx, &request)
	if err == nil && request.Match != ByName {
		err = p.readImportedLines()
	}
	if err != nil {
		return ApplyResult{}, err
	}
	return p.execute(nil)
})

// execute builds the steps and commits them, except in a dry run. extraChange, if not nil, is part of the first commit.
func (p *plan) execute(extraChange func(*txn) error) (ApplyResult, error) {
	steps, err := p.buildSteps()
	switch {
	case err != nil:
		return ApplyResult{}, err
	case len(p.Problems) > 0:
		p.Problems.Sort()
		return ApplyResult{Problems: p.Problems}, nil
	}
	blobs := map[string][]byte{}
	if err := errors.Join(p.findOrphans(blobs), p.encodeIndex(blobs)); err != nil || p.request.DryRun {
		return p.ApplyResult, err
	}
	first := func(t *txn) error {
		maps.Copy(t.blobs, blobs)
		if extraChange != nil {
			if err := extraChange(t); err != nil {
				return err
			}
		}
		if catalog, changes := p.request.mergeCatalog(t.catalog); len(changes) > 0 {
			return t.setCatalog(catalog)
		}
		return nil
	}
	return p.ApplyResult, p.s.commitSteps(p.ctx, first, steps)
}

// mergeCatalog returns a copy of old with the request's pools and calendars.
func (r *ApplyRequest) mergeCatalog(old *job.Catalog) (catalog *job.Catalog, changes []Change) {
	catalog = old.Clone()
	for _, p := range r.Pools {
		changes = putCatalogEntry(changes, "pool", job.PoolOptions, catalog.Pools, p.Pool.Name, job.NewPool(p.Pool.Name), p.Pool)
	}
	for _, c := range r.Calendars {
		changes = putCatalogEntry(changes, "calendar", job.CalendarOptions, catalog.Calendars, c.Calendar.Name, job.Calendar{}, c.Calendar)
	}
	return catalog, changes
}

func putCatalogEntry[T any](changes []Change, kind string, options *job.Options[T], all map[string]T, name string, blank, value T) []Change {
	old, exists := all[name]
	all[name] = value
	if !exists {
		return append(changes, Change{Action: Added, Kind: kind, Name: name, Options: options.Diff(&blank, &value)})
	}
	if diff := options.Diff(&old, &value); len(diff) > 0 {
		return append(changes, Change{Action: Changed, Kind: kind, Name: name, Options: diff})
	}
	return changes
}
