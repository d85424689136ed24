package postgres

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

// readAll returns the whole output, with a marker for each gap.
func readAll(read func(offset int64) (output.Chunk, error)) (all []byte) {
	for c := must(read(0)); len(c.Data) > 0 || c.Gap > 0; c = must(read(c.Next)) {
		all = append(append(all, c.GapMarker()...), c.Data...)
	}
	return all
}

func readStoredOutput(t *testing.T, s *Store, run job.RunID, size int) []byte {
	return readAll(func(offset int64) (output.Chunk, error) { return s.ReadOutput(t.Context(), run, offset, size) })
}

func addRun(t *testing.T, s store.Store, run job.Run) *job.Run {
	requireNoError(t, s.Commit(t.Context(), &store.Change{Runs: []*job.Run{&run}}))
	return &run
}

func TestReplicatedOutputEqualsFile(t *testing.T) {
	s, files := openStore(t, pgtest.SharedServer(t).Database(t)), output.NewDir(t.TempDir())
	owner := addJobs(t, s, 1)[0].ID
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int64{0, 1, 100, 3000, 1 << 20} {
		run := addRun(t, s, job.Run{JobID: owner, Status: job.Running}).ID
		w := files.Create(uint64(run), limit)
		var offset int64
		for iteration := range 30 {
			data := make([]byte, random.IntN(1<<random.IntN(12))+1)
			for i := range data {
				data[i] = byte(random.Uint32())
			}
			must(w.Write(data))
			if iteration%7 == 6 {
				offset = 0 // as after a restart of the runner
			}
			offset = must(files.Copy(uint64(run), offset, func(chunks []output.Chunk) error { return s.WriteOutput(t.Context(), run, chunks) }))
			expected := readAll(func(offset int64) (output.Chunk, error) { return files.Read(uint64(run), offset, 1<<20) })
			if got := readStoredOutput(t, s, run, 200+random.IntN(2000)); !bytes.Equal(got, expected) {
				t.Fatalf("limit %d, iteration %d: stored\n%q\nbut the file has\n%q", limit, iteration, got, expected)
			}
		}
		w.Close()
		w.Release()
	}
}

func TestOutputIsDeletedWithItsRun(t *testing.T) {
	s, ctx := openStore(t, pgtest.SharedServer(t).Database(t)), t.Context()
	owner := addJobs(t, s, 1)[0].ID
	chunks := []output.Chunk{{Data: []byte("hello"), Next: 5}}
	for name, end := range map[string]func(*job.Run){
		"pruned":  func(*job.Run) { must(s.Prune(ctx, []store.Retention{{Job: owner}})) },
		"trimmed": func(*job.Run) { must(s.TrimOutput(ctx, 0, nil)) },
		"deleted": func(run *job.Run) { requireNoError(t, s.Commit(ctx, &store.Change{DeletedRuns: []job.RunID{run.ID}})) },
		"stored inline": func(run *job.Run) {
			run.Output = job.Output{Inline: []byte("hello"), Size: 5, Total: 5}
			addRun(t, s, *run)
		},
	} {
		run := addRun(t, s, job.Run{JobID: owner, Status: job.Killed, Output: job.Output{File: true, Size: 5, Total: 5}})
		requireNoError(t, s.WriteOutput(ctx, run.ID, chunks))
		before := readStoredOutput(t, s, run.ID, 100)
		end(run)
		requireNoError(t, s.WriteOutput(ctx, run.ID, chunks))
		if after := readStoredOutput(t, s, run.ID, 100); string(before) != "hello" || after != nil {
			t.Errorf("%s: %q before, %q after", name, before, after)
		}
	}
}
