package bolt

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/store"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of a new format, if there is none")

// fixtureContent returns the content of every fixture. Never change it to make a test pass: users' files have the
// same encoding.
func fixtureContent() *store.Change {
	failed := &job.Run{
		ID: 1, JobID: 1, Job: "backup", Status: job.Failed, Reason: job.Reason{Code: job.ReasonStartFailed, Message: "exit 3"}, Due: at(0), Started: at(1), Finished: at(2), ExitCode: 3,
		Pool: "io", Worker: "io-1", Attempt: 2, Count: 1, Node: "n", Cause: job.CauseSchedule, Wait: 5, CPU: 6, BlockedBy: "poll",
		Shard: 1, Shards: 2, PID: 7, StartToken: 8, Ready: at(1), FireSeq: 9, Number: 10, Output: job.Output{Size: 2000, Total: 3000, File: true},
	}
	queued := &job.Run{ID: 2, JobID: 2, Job: "poll", Status: job.Queued, Due: at(3), QueueState: job.WaitWorker, Pinned: true, Prerecorded: true, Revision: 2, Stop: "kill", SiblingFailed: true, Recoveries: 1}
	missed := &job.Run{ID: 3, JobID: 1, Job: "backup", Status: job.Missed, Due: at(4), LastDue: at(8), Count: 5, ExitCode: job.NoExit}
	trimmed := &job.Run{ID: 5, JobID: 4, Job: "upload", Status: job.OK, Due: at(6), Output: job.Output{Total: 9, Dropped: true}}
	done := &job.Run{ID: 4, JobID: 3, Job: "once", Status: job.OK, Due: at(5), Output: job.Output{Inline: []byte("hi\xff"), Size: 3, Total: 3}}
	backup := &job.Job{ID: 1, Source: job.SourceCrontab, Key: "key", Created: at(-9), Spec: job.Spec{
		Name: "backup", Command: job.Command{Line: "pg_dump app"}, Cron: "0 30 2 ? * 1", Dialect: cronexpr.Quartz,
		Start: at(-1), End: at(99), Count: 4, TZ: "Europe/Berlin", Jitter: time.Second, Calendar: "bank", Shift: job.ShiftNext,
		Pool: "io", Priority: 7, Overlap: job.OverlapQueue, Backlog: 2, Misfire: job.MisfireAll, Grace: time.Minute,
		Timeout: time.Hour, KillAfter: 2 * time.Second, Retries: 3, RetryDelay: 3 * time.Second, Backoff: 1.5, UntilSuccess: true, Recover: true,
		Dir: "/srv", Path: "/bin", Env: map[string]string{"A": "b"}, EnvFile: "/srv/.env", Shell: "/bin/bash", Stdin: "in", User: "app",
		OnFailure: "page", OnRecovery: "unpage", Ping: "http://localhost/ping", MailTo: "root",
		Keep: 50, MaxOutput: 2000, Group: "night", Description: "备份", Paused: true, On: "big", Broadcast: true, Shards: 2,
	}, State: job.State{
		Next: at(60), NextStartAt: at(61), Anchor: at(-2), LastDue: at(8), UpdatedAt: at(9), Revision: 1, FireCount: 2, StartedCount: 3, Succeeded: true,
		Pauses: job.Pauses{Own: job.Forever, Group: at(70), All: at(80)}, Boots: []string{"boot"}, Dependents: []job.ID{4},
		Last: failed, Skips: missed, Recent: []job.Outcome{{Status: job.Failed, Duration: time.Second}}, BlockedCount: 1, Failing: true,
	}}
	newJob := func(id job.ID, spec job.Spec) *job.Job {
		return &job.Job{ID: id, Spec: spec}
	}
	poll := newJob(2, job.Spec{Name: "poll", Command: job.Command{Args: []string{"poll", "-v"}}, Every: time.Minute, InitialDelay: time.Second})
	once := newJob(3, job.Spec{Name: "once", At: at(5)})
	poll.Live, once.Removed = []*job.Run{queued}, at(6)
	pools := map[string]job.Pool{
		"io":  {Name: "io", Mode: job.Fixed, Size: 4},
		"web": {Name: "web", Mode: job.Elastic, Core: 2, Max: 5, Queue: 3, KeepAlive: time.Minute, CoreTimeout: true, Reject: job.Abort, Prefix: "w", Await: time.Second},
	}
	bank := job.Calendar{
		Name: "bank", Dates: []string{"2027-01-04"}, Annual: []string{"12-25"}, Monthly: []string{"13"}, Weekdays: []string{"SUN"},
		Between: []string{"22:00-06:00"}, Cron: []string{"* 12 * * *"}, Base: "state", Include: []string{"2027-01-10"},
	}
	return &store.Change{
		Defined: []*job.Job{backup, poll, once, newJob(4, job.Spec{Name: "upload", After: "backup"}), newJob(5, job.Spec{Name: "sync", FixedDelay: time.Hour})},
		Runs:    []*job.Run{failed, queued, missed, done, trimmed},
		Events:  []job.Event{{Job: 1, At: at(0), Kind: job.EventPaused, Until: at(1), Detail: "by hand", Node: "n"}},
		Blobs:   map[string][]byte{"crontab": []byte("* * * * * true\n")},
		Catalog: &job.Catalog{
			Settings: job.Settings{Dialect: cronexpr.Spring, OnFailure: "page", Keep: 9, OutputBudget: 1 << 20, Await: time.Second, Metrics: ":1"},
			Pools:    pools, Calendars: map[string]job.Calendar{"bank": bank, "state": {Name: "state"}},
			AllPausedUntil: at(80), GroupPausedUntil: map[string]job.Instant{"night": at(70)},
		},
	}
}

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.backup.gz", format) }

