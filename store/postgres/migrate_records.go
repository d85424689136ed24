package postgres

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
)

// convertPageSize is the number of records that a migration holds in memory.
const convertPageSize = 2000

// convertReasons replaces the reason texts of format 1 with the codes that decoding derives from them. It also
// sets runs.failure where the reason, not the status, makes a run a failure.
func convertReasons(ctx context.Context, conn *pgx.Conn) error {
	var failures []int64
	err := reencodeColumn(ctx, conn, "sched.runs", "record", func(run *job.Run) {
		if run.Failure() && !run.Status.Failure() {
			failures = append(failures, int64(run.ID))
		}
	})
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, `update sched.runs set failure = true where id = any($1)`, failures); err != nil {
		return err
	}
	return reencodeColumn(ctx, conn, "sched.states", "state", func(*job.State) {})
}

// reencodeColumn decodes, visits and encodes every record in a column, and updates those
// that change. A record that cannot be decoded stays, and is reported when it is read.
func reencodeColumn[Record any](ctx context.Context, conn *pgx.Conn, table, column string, visit func(*Record)) error {
	selectPage := fmt.Sprintf(`select id, %s from %s where id > $1 order by id limit %d`, column, table, convertPageSize)
	updatePage := fmt.Sprintf(`update %s t set %s = c.record from unnest($1::bigint[], $2::bytea[]) c(id, record) where t.id = c.id`,
		table, column)
	for lastID := int64(0); ; {
		var stored []byte
		var ids []int64
		var records [][]byte
		rows, _ := conn.Query(ctx, selectPage, lastID) // reading the rows returns the error
		page, err := pgx.ForEachRow(rows, []any{&lastID, &stored}, func() error {
			var record Record
			if codec.Unmarshal(stored, &record) != nil {
				return nil
			}
			visit(&record)
			encoded, err := codec.Marshal(&record)
			if err == nil && !bytes.Equal(encoded, stored) {
				ids, records = append(ids, lastID), append(records, encoded)
			}
			return err
		})
		if err == nil && len(ids) > 0 {
			_, err = conn.Exec(ctx, updatePage, ids, records)
		}
		if err != nil || page.RowsAffected() < convertPageSize {
			return err
		}
	}
}
