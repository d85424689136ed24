package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Editor applies the changes that commands request, by the same rules as the Engine. It modifies the given jobs,
// whose specs must be resolved, and collects one Change.
type Editor struct {
	changeBuilder
	entries map[job.ID]*jobEntry
	defined map[job.ID]bool
}

// NewEditor starts a change at now. nodes is empty outside a cluster.
func NewEditor(catalog *job.Catalog, nodes []job.Node, now job.Instant) *Editor {
	return &Editor{
		now: now, catalog: catalog, nodes: nodes, shared: len(nodes) > 0,
		entries: map[job.ID]*jobEntry{}, defined: map[job.ID]bool{},
	}
}

// Change returns the change to commit. The editor must not be used afterwards.
func (ed *Editor) Change() *store.Change {
	for _, e := range ed.modified {
		switch {
		case e.isPurgeable():
			ed.change.Purged = append(ed.change.Purged, e.Job)
		case ed.defined[e.ID]:
			ed.change.Defined = append(ed.change.Defined, e.Job)
		default:
			ed.change.Jobs = append(ed.change.Jobs, e.Job)
		}
	}
	return &ed.change
}

func (ed *Editor) open(j *job.Job) *jobEntry {
	e := ed.entries[j.ID]
	if e == nil {
		e = &jobEntry{Job: j}
		_ = ed.compileSchedule(e) // a job whose schedule is broken can still be edited or removed
		ed.entries[j.ID] = e
		if j.Spec.Trigger() == job.OnceAt && j.State.Deferral.After == 0 && (j.Removed != 0 || j.PausedUntil() == job.Forever) {
			j.State.Deferral = job.Deferral{After: j.State.UpdatedAt, Reason: job.ReasonPaused} // storage format 1 has no deferrals
		}
		ed.detectBackwardClockStep(e)
		ed.followZoneOffset(e)
	}
	ed.markModified(e)
	return e
}

// openRevision opens a job for a change that cancels a prerecorded run.
func (ed *Editor) openRevision(j *job.Job) *jobEntry {
	e := ed.open(j)
	e.State.Revision++
	e.State.Skips = nil
	ed.defined[j.ID] = true
	return e
}

// Add makes a new job. An @reboot job does not fire in the given boot.
func (ed *Editor) Add(id job.ID, definition job.Definition, boot string) *job.Job {
	j := &job.Job{ID: id, Definition: definition}
	j.Created = ed.now
	j.State.Anchor = j.Spec.Anchor(ed.now)
	j.State.Pauses = job.Pauses{Group: ed.catalog.GroupPausedUntil[j.Spec.Group], All: ed.catalog.AllPausedUntil}
	e := ed.openRevision(j)
	e.recordBoot(boot)
	ed.recordEvent(e, job.Event{Kind: job.EventAdded, Detail: string(j.Source)})
	ed.planNextFire(e, ed.now-1)
	ed.recordPauseChange(e, 0, "")
	return j
}

// Edit replaces a job's spec. Running runs are not affected.
func (ed *Editor) Edit(j *job.Job, spec job.Spec, boot string) {
	e := ed.openRevision(j)
	old, pausedUntil := j.Spec, j.PausedUntil()
	changed := job.JobOptions.ListDiffering(&old, &spec)
	effects := job.EffectsOf(changed)
	retimed := effects.Has(job.AffectsTiming)
	if old.Trigger() == job.OnceAt && spec.At != old.At {
		ed.recordOverdueOneOff(e, job.ReasonRescheduled)
	}
	switch {
	case spec.Paused && !old.Paused, spec.Group != old.Group && ed.catalog.GroupPausedUntil[spec.Group] > ed.now:
		ed.cancelPendingRuns(e, job.ReasonPaused)
	case retimed && old.Trigger() != job.OnceAt:
		ed.recordOverdueFires(e, job.ReasonRescheduled)
	}

	j.Spec = spec
	_ = ed.compileSchedule(e) // the spec is resolved
	if spec.Group != old.Group {
		j.State.Pauses.Group = ed.catalog.GroupPausedUntil[spec.Group]
	}
	if !spec.UntilSuccess || retimed {
		j.State.Succeeded = false
	}
	if retimed {
		ed.updateAnchor(e, &old)
		e.recordBoot(boot)
		ed.planNextFire(e, min(ed.now-1, job.Earliest(j.State.Next, ed.now)-1))
	} else {
		ed.replanNextFire(e)
	}
	ed.updateQueuedRuns(e, &old)
	ed.resumeSuspended(e)
	kind := job.EventEdited
	if effects.Has(job.AffectsDueTimes) {
		kind = job.EventRescheduled
	}
	names := job.OptionNames(changed)
	ed.recordEvent(e, job.Event{Kind: kind, Detail: strings.Join(names, ", "), Options: names})
	ed.recordPauseChange(e, pausedUntil, "")
}

// updateAnchor sets the grid origin of an edited interval. If only the period changed, it counts from the last
// fire, so the edit itself causes no run.
func (ed *Editor) updateAnchor(e *jobEntry, old *job.Spec) {
	spec, state := &e.Spec, &e.State
	if state.LastDue > ed.now.Add(time.Second) {
		state.LastDue = 0 // left over from a clock that was set back
	}
	sameOrigin := spec.Trigger() == old.Trigger() && spec.At == old.At && spec.Start == old.Start && spec.InitialDelay == old.InitialDelay
	switch {
	case !sameOrigin:
		state.Next, state.Deferral = 0, job.Deferral{}
		e.moveAnchor(spec.Anchor(max(ed.now, state.LastDue+1)))
	case state.LastDue == 0:
	case spec.Every != old.Every && spec.Start == 0:
		e.moveAnchor(state.LastDue)
	case spec.FixedDelay != old.FixedDelay && len(e.Live) == 0:
		e.moveAnchor(max(ed.now, state.Anchor.Add(spec.FixedDelay-old.FixedDelay)))
	}
}

