package postgres

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// pruneBatchSize is the maximum number of rows deleted or trimmed per transaction.
const pruneBatchSize = 1000

func (s *Store) scanRun(row pgx.CollectableRow) (*job.Run, error) {
	var record, inline []byte
	var trimmed bool
	if err := row.Scan(&record, &trimmed, &inline); err != nil {
		return nil, err
	}
	run := new(job.Run)
	if err := codec.Unmarshal(record, run); err != nil {
		return nil, s.corruptError("a run", err)
	}
	run.Output.Inline = inline
	if trimmed {
		run.Output = batch.TrimOutput(run.Output)
	}
	return run, nil
}

// Run implements store.Store.
func (s *Store) Run(ctx context.Context, id job.RunID) (*job.Run, error) {
	run, err := s.queryOne(ctx, s.scanRun, `select record, trimmed, inline from sched.runs where id = $1`, int64(id))
	if err == nil && run == nil {
		err = fmt.Errorf("run %d: %w", id, store.ErrNotFound)
	}
	return run, err
}

// Runs implements store.Store.
func (s *Store) Runs(ctx context.Context, q store.RunQuery) ([]*job.Run, error) {
	var f filter
	// With "=" the planner might scan all rows by id and filter by job.
	f.and(q.Job != 0, "job between %[1]s and %[1]s", int64(q.Job))
	f.and(q.Before != 0, "id < %s", int64(min(q.Before, math.MaxInt64)))
	f.and(q.After != 0, "id > %s", int64(min(q.After, math.MaxInt64)))
	f.and(q.Worker != "", "worker = %s", []byte(q.Worker))
	f.and(q.Started, "started = %s", true)
	f.and(q.Since != 0, "latest >= %s", int64(q.Since))
	f.and(q.DueFrom != 0, "through >= %s", int64(q.DueFrom))
	f.and(q.DueTo != 0, "due <= %s", int64(q.DueTo))
	if q.Failures {
		f.and(true, "(failure or status = any(%s))", column(q.Statuses, encodeStatus))
	} else {
		f.and(len(q.Statuses) > 0, "status = any(%s)", column(q.Statuses, encodeStatus))
	}
	limit := f.limit(q.Limit)
	direction := " desc"
	if q.Ascending {
		direction = ""
	}
	byID := " order by id" + direction + limit
	indexOrder := byID
	if q.Job != 0 {
		indexOrder = " order by job" + direction + ", id" + direction + limit
	}

	// Each part is read from the narrowest index that covers it.
	var parts []string
	add := func(index, order string) {
		parts = append(parts, "(select id, record, trimmed from sched.runs where "+index+f.sql+order+")")
	}
	if len(q.Statuses) == 0 && !q.Failures || slices.ContainsFunc(q.Statuses, func(s job.Status) bool { return !s.Live() && !s.Failure() }) {
		add("true", indexOrder)
	} else {
		if slices.ContainsFunc(q.Statuses, job.Status.Live) {
			add("live", " offset 0")
		}
		if q.Failures || slices.ContainsFunc(q.Statuses, job.Status.Failure) {
			add("failure", indexOrder)
		}
	}
	sql := "select record, trimmed, null::bytea from (" + strings.Join(parts, " union all ") + ") r" + byID
	return s.queryAll(ctx, estimateRows(q.Limit), s.scanRun, sql, f.args...)
}

// Events implements store.Store.
func (s *Store) Events(ctx context.Context, id job.ID) ([]job.Event, error) {
	return s.queryAll(ctx, 0, func(row pgx.CollectableRow) (event job.Event, err error) {
		record, err := pgx.RowTo[[]byte](row)
		if err != nil {
			return event, err
		}
		if err := codec.Unmarshal(record, &event); err != nil {
			return event, s.corruptError("an event", err)
		}
		return event, nil
	}, `select record from sched.events where job = $1 order by number`, int64(id))
}

// Prune implements store.Store.
func (s *Store) Prune(ctx context.Context, retentions []store.Retention) (pruned store.PruneResult, err error) {
	err = s.write(ctx, len(retentions), func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `call sched.prune($1, $2, $3, $4, $5, $6, null, null)`, Format,
			column(retentions, func(r store.Retention) int64 { return int64(r.Job) }),
			column(retentions, func(r store.Retention) int64 { return int64(max(r.Keep, 0)) }),
			job.KeptFailures, encodeStatus(job.OK), pruneBatchSize,
		).Scan(&pruned.Files, &pruned.More)
	})
	return pruned, err
}

// TrimOutput implements store.Store. It adds the running output that other nodes have stored to running.
func (s *Store) TrimOutput(ctx context.Context, budget job.Size, running map[job.ID]job.Size) (pruned store.PruneResult, err error) {
	jobs := slices.Collect(maps.Keys(running))
	err = s.write(ctx, 0, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `call sched.trim_output($1, $2, $3, $4, $5, $6, null, null, null)`, Format, s.clientID(), int64(budget),
			column(jobs, func(id job.ID) int64 { return int64(id) }),
			column(jobs, func(id job.ID) int64 { return int64(running[id]) }),
			pruneBatchSize,
		).Scan(&pruned.Files, &pruned.More, &pruned.LargestRunning)
	})
	return pruned, err
}

// encodeStatus returns the value of the column runs.status.
func encodeStatus(status job.Status) int16 { return int16(slices.Index(job.Statuses, status)) }

// PrunedUntil implements store.Store.
func (s *Store) PrunedUntil(ctx context.Context, id job.ID) (job.Instant, error) {
	prunedUntil, err := s.queryOne(ctx, pgx.RowTo[int64], `select pruned_through from sched.states where id = $1`, int64(id))
	return job.Instant(prunedUntil), err
}
