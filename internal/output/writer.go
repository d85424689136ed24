package output

import (
	"os"
	"sync"
	"time"
)

// flushDelay is how long inline output stays only in memory, where a crash loses it, and how long the file stays
// open after a write. A run that exits sooner needs no file.
const flushDelay = 5 * time.Millisecond

// Writer captures one run's output. Its methods are safe for concurrent use.
type Writer struct {
	dir *Dir
	run uint64

	mu         sync.Mutex
	totalSize  int64
	inline     []byte // the whole output, while it is at most InlineMax bytes
	layout     layout // layout of file
	file       *os.File
	onDisk     bool // this writer created or loaded the file
	unreadable bool // an existing file could not be read, and must not be overwritten
	timer      *time.Timer
	waiters    map[int64]chan struct{} // keyed by offset; closed once totalSize exceeds it

	closed, released bool
}

// Summary describes a run's finished output.
type Summary struct {
	// Inline is the output, if it is complete and at most InlineMax bytes.
	Inline []byte
	// Size is the number of bytes stored, and Total the number written by the run.
	Size, Total int64
	// File is true if the output must be read with Dir.Read. That returns ErrNone if the file could not be
	// created; all output is then lost.
	File bool
}

// isInline reports whether w.inline holds the whole output.
func (w *Writer) isInline() bool { return int64(len(w.inline)) == w.totalSize }

// Write never fails. Bytes that cannot be stored are read back as a gap.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(p) == 0 {
		return len(p), nil
	}
	totalSize := w.totalSize + int64(len(p))
	switch {
	case w.isInline() && totalSize <= min(InlineMax, w.layout.limit):
		w.inline = append(w.inline, p...)
	case w.layout.limit == 0:
		w.layout.total, w.layout.tailStart = totalSize, totalSize
	default:
		if w.isInline() {
			w.append(w.inline[w.layout.total:])
			w.inline = nil
		}
		w.append(p)
	}
	w.totalSize = totalSize
	if w.timer == nil && w.layout.limit > 0 {
		w.timer = time.AfterFunc(flushDelay, w.flushIfPending)
	}
	for offset, waiter := range w.waiters {
		if offset < totalSize {
			close(waiter)
			delete(w.waiters, offset)
		}
	}
	return len(p), nil
}

// Flush writes buffered output to the file, for Resume. It also closes the file, since each open descriptor slows
// down fork.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush()
}

// flushIfPending is the timer's callback. It does nothing if the timer was stopped after it fired.
func (w *Writer) flushIfPending() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.flush()
	}
}

func (w *Writer) flush() {
	if w.released || w.totalSize == 0 {
		return
	}
	if w.isInline() {
		w.saveInline()
	} else {
		w.saveLayout()
	}
	w.closeFile()
}

// closeFile stops the timer and closes the file.
func (w *Writer) closeFile() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}

// Close ends the capture. Later writes are ignored.
func (w *Writer) Close() Summary {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.closeFile()
	w.closed = true
	switch {
	case w.isInline():
		return Summary{Inline: w.inline, Size: w.totalSize, Total: w.totalSize}
	case w.layout.limit == 0:
		return Summary{Total: w.totalSize}
	}
	if !w.released {
		w.saveLayout()
	}
	return Summary{Size: w.layout.storedSize(), Total: w.totalSize, File: true}
}

// Release unregisters the writer; call it after the run's result is committed. It deletes the file of inline
// output, which until that commit is the only copy that survives a crash.
func (w *Writer) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.released {
		return
	}
	w.closed, w.released = true, true
	w.closeFile()
	w.dir.mu.Lock()
	if w.dir.writers[w.run] == w {
		delete(w.dir.writers, w.run)
	}
	w.dir.mu.Unlock()
	if w.onDisk && (w.isInline() || w.layout.limit == 0) {
		os.Remove(w.dir.filePath(w.run))
	}
	for _, waiter := range w.waiters {
		close(waiter)
	}
	w.waiters = nil
}

func (w *Writer) subscribe(offset int64) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if waiter, ok := w.waiters[offset]; ok {
		return waiter
	}
	waiter := make(chan struct{})
	if w.released || offset < w.totalSize {
		close(waiter)
		return waiter
	}
	if w.waiters == nil {
		w.waiters = map[int64]chan struct{}{}
	}
	w.waiters[offset] = waiter
	return waiter
}
