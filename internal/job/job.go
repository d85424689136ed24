package job

import (
	"slices"
	"strings"
)

// ID identifies a job permanently. Names can be reused; IDs are not.
type ID uint64

// Source is the origin of a job. Pruning and reloading remove only the jobs of the same source.
type Source string

// The sources that are not a file.
const (
	SourceAdd     Source = "add"
	SourceCrontab Source = "crontab"
)

// IsTable reports whether s is a table of the crontab command, the owner's or another user's.
func (s Source) IsTable() bool {
	return s == SourceCrontab || strings.HasPrefix(string(s), string(SourceCrontab)+":")
}

// Definition is the part of a job that only commands change.
type Definition struct {
	Spec   Spec   `cbor:"1,keyasint"`
	Source Source `cbor:"2,keyasint,omitempty"`
	// Key identifies the job within a source that has no job names, such as a crontab.
	Key     string  `cbor:"3,keyasint,omitempty"`
	Created Instant `cbor:"4,keyasint,omitempty"`
	// Removed is the time of the job's soft deletion, or zero.
	Removed Instant `cbor:"5,keyasint,omitempty"`
}

// Job is a stored job with its unfinished runs.
type Job struct {
	ID ID
	// Version counts commits. It is zero for a job that is not stored yet.
	Version uint64
	Definition
	State State
	// Live holds the queued and running runs, oldest first.
	Live []*Run
}

// Clone returns a copy whose state and runs can be modified without affecting j.
func (j *Job) Clone() *Job {
	cloneRun := func(run *Run) *Run {
		if run == nil {
			return nil
		}
		return new(*run)
	}
	clone := *j
	state := &clone.State
	state.Boots, state.Dependents, state.Recent = slices.Clone(state.Boots), slices.Clone(state.Dependents), slices.Clone(state.Recent)
	state.Last, state.Skips, clone.Live = cloneRun(state.Last), cloneRun(state.Skips), nil
	state.Alerts, state.Lost = slices.Clone(state.Alerts), slices.Clone(state.Lost)
	for i, alert := range state.Alerts {
		state.Alerts[i].Run = cloneRun(alert.Run)
	}
	for i, run := range state.Lost {
		state.Lost[i] = cloneRun(run)
	}
	for _, run := range j.Live {
		clone.Live = append(clone.Live, cloneRun(run))
	}
	return &clone
}

// State is the persistent scheduling state of a job.
type State struct {
	// Next is the next due time, and NextStartAt is Next plus jitter.
	Next        Instant `cbor:"1,keyasint,omitempty"`
	NextStartAt Instant `cbor:"2,keyasint,omitempty"`
	// Anchor is the origin of an interval's grid, which a fixed delay moves after
	// each run, or a one-off job's due time.
	Anchor Instant `cbor:"3,keyasint,omitempty"`
	// LastDue is the latest due time that has been processed.
	LastDue Instant `cbor:"4,keyasint,omitempty"`
	// UpdatedAt is the time of the last write. A value in the future indicates a backward clock step.
	UpdatedAt Instant `cbor:"5,keyasint,omitempty"`
	// Revision counts edits, pauses and removals. A change invalidates a prerecorded run.
	Revision uint64 `cbor:"6,keyasint,omitempty"`
	// FireCount counts the fires that created runs, and StartedCount the scheduled fires that started.
	FireCount    uint64 `cbor:"7,keyasint,omitempty"`
	StartedCount int    `cbor:"8,keyasint,omitempty"`
	// Succeeded is set after the first success of an --until-success job.
	Succeeded bool   `cbor:"9,keyasint,omitempty"`
	Pauses    Pauses `cbor:"10,keyasint,omitzero"`
	// Boots holds the recent boots in which an @reboot job fired or was added.
	Boots []string `cbor:"11,keyasint,omitempty"`
	// Dependents are the jobs whose --after option names this job.
	Dependents []ID `cbor:"12,keyasint,omitempty"`
	// Last is the latest run that finished, without its output.
	Last *Run `cbor:"13,keyasint,omitempty"`
	// Skips is the history row into which the next skip is merged if its reason is equal.
	Skips *Run `cbor:"14,keyasint,omitempty"`
	// Recent holds the latest outcomes, oldest first.
	Recent Outcomes `cbor:"15,keyasint,omitempty"`
	// BlockedCount is the number of consecutive skips caused by one unfinished run.
	BlockedCount int `cbor:"16,keyasint,omitempty"`
	// Failing is set from a failure alert until the next success.
	Failing bool `cbor:"17,keyasint,omitempty"`
	// Deferral is set while a pause or a removal keeps a one-off job from firing.
	Deferral Deferral `cbor:"18,keyasint,omitzero"`
	// Alerts are those that no runner has delivered yet, oldest first.
	Alerts []Alert `cbor:"19,keyasint,omitempty"`
	// StuckRun is the ID of a hung run of a job that allows overlapping runs.
	StuckRun RunID `cbor:"20,keyasint,omitempty"`
	// Lost are the runs that were interrupted by the loss of their node, whose processes may be alive.
	Lost []*Run `cbor:"21,keyasint,omitempty"`
	// Purging marks a purged job that is kept until its runs have ended and its alerts are delivered.
	Purging bool `cbor:"22,keyasint,omitempty"`
	// NextOffset is the zone offset from which Next was computed.
	NextOffset ZoneOffset `cbor:"29,keyasint,omitempty"`
}

