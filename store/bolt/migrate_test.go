package bolt

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// readFormat1Fixture returns a backup in format 1, which is also a database.
func readFormat1Fixture() []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(fixturePath(1))))))))
}

// convertToFormat1 removes from a database what format 2 added to its indexes.
func convertToFormat1(t *testing.T, content []byte) []byte {
	return editDatabase(t, content, func(tx *bbolt.Tx) error {
		tree, countsByJob := tx.Bucket([]byte("history")), map[string][]byte{}
		requireNoError(t, tree.ForEach(func(key, value []byte) error {
			if decodeUint64(key, 1) == maxRunID {
				countsByJob[string(key)] = encodeRecord(key, decodeRecord(history, key, value).header[:format1RunCountsSize], nil)
			}
			return nil
		}))
		for key, value := range countsByJob {
			requireNoError(t, tree.Put([]byte(key), value))
		}
		return errors.Join(tx.DeleteBucket([]byte("usage")), tx.Bucket([]byte("meta")).Put(formatKey, encodeRecord(formatKey, encodeUint64s(1), nil)))
	})
}

func TestMigrationInSeveralCommitsSupportsRetention(t *testing.T) {
	s, ctx := openStore(t, tempDatabasePath(t)), t.Context()
	jobs := populate(t, s, recordsPerCommit+10, 2)
	requireNoError(t, s.Commit(ctx, &store.Change{Runs: []*job.Run{newRun(jobs[7], job.Skipped, epoch)}}))
	s = openStore(t, writeTempDatabase(t, convertToFormat1(t, must(os.ReadFile(s.path)))))
	before := must(s.Check(ctx))
	if migration := must(s.Migrate(ctx)); migration.FromFormat != 1 || must(Verify(migration.OldFilePath)).Counts != before {
		t.Fatalf("the migration gave %+v", migration)
	}
	if after := must(s.Check(ctx)); after != before || must(s.StoredFormat(ctx)) != Format {
		t.Fatalf("the counts were %+v and are %+v", before, after)
	}
	must(s.TrimOutput(ctx, before.Output-1, nil))
	if rows := must(s.Runs(ctx, store.RunQuery{Job: jobs[7].ID})); !rows[2].Output.Dropped {
		t.Error("the largest job did not lose its oldest output")
	}
	must(s.Prune(ctx, []store.Retention{{Job: jobs[7].ID, Keep: 1}}))
	if rows := must(s.Runs(ctx, store.RunQuery{Job: jobs[7].ID})); len(rows) != 2 || rows[1].Status != job.OK {
		t.Errorf("%d rows were kept, expected the last row and the last success", len(rows))
	}
}

func TestMigrationKeepsAnUnrelatedFileOfTheSameName(t *testing.T) {
	path := writeTempDatabase(t, readFormat1Fixture())
	createFile(t, path+".format-1", "earlier")
	migration := must(openStore(t, path).Migrate(t.Context()))
	if string(must(os.ReadFile(path+".format-1"))) != "earlier" || !bytes.Equal(must(os.ReadFile(migration.OldFilePath)), readFormat1Fixture()) {
		t.Errorf("a file was overwritten; the old database is %s", migration.OldFilePath)
	}
}

func TestDryRunReportsInsufficientSpace(t *testing.T) {
	content := convertToFormat1(t, createLargeSample(t))
	path := writeTempDatabase(t, content)
	openStore(t, path)
	removeLimit := limitFileSize(t, largeSampleSize/2)
	if err := DryRunMigration(t.Context(), path, nil); !errors.Is(err, store.ErrFull) || !strings.Contains(err.Error(), "MiB") {
		t.Errorf("got %v, expected an error that names the space needed", err)
	}
	removeLimit()
	requireNoError(t, DryRunMigration(t.Context(), path, nil))
	if entries := must(os.ReadDir(filepath.Dir(path))); len(entries) != 1 || !bytes.Equal(must(os.ReadFile(path)), content) {
		t.Errorf("the dry run changed the database or left files: %v", entries)
	}
}

func TestDryRunFallsBackToBackup(t *testing.T) {
	defer func(original time.Duration) { copyTimeout = original }(copyTimeout)
	copyTimeout = 0
	s, backupCount := openStore(t, writeTempDatabase(t, readFormat1Fixture())), 0
	err := DryRunMigration(t.Context(), s.path, func(target string) error {
		backupCount++
		_, err := s.Backup(t.Context(), target, t.TempDir())
		return err
	})
	if entries := must(os.ReadDir(filepath.Dir(s.path))); err != nil || backupCount != 1 || len(entries) != 1 {
		t.Errorf("got %v after %d backups, and the files %v", err, backupCount, entries)
	}
}
