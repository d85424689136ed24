package bolt

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math"

	"github.com/sched/sched/internal/job"
)

// Format is the version of the layout that this file describes.
const Format = 2

// bucket is one of the file's B+trees. Numbers in keys and headers are
// big-endian and eight bytes long, so keys sort by them.
type bucket uint8

const (
	meta        bucket = iota // formatKey, countersKey and catalogKey
	blobs                     // "/" + key -> bytes
	definitions               // job ID -> Definition
	states                    // job ID -> stateHeader, State
	fires                     // next start time, job ID
	names                     // name of a job that is not removed -> job ID, group
	removedJobs               // removal time, job ID -> name
	purged                    // ID of a purged job whose runs and events are not yet deleted
	runs                      // run ID -> runHeader, Run without inline output
	blocks                    // block number -> summary
	outputs                   // ID of a run that has output -> inline output, if any
	live                      // job ID, unfinished run ID
	history                   // job ID, finished run ID; and job ID, maxRunID -> runCounts
	failures                  // job ID, failed run ID; repeated under job ID zero
	events                    // job ID, sequence number -> Event
	usage                     // size of a job's finished output, complement of its ID; since format 2
	bucketCount
)

// buckets holds each bucket's name and FillPercent, which is higher where keys are inserted in order and values do
// not grow.
var buckets = [bucketCount]struct {
	name string
	fill float64
}{
	meta: {"meta", 0.5}, blobs: {"blobs", 0.5}, definitions: {"definitions", 0.95}, states: {"states", 0.7},
	names: {"names", 0.7}, removedJobs: {"trash", 0.9}, purged: {"purged", 0.9}, runs: {"runs", 0.9}, outputs: {"outputs", 0.95},
	live: {"live", 0.7}, history: {"history", 0.7}, failures: {"failures", 0.7}, events: {"events", 0.8},
	fires: {"fires", 0.8}, blocks: {"blocks", 0.9}, usage: {"usage", 0.7},
}

var (
	formatKey   = []byte("format")
	countersKey = []byte("tally")
	catalogKey  = []byte("catalog")
)

// maxRunID sorts after every run of a job, so its runCounts record shares a page with its newest runs and an
// update writes no extra page.
const maxRunID = math.MaxUint64

func encodeUint64s(values ...uint64) []byte {
	b := make([]byte, 8*len(values))
	for i, v := range values {
		binary.BigEndian.PutUint64(b[8*i:], v)
	}
	return b
}

// decodeUint64 returns the number at index i of a key or header.
func decodeUint64(b []byte, i int) uint64 { return binary.BigEndian.Uint64(b[8*i:]) }

func idKey[T ~uint64](id T) []byte              { return encodeUint64s(uint64(id)) }
func pairKey(id job.ID, run job.RunID) []byte   { return encodeUint64s(uint64(id), uint64(run)) }
func timeKey(at job.Instant, id job.ID) []byte  { return encodeUint64s(uint64(at), uint64(id)) }
func blobKey(key string) []byte                 { return []byte("/" + key) }
func nameHeader(id job.ID, group string) []byte { return append(idKey(id), group...) }
func readNameHeader(h []byte) (job.ID, []byte)  { return job.ID(decodeUint64(h, 0)), h[8:] }
func readPairKey(key []byte) (job.ID, job.RunID) {
	return job.ID(decodeUint64(key, 0)), job.RunID(decodeUint64(key, 1))
}

// usageKey sorts by size, and for equal sizes puts the smallest job ID last.
func usageKey(size int64, id job.ID) []byte { return encodeUint64s(uint64(size), ^uint64(id)) }

func readUsageKey(key []byte) (int64, job.ID) {
	return int64(decodeUint64(key, 0)), job.ID(^decodeUint64(key, 1))
}

// Every value is framed as
//
//	checksum (4) | header length (4) | header | body checksum (4) | body
//
// The first checksum covers the key, the length and the header, so a scan
// verifies what it reads without touching the body. An empty body has no checksum.
type record struct {
	bucket     bucket
	key        []byte
	header     []byte
	framedBody []byte
}

// checksum uses the IEEE polynomial: it has hardware support too, and unlike Castagnoli needs no tables that delay
// process startup.
func checksum(key, framed []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, framed)
}

func encodeRecord(key, header, body []byte) []byte {
	value := make([]byte, 4, 12+len(header)+len(body))
	value = append(binary.BigEndian.AppendUint32(value, uint32(len(header))), header...)
	binary.BigEndian.PutUint32(value, checksum(key, value[4:]))
	if len(body) == 0 {
		return value
	}
	return append(binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(body)), body...)
}

// parseRecord verifies the checksum of key and of the header in value.
func parseRecord(b bucket, key, value []byte) (record, bool) {
	if len(value) >= 8 {
		end := 8 + uint64(binary.BigEndian.Uint32(value[4:]))
		if end <= uint64(len(value)) && binary.BigEndian.Uint32(value) == checksum(key, value[4:end]) {
			return record{b, key, value[8:end], value[end:]}, true
		}
	}
	return record{}, false
}

func decodeRecord(b bucket, key, value []byte) record {
	found, ok := parseRecord(b, key, value)
	if !ok {
		panic(b.checksumMismatch())
	}
	return found
}

// parseBody verifies the checksum of the body.
func (r record) parseBody() ([]byte, bool) {
	if len(r.framedBody) == 0 {
		return nil, true
	}
	if len(r.framedBody) < 4 || binary.BigEndian.Uint32(r.framedBody) != crc32.ChecksumIEEE(r.framedBody[4:]) {
		return nil, false
	}
	return r.framedBody[4:], true
}

