package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// copyChunkSize is the maximum size of a chunk in Copy and Shrink.
const copyChunkSize = 256 << 10

// Copy passes the output of run from offset to write, for replication, and returns the next offset. Once the
// output exceeds its limit, each call of write ends with the whole truncated gap, so that the replica can delete
// those bytes. Copy stops at the size that the output had when it was called.
func (d *Dir) Copy(run uint64, offset int64, write func([]Chunk) error) (int64, error) {
	l, err := d.readLayout(run)
	for end := l.total; err == nil && offset < end; {
		var c Chunk
		if c, err = d.Read(run, offset, copyChunkSize); err != nil || c.Next == offset {
			break
		}
		var gap Chunk
		if gap, err = d.TruncatedGap(run); err != nil {
			break
		}
		chunks := []Chunk{c}
		if gap.Gap > 0 {
			chunks = append(chunks, gap)
		}
		if err = write(chunks); err == nil {
			offset = c.Next
		}
	}
	return offset, err
}

// readLayout returns the limit, total and tailStart of the output of run, or ErrNone.
func (d *Dir) readLayout(run uint64) (l layout, err error) {
	if w := d.findWriter(run); w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		return layout{limit: w.layout.limit, total: w.totalSize, tailStart: w.layout.tailStart}, nil
	}
	f, err := os.Open(d.filePath(run))
	if err == nil {
		defer f.Close()
		l, err = loadLayout(f)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return l, ErrNone
	}
	return l, err
}

// TruncatedGap returns the gap between the head and the tail of the output of run, or the zero Chunk if nothing is
// truncated. Writer.Shrink can widen the gap without new output.
func (d *Dir) TruncatedGap(run uint64) (Chunk, error) {
	l, err := d.readLayout(run)
	if truncated := l.truncatedSpan(); err == nil && truncated.from < truncated.to {
		return Chunk{Gap: truncated.to - truncated.from, Next: truncated.to}, nil
	}
	return Chunk{}, err
}
