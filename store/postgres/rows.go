package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// The procedures take arrays of table rows. Each struct has the columns of its table in sql/tables.sql, in order.
type (
	stateRow struct {
		ID, Version, Wake, Fire, Seen, PrunedThrough int64
		State                                        []byte
	}
	jobRow struct {
		ID                                   int64
		Name, Group, FoldedName, FoldedGroup []byte
		Removed                              int64
		Definition                           []byte
	}
	runRow struct {
		ID, Job, Due, Through, Latest, Size              int64
		Status                                           int16
		Live, Failure, Started, HasOutput, File, Trimmed bool
		Worker, Record, Inline                           []byte
	}
	eventRow struct {
		Job, Number int64
		Record      []byte
	}
	blobRow   struct{ Key, Value []byte }
	outputRow struct {
		Run, Upto, Start int64
		Lost             bool
		Data             []byte // nil for a gap
	}
)

// registerRowTypes registers the tables' row and array types with conn. It uses index lookups, whereas
// pgx.Conn.LoadTypes scans the attributes of every table in the database.
func registerRowTypes(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `
		select oid::regtype::text, oid, typarray,
			array(select atttypid from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped order by attnum)
		from pg_type
		where oid = any('{sched.states,sched.jobs,sched.runs,sched.events,sched.blobs,sched.output}'::regtype[]::oid[])`,
		pgx.QueryExecModeExec) // ForEachRow returns the error
	var name string
	var rowOID, arrayOID uint32
	var columnOIDs []uint32
	types := conn.TypeMap()
	_, err := pgx.ForEachRow(rows, []any{&name, &rowOID, &arrayOID, &columnOIDs}, func() error {
		fields := column(columnOIDs, func(oid uint32) (field pgtype.CompositeCodecField) {
			field.Type, _ = types.TypeForOID(oid) // all columns have built-in types
			return field
		})
		rowType := &pgtype.Type{Name: name, OID: rowOID, Codec: &pgtype.CompositeCodec{Fields: fields}}
		types.RegisterType(rowType)
		types.RegisterType(&pgtype.Type{Name: name + "[]", OID: arrayOID, Codec: &pgtype.ArrayCodec{ElementType: rowType}})
		return nil
	})
	return err
}
