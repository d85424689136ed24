// Package postgres stores the jobs and history of a cluster in the schema "sched" of a PostgreSQL database. It
// creates the schema if necessary.
package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

const (
	// The timeout of a call is queryTimeout plus timeoutPerRow for each row.
	queryTimeout  = 10 * time.Second
	timeoutPerRow = time.Millisecond
	// fullScanRowCount is the row estimate for a call that may read a whole table.
	fullScanRowCount = 50_000

	connectTimeout = 5 * time.Second
	closeTimeout   = time.Second
	maxConnections = 8
)

// Store is a connection pool to one database.
type Store struct {
	redactedURL string // the URL without its password
	pool        *pgxpool.Pool
	catalog     atomic.Pointer[job.Catalog]
	subscriber  subscriber
	// migrated is set once the schema is known to be at Format.
	migrated atomic.Bool
}

var _ store.Shared = (*Store)(nil)

// Open connects to the database at a postgres:// URL. The store's errors never contain the password. An older
// schema is readable, and is migrated by the first write.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = maxConnections
	}
	config.MaxConnIdleTime, config.PingTimeout = time.Minute, connectTimeout
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_, err := conn.PgConn().Exec(ctx, sessionSQL).ReadAll()
		return err
	}
	s := &Store{redactedURL: Redact(url)}
	s.subscriber.senderID = rand.Uint64()
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	if err := s.call(ctx, 0, s.ensureSchema); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the connections, and waits at most closeTimeout for the server.
func (s *Store) Close() error {
	closed := make(chan struct{})
	go func() {
		s.subscriber.close()
		s.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return nil
}

// call runs work on one connection, with a timeout that grows with rows.
func (s *Store) call(ctx context.Context, rows int, work func(context.Context, *pgx.Conn) error) error {
	return s.callWithTimeout(ctx, queryTimeout+time.Duration(rows)*timeoutPerRow, work)
}

// write is like call, but first migrates the schema if necessary.
func (s *Store) write(ctx context.Context, rows int, work func(context.Context, *pgx.Conn) error) error {
	if err := s.Migrate(ctx, ""); err != nil {
		return err
	}
	return s.call(ctx, rows, work)
}

const deadlockAttempts = 5

func (s *Store) callWithTimeout(callerCtx context.Context, limit time.Duration, work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(callerCtx, limit)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	connectionFailed := err != nil
	if !connectionFailed {
		defer conn.Release()
		// A deadlock, as between a migration and another client's call, rolls its victim back completely.
		for range deadlockAttempts {
			if err = work(ctx, conn.Conn()); sqlState(err) != codeDeadlock {
				break
			}
		}
		if err == nil {
			return nil
		}
		connectionFailed = conn.Conn().IsClosed()
	}
	if errors.Is(callerCtx.Err(), context.Canceled) {
		return context.Canceled
	}
	if connectionFailed || sqlState(err) == codeReadOnly {
		// The idle connections probably have the same failure.
		s.pool.Reset()
	}
	if !connectionFailed && errors.Is(err, context.DeadlineExceeded) {
		connectionFailed = true
	}
	return s.translateError(err, connectionFailed)
}

// queryAll runs sql and converts its rows. It retries once if the connection was closed, as after a server restart.
func (s *Store) queryAll[T any](ctx context.Context, rows int, convert pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	for range 2 {
		lost := false
		err = s.call(ctx, rows, func(ctx context.Context, conn *pgx.Conn) error {
			result, _ := conn.Query(ctx, sql, args...) // reading the rows returns the error
			found, err = pgx.AppendRows[T, []T](nil, result, convert)
			lost = conn.IsClosed() && ctx.Err() == nil
			return err
		})
		if !lost {
			break
		}
	}
	return found, err
}

// queryOne is like queryAll for at most one row. Without a row it returns the zero value.
func (s *Store) queryOne[T any](ctx context.Context, convert pgx.RowToFunc[T], sql string, args ...any) (value T, err error) {
	found, err := s.queryAll(ctx, 0, convert, sql, args...)
	if len(found) > 0 {
		value = found[0]
	}
	return value, err
}

// NewJobIDs implements store.Store.
func (s *Store) NewJobIDs(ctx context.Context, n int) ([]job.ID, error) {
	if n < 0 {
		return nil, errors.New("cannot reserve a negative number of IDs")
	}
	return s.queryAll(ctx, n, pgx.RowTo[job.ID], `select nextval('sched.job_ids') from generate_series(1, $1)`, n)
}

// Catalog implements store.Store.
func (s *Store) Catalog(ctx context.Context) (*job.Catalog, error) {
	cached := s.catalog.Load()
	if cached == nil {
		cached = job.NewCatalog()
	}
	record, err := s.queryOne(ctx, pgx.RowTo[[]byte], `select record from sched.catalog where version <> $1`, cached.Version)
	if err != nil {
		return nil, err
	}
	if record != nil {
		cached = new(job.Catalog)
		if err := codec.Unmarshal(record, cached); err != nil {
			return nil, s.corruptError("the catalog", err)
		}
	}
	s.catalog.Store(cached)
	return cached, nil
}

// Blob implements store.Store.
func (s *Store) Blob(ctx context.Context, key string) ([]byte, error) {
	found, err := s.queryAll(ctx, fullScanRowCount, pgx.RowTo[[]byte], `select value from sched.blobs where key = $1`, []byte(key))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Counts implements store.Store.
func (s *Store) Counts(ctx context.Context) (store.Counts, error) {
	return s.queryOne(ctx, func(row pgx.CollectableRow) (c store.Counts, err error) {
		err = row.Scan(&c.Jobs, &c.Runs, (*int64)(&c.Output))
		return c, err
	}, `select jobs, runs, output from sched.tally`)
}
