package postgres

import (
	"bytes"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestCopyFrom(t *testing.T) {
	ctx, files := t.Context(), output.NewDir(t.TempDir())
	source := must(bolt.Open(filepath.Join(t.TempDir(), "sched.db"), bolt.Options{}))
	defer source.Close()
	jobs := addJobs(t, source, copyPageSize+2)
	jobs[1].Removed, jobs[1].Spec.Name = 5, jobs[0].Spec.Name
	change := store.Change{
		Defined: jobs[1:2], Catalog: job.NewCatalog(), Blobs: map[string][]byte{"crontab": []byte("text")},
		Events: []job.Event{{At: 1, Kind: job.EventStarted}, {Job: jobs[0].ID, At: 2, Kind: job.EventPaused}},
	}
	change.Catalog.Settings.Keep = 7
	for i := range copyPageSize + 10 {
		change.Runs = append(change.Runs, &job.Run{JobID: jobs[0].ID, Status: job.OK, Due: job.Instant(i + 1), Output: job.Output{Inline: []byte("hi"), Size: 2, Total: 2}})
	}
	requireNoError(t, source.Commit(ctx, &change))
	must(source.Prune(ctx, []store.Retention{{Job: jobs[0].ID, Keep: copyPageSize + 5}}))
	running := addRun(t, source, job.Run{JobID: jobs[2].ID, Status: job.Running, Node: "old"})
	big := addRun(t, source, job.Run{JobID: jobs[2].ID, Status: job.OK, Output: job.Output{File: true, Size: 4000, Total: 10000}})
	w := files.Create(uint64(big.ID), 4000)
	must(w.Write(bytes.Repeat([]byte("0123456789"), 1000)))
	w.Close()
	w.Release()

	target := openStore(t, pgtest.SharedServer(t).Database(t))
	counts := must(target.CopyFrom(ctx, source, files))
	contents := func(s store.Store) []any {
		all := must(s.Load(ctx, column(jobs, func(j *job.Job) job.ID { return j.ID })))
		for _, j := range all {
			j.Version = 0
		}
		return []any{
			all, must(s.Counts(ctx)), must(s.Runs(ctx, store.RunQuery{})), must(s.Run(ctx, running.ID-1)), must(s.Catalog(ctx)).Settings,
			must(s.Events(ctx, 0)), must(s.Events(ctx, jobs[0].ID)), must(s.PrunedUntil(ctx, jobs[0].ID)), must(s.Blob(ctx, "crontab")),
		}
	}
	expected := contents(source)
	for i, got := range contents(target) {
		if !reflect.DeepEqual(got, expected[i]) {
			t.Errorf("part %d of the copy differs", i)
		}
	}
	inFile := readAll(func(offset int64) (output.Chunk, error) { return files.Read(uint64(big.ID), offset, 1<<20) })
	if got := readStoredOutput(t, target, big.ID, 1<<20); !bytes.Equal(got, inFile) || counts != expected[1] {
		t.Errorf("output %q, counts %+v", got, counts)
	}
	if nodes := must(target.Nodes(ctx)); len(nodes) != 1 || nodes[0].Name != "old" || nodes[0].Alive {
		t.Errorf("nodes: %+v; expected the expired node of the unfinished run", nodes)
	}
	newJob := addJobs(t, target, 1)[0]
	if run := addRun(t, target, job.Run{JobID: newJob.ID, Status: job.OK}); newJob.ID <= jobs[len(jobs)-1].ID || run.ID <= big.ID {
		t.Errorf("the IDs %d and %d are not new", newJob.ID, run.ID)
	}

	_, err := target.CopyFrom(ctx, source, files)
	if _, isServerErr := errors.AsType[*job.InputError](err); !isServerErr || !strings.Contains(err.Error(), "already has") {
		t.Errorf("a second copy: %v", err)
	}
}
