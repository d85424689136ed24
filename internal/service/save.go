package service

import (
	"context"
	"errors"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/jobcheck"
)

// SaveResult is a job that was added, edited or restored.
type SaveResult struct {
	Job *job.Job
	// Changes lists the options that an edit changed, and Effects is the union of their effects.
	Changes []job.Difference
	Effects job.Effect
	// Warnings lists reasons why the job may not run as intended.
	Warnings []string
}

// Add stores a new job. The caller has set the spec's Dir, Path and TZ.
var Add = Declare("add", func(s *Service, ctx context.Context, given job.Spec) (saved SaveResult, err error) {
	err = s.transact(ctx, func(t *txn) error {
		spec := given.Clone()
		findings, err := t.newChecker().Check(nil, &spec)
		if err != nil {
			return err
		}
		j, err := t.add(job.Definition{Spec: spec, Source: job.SourceAdd})
		saved = SaveResult{Job: j, Warnings: jobcheck.Messages(findings)}
		return err
	})
	return saved, err
})

// EditRequest changes a job. Its fields are applied in declaration order.
type EditRequest struct {
	Name string
	// Was and Spec are the spec before and after an interactive edit. Their difference is merged into the stored
	// job. A conflict with a concurrent change is rejected.
	Was, Spec *job.Spec
	UnsetEnv  []string
	Options   []job.Assignment
	Command   *job.Command
	// Dir is the base directory for relative paths in Options.
	Dir string
	// Reveal leaves secret values unmasked in SaveResult.Changes.
	Reveal bool `cbor:",omitempty"`
}

// Edit changes a job. If the result has no Changes, nothing was written.
var Edit = Declare("edit", func(s *Service, ctx context.Context, request EditRequest) (saved SaveResult, err error) {
	err = s.transact(ctx, func(t *txn) error {
		j, err := t.find(request.Name)
		if err != nil {
			return err
		}
		spec, err := request.applyTo(j.Spec.Clone(), t.catalog, job.Context{Now: s.Now(), Dir: request.Dir})
		if err != nil {
			return err
		}
		findings, err := t.newChecker().Check(&j.Spec, &spec)
		if err != nil {
			return err
		}
		saved = SaveResult{
			Job: j, Warnings: jobcheck.Messages(findings),
			Changes: job.JobOptions.DiffRevealing(&j.Spec, &spec, request.Reveal),
			Effects: job.EffectsOf(job.JobOptions.ListDiffering(&j.Spec, &spec)),
		}
		if len(saved.Changes) == 0 {
			return nil
		}
		return t.edit(j, spec)
	})
	if err == nil && saved.Effects.Has(job.AffectsRetention) {
		err = s.prune(ctx, saved.Job)
	}
	return saved, err
})

// SaveEdit calls Edit with a request that has Was and Spec. After a conflict it updates *request.Was, so that the next
// call overwrites exactly the changes that the returned error lists.
func SaveEdit(ctx context.Context, conn Conn, request EditRequest) (SaveResult, error) {
	saved, err := Edit.Call(ctx, conn, request)
	if _, refused := errors.AsType[*job.InputError](err); !refused || request.Spec.Name != request.Name {
		return saved, err
	}
	current, getErr := Get.Call(ctx, conn, request.Name)
	catalog, catalogErr := Catalog.Call(ctx, conn, None{})
	if getErr != nil || catalogErr != nil {
		return saved, err
	}
	merge := request.mergeInto(&current.Spec, catalog)
	if conflict := merge.Err(); conflict != nil {
		*request.Was = merge.Base
		return saved, conflict
	}
	return saved, err
}

func (r *EditRequest) mergeInto(current *job.Spec, catalog *job.Catalog) *job.Merge {
	edited := r.Spec.Clone()
	// A file omits an implied dialect, which must not count as a change. An error recurs when the merged job is checked.
	_ = edited.ResolveTrigger(catalog)
	base := r.Was
	if base == nil {
		base = current
	}
	return job.MergeSpecs(base, &edited, current)
}

func (r *EditRequest) applyTo(spec job.Spec, catalog *job.Catalog, at job.Context) (job.Spec, error) {
	if r.Spec != nil {
		if r.Spec.Name != spec.Name {
			return spec, job.Invalidf("a job cannot be renamed; keep the name %s, or add a new job", spec.Name)
		}
		merge := r.mergeInto(&spec, catalog)
		if err := merge.Err(); err != nil {
			return spec, err
		}
		spec = merge.Spec
	}
	for _, name := range r.UnsetEnv {
		if _, set := spec.Env[name]; !set {
			return spec, job.Invalidf("%s has no variable named %q", spec.Name, name)
		}
		delete(spec.Env, name)
	}
	// Apply drops options that do not fit the trigger. In an edited Spec they must be refused instead.
	if len(r.Options) > 0 {
		if err := job.JobOptions.Apply(&spec, r.Options, at); err != nil {
			return spec, err
		}
	}
	if r.Command != nil {
		spec.Command = *r.Command
	}
	return spec, nil
}
