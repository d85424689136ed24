package service

import (
	"context"
	"fmt"
	"reflect"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service/jobcheck"
	"github.com/sched/sched/store"
)

// storedJob is a plan's summary of a job in the store.
type storedJob struct {
	name, after, calendar string
	source                job.Source
	// record is nil unless the file may change the job.
	record  *job.Job
	matched bool
}

// plan computes the steps and validation errors of an apply before anything is written. Its txn is never committed.
type plan struct {
	*txn
	ApplyResult
	request      *ApplyRequest
	stored       []*storedJob
	storedByName map[string]*storedJob
	lines        linePlan
	// duplicates has the jobs of other sources that equal a line of the crontab.
	duplicates map[duplicateKey][]*storedJob
	checker    *jobcheck.Checker
	warned     map[string]bool
}

// newPlan reads the store. The caller must hold s.writeMu.
func (s *Service) newPlan(ctx context.Context, request *ApplyRequest) (*plan, error) {
	if err := s.finishJournal(ctx); err != nil {
		return nil, err
	}
	t, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{txn: t, request: request, storedByName: map[string]*storedJob{}, warned: map[string]bool{}}
	requested := make(map[string]bool, len(request.Jobs))
	if request.Match == ByName {
		for _, d := range request.Jobs {
			requested[d.Spec.Name] = true
		}
	} else {
		p.initDuplicates()
	}
	return p, s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) {
		existing := &storedJob{name: j.Spec.Name, after: j.Spec.After, calendar: j.Spec.Calendar, source: j.Source}
		if j.Source == request.Source || requested[existing.name] {
			existing.record = j
		}
		p.stored, p.storedByName[existing.name] = append(p.stored, existing), existing
		p.recordDuplicate(existing, &j.Spec)
	})
}

func (p *plan) isFromSource(existing *storedJob) bool {
	return existing.record != nil && existing.record.Source == p.request.Source
}

func (p *plan) reject(d *DeclaredJob, err error) {
	if p.request.Match == ByName {
		err = job.WrapInput("job "+d.Spec.Name, err)
	}
	p.Problems.Add(d.Line, err)
}

// warn adds message once, for the first job to which it applies.
func (p *plan) warn(d *DeclaredJob, message string) {
	if !p.warned[message] && !p.Warnings.Full() {
		p.warned[message] = true
		p.Warnings.Add(d.Line, fmt.Errorf("%s: %s", d.Spec.Name, message))
	}
}

// buildSteps returns the steps in an order in which each one is valid.
func (p *plan) buildSteps() ([]step, error) {
	storedCatalog := p.catalog
	p.planCatalog()
	if len(p.Problems) > 0 {
		return nil, nil
	}
	calendars := p.changedCalendars()
	matches, done := p.matchJobs()
	if done {
		return nil, nil
	}
	var steps []step
	for i, d := range p.request.Jobs {
		if next, needed := p.planJob(d, matches[i]); needed {
			steps = append(steps, next)
		}
	}
	var removals []step
	for _, existing := range p.stored {
		switch undeclared := p.isFromSource(existing) && !existing.matched; {
		case undeclared && p.request.Prune:
			removals = append(removals, step{Kind: stepRemove, Name: existing.name})
			p.Changes = append(p.Changes, newJobChange(Removed, &existing.record.Spec))
			continue
		case undeclared:
			p.Leftover = append(p.Leftover, existing.name)
		}
		if calendars[existing.calendar] {
			steps = append(steps, step{Kind: stepReschedule, Name: existing.name})
		}
	}
	total := len(p.stored) - len(removals)
	for _, match := range matches {
		if match == nil {
			total++
		}
	}
	if total > job.MaxJobs {
		return nil, job.Invalidf("the change would result in %d jobs; the limit is 1,000,000", total)
	}
	steps = p.orderSteps(steps, removals)
	return steps, p.checkChangedCalendars(storedCatalog, calendars, steps)
}

