package enginetest

import (
	"strings"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
)

// apply makes assignments that are written as "every=3s", or "recover" for true.
func apply[T any](w *Simulator, table *job.Options[T], target *T, options []string) {
	w.t.Helper()
	given := make([]job.Assignment, len(options))
	for i, option := range options {
		name, value, found := strings.Cut(option, "=")
		if !found {
			value = "true"
		}
		given[i] = job.Assignment{Name: name, Value: value}
	}
	w.must(table.Apply(target, given, job.Context{Now: w.Now.In(time.UTC)}))
}

// Add adds a job with options such as "every=3s". Its zone is UTC unless it names one.
func (w *Simulator) Add(name string, options ...string) {
	w.t.Helper()
	spec := job.NewSpec(name)
	spec.TZ, spec.Command.Line = "UTC", "true"
	apply(w, job.JobOptions, &spec, options)
	w.must(spec.Resolve(w.Catalog))
	ids, err := w.Store.NewJobIDs(w.t.Context(), 1)
	w.must(err)
	w.ids[name], w.all = ids[0], append(w.all, ids[0])

	ed := engine.NewEditor(w.Catalog, w.cluster(), w.Now)
	ed.Add(ids[0], job.Definition{Spec: spec, Source: job.SourceAdd}, w.Nodes[0].bootID())
	if spec.After != "" {
		ed.AddDependent(w.Job(spec.After), ids[0])
	}
	w.must(w.commit(ed.Change(), nil))
}

// Command changes a job as a command would.
func (w *Simulator) Command(name string, change func(*engine.Editor, *job.Job)) {
	w.t.Helper()
	ed := engine.NewEditor(w.Catalog, w.cluster(), w.Now)
	change(ed, w.Job(name))
	w.must(w.commit(ed.Change(), nil))
}

// Edit changes a job's options.
func (w *Simulator) Edit(name string, options ...string) {
	w.t.Helper()
	spec := w.Job(name).Spec.Clone()
	apply(w, job.JobOptions, &spec, options)
	w.must(spec.Resolve(w.Catalog))
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Edit(j, spec, w.Nodes[0].bootID()) })
}

// Pause pauses a job for that long, or for zero until it is resumed.
func (w *Simulator) Pause(name string, d time.Duration) {
	until := job.Forever
	if d != 0 {
		until = w.Now.Add(d)
	}
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Pause(j, engine.Own, until) })
}

// Resume lifts a job's own pause.
func (w *Simulator) Resume(name string) {
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Resume(j, engine.Own) })
}

// Trigger fires a job manually.
func (w *Simulator) Trigger(name string) {
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Trigger(j) })
}

// Kill ends a job's runs.
func (w *Simulator) Kill(name string) {
	w.Command(name, func(ed *engine.Editor, j *job.Job) { ed.Kill(j) })
}

// Pool adds or edits a pool.
func (w *Simulator) Pool(name string, options ...string) {
	w.t.Helper()
	catalog := w.Catalog.Clone()
	pool, exists := catalog.Pools[name]
	if !exists {
		pool = job.NewPool(name)
	}
	apply(w, job.PoolOptions, &pool, options)
	catalog.Pools[name] = pool
	w.configure(catalog)
}

// Calendar adds or edits a calendar, and replans the jobs that have one.
func (w *Simulator) Calendar(name string, options ...string) {
	w.t.Helper()
	catalog := w.Catalog.Clone()
	calendar, _ := catalog.Calendar(name) // an unknown one starts empty
	calendar.Name = name
	apply(w, job.CalendarOptions, &calendar, options)
	catalog.Calendars[name] = calendar
	w.configure(catalog)
	for _, j := range w.load(w.all) {
		if j != nil && j.Spec.Calendar != "" {
			w.Command(j.Spec.Name, (*engine.Editor).Replan)
		}
	}
}

func (w *Simulator) configure(catalog *job.Catalog) {
	w.t.Helper()
	w.must(catalog.Validate())
	w.must(w.commit(&store.Change{Catalog: catalog}, nil))
	w.Catalog = catalog
	for _, node := range w.Nodes {
		if node.Engine != nil {
			node.Engine.Configure(catalog)
		}
	}
}
