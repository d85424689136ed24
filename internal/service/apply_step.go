package service

import (
	"errors"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
)

// stepKind is the operation of a step. Its values are part of the storage format.
type stepKind uint8

const (
	stepPut        stepKind = 1
	stepSetSource  stepKind = 2
	stepReschedule stepKind = 3
	stepRemove     stepKind = 4
	stepPause      stepKind = 5
	stepResume     stepKind = 6
	stepPurge      stepKind = 7
)

// step is the part of a bulk change that affects one job.
type step struct {
	Kind   stepKind   `cbor:"1,keyasint"`
	Name   string     `cbor:"2,keyasint"`
	Spec   *job.Spec  `cbor:"3,keyasint,omitempty"`
	Source job.Source `cbor:"4,keyasint,omitempty"`
	Key    string     `cbor:"5,keyasint,omitempty"`
	// RestoreID identifies a removed job to restore instead of adding a new one.
	RestoreID  job.ID `cbor:"6,keyasint,omitempty"`
	FireReboot bool   `cbor:"7,keyasint,omitempty"`
	// Scope and Until describe a pause or a resume.
	Scope engine.Scope `cbor:"12,keyasint,omitempty"`
	Until job.Instant  `cbor:"13,keyasint,omitempty"`
	// PurgeID identifies the job to purge, since removed jobs can share a name.
	PurgeID job.ID `cbor:"14,keyasint,omitempty"`
	// Done marks a new job as finished.
	Done bool `cbor:"15,keyasint,omitempty"`
}

// applySteps applies steps. It skips a step that a concurrent change has made invalid, and returns that error as
// skipped.
func (t *txn) applySteps(steps []step) (skipped, err error) {
	names := make([]string, len(steps))
	for i := range steps {
		names[i] = steps[i].Name
	}
	jobs, err := t.lookup(names...)
	if err != nil {
		return nil, err
	}
	newJobCount := 0
	for i, j := range jobs {
		if j == nil && steps[i].Kind == stepPut {
			newJobCount++
		}
	}
	if newJobCount > 0 {
		// The plan has checked job.MaxJobs, including its removals.
		if t.newIDs, err = t.s.Store.NewJobIDs(t.ctx, newJobCount); err != nil {
			return nil, err
		}
	}
	for i := range steps {
		err := t.applyStep(&steps[i], t.byName[names[i]])
		if _, isRejection := errors.AsType[*job.InputError](err); isRejection {
			skipped = job.WrapInput(names[i], err)
		} else if err != nil {
			return nil, err
		}
	}
	return skipped, nil
}

func (t *txn) applyStep(s *step, j *job.Job) error {
	switch {
	case s.Kind == stepPut:
		return t.putJob(s, j)
	case s.Kind == stepPurge:
		return t.purge(s.PurgeID)
	case j == nil:
	case s.Kind == stepPause:
		t.Pause(j, s.Scope, s.Until)
	case s.Kind == stepResume:
		t.Resume(j, s.Scope)
	case s.Kind == stepSetSource:
		t.SetSource(j, s.Source, s.Key)
	case s.Kind == stepReschedule:
		t.Replan(j)
	case s.Kind == stepRemove:
		return t.remove([]*job.Job{j})
	}
	return nil
}

func (t *txn) putJob(s *step, j *job.Job) error {
	if _, err := t.catalog.Pool(s.Spec.Pool); err != nil {
		return err
	}
	if _, err := t.catalog.Rules(s.Spec.Calendar); err != nil {
		return err
	}
	if s.FireReboot {
		t.boot = ""
	}
	if j == nil && s.RestoreID != 0 {
		removed, err := t.load([]job.ID{s.RestoreID})
		if err != nil {
			return err
		}
		if removed[0] != nil {
			return t.restoreAs(removed[0], s.Spec, s.Source, s.Key)
		}
	}
	if j == nil {
		added, err := t.add(job.Definition{Spec: *s.Spec, Source: s.Source, Key: s.Key})
		if err == nil && s.Done {
			t.MarkDone(added)
		}
		return err
	}
	t.SetSource(j, s.Source, s.Key)
	err := t.edit(j, *s.Spec)
	if err == nil && s.Done {
		t.MarkDone(j)
	}
	return err
}
