package postgres

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

// restoreSchema1 returns the URL of a database with the dump that testdata/make-schema-1.sh wrote.
func restoreSchema1(t *testing.T) string {
	file := must(os.Open("testdata/schema-1.sql.gz"))
	defer file.Close()
	url := pgtest.SharedServer(t).Database(t)
	requireNoError(t, pgtest.Exec(url, string(must(io.ReadAll(must(gzip.NewReader(file)))))))
	return url
}

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	requireNoError(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return conn
}

func queryValue[T any](t *testing.T, s *Store, sql string) T {
	t.Helper()
	value, err := s.queryOne(t.Context(), pgx.RowTo[T], sql)
	requireNoError(t, err)
	return value
}

func expectFormat(t *testing.T, s *Store, expected int) {
	t.Helper()
	if format := queryValue[int](t, s, `select version from sched.format`); format != expected {
		t.Fatalf("the schema is at format %d, expected %d", format, expected)
	}
}

// readContents calls every method of the store that only reads.
func readContents(t *testing.T, s *Store) []any {
	ctx := t.Context()
	entries := map[job.ID]job.IndexEntry{}
	requireNoError(t, s.ScanIndex(ctx, func(entry job.IndexEntry) { entries[entry.ID] = entry }))
	return []any{
		entries, must(s.Jobs(ctx, store.JobQuery{})), must(s.Names(ctx, store.JobQuery{})), must(s.RemovedJobs(ctx, store.RemovedJobQuery{})),
		must(s.Find(ctx, []string{"备份"})), loadJob(t, s, 1), must(s.NextDueJobs(ctx, 10)), must(s.Counts(ctx)), must(s.Catalog(ctx)),
		must(s.Runs(ctx, store.RunQuery{})), must(s.Runs(ctx, store.RunQuery{Statuses: []job.Status{job.Failed, job.Queued}})),
		must(s.Run(ctx, 1)), must(s.Events(ctx, 0)), must(s.PrunedUntil(ctx, 1)), must(s.Blob(ctx, "crontab")),
		must(s.Nodes(ctx)), readStoredOutput(t, s, 2, 1<<20),
	}
}

func TestFirstWriteMigratesSchema1(t *testing.T) {
	ctx, s := t.Context(), openStore(t, restoreSchema1(t))
	before := readContents(t, s)
	requireNoError(t, s.CheckMigration(ctx, ""))
	expectFormat(t, s, 1)

	must(s.Prune(ctx, nil))
	expectFormat(t, s, Format)
	for i, after := range readContents(t, s) {
		if !reflect.DeepEqual(after, before[i]) {
			t.Errorf("part %d changed from %+v to %+v", i, before[i], after)
		}
	}

	// This type cannot decode a reason that is still text.
	type storedRun struct {
		ID     job.RunID `cbor:"1,keyasint"`
		Reason struct {
			Code job.ReasonCode `cbor:"1,keyasint"`
		} `cbor:"5,keyasint"`
	}
	codes := map[job.RunID]job.ReasonCode{}
	for _, record := range queryValue[[][]byte](t, s, `select array_agg(record) from sched.runs`) {
		var run storedRun
		requireNoError(t, codec.Unmarshal(record, &run))
		codes[run.ID] = run.Reason.Code
	}
	expected := map[job.RunID]job.ReasonCode{
		1: "", 2: "", 3: job.ReasonTimeout, 4: job.ReasonSignal, 5: job.ReasonNotFound, 6: "", 7: job.ReasonWaitRetry,
		8: job.ReasonRunnerStopped, 9: job.ReasonOverlap,
	}
	if !maps.Equal(codes, expected) {
		t.Errorf("stored reason codes: %v, expected %v", codes, expected)
	}
	for _, record := range queryValue[[][]byte](t, s, `select array_agg(state) from sched.states`) {
		var state struct {
			Last  *storedRun `cbor:"13,keyasint"`
			Skips *storedRun `cbor:"14,keyasint"`
		}
		requireNoError(t, codec.Unmarshal(record, &state))
	}

	failures := column(must(s.Runs(ctx, store.RunQuery{Failures: true})), func(run *job.Run) job.RunID { return run.ID })
	if !slices.Equal(failures, []job.RunID{8, 6, 5, 4, 3}) {
		t.Errorf("failures: %v; expected run 8 too, which a stop killed", failures)
	}

	// The migration summed each job's output size; run 2 has the largest.
	trimmed := must(s.TrimOutput(ctx, must(s.Counts(ctx)).Output-1, nil))
	if !reflect.DeepEqual(trimmed.Files, []job.RunID{2}) || string(must(s.Run(ctx, 1)).Output.Inline) != "完成\n" {
		t.Errorf("TrimOutput after the migration: %+v", trimmed)
	}
}

