package bolt

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store/internal/batch"
)

// LossKind is the kind of data that a repair could not read.
type LossKind string

// The kinds of loss.
const (
	LostJob        LossKind = "job"
	LostJobState   LossKind = "job-state"
	LostRun        LossKind = "run"
	LostOutput     LossKind = "output"
	LostEvents     LossKind = "events"
	LostCatalog    LossKind = "catalog"
	LostBlob       LossKind = "blob"
	LostLastCommit LossKind = "last-commit"
)

// Loss is one item that a repair could not read. Job and Run are set where they are known.
type Loss struct {
	Kind   LossKind  `json:"kind"`
	JobID  job.ID    `json:"-"`
	Job    string    `json:"job,omitempty"`
	Run    job.RunID `json:"run,omitempty"`
	Detail string    `json:"detail"`
}

// lostOutputMarker replaces inline output that could not be read.
const lostOutputMarker = "[sched: this output was lost to database corruption]\n"

// recovery decodes the records of a salvage. It uses the indexes and counters only to detect missing records.
type recovery struct {
	*salvage
	format uint64
	// counters is nil if it is unreadable.
	counters *counters
	jobs     map[job.ID]*job.Job
	runs     map[job.RunID]*job.Run
	states   map[job.ID]record
	catalog  *record
	// verbatim holds the blobs, events and purge marks, which need no conversion.
	verbatim    []record
	prunedUntil map[job.ID]job.Instant

	// jobNames has an entry for each job that any record refers to, and runOwners for each such run.
	jobNames  map[job.ID]string
	runOwners map[job.RunID]job.ID
	losses    []Loss
}

// recoverFile decodes the readable records of file.
func recoverFile(file *os.File) (*recovery, error) {
	content, err := readPaddedContent(file)
	if err != nil {
		return nil, err
	}
	salvaged, err := salvageRecords(content, true)
	if err != nil {
		return nil, err
	}
	recovered := recoverRecords(salvaged)
	if !salvaged.skippedFreePage {
		return recovered, nil
	}
	// Either that reference or the freelist is corrupt. Keep the result that better matches the indexes and counters.
	if salvaged, err = salvageRecords(content, false); err != nil {
		return nil, err
	}
	if alternative := recoverRecords(salvaged); alternative.countInconsistencies() < recovered.countInconsistencies() {
		return alternative, nil
	}
	return recovered, nil
}

// countInconsistencies returns the number of jobs and runs that are missing or in excess.
func (r *recovery) countInconsistencies() (count int) {
	for _, loss := range r.losses {
		if loss.JobID != 0 || loss.Kind == LostCatalog && r.counters == nil {
			count++
		}
	}
	if r.counters != nil {
		count += max(len(r.runs)-int(r.counters.runs), 0) + max(len(r.jobs)-int(r.counters.jobs+r.counters.removed), 0)
	}
	return count
}

func recoverRecords(s *salvage) *recovery {
	r := &recovery{
		salvage: s, jobs: map[job.ID]*job.Job{}, runs: map[job.RunID]*job.Run{}, states: map[job.ID]record{},
		prunedUntil: map[job.ID]job.Instant{}, jobNames: map[job.ID]string{}, runOwners: map[job.RunID]job.ID{},
	}
	var definitionsAndOutputs []record
	// For duplicate keys the first record takes precedence, since the pages of the tree precede the orphans.
	for _, found := range slices.Backward(s.records) {
		if len(found.key) == 8 && found.key[0] != '/' && len(found.header) == 0 && len(found.framedBody) > 0 {
			definitionsAndOutputs = append(definitionsAndOutputs, found)
		} else {
			r.addRecord(found)
		}
	}
	for _, found := range slices.Backward(definitionsAndOutputs) {
		r.addDefinitionOrOutput(found)
	}
	r.resolveJobs()
	r.resolveRuns()
	r.reportUnidentified()
	return r
}

func tryDecode[T any](found record) *T {
	value := new(T)
	if body, ok := found.parseBody(); !ok || codec.Unmarshal(body, value) != nil {
		return nil
	}
	return value
}

