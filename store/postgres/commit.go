package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// Commit implements store.Store. It takes one round trip, plus one if runs need IDs.
func (s *Store) Commit(ctx context.Context, change *store.Change) error {
	if change.Empty() {
		return nil
	}
	notification := change.Notification()
	var b *batch.Batch
	var commitNumber uint64
	rows := len(notification.Jobs) + len(change.Runs) + len(change.Events) + len(change.DeletedRuns)
	for _, blob := range change.Blobs {
		rows += len(blob) >> 10
	}
	// Both steps use one connection, so IDs that a server crash rolls back are never stored.
	err := s.write(ctx, rows, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if err := assignRunIDs(ctx, conn, batch.RunsWithoutID(change)); err != nil {
			return err
		}
		if b, err = batch.Encode(change); err != nil {
			return err
		}
		commitNumber = s.subscriber.commitCount.Add(1)
		payloads, err := encodeNotification(s.subscriber.senderID, commitNumber, notification)
		if err != nil {
			return err
		}
		return applyChange(ctx, conn, change, b, payloads)
	})
	switch {
	case err == nil:
		b.IncrementVersions()
		s.subscriber.watchers.Notify(notification)
	case commitNumber != 0 && (errors.Is(err, store.ErrUnreachable) || ctx.Err() != nil):
		s.subscriber.markInDoubt(commitNumber, notification)
		return fmt.Errorf("%w (the change may have been made)", err)
	}
	return err
}

func assignRunIDs(ctx context.Context, conn *pgx.Conn, runs []*job.Run) error {
	if len(runs) == 0 {
		return nil
	}
	var ids []int64
	if err := conn.QueryRow(ctx, `select array(select nextval('sched.run_ids') from generate_series(1, $1))`, len(runs)).Scan(&ids); err != nil {
		return err
	}
	for i, r := range runs {
		r.ID = job.RunID(ids[i])
	}
	return nil
}

// applyChange calls sched.apply, which commits unless conn is in a transaction.
func applyChange(ctx context.Context, conn *pgx.Conn, change *store.Change, b *batch.Batch, payloads []string) error {
	states, purged, jobs := []stateRow{}, []stateRow{}, []jobRow{}
	for _, j := range b.Jobs {
		entry := j.IndexEntry()
		state := stateRow{
			ID: int64(j.ID), Version: int64(j.Version), State: j.EncodedState,
			Wake: int64(entry.WakeAt), Fire: int64(entry.NextStartAt), Seen: int64(entry.UpdatedAt),
		}
		switch {
		case j.Version == 0 && j.Action != batch.Define:
			return fmt.Errorf("the job %s was %w", j.Spec.Name, store.ErrConflict)
		case j.Action == batch.Purge:
			purged = append(purged, state)
		case j.Action == batch.Define:
			jobs = append(jobs, newJobRow(j))
			fallthrough
		default:
			states = append(states, state)
		}
	}
	var catalogVersion int64
	if change.Catalog != nil {
		catalogVersion = int64(change.Catalog.Version)
	}
	blobs := []blobRow{}
	for key, value := range change.Blobs {
		blobs = append(blobs, blobRow{[]byte(key), value})
	}
	return callProcedure(ctx, conn, "sched.apply", map[string]any{
		"catalog_version": catalogVersion,
		"catalog_record":  b.Catalog,
		"new_states":      states,
		"new_jobs":        jobs,
		"purged_states":   purged,
		"new_runs":        column(b.Runs, newRunRow),
		"deleted_run_ids": column(b.DeletedRuns, func(id job.RunID) int64 { return int64(id) }),
		"new_events":      column(b.Events, func(e batch.Event) eventRow { return eventRow{Job: int64(e.Job), Record: e.Encoded} }),
		"max_event_count": store.MaxEventCount,
		"new_blobs":       blobs,
		"payloads":        payloads,
		"autocommit":      isAutocommit(conn),
	})
}

func newJobRow(j batch.Job) jobRow {
	return jobRow{
		ID: int64(j.ID), Name: []byte(j.Spec.Name), Group: []byte(j.Spec.Group), Removed: int64(j.Removed),
		FoldedName: foldCase(j.Spec.Name), FoldedGroup: foldCase(j.Spec.Group), Definition: j.EncodedDefinition,
	}
}

func newRunRow(r batch.Run) runRow {
	return runRow{
		ID: int64(r.ID), Job: int64(r.JobID), Worker: []byte(r.Worker), Record: r.Encoded,
		Due: int64(r.Due), Through: int64(r.LastDueTime()), Latest: int64(r.LastActivityAt()),
		Status: int16(r.StatusCode), Live: r.Status.Live(), Failure: r.Failure(), Started: r.Started != 0,
		Size: r.Output.Size, HasOutput: batch.HasOutput(&r.Output), File: r.Output.File, Inline: nullIfEmpty(r.Output.Inline),
	}
}

func isAutocommit(conn *pgx.Conn) bool { return conn.PgConn().TxStatus() == 'I' }

// callProcedure calls a procedure with named arguments, and with Format as client_format.
func callProcedure(ctx context.Context, conn *pgx.Conn, procedure string, args map[string]any) error {
	const registeredKey = "row types registered"
	connState := conn.PgConn().CustomData()
	if connState[registeredKey] != true {
		if err := registerRowTypes(ctx, conn); err != nil {
			return err
		}
	}
	sql, values := "call "+procedure+"(client_format => $1", []any{Format}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		values = append(values, args[name])
		sql += fmt.Sprintf(", %s => $%d", name, len(values))
	}
	_, err := conn.Exec(ctx, sql+")", values...)
	// An unexpected error may mean that the schema was restored from a dump, which changes the types' OIDs.
	connState[registeredKey] = err == nil || sqlState(err) == codeConflict
	return err
}

// column applies value to each of rows. The result is never nil, which would be NULL.
func column[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

func foldCase(text string) []byte { return bytes.ToLower([]byte(text)) }

func nullIfEmpty(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return data
}
