package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

var repairIterations = flag.Int("repair-iterations", 100, "the number of corrupt files of each size in TestRepairAfterRandomCorruption")

func noAdjustment(*Store, []Loss) error { return nil }

// databaseContent holds the records that a repair must preserve or report as lost.
type databaseContent struct {
	jobs    map[job.ID]*job.Job
	runs    map[job.RunID]*job.Run
	events  map[job.ID][]job.Event
	catalog *job.Catalog
	blobs   map[string][]byte
}

func readContent(t *testing.T, path string) databaseContent {
	s, ctx := must(Open(path, Options{})), t.Context()
	defer s.Close()
	content := databaseContent{
		jobs: map[job.ID]*job.Job{}, runs: map[job.RunID]*job.Run{}, events: map[job.ID][]job.Event{},
		catalog: must(s.Catalog(ctx)), blobs: must(s.Blobs(ctx)),
	}
	var ids []job.ID
	requireNoError(t, s.ScanIndex(ctx, func(entry job.IndexEntry) { ids = append(ids, entry.ID) }))
	for _, j := range must(s.Load(ctx, ids)) {
		j.Live = nil // compared as runs
		content.jobs[j.ID] = j
		content.events[j.ID] = must(s.Events(ctx, j.ID))
	}
	for _, run := range must(s.Runs(ctx, store.RunQuery{})) {
		content.runs[run.ID] = must(s.Run(ctx, run.ID))
	}
	return content
}

// createRepairSample returns a database whose free pages hold obsolete versions
// of its records, and the size of its pages.
func createRepairSample(t *testing.T, jobCount int) (path string, usedSize int) {
	s, ctx := openStore(t, tempDatabasePath(t)), t.Context()
	jobs := populate(t, s, jobCount, 4)
	change := store.Change{Defined: jobs, Catalog: job.NewCatalog(), Blobs: map[string][]byte{"crontab": []byte("@daily true\n")}}
	change.Catalog.Settings.Keep = 7
	for _, j := range jobs {
		j.Spec.Command.Line = "edited"
		j.State.StartedCount = 4
		change.Runs = append(change.Runs, newRun(j, job.Running, epoch))
		change.Events = append(change.Events, job.Event{Job: j.ID, At: epoch, Kind: job.EventEdited})
	}
	jobs[0].Removed = epoch
	requireNoError(t, s.Commit(ctx, &change))
	must(s.Prune(ctx, []store.Retention{{Job: jobs[1].ID, Keep: 2}}))
	usedSize = must(s.query(ctx, func(r *reader) int { return int(r.tx.Size()) }))
	requireNoError(t, s.Close())
	return s.path, usedSize
}