// Replan recomputes a job's next fire after its calendar has changed.
func (ed *Editor) Replan(j *job.Job) {
	e := ed.openRevision(j)
	ed.replanNextFire(e)
	ed.recordEvent(e, job.Event{Kind: job.EventRescheduled, Calendar: j.Spec.Calendar})
}

// SetSource sets a job's source and key.
func (ed *Editor) SetSource(j *job.Job, source job.Source, key string) {
	ed.open(j)
	ed.defined[j.ID] = true
	j.Source, j.Key = source, key
}

// cancelPendingRuns records the overdue fires and handles the queued runs of a job that is being paused or
// removed. The due time of a one-off job stays pending.
func (ed *Editor) cancelPendingRuns(e *jobEntry, reason job.ReasonCode) {
	if e.Spec.Trigger() != job.OnceAt {
		ed.recordOverdueFires(e, reason)
	}
	if reason == job.ReasonPaused {
		ed.pauseQueuedRuns(e)
	} else {
		ed.dropQueuedRuns(e, allNodes.contains, reason, job.Skipped)
	}
}

// Remove marks a job as removed. Restore undoes it.
func (ed *Editor) Remove(j *job.Job) {
	e := ed.openRevision(j)
	ed.cancelPendingRuns(e, job.ReasonRemoved)
	j.Removed = ed.now
	ed.replanNextFire(e)
	ed.recordEvent(e, job.Event{Kind: job.EventRemoved})
}

// Restore reactivates a removed job. A recurring schedule replays nothing.
func (ed *Editor) Restore(j *job.Job, boot string) {
	e := ed.openRevision(j)
	pausedUntil := j.PausedUntil()
	j.Removed = 0
	j.State.Pauses.Group, j.State.Pauses.All = ed.catalog.GroupPausedUntil[j.Spec.Group], ed.catalog.AllPausedUntil
	e.recordBoot(boot)
	ed.planNextFire(e, ed.now)
	ed.recordEvent(e, job.Event{Kind: job.EventRestored})
	ed.recordPauseChange(e, pausedUntil, "")
}

// Purge deletes a job permanently, once its runs have ended and its alerts are delivered.
func (ed *Editor) Purge(j *job.Job) {
	if j.Removed == 0 {
		ed.Remove(j)
	}
	ed.open(j)
	j.State.Purging = true
}

// AddDependent makes dependent fire when j succeeds.
func (ed *Editor) AddDependent(j *job.Job, dependent job.ID) {
	if ed.open(j); !slices.Contains(j.State.Dependents, dependent) {
		j.State.Dependents = append(j.State.Dependents, dependent)
	}
}

// RemoveDependent undoes AddDependent.
func (ed *Editor) RemoveDependent(j *job.Job, dependent job.ID) {
	ed.open(j)
	j.State.Dependents = remove(j.State.Dependents, dependent)
}

// Trigger fires a job manually, even a paused or finished one. It returns the rows of that fire: queued runs, or
// one skip.
func (ed *Editor) Trigger(j *job.Job) []*job.Run {
	e := ed.open(j)
	j.State.Skips = nil
	row := ed.acceptFire(e, ed.now, ed.now, job.CauseManual)
	if row.Status == job.Skipped {
		return []*job.Run{row}
	}
	if j.Spec.FixedDelay != 0 {
		ed.recordOverdueFires(e, job.ReasonManualRun)
		ed.planNextFire(e, ed.now)
	}
	return slices.DeleteFunc(slices.Clone(j.Live), func(run *job.Run) bool { return run.FireSeq != row.FireSeq })
}

// Kill ends a job's queued runs and requests a stop of its running ones. It returns all of them.
func (ed *Editor) Kill(j *job.Job) []*job.Run {
	for _, run := range j.State.Lost {
		ed.open(j)
		run.Stop = job.ReasonKilled // for when its node returns
	}
	runs := slices.Clone(j.Live)
	if len(runs) > 0 {
		e := ed.open(j)
		ed.requestStop(e, allNodes, job.ReasonKilled)
		ed.dropQueuedRuns(e, allNodes.contains, job.ReasonKilled, job.Killed)
	}
	return runs
}

// FinishKilledRun records the end of a killed run when no runner is up. The caller has terminated the process.
func (ed *Editor) FinishKilledRun(j *job.Job, run *job.Run, survivors job.Survivors) {
	if run.Status == job.Running && run.Stop != "" {
		ed.finishWithoutResult(ed.open(j), run, job.Killed, job.Reason{Code: run.Stop, Survivors: survivors})
	}
}

// maxRecordedBoots is enough for the current boots of a cluster's nodes.
const maxRecordedBoots = 256

// recordBoot prevents an @reboot job from firing in boot. It reports whether boot was not yet recorded.
func (e *jobEntry) recordBoot(boot string) bool {
	boots := e.State.Boots
	if e.Spec.Trigger() != job.OnReboot || boot == "" || slices.Contains(boots, boot) {
		return false
	}
	e.State.Boots = append(boots[max(0, len(boots)+1-maxRecordedBoots):], boot)
	return true
}
