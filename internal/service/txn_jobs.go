package service

import (
	"slices"
	"strings"
	"sync"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service/jobcheck"
)

// reserveIDs checks job.MaxJobs and allocates IDs for n calls of add.
func (t *txn) reserveIDs(n int) error {
	counts, err := t.s.Store.Counts(t.ctx)
	if err != nil {
		return err
	}
	if counts.Jobs+n > job.MaxJobs {
		return job.Invalidf("the change would result in %d jobs; the limit is 1,000,000", counts.Jobs+n)
	}
	t.newIDs, err = t.s.Store.NewJobIDs(t.ctx, n)
	return err
}

// add creates a job from a resolved spec. Its --after parent must exist.
func (t *txn) add(definition job.Definition) (*job.Job, error) {
	name := definition.Spec.Name
	taken, err := t.lookup(name)
	if err != nil {
		return nil, err
	}
	if taken[0] != nil {
		return nil, job.Invalidf("a job named %q exists; change it with: sched edit %s", name, name)
	}
	if len(t.newIDs) == 0 {
		if err := t.reserveIDs(1); err != nil {
			return nil, err
		}
	}
	j := t.track(t.Add(t.newIDs[0], definition, t.boot))
	t.newIDs = t.newIDs[1:]
	return j, t.linkToParent(j)
}

// edit replaces the spec of j with the resolved spec.
func (t *txn) edit(j *job.Job, spec job.Spec) error {
	parentChanged := spec.After != j.Spec.After
	if parentChanged {
		if err := t.unlinkFromParent(j); err != nil {
			return err
		}
	}
	t.Edit(j, spec, t.boot)
	if parentChanged {
		return t.linkToParent(j)
	}
	return nil
}

// remove soft-deletes jobs. It fails if a remaining job runs after one of them.
func (t *txn) remove(jobs []*job.Job) error {
	for _, j := range jobs {
		if err := t.unlinkFromParent(j); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if err := t.checkNoDependents(j); err != nil {
			return err
		}
		t.Remove(j)
		t.byName[j.Spec.Name] = nil
	}
	return nil
}

func (t *txn) checkNoDependents(j *job.Job) error {
	if len(j.State.Dependents) == 0 {
		return nil
	}
	dependents, err := t.load(j.State.Dependents)
	if err != nil {
		return err
	}
	var names []string
	for _, dependent := range dependents {
		if dependent != nil {
			names = append(names, dependent.Spec.Name)
		}
	}
	return job.Invalidf("%s would never fire again without %s; remove them together, or change the --after first", text.Summarize(names), j.Spec.Name)
}

// linkToParent registers j as a dependent of its --after job, and rejects a cycle.
func (t *txn) linkToParent(j *job.Job) error {
	chain := []string{j.Spec.Name}
	for link := j; link.Spec.After != ""; {
		chain = append(chain, link.Spec.After)
		if slices.Index(chain, link.Spec.After) < len(chain)-1 {
			return job.AfterOption.Invalidf("--after would make a cycle: %s", strings.Join(chain, " after "))
		}
		parent, err := t.find(link.Spec.After)
		if err != nil {
			return job.WrapInput("--after", err)
		}
		if link == j {
			t.AddDependent(parent, j.ID)
		}
		if len(j.State.Dependents) == 0 {
			break // A job without dependents cannot be in a cycle.
		}
		link = parent
	}
	return nil
}

func (t *txn) unlinkFromParent(j *job.Job) error {
	if j.Spec.After == "" {
		return nil
	}
	parent, err := t.lookup(j.Spec.After)
	if err == nil && parent[0] != nil {
		t.RemoveDependent(parent[0], j.ID)
	}
	return err
}

// newChecker returns a checker for the transaction's catalog and instant.
func (t *txn) newChecker() *jobcheck.Checker {
	checker := &jobcheck.Checker{Catalog: t.catalog, Now: t.now, HasNode: t.hasNode}
	if !t.s.isShared() {
		resources := sync.OnceValue(t.s.resourceControl)
		checker.Host = &jobcheck.Host{
			CheckUser:      func(name string) error { return t.s.Machine.CheckUser(name) },
			CheckResources: func(spec *job.Spec) *job.InputError { return resources().Check(spec) },
			Command:        t.s.Command,
		}
	}
	return checker
}

// hasNode reports whether a live node matches spec.On.
func (t *txn) hasNode(spec *job.Spec) bool {
	if t.s.isShared() {
		return slices.ContainsFunc(t.nodes, func(node job.Node) bool { return node.Alive && node.Matches(spec) })
	}
	return t.s.Runner != nil && t.s.Runner.Status().Node.Matches(spec)
}