func (r record) body() []byte {
	body, ok := r.parseBody()
	if !ok {
		panic(r.bucket.checksumMismatch())
	}
	return body
}

func (b bucket) checksumMismatch() any { return b.corruptRecord("fails its checksum") }

// counters holds the record counts, the largest IDs ever committed, and the file size at the last commit.
type counters struct {
	jobs, removed, runs, output int64
	lastJobID, lastRunID        uint64
	fileSize                    int64
}

func (t counters) encode() []byte {
	return encodeUint64s(uint64(t.jobs), uint64(t.removed), uint64(t.runs), uint64(t.output), t.lastJobID, t.lastRunID, uint64(t.fileSize))
}

func readCounters(h []byte) counters {
	return counters{int64(decodeUint64(h, 0)), int64(decodeUint64(h, 1)), int64(decodeUint64(h, 2)), int64(decodeUint64(h, 3)), decodeUint64(h, 4), decodeUint64(h, 5), int64(decodeUint64(h, 6))}
}

// runCounts holds totals of a job's finished runs, so that pruning does not scan them.
type runCounts struct {
	finished, failures int
	prunedUntil        job.Instant

	// The remaining fields exist since format 2.

	// outputSize is the sum of the finished rows' Output.Size.
	outputSize int64
	// successBound is at least the ID of every successful row, and outputBound
	// at most that of every finished row with output. Searches start at them.
	successBound, outputBound job.RunID
}

const format1RunCountsSize = 3 * 8

func (counts runCounts) encode() []byte {
	return encodeUint64s(uint64(counts.finished), uint64(counts.failures), uint64(counts.prunedUntil),
		uint64(counts.outputSize), uint64(counts.successBound), uint64(counts.outputBound))
}

// update adds a finished run if step is +1, and subtracts it if step is -1.
func (counts *runCounts) update(id job.RunID, h runHeader, step int) {
	counts.finished += step
	counts.outputSize += int64(step) * h.outputSize()
	if h.isFailure() {
		counts.failures += step
	}
	if step > 0 && h.status() == job.OK {
		counts.successBound = max(counts.successBound, id)
	}
	if step > 0 && h.hasFlag(flagOutput) {
		counts.outputBound = min(counts.outputBound, id)
	}
}

func readRunCounts(h []byte) runCounts {
	counts := runCounts{finished: int(decodeUint64(h, 0)), failures: int(decodeUint64(h, 1)), prunedUntil: job.Instant(decodeUint64(h, 2))}
	if len(h) == format1RunCountsSize {
		counts.successBound = maxRunID - 1
		return counts
	}
	counts.outputSize = int64(decodeUint64(h, 3))
	counts.successBound = job.RunID(decodeUint64(h, 4))
	counts.outputBound = job.RunID(decodeUint64(h, 5))
	return counts
}

func stateHeader(version uint64, entry job.IndexEntry) []byte {
	return encodeUint64s(version, uint64(entry.WakeAt), uint64(entry.NextStartAt), uint64(entry.UpdatedAt))
}

func readVersion(r record) uint64 { return decodeUint64(r.header, 0) }

func readIndexEntry(r record) job.IndexEntry {
	h := r.header
	return job.IndexEntry{ID: job.ID(decodeUint64(r.key, 0)), WakeAt: job.Instant(decodeUint64(h, 1)), NextStartAt: job.Instant(decodeUint64(h, 2)), UpdatedAt: job.Instant(decodeUint64(h, 3))}
}

// runHeader holds the fields of a run that queries, indexes and pruning need: five numbers, the status, the flags
// and the worker.
type runHeader []byte

const (
	flagStarted = 1 << iota
	flagOutput  // the row has an entry in outputs
	flagFile
	flagFailure // the row is a failure although its status is not one; since format 2
)

func newRunHeader(r *job.Run, code uint8, hasOutput bool) runHeader {
	var flags byte
	if r.Started != 0 {
		flags |= flagStarted
	}
	if hasOutput {
		flags |= flagOutput
	}
	if r.Output.File {
		flags |= flagFile
	}
	if r.Failure() && !r.Status.Failure() {
		flags |= flagFailure
	}
	h := encodeUint64s(uint64(r.JobID), uint64(r.Due), uint64(r.LastDueTime()), uint64(r.LastActivityAt()), uint64(r.Output.Size))
	return append(append(h, code, flags), r.Worker...)
}

func (h runHeader) job() job.ID                 { return job.ID(decodeUint64(h, 0)) }
func (h runHeader) due() job.Instant            { return job.Instant(decodeUint64(h, 1)) }
func (h runHeader) lastDueTime() job.Instant    { return job.Instant(decodeUint64(h, 2)) }
func (h runHeader) lastActivityAt() job.Instant { return job.Instant(decodeUint64(h, 3)) }
func (h runHeader) outputSize() int64           { return int64(decodeUint64(h, 4)) }
func (h runHeader) status() job.Status          { return job.Statuses[h[40]] }
func (h runHeader) hasFlag(flag byte) bool      { return h[41]&flag != 0 }
func (h runHeader) isFailure() bool             { return h.status().Failure() || h.hasFlag(flagFailure) }
func (h runHeader) worker() []byte              { return h[42:] }

// indexEntries yields the bucket and key of each index entry of a run.
func indexEntries(id job.RunID, h runHeader) iter.Seq2[bucket, []byte] {
	return func(yield func(bucket, []byte) bool) {
		key := pairKey(h.job(), id)
		if h.status().Live() {
			yield(live, key)
		} else if yield(history, key) && h.isFailure() && yield(failures, key) {
			yield(failures, pairKey(0, id))
		}
	}
}
