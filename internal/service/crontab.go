package service

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// CrontabSource returns the source of the jobs in the crontab of user, where "" is the owner of the home. The
// source is also the blob key of the table.
func CrontabSource(user string) job.Source {
	if user == "" {
		return job.SourceCrontab
	}
	return job.SourceCrontab + ":" + job.Source(user)
}

// Tables holds the text of the current and the previous crontab. Each is nil if there is none.
type Tables struct {
	Current  *string `cbor:"1,keyasint"`
	Previous *string `cbor:"2,keyasint"`
}

// Crontab returns the tables of a source. Current shows the jobs as they are now: see crontab.Reconcile.
var Crontab = Declare("crontab", func(s *Service, ctx context.Context, source job.Source) (Tables, error) {
	// An install that is in progress has stored its table, but not yet all of its jobs.
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var jobs []*job.Job
	err := s.forEachJob(ctx, store.JobQuery{}, func(j *job.Job) {
		if j.Source == source {
			jobs = append(jobs, j)
		}
	})
	if err != nil {
		return Tables{}, err
	}
	sortByAge(jobs)
	view, err := s.readTable(ctx, source, jobs)
	return Tables{Current: view.text, Previous: view.stored.Previous}, err
})

// tableView is a stored crontab after reconciliation with its jobs.
type tableView struct {
	stored Tables
	// text is nil if there is no table. index belongs to it.
	text  *string
	index crontab.Index
	// parsed is text as a table, or nil if text has not been parsed.
	parsed *crontab.Table
}

func (s *Service) readTables(ctx context.Context, source job.Source) (Tables, error) {
	tables, err := readBlob[Tables](ctx, s.Store, string(source))
	if tables == nil {
		return Tables{}, err
	}
	return *tables, err
}

// readTable returns the table of source. jobs must be sorted oldest first. The table is reconciled on read, so
// that operations on jobs need not update crontabs.
func (s *Service) readTable(ctx context.Context, source job.Source, jobs []*job.Job) (tableView, error) {
	stored, err := s.readTables(ctx, source)
	view := tableView{stored: stored, text: stored.Current}
	if err != nil || stored.Current == nil && len(jobs) == 0 {
		return view, err
	}
	decoded, err := inputfile.Decode(*cmp.Or(stored.Current, new("")))
	if err != nil {
		return view, err
	}
	table := parseInstalled(source, decoded)
	if table == nil {
		// A zone file that the table names is missing. Listing and replacing the table must still work.
		return view, nil
	}
	index, err := s.readTableIndex(ctx, source, table, jobs)
	if err != nil {
		return view, err
	}
	reconciled, index := crontab.Reconcile(decoded, table, index, jobs)
	view.index, view.parsed = index, table
	if reconciled != decoded {
		view.text, view.parsed = &reconciled, nil
	}
	return view, nil
}

// parseInstalled returns nil if text is no longer a valid table.
func parseInstalled(source job.Source, text string) *crontab.Table {
	_, owner, _ := strings.Cut(string(source), ":")
	table, _ := crontab.Parse(text, crontab.Options{SkipInstallChecks: true, Owner: owner})
	return table
}

func (s *Service) readTableIndex(ctx context.Context, source job.Source, table *crontab.Table, jobs []*job.Job) (crontab.Index, error) {
	index, err := readBlob[crontab.Index](ctx, s.Store, crontab.IndexBlobKey(source))
	if err != nil || index != nil {
		return *cmp.Or(index, &crontab.Index{}), err
	}
	removed, err := s.listRemovedJobs(ctx, source)
	return crontab.RebuildIndex(table, jobs, removed), err
}

// describeLines returns the index of v with the key and command of each line.
func (v *tableView) describeLines(source job.Source) crontab.Index {
	table := v.parsed
	if table == nil && v.index != nil {
		table = parseInstalled(source, *v.text)
	}
	if table == nil {
		return nil
	}
	return v.index.Describe(table)
}

// InstallRequest replaces a crontab.
type InstallRequest struct {
	// Jobs declares the table's jobs. All other jobs of its source are removed, even if none remain.
	Jobs ApplyRequest
	// Table is nil to delete the crontab.
	Table *string
	// Undo restores removed jobs, with their history, for lines that reappear.
	Undo bool
	// Expected, if not nil, is the result of Crontab that Table is based on. If the
	// current table differs from it, the result is Stale.
	Expected *Tables
}

// InstallCrontab stores a table together with its jobs.
var InstallCrontab = Declare("install-crontab", func(s *Service, ctx context.Context, request InstallRequest) (ApplyResult, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	source := request.Jobs.Source
	request.Jobs.Prune = true
	p, err := s.newPlan(ctx, &request.Jobs)
	if err != nil {
		return ApplyResult{}, err
	}
	view, err := s.readTable(ctx, source, p.listSourceJobs())
	if err != nil {
		return ApplyResult{}, err
	}
	if request.Expected != nil && !reflect.DeepEqual(request.Expected.Current, view.text) {
		return ApplyResult{Stale: true}, nil
	}
	if err := p.readPreviousLines(view.describeLines(source), crontab.Unordered, request.Undo); err != nil {
		return ApplyResult{}, err
	}
	tables := Tables{Current: request.Table, Previous: view.text}
	if reflect.DeepEqual(view.text, request.Table) {
		tables.Previous = view.stored.Previous
	}
	applied, err := p.execute(func(t *txn) error { return t.replaceTables(source, view.stored, tables) })
	if errors.Is(err, errStaleTable) {
		return ApplyResult{Stale: true}, nil
	}
	return applied, err
})

var errStaleTable = errors.New("the crontab was changed by another node")

// replaceTables stores tables, or returns errStaleTable if the stored tables differ from expected.
func (t *txn) replaceTables(source job.Source, expected, tables Tables) (err error) {
	if t.s.isShared() {
		stored, err := t.s.readTables(t.ctx, source)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(stored, expected) {
			return errStaleTable
		}
	}
	if reflect.DeepEqual(expected, tables) {
		return nil
	}
	if t.s.isShared() {
		// Blobs have no versions. Writing the catalog makes a concurrent install conflict.
		t.catalog, t.catalogSet = t.catalog.Clone(), true
	}
	t.blobs[string(source)], err = codec.Marshal(&tables)
	return err
}
