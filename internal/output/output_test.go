package output

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const testRunID = 7

func newDir(t testing.TB) *Dir { return NewDir(filepath.Join(t.TempDir(), "output")) }

// reopenDir returns a Dir without d's writers, as in another process.
func reopenDir(d *Dir) *Dir { return NewDir(d.path) }

func writeText(w *Writer, text string) { _, _ = w.Write([]byte(text)) }

// generatePattern returns the range [from, to) of output in which each byte is a hash of its offset.
func generatePattern(from, to int64) []byte {
	data := make([]byte, 0, to-from)
	for offset := from; offset < to; offset++ {
		data = append(data, byte(uint64(offset)*0x9e3779b97f4a7c15>>56))
	}
	return data
}

func readChunks(t *testing.T, d *Dir, size int) (all []Chunk) {
	t.Helper()
	for offset := int64(0); ; {
		c, err := d.Read(testRunID, offset, size)
		if err != nil {
			t.Fatal(err)
		}
		if len(c.Data) > size || c.Next != offset+c.Gap+int64(len(c.Data)) {
			t.Fatalf("at %d: gap %d, %d bytes, next %d", offset, c.Gap, len(c.Data), c.Next)
		}
		if c.Next == offset {
			return all
		}
		all, offset = append(all, c), c.Next
	}
}

func readText(t *testing.T, d *Dir, size int) string {
	t.Helper()
	var b strings.Builder
	for _, c := range readChunks(t, d, size) {
		b.WriteString(c.GapMarker())
		b.Write(c.Data)
	}
	return b.String()
}

func expectText(t *testing.T, d *Dir, expected string) {
	t.Helper()
	if got := readText(t, d, 100); got != expected {
		t.Errorf("got %.200q, expected %.200q", got, expected)
	}
}

func expectNoOutput(t *testing.T, d *Dir) {
	t.Helper()
	if _, err := d.Read(testRunID, 0, 1); !errors.Is(err, ErrNone) {
		t.Errorf("got %v, expected ErrNone", err)
	}
}

func TestSmallOutputIsInline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDir(t)
		w := d.Create(testRunID, 1<<20)
		full := strings.Repeat("x", InlineMax)
		writeText(w, full)
		if s := w.Close(); string(s.Inline) != full || s.Size != InlineMax || s.Total != InlineMax || s.File {
			t.Errorf("%+v", s)
		}
		writeText(w, "too late")
		time.Sleep(time.Second)
		expectText(t, d, full)
		w.Release()
		expectNoOutput(t, d)
		if _, err := os.Stat(d.path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the disk was touched: %v", err)
		}
	})
}

func TestSmallOutputIsFlushedAfterDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDir(t)
		w := d.Create(testRunID, 1<<20)
		for _, expected := range []string{"a", "aa"} {
			writeText(w, "a")
			time.Sleep(flushDelay)
			synctest.Wait()
			expectText(t, reopenDir(d), expected)
		}
		if w.file != nil {
			t.Error("an idle writer holds a descriptor")
		}
		if s := w.Close(); string(s.Inline) != "aa" || s.File {
			t.Errorf("%+v", s)
		}
		w.Release()
		expectNoOutput(t, d)
	})
}

func TestOutputThatWasReadSurvivesACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // The fake clock does not advance, so the flush timer never fires.
		d := newDir(t)
		w := d.Create(testRunID, 1<<20)
		defer w.Release()
		writeText(w, "seen")
		expectNoOutput(t, reopenDir(d))
		expectText(t, d, "seen")
		expectText(t, reopenDir(d), "seen")
	})
}

func TestHeadAndTailAfterRandomWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		d := newDir(t)
		limit := []int64{0, 1, 2, 7, 100, InlineMax, InlineMax + 1, 5000}[random.IntN(8)]
		w, total := d.Create(testRunID, limit), int64(0)
		for range random.IntN(12) {
			n := random.Int64N([]int64{3, 300, 2*limit + 2}[random.IntN(3)])
			_, _ = w.Write(generatePattern(total, total+n))
			total += n
			if random.IntN(4) == 0 { // Simulate a restart.
				w.Flush()
				d = reopenDir(d)
				w = d.Resume(testRunID, limit)
			}
		}
		expected := string(generatePattern(0, total))
		if total > limit {
			expected = expected[:limit/2] + Chunk{Gap: total - limit}.GapMarker() + expected[total-(limit-limit/2):]
		}
		inline := total <= min(limit, InlineMax)
		s := w.Close()
		if s.Total != total || s.Size != min(total, limit) || s.File != (!inline && limit > 0) || inline != (string(s.Inline) == expected) {
			t.Fatalf("limit %d, total %d: size %d, total %d, file %v, inline %d", limit, total, s.Size, s.Total, s.File, len(s.Inline))
		}
		if got := readText(t, d, 1+random.IntN(2000)); got != expected {
			t.Fatalf("limit %d, total %d: the writer returned different text", limit, total)
		}
		w.Release()
		if !s.File {
			expectNoOutput(t, d)
		} else if info, _ := os.Stat(d.filePath(testRunID)); readText(t, d, 1+random.IntN(2000)) != expected || info.Size() > limit+int64(headerSize) {
			t.Fatalf("limit %d, total %d: the file of %d bytes has different text", limit, total, info.Size())
		}
	}
}

func TestConcurrentReaderSeesNoTornData(t *testing.T) {
	d := newDir(t)
	w := d.Create(testRunID, 16<<10)
	const total = 16 << 20
	all := generatePattern(0, total)
	_, _ = w.Write(all[:2000])
	finished := make(chan struct{})
	defer func() { <-finished }()
	go func() {
		defer close(finished)
		defer w.Release()
		for buffer := range slices.Chunk(all[2000:], 3000) {
			_, _ = w.Write(buffer)
		}
	}()
	// Reading the start of the tail maximizes races with the writer.
	for reader, next := reopenDir(d), int64(0); next < total; {
		c, err := reader.Read(testRunID, 8<<10, 1<<20)
		if err != nil || !bytes.Equal(c.Data, all[c.Next-int64(len(c.Data)):c.Next]) {
			t.Fatalf("torn before %d: %v", c.Next, err)
		}
		next = c.Next
	}
}

func TestChanged(t *testing.T) {
	closed := func(c <-chan struct{}) bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
	d := newDir(t)
	w := d.Create(testRunID, 100)
	first, laterChange := d.Changed(testRunID, 0), d.Changed(testRunID, 2)
	if closed(first) {
		t.Error("changed before any output")
	}
	writeText(w, "ab")
	if !closed(first) || closed(laterChange) || !closed(d.Changed(testRunID, 1)) {
		t.Error("Write closed the wrong channels")
	}
	w.Close()
	if closed(laterChange) {
		t.Error("the channel was closed before Release")
	}
	w.Release()
	if !closed(laterChange) || d.Changed(testRunID, 0) != nil {
		t.Error("Release did not close the channel and unregister the writer")
	}
}

func TestRunsRemoveAndPermissions(t *testing.T) {
	d := newDir(t)
	runs := []uint64{1, 2, 256, 512, 1 << 63}
	for _, id := range runs {
		w := d.Create(id, 1)
		writeText(w, "more than the limit")
		w.Close()
		w.Release()
	}
	if got := slices.Sorted(d.Runs()); !slices.Equal(got, runs) {
		t.Errorf("Runs = %v", got)
	}
	for path, expected := range map[string]fs.FileMode{d.path: 0o700, filepath.Dir(d.filePath(1)): 0o700, d.filePath(1): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != expected {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	if err := d.Remove([]uint64{99, 1, 256, 512, 1 << 63}); err != nil {
		t.Error(err)
	}
	if got := slices.Collect(d.Runs()); !slices.Equal(got, []uint64{2}) {
		t.Errorf("Runs = %v", got)
	}
}

func TestGapMarker(t *testing.T) {
	for gap, expected := range map[int64]string{5: "5 B", 1024: "1.0 KiB", 1<<20 - 1: "1.0 MiB", 3355443: "3.2 MiB", 1<<63 - 1: "8.0 EiB"} {
		if got := (Chunk{Gap: gap}).GapMarker(); got != "\n[sched: "+expected+" cut]\n" {
			t.Errorf("%d: %q", gap, got)
		}
	}
}

func BenchmarkLargeOutput(b *testing.B) {
	w, buffer := newDir(b).Create(testRunID, 1<<20), make([]byte, 64<<10)
	defer w.Release()
	b.SetBytes(int64(len(buffer)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = w.Write(buffer)
	}
}
