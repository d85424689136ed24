package output

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Size returns the number of bytes that the output occupies now.
func (w *Writer) Size() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return min(w.totalSize, w.layout.limit)
}

// Shrink lowers the limit of an open writer whose output exceeds limit, and rewrites its file with a shorter head and
// tail. It does nothing for any other writer. limit must be at least InlineMax. After an error the file is unchanged.
func (w *Writer) Shrink(limit int64) error {
	w.dir.shrinkMu.Lock()
	defer w.dir.shrinkMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || limit >= min(w.totalSize, w.layout.limit) {
		return nil
	}
	defer w.closeFile()
	if !w.ensureOpen() {
		return errors.New("cannot open the output file " + w.dir.filePath(w.run))
	}
	shrunk := layout{limit: limit, total: w.layout.total, holes: slices.Clone(w.layout.holes)}
	shrunk.tailStart = max(w.layout.tailStart, shrunk.total-shrunk.ringSize())

	// The name is fixed, so the next call reuses a file left by a crash.
	temp, err := os.OpenFile(filepath.Join(w.dir.path, "shrink.tmp"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	err = cmp.Or(
		shrunk.writeHeader(temp),
		w.copySpan(temp, &shrunk, span{0, shrunk.headSize()}),
		w.copySpan(temp, &shrunk, span{shrunk.tailStart, shrunk.total}),
		temp.Close(),
	)
	if err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), w.dir.filePath(w.run)); err != nil {
		return err
	}
	w.layout = shrunk
	return nil
}

// copySpan copies the stored bytes of part to their positions in target, which has the layout shrunk.
func (w *Writer) copySpan(target io.WriterAt, shrunk *layout, part span) error {
	for offset := part.from; offset < part.to; {
		if extent := w.layout.extentAt(offset); !extent.stored {
			offset = extent.to
			continue
		}
		position, capacity := shrunk.locate(offset)
		chunk, err := w.layout.read(w.file, offset, int(min(capacity, part.to-offset, copyChunkSize)))
		if err != nil {
			return err
		}
		if _, err := target.WriteAt(chunk.Data, position); err != nil {
			return err
		}
		offset = chunk.Next
	}
	return nil
}
