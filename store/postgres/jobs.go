package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// selectJobs reads each job with its live runs in one statement, and thus one snapshot. "offset 0" prevents the
// planner from turning a lookup into a join.
const selectJobs = `
	select j.id, s.version, j.definition, s.state, l.records, l.inlines
	from sched.jobs j,
	lateral (select version, state from sched.states where id = j.id offset 0) s,
	lateral (
		select array_agg(record) records, array_agg(inline) inlines
		from (select record, inline from sched.runs where job between j.id and j.id and live order by job, id) r
	) l `

// scanJob returns nil for a row of nulls.
func (s *Store) scanJob(row pgx.CollectableRow) (*job.Job, error) {
	var id, version pgtype.Int8
	var definition, state []byte
	var records, inlines [][]byte
	if err := row.Scan(&id, &version, &definition, &state, &records, &inlines); err != nil || !id.Valid {
		return nil, err
	}
	j := &job.Job{ID: job.ID(id.Int64), Version: uint64(version.Int64)}
	err := errors.Join(codec.Unmarshal(definition, &j.Definition), codec.Unmarshal(state, &j.State))
	for i, record := range records {
		run := new(job.Run)
		err = errors.Join(err, codec.Unmarshal(record, run))
		run.Output.Inline = inlines[i]
		j.Live = append(j.Live, run)
	}
	if err != nil {
		return nil, s.corruptError(fmt.Sprint("job ", id.Int64), err)
	}
	return j, nil
}

// Load implements store.Store.
func (s *Store) Load(ctx context.Context, ids []job.ID) ([]*job.Job, error) {
	return s.loadByKeys(ctx, "bigint", "j.id = q.key", column(ids, func(id job.ID) int64 { return int64(id) }))
}

// Find implements store.Store.
func (s *Store) Find(ctx context.Context, names []string) ([]*job.Job, error) {
	return s.loadByKeys(ctx, "bytea", "j.name = q.key and removed = 0", column(names, func(name string) []byte { return []byte(name) }))
}

// loadByKeys returns, for each of keys, the job that matches condition, or nil. keyType is the SQL type of q.key.
func (s *Store) loadByKeys[Key any](ctx context.Context, keyType, condition string, keys []Key) ([]*job.Job, error) {
	if len(keys) == 0 {
		return []*job.Job{}, nil
	}
	sql := `select f.* from unnest($1::` + keyType + `[]) with ordinality q(key, ordinal)
		left join lateral (` + selectJobs + `where ` + condition + ` offset 0) f on true order by q.ordinal`
	return s.queryAll(ctx, len(keys), s.scanJob, sql, keys)
}

// filter builds a WHERE clause. Values are always passed as parameters.
type filter struct {
	sql  string
	args []any
}

// parameter returns the placeholder for a value.
func (f *filter) parameter(value any) string {
	f.args = append(f.args, value)
	return "$" + strconv.Itoa(len(f.args))
}

// and appends condition if applies is true. In condition, %[1]s is the placeholder for value.
func (f *filter) and(applies bool, condition string, value any) {
	if applies {
		f.sql += " and " + fmt.Sprintf(condition, f.parameter(value))
	}
}

func (f *filter) limit(n int) string {
	if n <= 0 {
		return ""
	}
	return " limit " + f.parameter(n)
}

func newJobFilter(q store.JobQuery) filter {
	from, after, order := ">=", ">", " order by name"
	if q.Backward {
		from, after, order = "<=", "<", " order by name desc"
	}
	f := filter{sql: "where removed = 0"}
	f.and(q.From != "", "name "+from+" %s", []byte(q.From))
	f.and(q.After != "", "name "+after+" %s", []byte(q.After))
	f.and(q.Group != "", `"group" = %s`, []byte(q.Group))
	f.and(q.Contains != "", "(position(%[1]s in folded_name) > 0 or position(%[1]s in folded_group) > 0)", foldCase(q.Contains))
	f.sql += order + f.limit(q.Limit)
	return f
}

// Jobs implements store.Store.
func (s *Store) Jobs(ctx context.Context, q store.JobQuery) ([]*job.Job, error) {
	f := newJobFilter(q)
	return s.queryAll(ctx, estimateRows(q.Limit), s.scanJob, selectJobs+f.sql, f.args...)
}

// Names implements store.Store.
func (s *Store) Names(ctx context.Context, q store.JobQuery) ([]string, error) {
	f := newJobFilter(q)
	return s.queryAll(ctx, estimateRows(q.Limit), func(row pgx.CollectableRow) (string, error) {
		name, err := pgx.RowTo[[]byte](row)
		return string(name), err
	}, "select name from sched.jobs "+f.sql, f.args...)
}

func estimateRows(limit int) int {
	if limit <= 0 {
		return fullScanRowCount
	}
	return min(limit, fullScanRowCount)
}

// RemovedJobs implements store.Store.
func (s *Store) RemovedJobs(ctx context.Context, q store.RemovedJobQuery) ([]*job.Job, error) {
	f := filter{sql: "where removed <> 0"}
	f.and(q.Name != "", "name = %s", []byte(q.Name))
	f.and(q.Before != 0, "removed < %s", int64(q.Before))
	f.sql += " order by removed desc, j.id desc" + f.limit(q.Limit)
	return s.queryAll(ctx, estimateRows(q.Limit), s.scanJob, selectJobs+f.sql, f.args...)
}

// ScanIndex implements store.Store.
func (s *Store) ScanIndex(ctx context.Context, visit func(job.IndexEntry)) error {
	return s.call(ctx, fullScanRowCount, func(ctx context.Context, conn *pgx.Conn) error {
		var id, wake, fire, seen int64
		rows, _ := conn.Query(ctx, `select id, wake, fire, seen from sched.states`) // reading the rows returns the error
		_, err := pgx.ForEachRow(rows, []any{&id, &wake, &fire, &seen}, func() error {
			visit(job.IndexEntry{ID: job.ID(id), WakeAt: job.Instant(wake), NextStartAt: job.Instant(fire), UpdatedAt: job.Instant(seen)})
			return nil
		})
		return err
	})
}

// NextDueJobs implements store.Store. It scans the table, since an index on the time would add an index write to
// every fire.
func (s *Store) NextDueJobs(ctx context.Context, n int) ([]job.ID, error) {
	return s.queryAll(ctx, 0, pgx.RowTo[job.ID], `select id from sched.states where fire <> 0 order by fire, id limit $1`, max(n, 0))
}
