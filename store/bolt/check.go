package bolt

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/batch"
)

// Check verifies all pages, checksums and indexes without blocking commits.
func (s *Store) Check(ctx context.Context) (counts store.Counts, err error) {
	var p *pages
	s.maintenanceMu.Lock()
	defer s.maintenanceMu.Unlock()
	err = s.snapshot(ctx, func() (err error) {
		p, err = readPages(s.file)
		return err
	}, func(r *reader) error {
		var found historyCorruption
		if counts, found = checkDatabase(r, p); found != "" {
			panic(found)
		}
		return nil
	})
	return counts, err
}

// checkLimits holds the largest file sizes that are checked automatically before a write. A full check takes about
// 5 ms per MiB, and a check of the page headers about 0.4 ms.
type checkLimits struct{ fullCheckSize, headerCheckSize int64 }

var (
	startupCheckLimits    = checkLimits{fullCheckSize: 16 << 20, headerCheckSize: 512 << 20}
	firstWriteCheckLimits = checkLimits{fullCheckSize: 1 << 20, headerCheckSize: 16 << 20}
)

// QuickCheck is Check within startupCheckLimits. It reports corrupt history only through HistoryCorruption. It
// also deletes the temporary files of an interrupted compaction, migration or restore.
func (s *Store) QuickCheck(ctx context.Context) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	removeTempFiles(filepath.Dir(s.path), 0)
	return s.view(ctx, func(r *reader) error { return s.checkOnce(r, startupCheckLimits) })
}

func (s *Store) checkOnce(r *reader, limit checkLimits) error {
	if s.checked || r.tx.Size() > limit.headerCheckSize {
		return nil
	}
	p, err := readPages(s.file)
	if err != nil {
		return err
	}
	s.checkWithinLimits(r, p, limit)
	s.checked = true
	return nil
}

// checkWithinLimits runs the most thorough check that limit allows. It panics on corruption outside history.
func (s *Store) checkWithinLimits(r *reader, p *pages, limit checkLimits) {
	switch size := r.tx.Size(); {
	case size <= limit.fullCheckSize:
		if _, found := checkDatabase(r, p); found != "" {
			s.recordCorruption(errorFromPanic(s.path, found))
		}
	case size <= limit.headerCheckSize:
		p.checkHeaders()
	}
}

// checkDatabase verifies everything. It returns the first corruption in history, and panics on any other.
func checkDatabase(r *reader, p *pages) (store.Counts, historyCorruption) {
	p.checkAll()
	c := checker{reader: r, runCountsByJob: map[job.ID]runCounts{}, unseenRowCounts: map[block]int{}, stored: r.counters(), storedFormat: r.format()}
	c.run()
	return c.stored.counts(), c.historyCorruption
}

// checker recomputes the indexes and counters from the jobs and runs, and compares them with the stored ones.
type checker struct {
	*reader
	storedFormat     uint64
	stored, computed counters
	runCountsByJob   map[job.ID]runCounts
	// unseenRowCounts holds, for each block, its summary's rowCount minus the rows scanned so far.
	unseenRowCounts map[block]int
	// expectedCounts holds the expected number of records in each bucket.
	expectedCounts    [bucketCount]int
	historyCorruption historyCorruption
}

func (c *checker) run() {
	c.catalog()
	for state := range c.all(states) {
		c.checkJob(state)
	}
	for key, value := range c.scanRaw(runs, nil) {
		c.tolerateHistoryCorruption(func() { c.checkRun(decodeRecord(runs, key, value)) })
	}
	// The counts that derive from runs can be compared only if every run was readable.
	runsIntact := c.historyCorruption == ""
	for key, value := range c.scanRaw(events, nil) {
		c.tolerateHistoryCorruption(func() { decodeBody(decodeRecord(events, key, value), new(job.Event)) })
	}
	if runsIntact {
		c.checkRunCounts()
	}
	for b := range bucketCount {
		if b == usage && c.storedFormat == 1 {
			continue
		}
		count := c.countRecords(b)
		switch b {
		case meta, blobs, purged, events:
		case definitions, states, fires, names, removedJobs:
			assertConsistent(count == c.expectedCounts[b], b)
		default:
			assertConsistent(count == c.expectedCounts[b] || !runsIntact, b)
		}
	}
	assertConsistent(c.computed.lastJobID <= c.stored.lastJobID && c.computed.lastRunID <= c.stored.lastRunID, meta)
	assertConsistent(c.computed.jobs == c.stored.jobs && c.computed.removed == c.stored.removed, meta)
}

