// Package output stores the output of runs: all of it up to a limit, and beyond the limit only the head and the tail.
// Small output is returned inline for the caller to store with the run; larger output goes to one file per run.
package output

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// InlineMax is the maximum size in bytes of Summary.Inline.
const InlineMax = 1024

// ErrNone means that a run has neither a writer nor a file.
var ErrNone = errors.New("no output is stored for the run")

// Dir is a directory of output files. Its methods are safe for concurrent use.
type Dir struct {
	path string

	// shrinkMu guards the temporary file of Writer.Shrink.
	shrinkMu sync.Mutex

	mu      sync.Mutex
	writers map[uint64]*Writer
}

// NewDir returns the Dir at path. The directory is created on the first write.
func NewDir(path string) *Dir {
	return &Dir{path: path, writers: map[uint64]*Writer{}}
}

// filePath distributes runs over 256 subdirectories by a multiplicative hash of run.
func (d *Dir) filePath(run uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%02x", run*0x9e3779b97f4a7c15>>56), strconv.FormatUint(run, 10))
}

// Create returns a writer that stores at most limit bytes of the output of run. With limit 0 it only counts bytes.
// The caller must call Close and then Release.
func (d *Dir) Create(run uint64, limit int64) *Writer {
	return d.register(&Writer{dir: d, run: run, layout: layout{limit: max(limit, 0)}})
}

// Resume is like Create, but appends to the file that an earlier process wrote, if it exists. The limit stored in
// that file overrides limit.
func (d *Dir) Resume(run uint64, limit int64) *Writer {
	w := &Writer{dir: d, run: run, layout: layout{limit: max(limit, 0)}}
	w.loadFile()
	return d.register(w)
}

func (d *Dir) register(w *Writer) *Writer {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writers[w.run] = w
	return w
}

func (d *Dir) findWriter(run uint64) *Writer {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writers[run]
}

// Changed returns a channel that is closed once the output of run exceeds offset bytes or its writer is released.
// It returns nil if run has no writer.
func (d *Dir) Changed(run uint64, offset int64) <-chan struct{} {
	if w := d.findWriter(run); w != nil {
		return w.subscribe(offset)
	}
	return nil
}

// Remove deletes the files of runs. It continues after an error and returns the first one.
func (d *Dir) Remove(runs []uint64) (first error) {
	for _, run := range runs {
		if err := os.Remove(d.filePath(run)); first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	return first
}

// Runs yields, in no particular order, the runs that have a file.
func (d *Dir) Runs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		shards, _ := os.ReadDir(d.path)
		for _, shard := range shards {
			dir := filepath.Join(d.path, shard.Name())
			files, _ := os.ReadDir(dir)
			for _, f := range files {
				run, err := strconv.ParseUint(f.Name(), 10, 64)
				if err == nil && d.filePath(run) == filepath.Join(dir, f.Name()) && !yield(run) {
					return
				}
			}
		}
	}
}
