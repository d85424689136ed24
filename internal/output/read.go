package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Chunk is a range of output. Empty Data with a zero Gap means that no more output is available yet.
type Chunk struct {
	Data []byte
	// Gap is the number of bytes missing immediately before Data.
	Gap int64
	// Lost is true if a failed write caused the gap, and false if the size limit did.
	Lost bool
	// Next is the offset to read from next.
	Next int64
}

// GapMarker returns the line to display in place of the gap, or "" if c.Gap is zero.
func (c Chunk) GapMarker() string {
	switch {
	case c.Gap == 0:
		return ""
	case c.Lost:
		return "\n[sched: " + formatSize(c.Gap) + " lost: could not be written to disk]\n"
	}
	return "\n[sched: " + formatSize(c.Gap) + " cut]\n"
}

// OrphanedMessage is appended to the output of a run that ended while no runner was reading its FIFO. The number
// of lost bytes is unknown.
const OrphanedMessage = "\n[sched: the runner died here; anything printed after that is lost]\n"

func formatSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1023.95; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// Read returns up to size bytes of the output of run, from offset in the untruncated output. It may return fewer
// bytes than are available. It is safe while another process writes the file.
func (d *Dir) Read(run uint64, offset int64, size int) (Chunk, error) {
	offset, size = max(offset, 0), max(size, 0)
	var c Chunk
	var err error
	if w := d.findWriter(run); w != nil {
		c, err = w.read(offset, size)
	} else {
		c, err = readFile(d.filePath(run), offset, size)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF):
		return Chunk{}, ErrNone
	case err != nil:
		return Chunk{}, fmt.Errorf("read the output file %s: %w", d.filePath(run), err)
	}
	return c, nil
}

func (w *Writer) read(offset int64, size int) (Chunk, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isInline() {
		if !w.closed { // Output that a client has read must survive a crash.
			w.saveInline()
			w.closeFile()
		}
		remaining := w.inline[min(offset, w.totalSize):]
		data := bytes.Clone(remaining[:min(size, len(remaining))])
		return Chunk{Data: data, Next: offset + int64(len(data))}, nil
	}
	var stored io.ReaderAt = bytes.NewReader(nil)
	if w.file != nil {
		stored = w.file
	} else if w.onDisk {
		f, err := os.Open(w.dir.filePath(w.run))
		if err == nil {
			defer f.Close()
			stored = f
		} else if !errors.Is(err, fs.ErrNotExist) {
			return Chunk{}, err
		}
	}
	return w.layout.read(stored, offset, size)
}

func readFile(path string, offset int64, size int) (Chunk, error) {
	f, err := os.Open(path)
	if err != nil {
		return Chunk{}, err
	}
	defer f.Close()
	l, err := loadLayout(f)
	if err != nil {
		return Chunk{}, err
	}
	c, err := l.read(f, offset, size)
	if err != nil || len(c.Data) == 0 {
		return c, err
	}
	// The writer advances tailStart before it overwrites, so bytes at or after the current tailStart are not torn.
	if l, err = loadLayout(f); err != nil {
		return Chunk{}, err
	}
	from, truncated := c.Next-int64(len(c.Data)), l.truncatedSpan()
	switch {
	case truncated.from == truncated.to || c.Next <= truncated.from || from >= truncated.to:
	case from < truncated.from:
		c.Data, c.Next = c.Data[:truncated.from-from], truncated.from
	case c.Lost:
		c.Data, c.Next = nil, from
	default:
		overwritten := min(truncated.to, c.Next) - from
		c.Data, c.Gap = c.Data[overwritten:], c.Gap+overwritten
	}
	return c, nil
}

// read returns the gap at offset, if there is one, and the bytes that follow.
func (l *layout) read(f io.ReaderAt, offset int64, size int) (Chunk, error) {
	c := Chunk{Next: offset}
	if offset >= l.total {
		return c, nil
	}
	e := l.extentAt(offset)
	if !e.stored {
		c = Chunk{Gap: e.to - offset, Lost: e.lost, Next: e.to}
		if c.Next >= l.total {
			return c, nil
		}
		if e = l.extentAt(c.Next); !e.stored {
			return c, nil
		}
	}
	data := make([]byte, min(int64(size), e.to-c.Next))
	for filled := 0; filled < len(data); {
		position, capacity := l.locate(c.Next)
		n, err := f.ReadAt(data[filled:filled+int(min(capacity, int64(len(data)-filled)))], position)
		filled, c.Next = filled+n, c.Next+int64(n)
		c.Data = data[:filled]
		if errors.Is(err, io.EOF) { // A power loss persisted the header but not the data.
			if filled == 0 && c.Gap == 0 {
				missing := min(capacity, e.to-c.Next)
				return Chunk{Gap: missing, Lost: true, Next: c.Next + missing}, nil
			}
			break
		} else if err != nil {
			return Chunk{}, err
		}
	}
	return c, nil
}
