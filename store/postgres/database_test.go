package postgres

import (
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

// exerciseWrites calls every procedure, with text that neither ASCII nor Latin-1 can represent.
func exerciseWrites(t *testing.T, s *Store) {
	const name, group, text = "数据库备份", "夜间", "完成\n"
	ctx := t.Context()
	j := &job.Job{ID: must(s.NewJobIDs(ctx, 1))[0], Spec: job.Spec{Name: name, Group: group}}
	requireNoError(t, s.Commit(ctx, &store.Change{Defined: []*job.Job{j}, Catalog: must(s.Catalog(ctx)).Clone()}))
	node := newMember("节点", "/home/用户")
	must(s.Join(ctx, node))
	expectAlive(t, must(s.Heartbeat(ctx, node)), node.Name)

	run := addRun(t, s, job.Run{JobID: j.ID, Status: job.Running, Worker: "工人-1"})
	requireNoError(t, s.WriteOutput(ctx, run.ID, []output.Chunk{{Data: []byte(text), Next: int64(len(text))}}))
	run.Status, run.Output = job.OK, job.Output{File: true, Size: int64(len(text)), Total: int64(len(text))}
	addRun(t, s, *run)
	names, stored := must(s.Names(ctx, store.JobQuery{Group: group, Contains: "备份"})), string(readStoredOutput(t, s, run.ID, 100))
	if !slices.Equal(names, []string{name}) || stored != text || must(s.Find(ctx, names))[0].ID != j.ID {
		t.Errorf("names %q, output %q", names, stored)
	}
	must(s.TrimOutput(ctx, 0, nil))
	requireNoError(t, s.Commit(ctx, &store.Change{Purged: []*job.Job{j}}))
	must(s.Prune(ctx, []store.Retention{{Job: j.ID}}))
}

func TestDatabaseEncodings(t *testing.T) {
	for _, encoding := range []string{"SQL_ASCII", "LATIN1", "EUC_JP"} {
		t.Run(encoding, func(t *testing.T) {
			url := pgtest.SharedServer(t).Database(t, "template template0 encoding '"+encoding+"'")
			exerciseWrites(t, openStore(t, url))
		})
	}
}

func TestPublicationForAllTables(t *testing.T) {
	for name, url := range map[string]string{"new": pgtest.SharedServer(t).Database(t), "migrated": restoreSchema1(t)} {
		t.Run(name, func(t *testing.T) {
			requireNoError(t, pgtest.Exec(url, `create publication everything for all tables`))
			s := openStore(t, url)
			exerciseWrites(t, s)
			keyless := queryValue[[]string](t, s, `
				select array_agg(relname::text) from pg_class c where relnamespace = 'sched'::regnamespace and relkind = 'r'
				and not exists (select from pg_index where indrelid = c.oid and indisprimary)`)
			if len(keyless) > 0 {
				t.Errorf("tables without a primary key: %q", keyless)
			}
		})
	}
}

func TestRunningOutputOfOtherNodesCounts(t *testing.T) {
	ctx, url := t.Context(), pgtest.SharedServer(t).Database(t)
	local, remote := openStore(t, url), openStore(t, url)
	jobs := addJobs(t, local, 2)
	addRun(t, local, job.Run{JobID: jobs[0].ID, Status: job.Failed, Output: job.Output{File: true, Size: 100, Total: 100}})
	run := addRun(t, remote, job.Run{JobID: jobs[1].ID, Status: job.Running})
	expectTrim := func(s *Store, budget job.Size, running map[job.ID]job.Size, largestRunning job.ID) {
		t.Helper()
		if trimmed := must(s.TrimOutput(ctx, budget, running)); trimmed.LargestRunning != largestRunning || len(trimmed.Files) > 0 {
			t.Errorf("TrimOutput(%d) = %+v, expected LargestRunning %d and no files", budget, trimmed, largestRunning)
		}
	}
	requireNoError(t, remote.WriteOutput(ctx, run.ID, []output.Chunk{{Data: make([]byte, 1000), Next: 1000}}))
	expectTrim(local, 1099, nil, run.JobID)
	expectTrim(local, 1100, nil, 0)
	expectTrim(remote, 1100, map[job.ID]job.Size{run.JobID: 1000}, 0)

	requireNoError(t, remote.WriteOutput(ctx, run.ID, []output.Chunk{{Gap: 600, Next: 800}}))
	expectTrim(local, 499, nil, run.JobID)
	expectTrim(local, 500, nil, 0)

	run.Status, run.Output = job.OK, job.Output{File: true, Size: 400, Total: 1000}
	addRun(t, remote, *run)
	expectTrim(local, 500, nil, 0)
}

// Restoring a dump changes the OIDs of the row types that a connection has registered.
func TestWritesResumeAfterSchemaIsRecreated(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	s := openStore(t, url+"&pool_max_conns=1")
	change := &store.Change{Blobs: map[string][]byte{"key": {1}}}
	requireNoError(t, s.Commit(t.Context(), change))
	requireNoError(t, pgtest.Exec(url, `drop schema sched cascade`))
	openStore(t, url)
	_ = s.Commit(t.Context(), change) // may fail with the old OIDs
	requireNoError(t, s.Commit(t.Context(), change))
}

func TestCachedPlansScaleToLargeTables(t *testing.T) {
	const jobCount = 3000
	ctx := t.Context()
	s := openStore(t, pgtest.SharedServer(t).Database(t)+"&pool_max_conns=1")
	rowsRead := func() int64 {
		_, err := s.pool.Exec(ctx, `select pg_stat_force_next_flush()`)
		if err != nil && os.Getenv("CI") != "true" {
			t.Skip("needs PostgreSQL 15:", err)
		}
		requireNoError(t, err)
		return must(s.queryOne(ctx, pgx.RowTo[int64], `select (select sum(idx_tup_read) from pg_stat_user_indexes) + (select sum(seq_tup_read) from pg_stat_user_tables)`))
	}
	finished := func(j *job.Job) *job.Run {
		return &job.Run{JobID: j.ID, Status: job.OK, Output: job.Output{Inline: []byte("x"), Size: 1}}
	}
	runJobLifecycle := func() {
		j := must(s.Find(ctx, []string{addJobs(t, s, 1)[0].Spec.Name}))[0]
		requireNoError(t, s.Commit(ctx, &store.Change{Jobs: []*job.Job{j}, Runs: []*job.Run{finished(j), finished(j)}, Events: []job.Event{{Job: j.ID}}}))
		for _, query := range []store.RunQuery{{Limit: 5}, {Job: j.ID}, {Statuses: job.Failures, Limit: 5}, {Statuses: []job.Status{job.Running}, Limit: 5}} {
			must(s.Runs(ctx, query))
		}
		must(s.Jobs(ctx, store.JobQuery{Limit: 5}))
		must(s.Prune(ctx, []store.Retention{{Job: j.ID, Keep: 1}}))
		must(s.TrimOutput(ctx, must(s.Counts(ctx)).Output-1, nil))
		requireNoError(t, s.Commit(ctx, &store.Change{Purged: []*job.Job{loadJob(t, s, j.ID)}}))
		must(s.Prune(ctx, nil))
	}
	runJobLifecycle()
	jobs := addJobs(t, s, jobCount)
	requireNoError(t, s.Commit(ctx, &store.Change{Runs: column(jobs, finished), Events: column(jobs, func(j *job.Job) job.Event { return job.Event{Job: j.ID} })}))
	before := rowsRead()
	runJobLifecycle()
	if read := rowsRead() - before; read == 0 || read >= jobCount {
		t.Errorf("one job's calls read %d rows beside %d other jobs", read, jobCount)
	}
}
