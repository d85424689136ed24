package service

import (
	"cmp"
	"context"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/store"
)

// Catalog returns the pools, calendars and settings. The caller must not modify the result.
var Catalog = Declare("catalog", func(s *Service, ctx context.Context, _ None) (*job.Catalog, error) {
	return s.Store.Catalog(ctx)
})

// Configure changes settings, and returns them all.
var Configure = Declare("configure", func(s *Service, ctx context.Context, given []job.Assignment) (settings job.Settings, err error) {
	err = s.transact(ctx, func(t *txn) error {
		catalog := t.catalog.Clone()
		if err := job.SettingOptions.Apply(&catalog.Settings, given, job.Context{Now: s.Now()}); err != nil {
			return err
		}
		settings = catalog.Settings
		return t.setCatalog(catalog)
	})
	return settings, err
})

// PutRequest adds or edits a pool or a calendar.
type PutRequest struct {
	Name    string
	Options []job.Assignment
	// New requires that Name is unused. Otherwise Name must exist.
	New bool
}

// PutResult is a pool or a calendar that was added or edited.
type PutResult[T any] struct {
	Value   T
	Changes []job.Difference
}

// editCatalogEntry applies request to the pool or calendar that find returns, or to blank if request.New is set.
func editCatalogEntry[T any](request PutRequest, kind string, options *job.Options[T], blank T, find func(string) (T, error)) (PutResult[T], error) {
	old, err := find(request.Name)
	value, _ := find(request.Name) // a copy that shares no list with old
	switch {
	case request.New && err == nil:
		return PutResult[T]{}, job.Invalidf("a %s named %q exists; change it with: sched %[1]s edit %[2]s", kind, request.Name)
	case request.New:
		old, value = blank, blank
	case err != nil:
		return PutResult[T]{}, err
	}
	err = options.Apply(&value, request.Options, job.Context{})
	return PutResult[T]{value, options.Diff(&old, &value)}, err
}

// PutPool adds or edits a pool. A runner applies it at once.
var PutPool = Declare("put-pool", func(s *Service, ctx context.Context, request PutRequest) (put PutResult[job.Pool], err error) {
	err = s.transact(ctx, func(t *txn) error {
		if put, err = editCatalogEntry(request, "pool", job.PoolOptions, job.NewPool(request.Name), t.catalog.Pool); err != nil {
			return err
		}
		catalog := t.catalog.Clone()
		catalog.Pools[request.Name] = put.Value
		return t.setCatalog(catalog)
	})
	return put, err
})

// RemovePool removes a pool that no job uses.
var RemovePool = Declare("remove-pool", func(s *Service, ctx context.Context, name string) (None, error) {
	return None{}, s.transact(ctx, func(t *txn) error {
		if name == job.DefaultPool {
			return job.Invalidf("the default pool cannot be removed; change it with: sched pool edit default")
		}
		if _, err := t.catalog.Pool(name); err != nil {
			return err
		}
		if err := s.checkUnused(ctx, "pool", name, func(spec *job.Spec) string { return spec.Pool }); err != nil {
			return err
		}
		catalog := t.catalog.Clone()
		delete(catalog.Pools, name)
		return t.setCatalog(catalog)
	})
})

// PutCalendar adds or edits a calendar and reschedules the jobs that use it.
var PutCalendar = Declare("put-calendar", func(s *Service, ctx context.Context, request PutRequest) (put PutResult[job.Calendar], err error) {
	putCalendar := func(t *txn) (err error) {
		if put, err = editCatalogEntry(request, "calendar", job.CalendarOptions, job.Calendar{Name: request.Name}, t.catalog.Calendar); err != nil {
			return err
		}
		catalog := t.catalog.Clone()
		catalog.Calendars[request.Name] = put.Value
		return t.setCatalog(catalog)
	}
	plan := func(dryRun *txn) (steps []step, err error) {
		storedCatalog := dryRun.catalog
		if err := putCalendar(dryRun); err != nil || request.New || len(put.Changes) == 0 {
			return nil, err
		}
		check := newCalendarCheck(storedCatalog, dryRun.catalog, dryRun.now)
		err = s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) {
			if inheritsFrom(dryRun.catalog, j.Spec.Calendar, request.Name) {
				check.checkJob(j)
				steps = append(steps, step{Kind: stepReschedule, Name: j.Spec.Name})
			}
		})
		return steps, cmp.Or(err, check.err())
	}
	err = s.changeMany(ctx, plan, putCalendar)
	return put, err
})

// inheritsFrom reports whether calendar is base or has base among its ancestors. catalog must be valid.
func inheritsFrom(catalog *job.Catalog, calendar, base string) bool {
	for calendar != "" && calendar != base {
		calendar = catalog.Calendars[calendar].Base
	}
	return calendar != ""
}

// RemoveCalendar removes a calendar that no job or other calendar uses.
var RemoveCalendar = Declare("remove-calendar", func(s *Service, ctx context.Context, name string) (None, error) {
	return None{}, s.transact(ctx, func(t *txn) error {
		if _, err := t.catalog.Calendar(name); err != nil {
			return err
		}
		for _, other := range t.catalog.CalendarNames() {
			if t.catalog.Calendars[other].Base == name {
				return job.Invalidf("the calendar %s is in use as the base of %s; change or remove that first", name, other)
			}
		}
		if err := s.checkUnused(ctx, "calendar", name, func(spec *job.Spec) string { return spec.Calendar }); err != nil {
			return err
		}
		catalog := t.catalog.Clone()
		delete(catalog.Calendars, name)
		return t.setCatalog(catalog)
	})
})

func (s *Service) checkUnused(ctx context.Context, kind, name string, used func(*job.Spec) string) error {
	var users []string
	err := s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) {
		if used(&j.Spec) == name {
			users = append(users, j.Spec.Name)
		}
	})
	if err != nil || len(users) == 0 {
		return err
	}
	return job.Invalidf("the %s %s is in use by %s; first run: sched edit JOB --%[1]s ''", kind, name, text.Summarize(users))
}