func createFixture(t *testing.T) {
	s, backup, outputs := openStore(t, tempDatabasePath(t)), tempDatabasePath(t), t.TempDir()
	requireNoError(t, s.Commit(t.Context(), fixtureContent()))
	outputWriter := output.NewDir(outputs).Create(1, 2000)
	must(io.WriteString(outputWriter, strings.Repeat("h", 1000)+strings.Repeat("-", 1000)+strings.Repeat("t", 1000)))
	outputWriter.Close()
	outputWriter.Release()
	must(s.Backup(t.Context(), backup, outputs))
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	must(w.Write(must(os.ReadFile(backup))))
	requireNoError(t, w.Close())
	createFile(t, fixturePath(Format), compressed.String())
}

func TestEveryFormatOpens(t *testing.T) {
	if _, err := os.Stat(fixturePath(Format)); *writeFixture && errors.Is(err, fs.ErrNotExist) {
		createFixture(t)
	}
	for format := 1; format <= Format; format++ {
		compressed := bytes.NewReader(must(os.ReadFile(fixturePath(format))))
		backup, path, ctx := writeTempDatabase(t, must(io.ReadAll(must(gzip.NewReader(compressed))))), tempDatabasePath(t), t.Context()
		outputs := filepath.Join(filepath.Dir(path), "output")
		_, _, err := Restore(t.Context(), backup, path, outputs, nil)
		requireNoError(t, err)
		s, expected := openStore(t, path), fixtureContent()
		expectEqual := func(got, expected any) {
			t.Helper()
			if !reflect.DeepEqual(got, expected) {
				t.Errorf("format %d:\n got %+v\nexpected %+v", format, got, expected)
			}
		}
		for _, j := range expected.Defined {
			j.Version = 1
			expectEqual(must(s.Load(ctx, []job.ID{j.ID}))[0], j)
		}
		for _, r := range expected.Runs {
			expectEqual(must(s.Run(ctx, r.ID)), r)
		}
		expected.Catalog.Version = 1
		expectEqual(must(s.Catalog(ctx)).Clone(), expected.Catalog)
		expectEqual(must(s.Events(ctx, 1)), expected.Events)
		expectEqual(must(s.Blobs(ctx)), expected.Blobs)
		expectEqual(must(output.NewDir(outputs).Read(1, 0, 4096)), output.Chunk{Data: bytes.Repeat([]byte("h"), 1000), Next: 1000})
		expectEqual(must(output.NewDir(outputs).Read(1, 1000, 4096)), output.Chunk{Gap: 1000, Data: bytes.Repeat([]byte("t"), 1000), Next: 3000})
		populate(t, s, 2, 1)
		expectEqual(must(s.Check(ctx)), store.Counts{Jobs: 6, Runs: 7, Output: 2013})
	}
}
