package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ensureOpen opens or creates w.file if necessary, and reports whether it is open.
func (w *Writer) ensureOpen() bool {
	if w.file != nil || w.unreadable {
		return w.file != nil
	}
	path := w.dir.filePath(w.run)
	var err error
	if w.onDisk {
		if w.file, err = os.OpenFile(path, os.O_RDWR, 0); !errors.Is(err, fs.ErrNotExist) {
			return err == nil
		}
		// The file was deleted, so all earlier output is lost.
		w.onDisk, w.layout.holes = false, []span{{0, w.layout.total}}
	}
	const flags = os.O_RDWR | os.O_CREATE | os.O_TRUNC
	w.file, err = os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		w.file, err = os.OpenFile(path, flags, 0o600)
	}
	if err != nil {
		return false
	}
	// Writing the header now allocates its disk block, so that holes can be recorded on a full disk.
	if w.onDisk = w.layout.writeHeader(w.file) == nil; !w.onDisk {
		w.file.Close()
		w.file = nil
		os.Remove(path)
	}
	return w.onDisk
}

func (w *Writer) saveLayout() bool { return w.ensureOpen() && w.layout.writeHeader(w.file) == nil }

// append writes p to the file. The order of the writes keeps the header valid at all times, for readers in other
// processes and after a crash.
func (w *Writer) append(p []byte) {
	if len(p) == 0 {
		return
	}
	l := &w.layout
	from, to := l.total, l.total+int64(len(p))
	tailStart := l.tailStart
	ok := w.ensureOpen()
	if to > l.limit {
		tailStart = max(tailStart, to-l.ringSize())
		// Advance tailStart in the header before overwriting the oldest bytes.
		l.tailStart = min(tailStart, from)
		ok = ok && w.saveLayout()
	}
	l.tailStart = tailStart
	offset := from
	for truncated := l.truncatedSpan(); ok && offset < to; {
		if offset >= truncated.from && offset < truncated.to {
			offset = truncated.to
			continue
		}
		position, capacity := l.locate(offset)
		end := offset + min(capacity, to-offset)
		if offset < truncated.from && truncated.from < truncated.to {
			end = min(end, truncated.from)
		}
		n, err := w.file.WriteAt(p[offset-from:end-from], position)
		offset, ok = offset+int64(n), err == nil
	}
	if offset < to {
		l.addHole(span{offset, to})
	}
	l.total = to
	if w.file != nil {
		w.saveLayout()
	}
}

// saveInline copies w.inline to the file. A failure loses nothing, since the data stays in memory.
func (w *Writer) saveInline() {
	if w.layout.total == w.totalSize || !w.ensureOpen() {
		return
	}
	if _, err := w.file.WriteAt(w.inline, int64(headerSize)); err == nil {
		w.layout.total, w.layout.holes = w.totalSize, nil
		w.saveLayout()
	}
}

// loadFile restores the state of w from the run's file, if it exists.
func (w *Writer) loadFile() {
	f, err := os.Open(w.dir.filePath(w.run))
	var l layout
	if err == nil {
		defer f.Close()
		l, err = loadLayout(f)
	}
	if err != nil {
		// A power loss can leave the file empty or corrupt; such a file is overwritten.
		w.unreadable = !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) && !errors.Is(err, errCorruptHeader)
		return
	}
	// A power loss can also persist the header but not the data. Record the missing range as a hole, or a later
	// write would fill it with zeros.
	if info, err := f.Stat(); err == nil {
		if stored := info.Size() - int64(headerSize); stored < min(l.total, l.limit) {
			l.addHoleFrom(stored)
		}
	}
	w.layout, w.totalSize, w.onDisk = l, l.total, true
	if l.total <= InlineMax {
		if c, err := l.read(f, 0, InlineMax); err == nil && int64(len(c.Data)) == l.total {
			w.inline = c.Data
		}
	}
}
