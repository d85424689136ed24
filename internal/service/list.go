package service

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Get returns the job with that name. Variable values are not masked: see job.Spec.Masked.
var Get = Declare("get", func(s *Service, ctx context.Context, name string) (*job.Job, error) {
	return s.find(ctx, name)
})

// Events returns the events of a job, oldest first. ID zero selects the events of the runners.
var Events = Declare("events", func(s *Service, ctx context.Context, id job.ID) ([]job.Event, error) {
	return s.Store.Events(ctx, id)
})

// Jobs returns one page of job records. Use Pages to read all pages.
var Jobs = Declare("jobs", func(s *Service, ctx context.Context, query store.JobQuery) ([]*job.Job, error) {
	return s.Store.Jobs(ctx, query)
})

// NextDueJobs returns the n jobs that fire next, in that order.
var NextDueJobs = Declare("soonest", func(s *Service, ctx context.Context, n int) ([]*job.Job, error) {
	ids, err := s.Store.NextDueJobs(ctx, n)
	if err != nil {
		return nil, err
	}
	jobs, err := s.Store.Load(ctx, ids)
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return j == nil || j.State.NextStartAt == 0 }), err
})

// Summary is one row of the job list.
type Summary struct {
	Name     string      `cbor:"1,keyasint" json:"name"`
	Group    string      `cbor:"2,keyasint,omitempty" json:"group"`
	Pool     string      `cbor:"3,keyasint" json:"pool"`
	State    job.Phase   `cbor:"4,keyasint" json:"state"`
	Schedule string      `cbor:"5,keyasint" json:"schedule"`
	TZ       string      `cbor:"6,keyasint" json:"tz"`
	Next     job.Instant `cbor:"7,keyasint,omitempty" json:"next"`
	// Last is the latest run that finished or, before there is one, a running one.
	Last    *job.Run `cbor:"8,keyasint,omitempty" json:"last"`
	Command string   `cbor:"9,keyasint" json:"command"`
	Running int      `cbor:"10,keyasint,omitempty" json:"running"`
	Waiting int      `cbor:"11,keyasint,omitempty" json:"waiting"`
	// Stuck is true if an unfinished run repeatedly causes skipped fires.
	Stuck bool `cbor:"12,keyasint,omitempty" json:"stuck"`
	// PausedUntil is the expiry time of a temporary pause.
	PausedUntil job.Instant `cbor:"13,keyasint,omitempty" json:"paused_until,omitempty"`
	Description string      `cbor:"14,keyasint,omitempty" json:"description,omitempty"`
}

// Summarize returns the Summary of j at now.
func Summarize(j *job.Job, now job.Instant) Summary {
	summary := Summary{
		Name: j.Spec.Name, Group: j.Spec.Group, Pool: j.Spec.Pool, State: j.Phase(now),
		Schedule: j.Spec.ScheduleText(), TZ: j.Spec.TZ, Next: j.State.NextStartAt, Last: j.State.Last,
		Command: j.Spec.Command.String(), Stuck: j.Stuck(), Description: j.Spec.Description,
	}
	if until := j.PausedUntil(); until > now && until != job.Forever {
		summary.PausedUntil = until
	}
	for _, run := range j.Live {
		switch {
		case run.Reserved(now):
			summary.Next = run.Ready
		case run.Status == job.Queued:
			summary.Waiting++
		default:
			summary.Running++
			if summary.Last == nil {
				summary.Last = run
			}
		}
	}
	return summary
}

// List returns one page of summaries. Use Pages to read all pages.
var List = Declare("list", func(s *Service, ctx context.Context, query store.JobQuery) ([]Summary, error) {
	jobs, err := s.Store.Jobs(ctx, query)
	if err == nil && len(jobs) == 0 && query.Group != "" && query == (store.JobQuery{Group: query.Group, Limit: query.Limit}) {
		return nil, s.newGroupNotFoundError(ctx, query.Group)
	}
	return s.summarizeAll(jobs, err)
})

// summarizeAll converts the results of a query for jobs.
func (s *Service) summarizeAll(jobs []*job.Job, err error) ([]Summary, error) {
	now := s.now()
	summaries := make([]Summary, len(jobs))
	for i, j := range jobs {
		summaries[i] = Summarize(j, now)
	}
	return summaries, err
}

// Pages yields every page that op, which is Jobs or List, returns for query. It prefetches the next page while the
// caller processes the current one.
func Pages[T any](ctx context.Context, conn Conn, op Op[store.JobQuery, []T], query store.JobQuery, name func(T) string) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		query.Limit = jobsPerPage
		page, err := op.Call(ctx, conn, query)
		for err == nil && len(page) == jobsPerPage {
			full, fetched := page, make(chan struct{})
			query.From, query.After = "", name(full[len(full)-1])
			go func() {
				defer close(fetched)
				page, err = op.Call(ctx, conn, query)
			}()
			more := yield(full, nil)
			<-fetched
			if !more {
				return
			}
		}
		if err != nil || len(page) > 0 {
			yield(page, err)
		}
	}
}

// NamesRequest selects names for shell completion.
type NamesRequest struct {
	// Of is "job", "group", "pool" or "calendar", as in job.Option.Refers.
	Of     string
	Prefix string
}

// Names returns the first jobsPerPage names with the prefix, sorted.
var Names = Declare("names", func(s *Service, ctx context.Context, request NamesRequest) ([]string, error) {
	names, err := s.listNames(ctx, request)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, request.Prefix) })
	return names[:min(len(names), jobsPerPage)], err
})

func (s *Service) listNames(ctx context.Context, request NamesRequest) ([]string, error) {
	switch request.Of {
	case "job":
		return s.Store.Names(ctx, store.JobQuery{From: request.Prefix, Limit: jobsPerPage})
	case "group":
		return s.listGroups(ctx)
	}
	catalog, err := s.Store.Catalog(ctx)
	switch {
	case err != nil:
		return nil, err
	case request.Of == "pool":
		return catalog.PoolNames(), nil
	case request.Of == "calendar":
		return catalog.CalendarNames(), nil
	}
	return nil, nil
}