// addRecord classifies found by its key and header sizes, since the page that identifies its bucket may be corrupt.
func (r *recovery) addRecord(found record) {
	const stateHeaderSize, runHeaderSize = 32, 42
	keySize, headerSize, hasBody := len(found.key), len(found.header), len(found.framedBody) > 0
	switch {
	case found.key[0] == '/' && headerSize == 0:
		found.bucket = blobs
		if _, ok := found.parseBody(); ok {
			r.verbatim = append(r.verbatim, found)
		} else {
			r.addLoss(Loss{Kind: LostBlob}, "the stored text %q", found.key[1:])
		}
	case hasBody && bytes.Equal(found.key, catalogKey):
		if tryDecode[job.Catalog](found) != nil {
			r.catalog = &found
		} else {
			r.badRecords[meta]++
		}
	case hasBody && keySize == 8 && headerSize == stateHeaderSize:
		r.states[job.ID(decodeUint64(found.key, 0))] = found
		r.addJobName(job.ID(decodeUint64(found.key, 0)), "")
	case hasBody && keySize == 8 && headerSize >= runHeaderSize:
		id := job.RunID(decodeUint64(found.key, 0))
		r.runOwners[id] = runHeader(found.header).job()
		if run := tryDecode[job.Run](found); run != nil {
			r.runs[id] = run
		}
	case hasBody && keySize == 16 && headerSize == 0:
		found.bucket = events
		if tryDecode[job.Event](found) != nil {
			r.verbatim = append(r.verbatim, found)
		} else {
			r.badRecords[events]++
		}
	case keySize == 16 && decodeUint64(found.key, 1) == maxRunID && (headerSize == format1RunCountsSize || headerSize == len(runCounts{}.encode())):
		r.prunedUntil[job.ID(decodeUint64(found.key, 0))] = readRunCounts(found.header).prunedUntil
	case !hasBody:
		r.addIndexEntry(found)
	}
}

// addIndexEntry classifies the records whose sizes are ambiguous by their bucket.
func (r *recovery) addIndexEntry(found record) {
	keySize, headerSize := len(found.key), len(found.header)
	switch b := found.bucket; {
	case b == meta && bytes.Equal(found.key, formatKey) && headerSize == 8:
		r.format = decodeUint64(found.header, 0)
	case b == meta && bytes.Equal(found.key, countersKey) && headerSize == len(counters{}.encode()):
		r.counters = new(readCounters(found.header))
	case b == names && headerSize >= 8 && job.CheckName("job", string(found.key)) == nil:
		id, _ := readNameHeader(found.header)
		r.addJobName(id, string(found.key))
	case b == removedJobs && keySize == 16 && headerSize > 0:
		r.addJobName(job.ID(decodeUint64(found.key, 1)), string(found.header))
	case b == purged && keySize == 8 && headerSize == 0:
		r.verbatim = append(r.verbatim, found)
	case (b == history || b == live) && keySize == 16 && headerSize == 0:
		owner, id := readPairKey(found.key)
		r.runOwners[id] = cmp.Or(r.runOwners[id], owner)
	}
}

func (r *recovery) addJobName(id job.ID, name string) { r.jobNames[id] = cmp.Or(name, r.jobNames[id]) }

// addDefinitionOrOutput distinguishes definitions from outputs, which have equal key and header sizes. If the
// bucket is unknown, output takes precedence, so that a job's output can never be recovered as a job.
func (r *recovery) addDefinitionOrOutput(found record) {
	body, ok := found.parseBody()
	if !ok {
		return
	}
	var definition *job.Definition
	if found.bucket != outputs {
		definition = tryDecode[job.Definition](found)
	}
	isDefinition := definition != nil && definition.Spec.Name != ""
	runID := job.RunID(decodeUint64(found.key, 0))
	run := r.runs[runID]
	isLostRun := run == nil && r.runOwners[runID] != 0
	isOutput := run != nil && !run.Output.File && run.Output.Size == int64(len(body))
	id := job.ID(decodeUint64(found.key, 0))
	switch {
	case isDefinition && (found.bucket == definitions || !isOutput && !isLostRun):
		if r.jobs[id] == nil {
			r.jobs[id] = &job.Job{ID: id, Version: 1, Definition: *definition}
			r.addJobName(id, definition.Spec.Name)
		}
	case isOutput && (run.Output.Inline == nil || found.bucket == outputs):
		run.Output.Inline = body
	}
}

