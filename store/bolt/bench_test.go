package bolt

import (
	"context"
	"fmt"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// BenchmarkHome measures each store operation with 1,000 jobs, and with 100,000 jobs and 1,000,000 runs.
func BenchmarkHome(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size, "-jobs"), func(b *testing.B) {
			path := tempDatabasePath(b)
			s := openStore(b, path)
			jobs := populate(b, s, size, 10)
			benchmarkReads(b, s, jobs[size/2])
			b.Run("start-1", func(b *testing.B) { benchmarkStarts(b, s, jobs[:1]) })
			b.Run("start-1000", func(b *testing.B) { benchmarkStarts(b, s, jobs[:1000]) })
			var scattered []*job.Job
			for i := 0; i < size; i += size / 1000 {
				scattered = append(scattered, jobs[i])
			}
			b.Run("start-1000-scattered", func(b *testing.B) { benchmarkStarts(b, s, scattered) })
			requireNoError(b, s.Close())
			b.Run("open", func(b *testing.B) {
				for b.Loop() {
					requireNoError(b, must(Open(path, Options{})).Close())
				}
			})
			b.Run("check", func(b *testing.B) {
				for b.Loop() {
					must(Verify(path))
				}
			})
		})
	}
}

func benchmarkReads(b *testing.B, s *Store, j *job.Job) {
	ctx := context.Background()
	history := func(q store.RunQuery) func() { return func() { must(s.Runs(ctx, q)) } }
	for _, read := range []struct {
		name string
		do   func()
	}{
		{"scan-index", func() { requireNoError(b, s.ScanIndex(ctx, func(job.IndexEntry) {})) }},
		{"find", func() { must(s.Find(ctx, []string{j.Spec.Name})) }},
		{"list-all", func() { must(s.Jobs(ctx, store.JobQuery{})) }},
		{"next-due", func() { must(s.NextDueJobs(ctx, 20)) }},
		{"counts", func() { must(s.Counts(ctx)) }},
		{"history", history(store.RunQuery{Limit: 20})},
		{"history-job", history(store.RunQuery{Job: j.ID, Limit: 20})},
		{"history-failed", history(store.RunQuery{Statuses: job.Failures, Limit: 10})},
		{"history-live", history(store.RunQuery{Statuses: []job.Status{job.Queued, job.Running}})},
		{"history-none-since", history(store.RunQuery{Since: epoch, Limit: 20})},
		{"history-idle-worker", history(store.RunQuery{Worker: "io-1", Limit: 20})},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				read.do()
			}
		})
	}
}

// benchmarkStarts measures the commit that records a running run for each of jobs.
func benchmarkStarts(b *testing.B, s *Store, jobs []*job.Job) {
	b.ReportAllocs()
	for b.Loop() {
		start, deletion := store.Change{Jobs: jobs}, store.Change{}
		for _, j := range jobs {
			start.Runs = append(start.Runs, newRun(j, job.Running, j.State.NextStartAt))
			j.State.NextStartAt += at(3600) - epoch
		}
		requireNoError(b, s.Commit(b.Context(), &start))
		b.StopTimer()
		for _, r := range start.Runs {
			deletion.DeletedRuns = append(deletion.DeletedRuns, r.ID)
		}
		requireNoError(b, s.Commit(b.Context(), &deletion))
		b.StartTimer()
	}
}
