package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Format is the version of the schema.
const Format = 2

var (
	//go:embed sql/tables.sql
	tablesSQL string
	//go:embed sql/commit.sql
	commitSQL string
	//go:embed sql/prune.sql
	pruneSQL string
	//go:embed sql/cluster.sql
	clusterSQL string
	//go:embed sql/migrations/2.sql
	migration2SQL string
)

// routinesSQL creates the procedures, functions and views of Format.
var routinesSQL = commitSQL + pruneSQL + clusterSQL

// schemaLockSQL serializes the transactions that create or migrate the schema.
const schemaLockSQL = `select pg_advisory_xact_lock(hashtext('sched.format'))`

// sessionSQL configures a connection. Every query has a matching index. Disabling the other plan types keeps a
// generic plan made on empty tables efficient on large ones.
const sessionSQL = `
	set default_transaction_isolation = 'read committed';
	set plan_cache_mode = force_generic_plan;
	set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off; set enable_mergejoin = off; set jit = off;
	set lock_timeout = '60s'; set idle_in_transaction_session_timeout = '60s';
	set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3;
	select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`

const minServerVersion = 14

// ensureSchema creates the schema if it does not exist, and checks its format.
func (s *Store) ensureSchema(ctx context.Context, conn *pgx.Conn) error {
	var server int
	version := conn.PgConn().ParameterStatus("server_version")
	if _, err := fmt.Sscanf(version, "%d", &server); err == nil && server < minServerVersion {
		return fmt.Errorf("the database %s is PostgreSQL %s; sched needs %d or later", s.redactedURL, version, minServerVersion)
	}
	_, err := s.readFormat(ctx, conn)
	if sqlState(err) == codeNoTable {
		// A single message runs as one transaction that never waits for the client. A concurrent caller waits for
		// the lock and then finds the schema.
		_, createErr := conn.PgConn().Exec(ctx, fmt.Sprintf(`
			%s;
			do $create$ begin
				if not exists (select from pg_namespace where nspname = 'sched') then create schema sched; end if;
				if not exists (select from pg_tables where (schemaname, tablename) = ('sched', 'format')) then
					%s %s insert into sched.format values (%d);
				end if;
			end $create$`, schemaLockSQL, tablesSQL, routinesSQL, Format)).ReadAll()
		if createErr != nil {
			return createErr
		}
		_, err = s.readFormat(ctx, conn)
	}
	return err
}

// readFormat returns the committed version of the schema, and refuses one that is newer than Format.
func (s *Store) readFormat(ctx context.Context, conn *pgx.Conn) (format int, err error) {
	err = conn.QueryRow(ctx, `select version from sched.format`, pgx.QueryExecModeExec).Scan(&format)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return 0, fmt.Errorf("the database %s is corrupt: the table sched.format is empty; restore it from a backup", s.redactedURL)
	case err != nil:
		return 0, err
	case format > Format:
		return 0, &FormatError{s.redactedURL, format}
	case format < 1:
		return 0, fmt.Errorf("the database %s is corrupt: sched.format has version %d; restore it from a backup", s.redactedURL, format)
	}
	s.migrated.Store(format == Format)
	return format, nil
}
