package bolt

import (
	"hash/crc32"
	"iter"
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// block is the index of a range of blockSize run IDs.
type block uint64

const blockSize = 512

func blockOf(id job.RunID) block { return block(id / blockSize) }

// summary covers all runs ever stored in a block, so that a query by time, status or worker can skip the block.
// Separate indexes would each cost a random write.
type summary struct {
	rowCount       int
	lastActivityAt job.Instant
	// statuses has a bit for each status, and workers one for each hash of a worker.
	statuses, workers uint64
}

func (s summary) encode() []byte {
	return encodeUint64s(uint64(s.rowCount), uint64(s.lastActivityAt), s.statuses, s.workers)
}

func readSummary(h []byte) summary {
	return summary{int(decodeUint64(h, 0)), job.Instant(decodeUint64(h, 1)), decodeUint64(h, 2), decodeUint64(h, 3)}
}

func statusBit(status job.Status) uint64 { return 1 << uint(slices.Index(job.Statuses, status)) }

func workerBit(worker []byte) uint64 { return 1 << (crc32.ChecksumIEEE(worker) % 64) }

func (s *summary) add(h runHeader) {
	s.rowCount++
	s.lastActivityAt = max(s.lastActivityAt, h.lastActivityAt())
	s.statuses |= statusBit(h.status())
	s.workers |= workerBit(h.worker())
}

func (s summary) covers(h runHeader) bool {
	return s.lastActivityAt >= h.lastActivityAt() && s.statuses&statusBit(h.status()) != 0 && s.workers&workerBit(h.worker()) != 0
}

func (s summary) hasStatus(status job.Status) bool { return s.statuses&statusBit(status) != 0 }

func (s summary) mayMatch(q *store.RunQuery) bool {
	return s.lastActivityAt >= max(q.Since, q.DueFrom) &&
		(q.Worker == "" || s.workers&workerBit([]byte(q.Worker)) != 0) &&
		(q.Failures || len(q.Statuses) == 0 || slices.ContainsFunc(q.Statuses, s.hasStatus))
}

func (r *reader) summary(id job.RunID) summary {
	if found, ok := r.get(blocks, idKey(blockOf(id))); ok {
		return readSummary(found.header)
	}
	return summary{}
}

// summary returns the mutable summary of the block of run id.
func (w *writer) summary(id job.RunID) *summary {
	b := blockOf(id)
	if w.summaries[b] == nil {
		w.summaries[b] = new(w.reader.summary(id))
	}
	return w.summaries[b]
}

// scanBlocks yields the runs within ids from the blocks that may match q.
func (r *reader) scanBlocks(q *store.RunQuery, ids idRange) iter.Seq[record] {
	return func(yield func(record) bool) {
		for entry := range r.scanRange(blocks, nil, idRange{ids.start / blockSize, ids.end/blockSize + 1, ids.ascending}) {
			if !readSummary(entry.header).mayMatch(q) {
				continue
			}
			start := decodeUint64(entry.key, 0) * blockSize
			for row := range r.scanRange(runs, nil, idRange{max(ids.start, start), min(ids.end, start+blockSize), ids.ascending}) {
				if !yield(row) {
					return
				}
			}
		}
	}
}
