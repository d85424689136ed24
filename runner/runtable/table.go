// Package runtable implements the memory that the scheduling process shares with its supervisor. Each run has a
// slot from before its start is committed until its result is committed, so its state survives a crash of the
// scheduling process. Updating a slot needs no system call and never blocks.
//
// After an upgrade, another release maps the same table: add fields only in the reserved space.
package runtable

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// slotStride is the distance between slots. The header takes the first stride.
	slotStride = 1536
	maxSlots   = 1 << 16
	// growthSlots is how many slots the file grows by, and how many stay resident when the table is empty.
	growthSlots = 64
)

type header struct {
	// slotCount is the number of slots that may be in use.
	slotCount atomic.Int64
	sequence  atomic.Uint64
	// otherForkTime is the latest Fork.Time of a process that has no slot.
	otherForkTime atomic.Uint64
	// spoolOwner is 1 + the index of the slot whose output is in the spool at spoolRegion, or 0.
	spoolOwner  atomic.Int64
	spoolRegion int64
}

// Table is one process's mapping of the table. Its methods are safe for concurrent use. A nil Table has no slots.
type Table struct {
	file, spool *os.File
	memory      []byte
	header      *header

	mu sync.Mutex
	// freeIndexes is valid once scanned is set. Only one process at a time allocates.
	freeIndexes []int
	scanned     bool
	capacity    int

	spoolMu      sync.Mutex
	spoolRewound bool
}

// Create returns an empty table.
func Create() (*Table, error) {
	file, err := createSharedFile("sched-runs")
	if err != nil {
		return nil, fmt.Errorf("create the run table: %w", err)
	}
	spool, err := createSharedFile("sched-output")
	if err == nil {
		err = extendFile(file, 0, slotStride)
	}
	if err != nil {
		return nil, fmt.Errorf("create the run table: %w", errors.Join(err, file.Close()))
	}
	return Open(file, spool)
}

// Open maps the table of another process, given its Files.
func Open(file, spool *os.File) (*Table, error) {
	memory, err := unix.Mmap(int(file.Fd()), 0, (1+maxSlots)*slotStride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the run table: %w", err)
	}
	return &Table{file: file, spool: spool, memory: memory, header: (*header)(unsafe.Pointer(&memory[0]))}, nil
}

// Files returns the arguments of Open.
func (t *Table) Files() (file, spool *os.File) { return t.file, t.spool }

func (t *Table) slotAt(index int) *Slot {
	return &Slot{record: (*record)(unsafe.Pointer(&t.memory[(1+index)*slotStride])), table: t, index: index}
}

func (t *Table) stateAt(index int) State {
	return State((*record)(unsafe.Pointer(&t.memory[(1+index)*slotStride])).state.Load())
}

// Slots yields the slots that are in use.
func (t *Table) Slots() iter.Seq[*Slot] {
	return t.filterSlots(func(state State) bool { return state != free })
}

// SlotsIn yields the slots that are in the given state.
func (t *Table) SlotsIn(expected State) iter.Seq[*Slot] {
	return t.filterSlots(func(state State) bool { return state == expected })
}

func (t *Table) filterSlots(matches func(State) bool) iter.Seq[*Slot] {
	return func(yield func(*Slot) bool) {
		for index := 0; t != nil && int64(index) < t.header.slotCount.Load(); index++ {
			if matches(t.stateAt(index)) && !yield(t.slotAt(index)) {
				return
			}
		}
	}
}

// Allocate returns a slot in the given state, or nil if there is no memory for one.
func (t *Table) Allocate(key Key, state State) *Slot {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.scanFreeSlots()
	if len(t.freeIndexes) == 0 && !t.addSlot() {
		return nil
	}
	last := len(t.freeIndexes) - 1
	slot := t.slotAt(t.freeIndexes[last])
	t.freeIndexes = t.freeIndexes[:last]
	slot.fields = fields{Key: key, Sequence: t.header.sequence.Add(1)}
	slot.flags.Store(0)
	slot.pid.Store(0)
	slot.SetState(state)
	return slot
}

func (t *Table) scanFreeSlots() {
	if t.scanned {
		return
	}
	t.scanned, t.capacity = true, int(t.header.slotCount.Load())
	for index := range t.capacity {
		if t.stateAt(index) == free {
			t.freeIndexes = append(t.freeIndexes, index)
		}
	}
}

func (t *Table) addSlot() bool {
	index := int(t.header.slotCount.Load())
	if index == t.capacity {
		capacity := min(index+growthSlots, maxSlots)
		if index == capacity || extendFile(t.file, int64(1+index)*slotStride, int64(capacity-index)*slotStride) != nil {
			return false
		}
		t.capacity = capacity
	}
	t.header.slotCount.Add(1)
	t.freeIndexes = append(t.freeIndexes, index)
	return true
}

// Free releases the slot, which may be nil.
func (s *Slot) Free() {
	if s == nil {
		return
	}
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.scanFreeSlots()
	s.discardSavedOutput()
	s.SetState(free)
	t.freeIndexes = append(t.freeIndexes, s.index)
	if count := len(t.freeIndexes); count > growthSlots && int64(count) == t.header.slotCount.Load() {
		t.header.slotCount.Store(0)
		t.freeIndexes, t.capacity = nil, 0
		discardRange(t.file, slotStride, int64(count)*slotStride)
	}
}

// SetOtherForkTime records that a process without a slot is about to be forked.
func (t *Table) SetOtherForkTime(time uint64) { t.header.otherForkTime.Store(time) }

// OtherForkTime returns the last argument of SetOtherForkTime.
func (t *Table) OtherForkTime() uint64 { return t.header.otherForkTime.Load() }

// createUnlinkedFile is the fallback for systems without memfd.
func createUnlinkedFile(name string) (*os.File, error) {
	file, err := os.CreateTemp("", name+"-")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// extendFile writes zeros, so that a full file system is an error here and not a SIGBUS later.
func extendFile(file *os.File, offset, size int64) error {
	_, err := file.WriteAt(make([]byte, size), offset)
	return err
}
