package runtable

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// A crash after read(2) loses the bytes read. Output is therefore spliced into the spool file first. The kernel
// advances the file position in the same system call, so after a crash it equals the number of bytes consumed.

const (
	// headSize is at least output.InlineMax.
	headSize = 1024
	// spoolRegionSize bounds one read.
	spoolRegionSize = 64 << 10
)

type outputState struct {
	// size is the number of bytes passed to the writer.
	size int64
	// spoolOffset is the offset in the output of the last read.
	spoolOffset int64
	// savedSize bytes of that read are in the spool at savedRegion, if a crash interrupted it.
	savedRegion, savedSize int64
}

// OutputRestorer is the writer of an adopted run.
type OutputRestorer interface {
	// Restore writes the part of data, which starts at offset, that the writer lacks. It returns the total output
	// size.
	Restore(offset int64, data []byte) int64
}

// CopyOutput does one read from fifo, writes the data to out, and returns the result of read(2). s may be nil.
func (s *Slot) CopyOutput(fifo int, buf []byte, out io.Writer) (int, error) {
	if s != nil {
		if size, err := s.copyThroughSpool(fifo, buf, out); !errors.Is(err, errors.ErrUnsupported) {
			return size, err
		}
	}
	size, err := unix.Read(fifo, buf)
	if size > 0 {
		s.writeOutput(buf[:size], out)
	}
	return size, err
}

func (s *Slot) copyThroughSpool(fifo int, buf []byte, out io.Writer) (int, error) {
	t := s.table
	t.spoolMu.Lock()
	defer t.spoolMu.Unlock()
	region := t.header.spoolRegion
	if !t.spoolRewound {
		if _, err := t.spool.Seek(region, io.SeekStart); err != nil {
			return 0, errors.ErrUnsupported
		}
		t.spoolRewound = true
	}
	s.output.spoolOffset = s.output.size
	t.header.spoolOwner.Store(int64(s.index) + 1)
	defer t.header.spoolOwner.Store(0)
	size, err := spliceToFile(fifo, t.spool, min(len(buf), spoolRegionSize))
	if size > 0 {
		t.spoolRewound = false
		size, err = t.spool.ReadAt(buf[:size], region)
		s.writeOutput(buf[:size], out)
	}
	return size, err
}

func (s *Slot) writeOutput(data []byte, out io.Writer) {
	if out != nil {
		_, _ = out.Write(data)
	}
	if s != nil {
		s.copyToHead(s.output.size, data)
		s.output.size += int64(len(data))
	}
}

func (s *Slot) copyToHead(offset int64, data []byte) {
	if offset < headSize {
		copy(s.head[offset:], data)
	}
}

// SaveSpool preserves a read that a crash interrupted, for RestoreOutput. The supervisor calls it while there is
// no scheduling process.
func (t *Table) SaveSpool() {
	owner := t.header.spoolOwner.Swap(0)
	position, err := t.spool.Seek(0, io.SeekCurrent)
	if region := t.header.spoolRegion; owner != 0 && err == nil && position > region {
		state := &t.slotAt(int(owner - 1)).output
		state.savedRegion, state.savedSize = region, position-region
		t.header.spoolRegion += spoolRegionSize
	}
}

// RestoreOutput passes writer the output that an earlier scheduling process read but did not save. It must precede
// CopyOutput. s may be nil.
func (s *Slot) RestoreOutput(writer OutputRestorer) {
	if s == nil {
		return
	}
	state := &s.output
	writer.Restore(0, s.head[:min(state.size, headSize)])
	if state.savedSize > 0 {
		data := make([]byte, state.savedSize)
		size, _ := s.table.spool.ReadAt(data, state.savedRegion)
		s.copyToHead(state.spoolOffset, data[:size])
		writer.Restore(state.spoolOffset, data[:size])
	}
	state.size = writer.Restore(state.size, nil)
	s.discardSavedOutput()
}

func (s *Slot) discardSavedOutput() {
	if state := &s.output; state.savedSize > 0 {
		state.savedSize = 0
		discardRange(s.table.spool, state.savedRegion, spoolRegionSize)
	}
}
