package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/store"
)

const migrationTimeout = 6 * time.Hour

// migration changes the schema from one format to the next.
type migration struct {
	// convertRecords runs first, on the older tables, while other clients can still read. It may be nil.
	convertRecords func(context.Context, *pgx.Conn) error
	// sql alters the tables and drops the older routines. The current ones are created after the last step.
	sql string
}

// migrations holds at index i the step from format i+1 to i+2. The store's read
// queries must work on every format, since reading never migrates.
var migrations = [Format - 1]migration{
	{convertRecords: convertReasons, sql: migration2SQL},
}

// lockTablesSQL blocks writers but not readers.
const lockTablesSQL = `
	lock table sched.format, sched.catalog, sched.states, sched.jobs, sched.purged, sched.runs, sched.events, sched.blobs,
		sched.output, sched.tally in exclusive mode`

// Migrate implements store.Shared. It is one transaction, so a crash leaves the older schema unchanged.
func (s *Store) Migrate(ctx context.Context, home string) error {
	if s.migrated.Load() {
		return nil
	}
	return s.callWithTimeout(ctx, migrationTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		err := pgx.BeginFunc(ctx, conn, func(pgx.Tx) error { return s.runMigrations(ctx, conn, home) })
		if err == nil {
			s.migrated.Store(true)
		}
		return err
	})
}

func (s *Store) runMigrations(ctx context.Context, conn *pgx.Conn, home string) error {
	// Another node's migration may take longer than the session's lock_timeout. sched.write_lease takes the second
	// lock too, so no lease is renewed after the check.
	_, err := conn.Exec(ctx, `set local statement_timeout = 0; set local lock_timeout = 0; `+schemaLockSQL+`;
		set local lock_timeout = '60s'; select pg_advisory_xact_lock('sched.nodes'::regclass::oid::bigint)`)
	if err != nil {
		return err
	}
	format, err := s.checkLeases(ctx, conn, home, "")
	if err != nil || format == Format {
		return err
	}
	if _, err := conn.Exec(ctx, lockTablesSQL); err != nil {
		return err
	}
	for _, step := range migrations[format-1:] {
		if step.convertRecords != nil {
			if err := step.convertRecords(ctx, conn); err != nil {
				return err
			}
		}
		if _, err := conn.Exec(ctx, step.sql); err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(`%s update sched.format set version = %d`, routinesSQL, Format))
	return err
}

// CheckMigration implements store.Shared.
func (s *Store) CheckMigration(ctx context.Context, node string) error {
	return s.call(ctx, 0, func(ctx context.Context, conn *pgx.Conn) error {
		format, err := s.checkLeases(ctx, conn, "", node)
		if err != nil || format == Format {
			return err
		}
		// Detect a missing privilege now, while the older runner is still running.
		var owner string
		var isOwner bool
		err = conn.QueryRow(ctx, `select relowner::regrole::text, pg_has_role(relowner, 'usage') from pg_class
			where oid = 'sched.format'::regclass`).Scan(&owner, &isOwner)
		if err == nil && !isOwner {
			return fmt.Errorf("only the role %s, which owns the tables, can migrate the database %s to format %d", owner, s.redactedURL, Format)
		}
		return err
	})
}

// checkLeases returns the schema's format. If that is older than Format, every live node is older too, and one
// that matches neither exceptHome nor exceptNode is an error.
func (s *Store) checkLeases(ctx context.Context, conn *pgx.Conn, exceptHome, exceptNode string) (format int, err error) {
	if format, err = s.readFormat(ctx, conn); err != nil || format == Format {
		return format, err
	}
	// CollectRows returns the error of Query.
	rows, _ := conn.Query(ctx, `select name from sched.leases join sched.nodes using (name)
		where alive and home <> $1 and name <> $2 order by name`, []byte(exceptHome), []byte(exceptNode))
	nodes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		name, err := pgx.RowTo[[]byte](row)
		return string(name), err
	})
	if err != nil || len(nodes) == 0 {
		return format, err
	}
	return format, fmt.Errorf("cannot migrate the database %s from format %d to %d: %w (%s); "+
		"run sched stop on all older nodes but one, sched restart on that one, and then sched start on the others",
		s.redactedURL, format, Format, store.ErrOlderNode, strings.Join(nodes, ", "))
}