func (r *recovery) addLoss(loss Loss, format string, args ...any) {
	loss.Detail = fmt.Sprintf(format, args...)
	r.losses = append(r.losses, loss)
}

// describeJob returns the job's name, or its ID if the name is lost.
func (r *recovery) describeJob(id job.ID) string {
	return cmp.Or(r.jobNames[id], fmt.Sprintf("with ID %d", id))
}

func (r *recovery) resolveJobs() {
	takenNames := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(r.jobNames)) {
		j, loss := r.jobs[id], Loss{Kind: LostJob, JobID: id, Job: r.jobNames[id]}
		if j == nil || j.Removed == 0 && takenNames[j.Spec.Name] {
			delete(r.jobs, id)
			r.addLoss(loss, "the job %s", r.describeJob(id))
			continue
		}
		takenNames[j.Spec.Name] = takenNames[j.Spec.Name] || j.Removed == 0
		stored, found := r.states[id]
		if state := tryDecode[job.State](stored); found && state != nil {
			j.Version, j.State = readVersion(stored), *state
			continue
		}
		loss.Kind = LostJobState
		r.addLoss(loss, "the scheduling state of the job %s: its next fire, timed pauses and run count", r.describeJob(id))
	}
}

func (r *recovery) resolveRuns() {
	for _, id := range slices.Sorted(maps.Keys(r.runOwners)) {
		owner, run := r.runOwners[id], r.runs[id]
		loss := Loss{Kind: LostRun, JobID: owner, Job: r.jobNames[owner], Run: id}
		if run == nil || run.Status.Live() && r.jobs[owner] == nil {
			delete(r.runs, id)
			r.addLoss(loss, "run %d of the job %s", id, r.describeJob(owner))
			continue
		}
		if output := &run.Output; batch.HasOutput(output) && !output.File && output.Inline == nil {
			loss.Kind = LostOutput
			r.addLoss(loss, "the output of run %d of the job %s", id, r.describeJob(owner))
			output.Inline = []byte(lostOutputMarker)
			output.Size, output.Total = int64(len(lostOutputMarker)), int64(len(lostOutputMarker))
		}
		if run.Status.Live() {
			r.jobs[owner].Live = append(r.jobs[owner].Live, run)
		}
	}
}

// reportUnidentified adds the losses that no readable record identifies.
func (r *recovery) reportUnidentified() {
	mayHaveLost := func(b bucket) bool {
		return r.badRecords[b]+r.badPages[b]+r.badRecords[unknownBucket]+r.badPages[unknownBucket]+r.badPages[directoryBucket] > 0
	}
	if r.counters == nil {
		if mayHaveLost(definitions) {
			r.addLoss(Loss{Kind: LostJob}, "possibly other jobs")
		}
		if mayHaveLost(runs) {
			r.addLoss(Loss{Kind: LostRun}, "possibly other runs")
		}
	} else {
		if count := int(r.counters.jobs+r.counters.removed) - len(r.jobNames); count > 0 {
			r.addLoss(Loss{Kind: LostJob}, "jobs whose names are unknown: %d", count)
		}
		if count := int(r.counters.runs) - len(r.runOwners); count > 0 {
			r.addLoss(Loss{Kind: LostRun}, "runs whose IDs are unknown: %d", count)
		}
	}
	if r.catalog == nil && mayHaveLost(meta) {
		r.addLoss(Loss{Kind: LostCatalog}, "the pools, calendars and settings, if any were stored")
	}
	if count := r.badRecords[events]; count > 0 {
		r.addLoss(Loss{Kind: LostEvents}, "records of edits, pauses and runner starts: %d", count)
	} else if mayHaveLost(events) {
		r.addLoss(Loss{Kind: LostEvents}, "possibly records of edits, pauses and runner starts")
	}
	if mayHaveLost(blobs) {
		r.addLoss(Loss{Kind: LostBlob}, "possibly the text of sched crontab, or a part of an unfinished change to many jobs")
	}
	if r.lastCommitUncertain {
		r.addLoss(Loss{Kind: LostLastCommit}, "possibly the last change that was committed")
	}
}