func (p *plan) planCatalog() {
	catalog, changes := p.request.mergeCatalog(p.catalog)
	for _, c := range p.request.Calendars {
		if _, err := catalog.Rules(c.Calendar.Name); err != nil {
			p.Problems.Add(c.Line, job.WrapInput("calendar "+c.Calendar.Name, err))
		}
	}
	if len(p.Problems) == 0 {
		p.Problems.Add(0, p.setCatalog(catalog))
	}
	p.Changes = changes
}

// changedCalendars returns the calendars that change directly or through a base calendar.
func (p *plan) changedCalendars() map[string]bool {
	changed := map[string]bool{}
	for _, change := range p.Changes {
		if change.Kind == "calendar" && change.Action == Changed {
			for name := range p.catalog.Calendars {
				changed[name] = changed[name] || inheritsFrom(p.catalog, name, change.Name)
			}
		}
	}
	return changed
}

// planJob compares a job in the file with its match, which is nil for a new one.
func (p *plan) planJob(d *DeclaredJob, match *storedJob) (next step, needed bool) {
	next = step{Kind: stepPut, Name: d.Spec.Name, Spec: &d.Spec, Source: p.request.Source, Key: d.Key, FireReboot: p.request.FireReboot, Done: d.Done}
	var old *job.Job
	if match != nil {
		old = match.record
		p.mergeSpec(d, old)
	}
	if err := d.Spec.Resolve(p.catalog); err != nil {
		p.reject(d, err)
		return next, false
	}
	if old == nil || old.Removed != 0 {
		if old != nil {
			next.RestoreID = old.ID
		}
		p.checkJob(d, nil)
		p.Changes = append(p.Changes, newJobChange(Added, &d.Spec))
		return next, true
	}
	switch {
	case old.Source == next.Source:
	case old.Source.IsTable():
		// Its line is still in the table, and would make a second job.
		next.Source, next.Key = old.Source, old.Key
	default:
		p.Adopted = append(p.Adopted, next.Name)
	}
	diff := p.diffSpecs(&old.Spec, &d.Spec)
	// A stored job keeps its own count and success, but a one-off job that ran elsewhere must not run here too.
	next.Done = d.Done && d.Spec.At != 0 && d.Spec.At <= p.now
	if next.Done && !old.Finished() {
		diff = append(diff, job.Difference{Option: "done", From: "false", To: "true"})
	}
	if len(diff) == 0 {
		p.Unchanged++
		next.Kind, next.Spec = stepSetSource, nil
		return next, next.Source != old.Source || next.Key != old.Key
	}
	p.checkJob(d, &old.Spec)
	p.Changes = append(p.Changes, Change{Action: Changed, Kind: "job", Name: next.Name, Options: diff})
	return next, true
}

// mergeSpec copies to d.Spec the options of old that the file does not control.
func (p *plan) mergeSpec(d *DeclaredJob, old *job.Job) {
	group := d.Spec.Group
	if p.request.Match != ByName {
		p.mergeLine(d, old)
	} else if d.Key == "" && old.Key != keyPaused {
		d.Spec.Paused = old.Spec.Paused
	}
	if group != "" {
		d.Spec.Group = group
	}
}

// checkJob validates the resolved d.Spec against old, which is nil for a new job.
func (p *plan) checkJob(d *DeclaredJob, old *job.Spec) {
	if p.checker == nil {
		// By now the catalog has the file's pools and calendars.
		p.checker = p.newChecker()
		p.checker.FromFile, p.checker.DryRun = true, p.request.DryRun
	}
	check := p.checker.CheckResolved
	if d.Done {
		check = p.checker.CheckFinished
	}
	findings, err := check(old, &d.Spec)
	if err != nil {
		p.reject(d, err)
	}
	for _, finding := range findings {
		p.warn(d, finding.Message)
	}
}

func newJobChange(action Action, spec *job.Spec) Change {
	return Change{Action: action, Kind: "job", Name: spec.Name, Schedule: spec.ScheduleText(), Command: spec.Command.String()}
}

func (p *plan) diffSpecs(old, spec *job.Spec) []job.Difference {
	if reflect.DeepEqual(old, spec) {
		return nil // much faster than Diff, and most jobs of a file are unchanged
	}
	return job.JobOptions.DiffRevealing(old, spec, p.request.Reveal)
}
