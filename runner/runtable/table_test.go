package runtable

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/output"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func TestSlotsAreSharedBetweenMappings(t *testing.T) {
	table := must(Create())
	var slots []*Slot
	for index := range 3 * growthSlots {
		slots = append(slots, table.Allocate(Key{Job: uint64(index)}, NotStarted))
	}
	slots[5].SetProcess(42, 7)
	slots[6].Free()

	other := must(Open(table.Files()))
	if running := slices.Collect(other.SlotsIn(Running)); len(running) != 1 || running[0].PID() != 42 || running[0].Key.Job != 5 {
		t.Errorf("the running slots are %+v", running)
	}
	if reused := other.Allocate(Key{}, Untracked); reused.index != slots[6].index {
		t.Errorf("allocated index %d, expected the free index %d", reused.index, slots[6].index)
	}
	for _, slot := range slices.Collect(other.Slots()) {
		slot.Free()
	}
	if count := other.header.slotCount.Load(); count != 0 || other.Allocate(Key{Job: 1}, NotStarted) == nil {
		t.Errorf("an empty table has %d slots, or cannot grow again", count)
	}
}

func TestRestoreOutputAfterCrashInWrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has splice")
	}
	for name, test := range map[string]struct {
		firstSize, lastSize int
		lastWritten         bool
	}{
		"in memory only":             {10, 20, true},
		"read but not written":       {10, 5000, false},
		"after the file is created":  {3000, 5000, false},
		"written but not yet marked": {3000, 5000, true},
	} {
		t.Run(name, func(t *testing.T) {
			var pipe [2]int
			must(0, unix.Pipe(pipe[:]))
			defer unix.Close(pipe[0])
			defer unix.Close(pipe[1])
			first, last := bytes.Repeat([]byte("a"), test.firstSize), bytes.Repeat([]byte("b"), test.lastSize)
			directory, buf := t.TempDir(), make([]byte, spoolRegionSize)
			table := must(Create())
			slot, writer := table.Allocate(Key{Job: 1}, Running), output.NewDir(directory).Create(1, 1<<20)
			defer writer.Release()
			must(unix.Write(pipe[1], first))
			must(slot.CopyOutput(pipe[0], buf, writer))
			must(unix.Write(pipe[1], last))

			// The state during Write is the state after a crash in Write.
			must(slot.CopyOutput(pipe[0], buf, writerFunc(func(data []byte) {
				if test.lastWritten {
					must(writer.Write(data))
				}
				writer.Close()
				next, files := must(Open(table.Files())), output.NewDir(directory)
				next.SaveSpool()
				resumed := files.Resume(1, 1<<20)
				defer resumed.Release()
				next.slotAt(slot.index).RestoreOutput(resumed)
				if kept := must(files.Read(1, 0, 1<<20)).Data; !bytes.Equal(kept, append(first, last...)) {
					t.Errorf("kept %d bytes, expected %d", len(kept), len(first)+len(last))
				}
			})))
		})
	}
}