func (c *checker) tolerateHistoryCorruption(read func()) {
	c.historyCorruption = cmp.Or(c.historyCorruption, catchHistoryCorruption(read))
}

// countRecords also verifies the checksums of the bucket's records.
func (c *checker) countRecords(b bucket) (count int) {
	for key, value := range c.scanRaw(b, nil) {
		c.tolerateHistoryCorruption(func() { decodeRecord(b, key, value).body() })
		count++
	}
	return count
}

func (c *checker) checkRunCounts() {
	for entry := range c.all(history) {
		owner, id := readPairKey(entry.key)
		if id != maxRunID {
			continue
		}
		stored, found := readRunCounts(entry.header), c.runCountsByJob[owner]
		assertConsistent(stored.finished == found.finished && stored.failures == found.failures, history)
		if c.storedFormat > 1 {
			assertConsistent(stored.outputSize == found.outputSize && stored.successBound >= found.successBound, history)
			assertConsistent(found.outputBound == 0 || stored.outputBound <= found.outputBound, history)
		}
		if stored.outputSize > 0 {
			c.expectEntry(usage, usageKey(stored.outputSize, owner), nil)
		}
		delete(c.runCountsByJob, owner)
		c.expectedCounts[history]++
	}
	assertConsistent(len(c.runCountsByJob) == 0, history)
	for _, rows := range c.unseenRowCounts {
		assertConsistent(rows == 0, blocks)
		c.expectedCounts[blocks]++
	}
	assertConsistent(c.computed.runs == c.stored.runs && c.computed.output == c.stored.output, meta)
}

func assertConsistent(condition bool, b bucket) {
	if !condition {
		panic(corruptionf("the table of %s is inconsistent with the others", buckets[b].name))
	}
}

func (c *checker) expectEntry(b bucket, key, header []byte) {
	assertConsistent(bytes.Equal(c.require(b, key).header, header), b)
	c.expectedCounts[b]++
}

func (c *checker) checkJob(state record) {
	j := c.decodeJob(state)
	c.expectedCounts[states]++
	c.expectedCounts[definitions]++
	c.computed.lastJobID = uint64(j.ID)
	if fire := readIndexEntry(state).NextStartAt; fire != 0 {
		c.expectEntry(fires, timeKey(fire, j.ID), nil)
	}
	if j.Removed != 0 {
		c.expectEntry(removedJobs, timeKey(j.Removed, j.ID), []byte(j.Spec.Name))
		c.computed.removed++
	} else {
		c.expectEntry(names, []byte(j.Spec.Name), nameHeader(j.ID, j.Spec.Group))
		c.computed.jobs++
	}
}

func (c *checker) checkRun(row record) {
	run, h := c.decodeRunWithOutput(row), runHeader(row.header)
	hasOutput := batch.HasOutput(&run.Output)
	expectedHeader := newRunHeader(run, h[40], hasOutput)
	if c.storedFormat == 1 {
		expectedHeader[41] &^= flagFailure
	}
	assertConsistent(bytes.Equal(row.key, idKey(run.ID)) && h.status() == run.Status && bytes.Equal(h, expectedHeader), runs)
	c.expectedCounts[runs]++
	if hasOutput {
		c.expectedCounts[outputs]++
	}
	for b, key := range indexEntries(run.ID, h) {
		c.expectEntry(b, key, nil)
	}
	if !run.Status.Live() {
		counts := c.runCountsByJob[run.JobID]
		counts.update(run.ID, h, +1)
		if hasOutput && counts.outputBound == 0 {
			counts.outputBound = run.ID
		}
		c.runCountsByJob[run.JobID] = counts
	}
	stored := c.summary(run.ID)
	if _, seen := c.unseenRowCounts[blockOf(run.ID)]; !seen {
		c.unseenRowCounts[blockOf(run.ID)] = stored.rowCount
	}
	c.unseenRowCounts[blockOf(run.ID)]--
	assertConsistent(stored.covers(h), blocks)
	c.computed.runs++
	c.computed.output += run.Output.Size
	c.computed.lastRunID = uint64(run.ID)
}