func TestMigrationConvertsEveryPageAndKeepsCorruptRecords(t *testing.T) {
	url := restoreSchema1(t)
	requireNoError(t, pgtest.Exec(url, fmt.Sprintf(`
		insert into sched.runs
		select n, job, due, through, latest, size, status, live, failure, started, has_output, file, trimmed, worker, record, inline
		from sched.runs, generate_series(100, 100 + %d) n where id = 3;
		update sched.runs set record = '\xff' where id = 100`, 2*convertPageSize)))
	s := openStore(t, url)
	requireNoError(t, s.Migrate(t.Context(), ""))
	differing := queryValue[[]int64](t, s,
		`select array_agg(id) from sched.runs where id >= 100 and record <> (select record from sched.runs where id = 3)`)
	if !reflect.DeepEqual(differing, []int64{100}) {
		t.Errorf("%d records differ from the converted one, expected only the corrupt one", len(differing))
	}
}

func TestMigratedSchemaEqualsNewSchema(t *testing.T) {
	server := pgtest.SharedServer(t)
	migratedURL, newURL := restoreSchema1(t), server.Database(t)
	openStore(t, newURL)
	requireNoError(t, openStore(t, migratedURL).Migrate(t.Context(), ""))
	if migrated, created := server.Dump(t, migratedURL, "--schema-only"), server.Dump(t, newURL, "--schema-only"); migrated != created {
		t.Errorf("the migrated schema:\n%s\ndiffers from a new one:\n%s", migrated, created)
	}
}

