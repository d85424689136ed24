package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// Selection selects jobs. Exactly one field must be set.
type Selection struct {
	Names []string
	Group string
	All   bool
}

// PauseRequest pauses jobs. A pause of a group or of all jobs also applies to jobs that are added during it.
type PauseRequest struct {
	Selection
	// For is the duration of the pause. Zero means until resumed.
	For time.Duration
}

// ResumeRequest ends a pause. Resuming a job by name ends all its pauses.
type ResumeRequest struct {
	Selection
	// Force also ends per-job pauses and, with All, group pauses.
	Force bool
}

// PauseResult is a job after a pause or a resume.
type PauseResult struct {
	Name string `json:"name"`
	// PreviousState and State are the job's phase before and after the change.
	PreviousState job.Phase `json:"was"`
	State         job.Phase `json:"state"`
	// Until is the end of the pause: job.Forever if indefinite, or zero if the job is not paused.
	Until job.Instant `json:"until"`
	Next  job.Instant `json:"next"`
	// PausedGroup names the job's group, if that is paused.
	PausedGroup string `json:"paused_group,omitempty"`
}

// Pause pauses jobs and returns them sorted by name.
var Pause = Declare("pause", func(s *Service, ctx context.Context, request PauseRequest) ([]PauseResult, error) {
	until := job.Forever
	if request.For > 0 {
		until = s.now().Add(request.For)
	}
	return s.applyPause(ctx, request.Selection, step{Kind: stepPause, Scope: request.scope(), Until: until})
})

// Resume resumes jobs and returns them sorted by name.
var Resume = Declare("resume", func(s *Service, ctx context.Context, request ResumeRequest) ([]PauseResult, error) {
	scope := engine.AnyScope
	switch {
	case request.Force:
	case request.All:
		scope = engine.WithAll
	case request.Group != "":
		scope = engine.WithGroup | engine.WithAll
	}
	return s.applyPause(ctx, request.Selection, step{Kind: stepResume, Scope: scope})
})

func (sel Selection) scope() engine.Scope {
	switch {
	case sel.All:
		return engine.WithAll
	case sel.Group != "":
		return engine.WithGroup
	}
	return engine.Own
}

// applyPause applies template to each selected job. It also records a pause of a group or of all jobs in the
// catalog, for jobs that are added later.
func (s *Service) applyPause(ctx context.Context, sel Selection, template step) (results []PauseResult, err error) {
	plan := func(dryRun *txn) (steps []step, err error) {
		err = s.forEachSelected(ctx, sel, func(j *job.Job) {
			next := template
			next.Name = j.Spec.Name
			steps = append(steps, next)
			results = append(results, dryRun.previewPause(&next, j))
		})
		return steps, err
	}
	err = s.changeMany(ctx, plan, func(t *txn) error {
		if sel.scope() == engine.Own {
			return nil
		}
		return t.setCatalog(sel.recordPause(t.catalog.Clone(), &template))
	})
	slices.SortFunc(results, func(a, b PauseResult) int { return cmp.Compare(a.Name, b.Name) })
	return results, err
}

// previewPause returns the state of j after the pause or resume step s.
func (t *txn) previewPause(s *step, j *job.Job) PauseResult {
	result := PauseResult{Name: j.Spec.Name, PreviousState: j.Phase(t.now)}
	t.Editor = engine.NewEditor(t.catalog, t.nodes, t.now) // Release the previous job's memory.
	_ = t.applyStep(s, j)                                  // neither step can fail
	result.State, result.Next = j.Phase(t.now), j.State.NextStartAt
	if result.State == job.Paused {
		result.Until = j.PausedUntil()
	}
	if j.State.Pauses.Group > t.now {
		result.PausedGroup = j.Spec.Group
	}
	return result
}

func (sel Selection) recordPause(catalog *job.Catalog, s *step) *job.Catalog {
	switch {
	case sel.All:
		catalog.AllPausedUntil = s.Until
		if s.Scope&engine.WithGroup != 0 {
			clear(catalog.GroupPausedUntil)
		}
	case s.Kind == stepResume:
		delete(catalog.GroupPausedUntil, sel.Group)
	default:
		catalog.GroupPausedUntil[sel.Group] = s.Until
	}
	return catalog
}

func (s *Service) forEachSelected(ctx context.Context, sel Selection, visit func(*job.Job)) error {
	selectors := []bool{len(sel.Names) > 0, sel.Group != "", sel.All}
	if len(slices.DeleteFunc(selectors, func(isSet bool) bool { return !isSet })) != 1 {
		return job.Invalidf("specify exactly one of job names, --group and --all")
	}
	for _, name := range deduplicate(sel.Names) {
		j, err := s.find(ctx, name)
		if err != nil {
			return err
		}
		visit(j)
	}
	if len(sel.Names) > 0 {
		return nil
	}
	found := false
	err := s.forEachJob(ctx, store.JobQuery{Group: sel.Group}, func(j *job.Job) {
		found = true
		visit(j)
	})
	if err != nil || found || sel.All {
		return err
	}
	catalog, err := s.Store.Catalog(ctx)
	if err != nil || catalog.GroupPausedUntil[sel.Group] != 0 {
		return err
	}
	return s.newGroupNotFoundError(ctx, sel.Group)
}
