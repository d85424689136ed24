package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

const (
	copyPageSize = 1000
	copyTimeout  = 6 * time.Hour
)

// Source is a store to copy. It must not be written during the copy.
type Source interface {
	store.Store
	Blobs(ctx context.Context) (map[string][]byte, error)
}

// CopyFrom copies source and the output in files into an empty store, in one transaction and with the same IDs. It
// returns the resulting counts.
func (s *Store) CopyFrom(ctx context.Context, source Source, files *output.Dir) (store.Counts, error) {
	if err := s.Migrate(ctx, ""); err != nil {
		return store.Counts{}, err
	}
	err := s.callWithTimeout(ctx, copyTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
			var used bool
			if _, err := conn.Exec(ctx, `select from sched.catalog for update`); err != nil {
				return err
			}
			err := conn.QueryRow(ctx, `select version > 0 or exists (select from sched.states) or exists (select from sched.purged)
				from sched.catalog`).Scan(&used)
			if err != nil {
				return err
			}
			if used {
				return job.Invalidf("the database %s already has jobs, history or settings; "+
					"copy into an empty one, or add to it with sched export and sched apply", s.redactedURL)
			}
			c := copier{conn: conn, source: source, files: files}
			for _, step := range []func(context.Context) error{c.copyGlobalData, c.copyJobs, c.copyRuns} {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return store.Counts{}, err
	}
	return s.Counts(ctx)
}

// copier writes within one transaction.
type copier struct {
	conn   *pgx.Conn
	source Source
	files  *output.Dir
}

func (c *copier) write(ctx context.Context, change *store.Change) error {
	b, err := batch.Encode(change)
	if err != nil {
		return err
	}
	payloads, err := encodeNotification(0, 0, change.Notification())
	if err != nil {
		return err
	}
	return applyChange(ctx, c.conn, change, b, payloads)
}

// copyGlobalData copies the catalog, the blobs and the runner events.
func (c *copier) copyGlobalData(ctx context.Context) error {
	catalog, catalogErr := c.source.Catalog(ctx)
	blobs, blobsErr := c.source.Blobs(ctx)
	events, eventsErr := c.source.Events(ctx, 0)
	if err := errors.Join(catalogErr, blobsErr, eventsErr); err != nil {
		return err
	}
	catalog = catalog.Clone()
	catalog.Version = 0
	return c.write(ctx, &store.Change{Catalog: catalog, Blobs: blobs, Events: events})
}

func (c *copier) copyJobs(ctx context.Context) error {
	var all []job.ID
	if err := c.source.ScanIndex(ctx, func(entry job.IndexEntry) { all = append(all, entry.ID) }); err != nil {
		return err
	}
	for ids := range slices.Chunk(all, copyPageSize) {
		jobs, err := c.source.Load(ctx, ids)
		if err != nil {
			return err
		}
		change := store.Change{Defined: jobs}
		pruned := make([]int64, len(jobs))
		for i, j := range jobs {
			events, eventsErr := c.source.Events(ctx, j.ID)
			prunedUntil, prunedErr := c.source.PrunedUntil(ctx, j.ID)
			if err := errors.Join(eventsErr, prunedErr); err != nil {
				return err
			}
			j.Version, pruned[i], change.Events = 0, int64(prunedUntil), append(change.Events, events...)
		}
		if err := c.write(ctx, &change); err != nil {
			return err
		}
		_, err = c.conn.Exec(ctx, `update sched.states s set pruned_through = c.through
			from unnest($1::bigint[], $2::bigint[]) c(id, through) where s.id = c.id and c.through <> 0`,
			column(ids, func(id job.ID) int64 { return int64(id) }), pruned)
		if err != nil {
			return err
		}
	}
	_, err := c.conn.Exec(ctx, `select setval('sched.job_ids', greatest(max(id), nextval('sched.job_ids'))) from sched.states`)
	return err
}

func (c *copier) copyRuns(ctx context.Context) error {
	for query := (store.RunQuery{Limit: copyPageSize}); ; {
		runs, err := c.source.Runs(ctx, query)
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			_, err := c.conn.Exec(ctx, `select setval('sched.run_ids', greatest(max(id), nextval('sched.run_ids'))) from sched.runs`)
			return err
		}
		query.Before = runs[len(runs)-1].ID
		for i, run := range runs {
			if run.Output.Size > 0 && !run.Output.File {
				if runs[i], err = c.source.Run(ctx, run.ID); err != nil {
					return err
				}
			}
		}
		if err := c.write(ctx, &store.Change{Runs: runs}); err != nil {
			return err
		}
		for _, run := range runs {
			if err := errors.Join(c.copyOutput(ctx, run), c.registerNode(ctx, run)); err != nil {
				return err
			}
		}
	}
}

func (c *copier) copyOutput(ctx context.Context, run *job.Run) error {
	if !run.Output.File && run.Status != job.Running {
		return nil
	}
	_, err := c.files.Copy(uint64(run.ID), 0, func(chunks []output.Chunk) error { return writeOutput(ctx, c.conn, 0, run.ID, chunks) })
	if errors.Is(err, output.ErrNone) {
		return nil
	}
	return err
}

// registerNode inserts the node of an unfinished run with an expired lease. Unless that node joins, the others
// mark the run as interrupted; otherwise it would block its job indefinitely.
func (c *copier) registerNode(ctx context.Context, run *job.Run) error {
	if run.Status != job.Running && (run.Status != job.Queued || !run.Pinned) {
		return nil
	}
	record, err := codec.Marshal(&job.Node{Name: run.Node})
	if err == nil {
		_, err = c.conn.Exec(ctx, `insert into sched.nodes values ($1, '', 0, true, now(), now(), $2, $3) on conflict do nothing`,
			[]byte(run.Node), record, Format)
	}
	return err
}