// compareRepaired returns an error if actual has a record that expected lacks, or lacks one that losses does not report.
func compareRepaired(expected, actual databaseContent, losses []Loss) error {
	isReported := func(kind LossKind, owner job.ID, run job.RunID) bool {
		return slices.ContainsFunc(losses, func(loss Loss) bool {
			return loss.Kind == kind && (loss.JobID == 0 || loss.JobID == owner && loss.Run == run)
		})
	}
	var errs []error
	require := func(condition bool, format string, args ...any) {
		if !condition {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	for id, j := range expected.jobs {
		got := actual.jobs[id]
		if got == nil {
			require(isReported(LostJob, id, 0), "job %d is missing", id)
			continue
		}
		require(reflect.DeepEqual(got.Definition, j.Definition), "job %d has another definition", id)
		require(reflect.DeepEqual(got.State, j.State) || isReported(LostJobState, id, 0), "job %d has another state", id)
		require(reflect.DeepEqual(actual.events[id], expected.events[id]) || isReported(LostEvents, 0, 0), "job %d has other events", id)
	}
	for id, run := range expected.runs {
		got := actual.runs[id]
		switch {
		case got == nil:
			require(isReported(LostRun, run.JobID, id), "run %d is missing", id)
		case isReported(LostOutput, run.JobID, id):
			require(string(got.Output.Inline) == lostOutputMarker, "run %d has no marker", id)
		default:
			require(reflect.DeepEqual(got, run), "run %d differs", id)
		}
	}
	for id := range actual.jobs {
		require(expected.jobs[id] != nil, "job %d is new", id)
	}
	for id := range actual.runs {
		require(expected.runs[id] != nil || isReported(LostLastCommit, 0, 0), "run %d is new", id)
	}
	require(reflect.DeepEqual(actual.catalog, expected.catalog) || isReported(LostCatalog, 0, 0), "the catalog differs")
	require(reflect.DeepEqual(actual.blobs, expected.blobs) || isReported(LostBlob, 0, 0), "the blobs differ")
	return errors.Join(errs...)
}

// After any corruption, the repaired file is valid, has no wrong or obsolete record, and lacks only reported
// records. One corrupt byte loses one record.
func TestRepairAfterRandomCorruption(t *testing.T) {
	for _, jobCount := range []int{2, 60} { // with inline buckets, and with branch pages
		path, usedSize := createRepairSample(t, jobCount)
		original, expected := must(os.ReadFile(path)), readContent(t, path)
		random, repairedCount := rand.New(rand.NewPCG(1, uint64(jobCount))), 0
		for iteration := range *repairIterations {
			corrupt, start := bytes.Clone(original), random.IntN(usedSize)
			if iteration%2 == 0 { // the header and the first elements of a page
				start = start/pageSize*pageSize + random.IntN(96)
			}
			length := min([]int{1, 1, 1, 8, 512, pageSize}[random.IntN(6)], len(corrupt)-start)
			for i := range length {
				corrupt[start+i] ^= byte(1 + random.IntN(255))
			}
			requireNoError(t, os.WriteFile(path, corrupt, 0o600))
			label := fmt.Sprintf("%d jobs, %d bytes at %d", jobCount, length, start)
			result, err := Repair(t.Context(), path, noAdjustment)
			if err != nil {
				if length == 1 || !bytes.Equal(must(os.ReadFile(path)), corrupt) {
					t.Fatalf("%s: %v", label, err)
				}
				continue
			}
			must(Verify(path))
			actual := readContent(t, path)
			if err := compareRepaired(expected, actual, result.Losses); err != nil {
				t.Fatalf("%s: %.500v\nreported: %+v", label, err, result.Losses)
			}
			// The live run of a lost job is lost too.
			if missing := len(expected.jobs) + len(expected.runs) - len(actual.jobs) - len(actual.runs); length == 1 && missing > 2 {
				t.Fatalf("%s: %d records are missing: %+v", label, missing, result.Losses)
			}
			if result.OldFilePath != "" {
				repairedCount++
				if !bytes.Equal(must(os.ReadFile(result.OldFilePath)), corrupt) {
					t.Fatalf("%s: the corrupt file was not kept", label)
				}
				requireNoError(t, os.Remove(result.OldFilePath))
			}
		}
		if repairedCount < *repairIterations/10 {
			t.Errorf("%d jobs: only %d iterations needed a repair", jobCount, repairedCount)
		}
	}
}

func TestRepairFindsLeavesBelowLostBranch(t *testing.T) {
	path, _ := createRepairSample(t, 60)
	content, expected := must(os.ReadFile(path)), readContent(t, path)
	s := openStore(t, path)
	for _, b := range []bucket{definitions, runs, outputs} {
		root := must(s.query(t.Context(), func(r *reader) int { return int(r.bucket(b).Root()) }))
		clear(content[root*pageSize:][:pageSize])
	}
	path = writeTempDatabase(t, content)
	must(Repair(t.Context(), path, noAdjustment))
	requireNoError(t, compareRepaired(expected, readContent(t, path), nil))
}

func TestRepairIgnoresRecordOutsideItsPage(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	jobs := populate(t, s, 10, 0)
	root := must(s.query(t.Context(), func(r *reader) int { return int(r.bucket(definitions).Root()) }))
	content := must(os.ReadFile(s.path))
	page := content[root*pageSize:][:pageSize]
	content = append(content, page...)
	// The second element now points at the same record in the appended page.
	position := content[root*pageSize+pageHeaderSize+elementSize+4:]
	nativeEndian.PutUint32(position, nativeEndian.Uint32(position)+uint32(len(content)-(root+1)*pageSize))
	result := must(Repair(t.Context(), writeTempDatabase(t, content), noAdjustment))
	if len(result.Losses) != 1 || result.Losses[0].JobID != jobs[1].ID {
		t.Errorf("the losses are %+v", result.Losses)
	}
}

func TestRepairCorrectsOneByteOfHeader(t *testing.T) {
	path, _ := createRepairSample(t, 2)
	original, expected := must(os.ReadFile(path)), readContent(t, path)
	for _, page := range []int{0, 1} {
		for offset := 0; offset < metaSize; offset += 8 {
			corrupt := bytes.Clone(original)
			corrupt[page*pageSize+pageHeaderSize+offset] ^= 1
			path := writeTempDatabase(t, corrupt)
			if losses := must(Repair(t.Context(), path, noAdjustment)).Losses; len(losses) > 0 {
				t.Errorf("byte %d of page %d: %+v", offset, page, losses)
			}
			requireNoError(t, compareRepaired(expected, readContent(t, path), nil))
		}
	}
}

func TestRepairWhenFreelistContainsUsedPage(t *testing.T) {
	path, _ := createRepairSample(t, 12)
	content, expected := must(os.ReadFile(path)), readContent(t, path)
	s := openStore(t, path)
	root := must(s.query(t.Context(), func(r *reader) uint64 { return uint64(r.bucket(definitions).Root()) }))
	header := (&salvage{content: content}).selectMeta()
	freelist := content[nativeEndian.Uint64(header[32:])*pageSize:]
	ids := make([]uint64, nativeEndian.Uint16(freelist[10:]))
	must(binary.Decode(freelist[pageHeaderSize:], nativeEndian, ids))
	ids[0] = root
	slices.Sort(ids)
	must(binary.Encode(freelist[pageHeaderSize:], nativeEndian, ids))
	path = writeTempDatabase(t, content)
	must(Repair(t.Context(), path, noAdjustment))
	requireNoError(t, compareRepaired(expected, readContent(t, path), nil))
}

func TestRepairFailureLeavesFileUnchanged(t *testing.T) {
	content := bytes.ReplaceAll(createLargeSample(t), []byte("/report"), []byte("/REPORT"))
	path := writeTempDatabase(t, content)
	limitFileSize(t, largeSampleSize/2)
	_, err := Repair(t.Context(), path, noAdjustment)
	if !errors.Is(err, store.ErrFull) || !bytes.Equal(must(os.ReadFile(path)), content) {
		t.Errorf("got %v, or the file was changed", err)
	}
}

// largeSampleSize allows a file size limit that go test's own log stays below.
const largeSampleSize = 4 << 20

func createLargeSample(t *testing.T) []byte {
	s := openStore(t, tempDatabasePath(t))
	populate(t, s, 2, 1)
	requireNoError(t, s.Commit(t.Context(), &store.Change{Blobs: map[string][]byte{"large": make([]byte, largeSampleSize)}}))
	return must(os.ReadFile(s.path))
}

// Every third byte of an old run and of its output is corrupted in turn.
func TestCorruptHistoryDoesNotBlockCommits(t *testing.T) {
	s, ctx := openStore(t, tempDatabasePath(t)), t.Context()
	jobs := populate(t, s, 2, 3)
	original := must(os.ReadFile(s.path))
	const corruptRunID = job.RunID(2)
	for _, b := range []bucket{runs, outputs} {
		value := must(s.query(ctx, func(r *reader) []byte { return bytes.Clone(r.bucket(b).Get(idKey(corruptRunID))) }))
		for index := 0; index < len(value); index += 3 {
			changed := bytes.Clone(value)
			changed[index] ^= 0x40
			corrupt := must(Open(writeTempDatabase(t, bytes.ReplaceAll(original, value, changed)), Options{}))
			requireNoError(t, corrupt.QuickCheck(ctx))
			_, readErr := corrupt.Run(ctx, corruptRunID)
			_, checkErr := corrupt.Check(ctx)
			if !isHistoryCorruption(readErr) || !isHistoryCorruption(checkErr) || corrupt.HistoryCorruption() == nil {
				t.Fatalf("byte %d of %s: the read gave %v, and the check %v", index, buckets[b].name, readErr, checkErr)
			}
			requireNoError(t, corrupt.CheckReopen(ctx))
			requireNoError(t, corrupt.Commit(ctx, &store.Change{Runs: []*job.Run{newRun(jobs[1], job.OK, epoch)}}))
			must(corrupt.TrimOutput(ctx, 0, nil))
			must(corrupt.Prune(ctx, []store.Retention{{Job: jobs[1].ID, Keep: 1}}))
			if counts := must(corrupt.Counts(ctx)); counts.Runs > 5 || counts.Output > 5 {
				t.Fatalf("byte %d of %s: pruning left %+v", index, buckets[b].name, counts)
			}
			requireNoError(t, corrupt.Close())
		}
	}
}

func TestInternalPanicIsNotCorruption(t *testing.T) {
	s := openStore(t, tempDatabasePath(t))
	err := s.update(t.Context(), keepReserve, func(w *writer) error {
		catchHistoryCorruption(func() { readCounters(nil) })
		return nil
	})
	if _, isInternal := errors.AsType[*InternalError](err); !isInternal || !strings.Contains(err.Error(), "bolt.readCounters") {
		t.Fatalf("got %v, expected an internal error with its stack", err)
	}
	populate(t, s, 1, 1)
	must(s.Check(t.Context()))
}
