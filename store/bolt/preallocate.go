package bolt

// The file is preallocated by writing zeros, and bbolt's MaxSize is set to the allocated size. The end of that
// space is a reserve for deletions, since bbolt's copy-on-write needs free pages even to delete.

// reservePolicy specifies whether a write may use the reserve.
type reservePolicy bool

const (
	keepReserve reservePolicy = false
	useReserve  reservePolicy = true
)

const minGrowth = 64 << 10

// reserveSize covers the pages of a small deletion and a new freelist.
func (s *Store) reserveSize() int64 { return 192<<10 + s.size/256 }

// preallocate grows the file by at least growth bytes and by the estimated size of w's edits, as far as the disk
// allows. It fails if the edits cannot fit.
func (s *Store) preallocate(w *writer, policy reservePolicy, growth int64) (grew bool, err error) {
	stats := s.db.Stats()
	spareSize := s.size - w.tx.Size() + int64(stats.FreePageN+stats.PendingPageN)*pageSize
	copiedSize := min((w.count+int64(len(w.runCountsByJob)+len(w.summaries)+1))*pageSize, w.tx.Size(), 8<<20)
	if shortfall := s.reserveSize() + w.byteCount*3/2 + copiedSize - spareSize; shortfall > 0 {
		growth = max(growth, shortfall+min(max(s.size/16, minGrowth), 1<<20))
	}
	added, err := s.extendFile(growth)
	limit := s.size
	if policy == keepReserve {
		// Count free pages too. Otherwise writes could consume the reserve pages that deletions have freed, and
		// leave none for the next deletion.
		if err != nil && spareSize+added < s.reserveSize()+w.byteCount {
			return false, err
		}
		limit -= s.reserveSize()
	}
	s.db.MaxSize = int(max(limit, 1))
	if isNoSpace(err) {
		err = nil
	}
	return added > 0, err
}

// extendFile appends n zero bytes in whole pages, or as many as fit.
func (s *Store) extendFile(n int64) (added int64, err error) {
	if n == 0 {
		return 0, nil
	}
	zeros := make([]byte, minGrowth)
	for added < n && err == nil {
		var written int
		written, err = s.file.WriteAt(zeros, s.size+added)
		added += int64(written - written%pageSize)
	}
	s.size += added
	return added, err
}

// truncateFile releases the preallocated space beyond size.
func (s *Store) truncateFile(size int64) {
	if s.file.Truncate(size) == nil {
		s.size = size
	}
}
