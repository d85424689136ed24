package output

// Restore writes the part of data, which belongs at offset, that a resumed writer lacks. Missing bytes before
// offset become a gap. It returns the total output size, and must not be called concurrently with Write.
func (w *Writer) Restore(offset int64, data []byte) int64 {
	totalSize := w.skipTo(offset)
	if storedCount := totalSize - offset; storedCount < int64(len(data)) {
		_, _ = w.Write(data[storedCount:])
	}
	return max(totalSize, offset+int64(len(data)))
}

// skipTo records the output up to offset as lost, and returns the total output size.
func (w *Writer) skipTo(offset int64) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if offset <= w.totalSize {
		return w.totalSize
	}
	l := &w.layout
	if l.limit == 0 {
		l.tailStart = offset
	} else {
		if w.isInline() {
			w.append(w.inline[l.total:])
		}
		if offset > l.limit {
			l.tailStart = max(l.tailStart, offset-l.ringSize())
		}
		l.addHole(span{w.totalSize, offset})
	}
	w.inline, w.totalSize, l.total = nil, offset, offset
	return offset
}
