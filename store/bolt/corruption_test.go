package bolt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// createSample returns the bytes of a database, the size of its pages, and its dumpStore text.
func createSample(t *testing.T) (content []byte, used int, expectedDump string) {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 40, 3)
	used = must(s.query(t.Context(), func(r *reader) int { return int(r.tx.Size()) }))
	return must(os.ReadFile(s.path)), used, must(dumpStore(s))
}

// dumpStore returns the results of the store's read methods as text.
func dumpStore(s *Store) (string, error) {
	ctx := context.Background()
	var text strings.Builder
	var errs []error
	add := func(value any, err error) { errs = append(errs, err, json.NewEncoder(&text).Encode(value)) }
	var ids []job.ID
	errs = append(errs, s.ScanIndex(ctx, func(h job.IndexEntry) { ids = append(ids, h.ID) }))
	add(s.Load(ctx, ids))
	add(s.Names(ctx, store.JobQuery{}))
	add(s.NextDueJobs(ctx, 1000))
	add(s.Counts(ctx))
	add(s.Runs(ctx, store.RunQuery{Statuses: job.Failures}))
	add(s.Runs(ctx, store.RunQuery{}))
	for _, id := range ids {
		rows, err := s.Runs(ctx, store.RunQuery{Job: id})
		add(rows, err)
		for _, row := range rows {
			if row, err = s.Run(ctx, row.ID); err == nil {
				add(row.Output, nil)
			}
			errs = append(errs, err)
		}
	}
	return text.String(), errors.Join(errs...)
}

func isHistoryCorruption(err error) bool {
	corrupt, ok := errors.AsType[*CorruptError](err)
	return ok && corrupt.HistoryOnly
}

func editDatabase(t *testing.T, content []byte, edit func(*bbolt.Tx) error) []byte {
	path := writeTempDatabase(t, content)
	db := must(bbolt.Open(path, 0o600, nil))
	requireNoError(t, errors.Join(db.Update(edit), db.Close()))
	return must(os.ReadFile(path))
}

func TestOpenRejectsInvalidFilesWithoutWriting(t *testing.T) {
	intact, used, _ := createSample(t)
	for _, test := range []struct {
		name     string
		content  []byte
		expected string
	}{
		{"empty", nil, "it is empty"},
		{"text", []byte("* * * * * true\n"), "does not start like a database"},
		{"zeros", make([]byte, len(intact)), "does not start like a database"},
		{"truncated in the header", intact[:100], "truncated"},
		{"truncated in the pages", intact[:used/2], "truncated"},
		{"truncated in half", intact[:len(intact)/2], "truncated"},
		{"truncated by a byte", intact[:len(intact)-1], "truncated"},
		{"first page overwritten", slices.Concat(make([]byte, pageSize), intact[pageSize:]), "header"},
		{"second page overwritten", slices.Concat(intact[:pageSize], make([]byte, pageSize), intact[2*pageSize:]), "header"},
		{"all but the header overwritten", slices.Concat(intact[:2*pageSize], bytes.Repeat([]byte{0xAB}, len(intact))), "corrupt"},
		{"another program's", editDatabase(t, nil, func(*bbolt.Tx) error { return nil }), "not a database of sched"},
		{"newer", editDatabase(t, intact, func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte("meta")).Put(formatKey, encodeRecord(formatKey, encodeUint64s(Format+1), nil))
		}), fmt.Sprint("newer format ", Format+1)},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := writeTempDatabase(t, test.content)
			// The second Open would find the file locked if the first had not released it.
			for range 2 {
				_, err := Open(path, Options{})
				for _, expected := range []string{path, test.expected, "sched db restore"} {
					if !strings.Contains(fmt.Sprint(err), expected) {
						t.Fatalf("%q is missing from: %v", expected, err)
					}
				}
			}
			if !bytes.Equal(must(os.ReadFile(path)), test.content) {
				t.Fatal("the file was changed")
			}
		})
	}
}