// Deferral keeps the due time of a one-off job pending.
type Deferral struct {
	// After is an instant before the due time, from which to search for it.
	After Instant `cbor:"1,keyasint"`
	// Reason is ReasonPaused or ReasonRemoved.
	Reason ReasonCode `cbor:"2,keyasint"`
}

// Pauses holds the expiry times of the pauses other than Spec.Paused. Each is an instant, Forever, or zero for no
// pause.
type Pauses struct {
	Own   Instant `cbor:"1,keyasint,omitempty"`
	Group Instant `cbor:"2,keyasint,omitempty"`
	All   Instant `cbor:"3,keyasint,omitempty"`
}

// PausedUntil returns when the job's pauses end: Forever, or zero for none.
// An instant in the past means that they have ended.
func (j *Job) PausedUntil() Instant {
	if j.Spec.Paused {
		return Forever
	}
	return max(j.State.Pauses.Own, j.State.Pauses.Group, j.State.Pauses.All)
}

// Exhausted reports whether --count or --until-success has been met.
func (j *Job) Exhausted() bool {
	return j.Spec.Count > 0 && j.State.StartedCount >= j.Spec.Count || j.Spec.UntilSuccess && j.State.Succeeded
}

// Finished reports whether the job has no fires left, but would fire again if its spec were added to another home.
func (j *Job) Finished() bool {
	return j.Exhausted() || j.Spec.Trigger() == OnceAt && j.State.LastDue != 0 && j.State.Next == 0 && j.State.Deferral.After == 0
}

// Phase is the lifecycle state of a job.
type Phase string

// The phases.
const (
	Active  Phase = "active"
	Paused  Phase = "paused"
	Done    Phase = "done"
	Removed Phase = "removed"
)

// Phase returns the job's lifecycle state at now.
func (j *Job) Phase(now Instant) Phase {
	switch {
	case j.Removed != 0:
		return Removed
	case j.PausedUntil() > now:
		return Paused
	case len(j.Live) > 0:
		return Active
	case j.Exhausted(), j.Spec.Trigger().Timed() && j.State.Next == 0,
		!j.Spec.Trigger().Timed() && j.Spec.End != 0 && j.Spec.End < now:
		return Done
	}
	return Active
}

// StuckSkipCount is the number of consecutive skips after which the blocking run is considered stuck.
const StuckSkipCount = 3

// Stuck reports whether an unfinished run has caused StuckSkipCount skips, or is hung while later runs proceed.
func (j *Job) Stuck() bool { return j.State.BlockedCount >= StuckSkipCount || j.State.StuckRun != 0 }

// LiveRun returns the unfinished run with that ID, or nil.
func (j *Job) LiveRun(id RunID) *Run {
	if i := slices.IndexFunc(j.Live, func(r *Run) bool { return r.ID == id }); i >= 0 {
		return j.Live[i]
	}
	return nil
}

// IndexEntry is the index record of a job. A runner loads no other data for an idle job.
type IndexEntry struct {
	ID ID
	// WakeAt is the time at which a runner must next evaluate the job, or zero for never.
	WakeAt Instant
	// NextStartAt is the start time of the next fire, or zero.
	NextStartAt Instant
	UpdatedAt   Instant
}

// WakeImmediately is the WakeAt of a job that every runner must evaluate at startup.
const WakeImmediately Instant = 1

// IndexEntry returns the job's index record.
func (j *Job) IndexEntry() IndexEntry {
	head := IndexEntry{ID: j.ID, NextStartAt: j.State.NextStartAt, WakeAt: j.State.NextStartAt, UpdatedAt: j.State.UpdatedAt}
	if len(j.Live)+len(j.State.Alerts)+len(j.State.Lost) > 0 || j.State.Purging || j.Spec.Cron == Reboot && j.Removed == 0 {
		head.WakeAt = WakeImmediately
	}
	return head
}