func TestConcurrentJoinsMigrateOnce(t *testing.T) {
	url := restoreSchema1(t)
	var nodes sync.WaitGroup
	for i := range 6 {
		nodes.Go(func() {
			s, err := Open(t.Context(), url)
			if err == nil {
				defer s.Close()
				_, err = s.Join(t.Context(), newMember(fmt.Sprint("node", i), fmt.Sprint("home", i)))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
	expectAlive(t, must(openStore(t, url).Nodes(t.Context())), "node0 node1 node2 node3 node4 node5")
}

// beginMigration runs the whole migration and leaves its transaction open.
func beginMigration(t *testing.T, s *Store, url string) pgx.Tx {
	tx := must(connect(t, url).Begin(t.Context()))
	requireNoError(t, s.runMigrations(t.Context(), tx.Conn(), ""))
	return tx
}

func TestInterruptedMigrationChangesNothing(t *testing.T) {
	server, url := pgtest.SharedServer(t), restoreSchema1(t)
	s, before := openStore(t, url), server.Dump(t, url)
	requireNoError(t, beginMigration(t, s, url).Conn().PgConn().Conn().Close())
	if server.Dump(t, url) != before {
		t.Error("the interrupted migration changed the database")
	}
	addJobs(t, s, 1)
	expectFormat(t, s, Format)
}

const schema1Join = `call sched.beat('join', 'old', 'fixture', 1, false, '1 hour', '\xa0')`

func TestMigrationIsRefusedWhileOlderNodeHoldsLease(t *testing.T) {
	ctx, url := t.Context(), restoreSchema1(t)
	requireNoError(t, pgtest.Exec(url, schema1Join))
	s := openStore(t, url)
	_, joinErr := s.Join(ctx, newMember("new", "other home"))
	_, pruneErr := s.Prune(ctx, nil)
	commitErr := s.Commit(ctx, &store.Change{Blobs: map[string][]byte{"key": {1}}})
	for _, err := range []error{joinErr, pruneErr, commitErr, s.WriteOutput(ctx, 2, nil), s.CheckMigration(ctx, "new")} {
		if !errors.Is(err, store.ErrOlderNode) || !strings.Contains(err.Error(), "(old)") {
			t.Errorf("got %v, expected an error that names the node", err)
		}
	}
	requireNoError(t, s.CheckMigration(ctx, "old"))
	expectFormat(t, s, 1)
	must(s.Join(ctx, newMember("old", "fixture")))
	expectFormat(t, s, Format)
}

func TestCheckMigrationRequiresTableOwner(t *testing.T) {
	url, role := restoreSchema1(t), fmt.Sprint("guest", rand.Uint32())
	requireNoError(t, pgtest.Exec(url, fmt.Sprintf(`create role %s login password '%s';
		grant usage on schema sched to %[1]s; grant all on all tables in schema sched to %[1]s`, role, pgtest.SharedServer(t).Password)))
	err := openStore(t, strings.Replace(url, "//sched:", "//"+role+":", 1)).CheckMigration(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "only the role sched") {
		t.Errorf("CheckMigration: %v", err)
	}
}

func TestSchema1CallsFailDuringAndAfterMigration(t *testing.T) {
	// This call of sched.apply only stores a blob.
	applyBlob := `call sched.apply(true, '{}', 0, null` + strings.Repeat(", '{}'", 33) + `, 1000, '{key}', '{value}', '{}', true)`
	calls := []string{applyBlob, schema1Join, `call sched.trim_output(0, 10, null, null)`, `call sched.prune('{1}', '{0}', 0, 10, null, null)`}
	for _, call := range calls {
		requireNoError(t, pgtest.Exec(restoreSchema1(t), call))
	}

	url := restoreSchema1(t)
	s, observer := openStore(t, url), connect(t, url)
	before := readContents(t, s)
	migration := beginMigration(t, s, url)
	var clients sync.WaitGroup
	for _, call := range calls {
		conn := connect(t, url)
		clients.Go(func() {
			for _, when := range []string{"during", "after"} {
				if _, err := conn.Exec(t.Context(), call); err == nil {
					t.Errorf("%s succeeded %s the migration", call, when)
				}
			}
		})
	}
	wait.Until(t, "all calls to block on a lock", func() bool {
		var waiting int
		requireNoError(t, observer.QueryRow(t.Context(),
			`select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`).Scan(&waiting))
		return waiting == len(calls)
	})
	requireNoError(t, migration.Commit(t.Context()))
	clients.Wait()
	if !reflect.DeepEqual(readContents(t, s), before) {
		t.Error("a call of schema 1 changed the migrated database")
	}
}

func TestConnectedClientCannotWriteNewerSchema(t *testing.T) {
	ctx, url := t.Context(), pgtest.SharedServer(t).Database(t)
	s := openStore(t, url)
	jobs := addJobs(t, s, 1)
	requireNoError(t, pgtest.Exec(url, `update sched.format set version = version + 1`))
	_, joinErr := s.Join(ctx, newMember("a", "home"))
	_, pruneErr := s.Prune(ctx, nil)
	_, trimErr := s.TrimOutput(ctx, 0, nil)
	for _, err := range []error{joinErr, pruneErr, trimErr, s.Commit(ctx, &store.Change{Jobs: jobs}), s.WriteOutput(ctx, 1, nil)} {
		if newer, ok := errors.AsType[*FormatError](err); !ok || newer.Format != Format+1 {
			t.Errorf("got %v, expected a FormatError", err)
		}
	}
}