// After any corruption, either Verify reports it or all reads are correct. No read panics, and the file is not written.
func TestRandomCorruption(t *testing.T) {
	intact, used, expectedDump := createSample(t)
	random := rand.New(rand.NewPCG(3, 4))
	path, detectedCount := tempDatabasePath(t), 0
	for iteration := range 300 {
		corrupted := bytes.Clone(intact)
		start := random.IntN(used)
		if iteration%2 == 0 { // the page header and first elements
			start = start/pageSize*pageSize + random.IntN(64)
		}
		for i := range min([]int{1, 1, 8, 512}[random.IntN(4)], len(corrupted)-start) {
			corrupted[start+i] ^= byte(1 + random.IntN(255))
		}
		requireNoError(t, os.WriteFile(path, corrupted, 0o600))
		_, checkErr := Verify(path)
		if strings.Contains(fmt.Sprint(checkErr), "used twice") {
			continue // a page cycle would overflow the stack in bbolt
		}
		var got string
		s, readErr := Open(path, Options{})
		if readErr == nil {
			got, readErr = dumpStore(s)
			requireNoError(t, s.Close())
		}
		if s, err := Open(path, Options{}); err == nil {
			if checkErr != nil && !isHistoryCorruption(checkErr) && s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)}) == nil {
				t.Fatalf("iteration %d, byte %d: a commit succeeded despite: %v", iteration, start, checkErr)
			}
			requireNoError(t, s.Close())
		}
		for _, err := range []error{readErr, checkErr} {
			if _, isCorrupt := errors.AsType[*CorruptError](err); err != nil && !isCorrupt {
				t.Fatalf("iteration %d, byte %d: %v", iteration, start, err)
			}
		}
		if checkErr != nil {
			detectedCount++
		} else if readErr != nil || got != expectedDump {
			t.Fatalf("iteration %d, byte %d: the check passed, but a read was wrong: %v", iteration, start, readErr)
		}
		if !bytes.Equal(must(os.ReadFile(path)), corrupted) {
			t.Fatalf("iteration %d: the file was changed", iteration)
		}
	}
	if detectedCount < 75 {
		t.Fatalf("corruption was detected in only %d iterations", detectedCount)
	}
}

func TestLargeCorruptFileIsNotWritten(t *testing.T) {
	for name, test := range map[string]struct {
		size  int64
		first func(*Store) error
	}{
		"by a command": {firstWriteCheckLimits.fullCheckSize, func(s *Store) error { return s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)}) }},
		"by a runner":  {startupCheckLimits.fullCheckSize, func(s *Store) error { return s.QuickCheck(t.Context()) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := openStore(t, tempDatabasePath(t))
			requireNoError(t, s.Commit(t.Context(), &store.Change{Blobs: map[string][]byte{"padding": make([]byte, test.size)}}))
			populate(t, s, 40, 3)
			content := must(os.ReadFile(s.path))
			requireNoError(t, test.first(openStore(t, writeTempDatabase(t, content))))

			history := must(s.query(t.Context(), func(r *reader) int { return int(r.bucket(runs).Root()) }))
			clear(content[history*pageSize:][:pageSize])
			path := writeTempDatabase(t, content)
			corrupt := openStore(t, path)
			if _, isCorrupt := errors.AsType[*CorruptError](test.first(corrupt)); !isCorrupt || !bytes.Equal(must(os.ReadFile(path)), content) {
				t.Error("the corruption was not reported, or the file was changed")
			}
			if _, err := corrupt.Counts(t.Context()); err == nil {
				t.Error("Counts did not report the earlier corruption")
			}
		})
	}
}

func TestCorruptionWhileOpen(t *testing.T) {
	intact, _, _ := createSample(t)
	for name, content := range map[string][]byte{
		"emptied": nil, "truncated": intact[:3*pageSize], "overwritten": bytes.Repeat([]byte{0xAB}, len(intact)),
	} {
		t.Run(name, func(t *testing.T) {
			path := writeTempDatabase(t, intact)
			s := openStore(t, path)
			requireNoError(t, os.WriteFile(path, content, 0o600))
			commitErr := s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)})
			_, readErr := dumpStore(s)
			_, checkErr := s.Check(t.Context())
			for _, err := range []error{commitErr, readErr, checkErr} {
				if _, isCorrupt := errors.AsType[*CorruptError](err); !isCorrupt {
					t.Errorf("got %v, expected corruption", err)
				}
			}
			requireNoError(t, s.Close())
			if !bytes.Equal(must(os.ReadFile(path)), content) {
				t.Fatal("the file was changed")
			}
		})
	}
}

func TestCommitDetectsTruncatedFile(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 1, 1)
	requireNoError(t, os.Truncate(s.path, s.size-pageSize))
	if _, isCorrupt := errors.AsType[*CorruptError](s.Commit(t.Context(), &store.Change{Defined: newJobs(s, 1)})); !isCorrupt {
		t.Error("a commit did not report the corruption")
	}
}

func TestCheckDetectsInconsistentIndexes(t *testing.T) {
	intact, _, _ := createSample(t)
	for _, b := range []bucket{definitions, states, fires, names, runs, blocks, outputs, history, failures} {
		_, err := Verify(writeTempDatabase(t, editDatabase(t, intact, func(tx *bbolt.Tx) error {
			tree := tx.Bucket([]byte(buckets[b].name))
			first, _ := tree.Cursor().First()
			return tree.Delete(first)
		})))
		if _, isCorrupt := errors.AsType[*CorruptError](err); !isCorrupt {
			t.Errorf("without a record of %s: %v", buckets[b].name, err)
		}
	}
}
