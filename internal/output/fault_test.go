package output

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// runInSubprocess reruns the calling test in a subprocess, and reports whether this is that subprocess. In the
// parent, RLIMIT_FSIZE would also apply to the log of go test.
func runInSubprocess(t *testing.T) bool {
	if os.Getenv("OUTPUT_TEST") == t.Name() {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), "OUTPUT_TEST="+t.Name())
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// withFileSizeLimit runs f with RLIMIT_FSIZE set to size, to simulate a full disk.
func withFileSizeLimit(t *testing.T, size int, f func()) {
	var old syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	limit := old
	setLimit(&limit.Cur, size)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old) }()
	f()
}

// setLimit is generic because the field's type depends on the system.
func setLimit[T int64 | uint64](field *T, size int) { *field = T(size) }

func lostMarker(n int64) string { return Chunk{Gap: n, Lost: true}.GapMarker() }

func TestFullDiskMarksGapAndResumes(t *testing.T) {
	if !runInSubprocess(t) {
		return
	}
	d := newDir(t)
	w := d.Create(testRunID, 1<<20)
	before := strings.Repeat("a", 2000)
	writeText(w, before)
	withFileSizeLimit(t, headerSize+2000, func() {
		writeText(w, "bbb")
		writeText(w, "cccc")
	})
	expectText(t, reopenDir(d), before+lostMarker(7))
	writeText(w, "after")
	if s := w.Close(); s.Size != 2005 || s.Total != 2012 || !s.File {
		t.Errorf("%+v", s)
	}
	w.Release()
	expectText(t, d, before+lostMarker(7)+"after")
}

func TestDiskFullFromTheStart(t *testing.T) {
	if !runInSubprocess(t) {
		return
	}
	d := newDir(t)
	w := d.Create(testRunID, 1<<20)
	withFileSizeLimit(t, 0, func() {
		writeText(w, "small")
		w.Flush()
		expectText(t, d, "small")
		writeText(w, strings.Repeat("x", 1995))
	})
	expectText(t, d, lostMarker(2000))
	expectNoOutput(t, reopenDir(d))
	writeText(w, "resumed")
	w.Release()
	expectText(t, d, lostMarker(2000)+"resumed")
}

func TestWriteFailuresNeverReturnWrongBytes(t *testing.T) {
	if !runInSubprocess(t) {
		return
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		d, limit := newDir(t), 1100+random.Int64N(20000)
		w, total := d.Create(testRunID, limit), int64(0)
		for range 100 {
			buffer := generatePattern(total, total+1+random.Int64N(400))
			total += int64(len(buffer))
			capacity := []int{0, headerSize, headerSize + random.IntN(int(limit)), 1 << 30, 1 << 30}[random.IntN(5)]
			withFileSizeLimit(t, capacity, func() { _, _ = w.Write(buffer) })
		}
		s := w.Close()
		w.Release()
		var storedSize, next int64
		for _, c := range readChunks(t, d, 777) {
			if !bytes.Equal(c.Data, generatePattern(c.Next-int64(len(c.Data)), c.Next)) {
				t.Fatalf("limit %d: wrong bytes before %d", limit, c.Next)
			}
			storedSize, next = storedSize+int64(len(c.Data)), c.Next
		}
		if storedSize != s.Size || next != total || storedSize == 0 {
			t.Fatalf("read %d of %d bytes, up to %d of %d", storedSize, s.Size, next, total)
		}
	}
}

func TestFileDeletedWhileWriting(t *testing.T) {
	d := newDir(t)
	w := d.Create(testRunID, 1<<20)
	writeText(w, strings.Repeat("a", 2000))
	w.Flush()
	os.RemoveAll(d.path)
	expectText(t, d, lostMarker(2000))
	writeText(w, "new")
	w.Release()
	expectText(t, d, lostMarker(2000)+"new")
}

// createModifiedFile returns a Dir with 2,000 bytes of output in a file that change has modified.
func createModifiedFile(t *testing.T, change func([]byte) []byte) *Dir {
	d := newDir(t)
	w := d.Create(testRunID, 1<<20)
	writeText(w, strings.Repeat("a", 2000))
	w.Release()
	data, err := os.ReadFile(d.filePath(testRunID))
	if err == nil {
		err = os.WriteFile(d.filePath(testRunID), change(data), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func resumeWith(d *Dir, text string) {
	w := d.Resume(testRunID, 1<<20)
	writeText(w, text)
	w.Release()
}

func TestTruncatedFile(t *testing.T) {
	truncate := func(data []byte) []byte { return data[:headerSize+3] }
	expectText(t, createModifiedFile(t, truncate), "aaa"+lostMarker(1997))
	d := createModifiedFile(t, truncate)
	resumeWith(d, "more")
	expectText(t, d, "aaa"+lostMarker(1997)+"more")
	expectNoOutput(t, createModifiedFile(t, func([]byte) []byte { return nil }))
}

func TestCorruptAndNewerFiles(t *testing.T) {
	newOutput := strings.Repeat("b", 1500)
	expectError := func(d *Dir, expected string) {
		t.Helper()
		if _, err := d.Read(testRunID, 0, 1); err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), d.filePath(testRunID)) {
			t.Errorf("got %v, expected %q and the file's name", err, expected)
		}
	}
	d := createModifiedFile(t, func(data []byte) []byte { data[25] ^= 1; return data })
	expectError(d, "corrupt")
	resumeWith(d, newOutput)
	expectText(t, d, newOutput)

	d = createModifiedFile(t, func(data []byte) []byte { data[len(magic)]++; return data })
	resumeWith(d, newOutput)
	expectError(d, "newer sched")
}

func TestLargeOutputUsesBoundedMemoryAndDisk(t *testing.T) {
	const limit, outputSize = 1 << 20, 128 << 20
	d, buffer := newDir(t), bytes.Repeat([]byte{0xff}, 64<<10) // No newline, and not valid UTF-8.
	w := d.Create(testRunID, limit)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range outputSize / len(buffer) {
		_, _ = w.Write(buffer)
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > outputSize/16 {
		t.Errorf("allocated %d bytes", allocated)
	}
	if s := w.Close(); s.Size != limit || s.Total != outputSize {
		t.Errorf("%+v", s)
	}
	w.Release()
	if info, err := os.Stat(d.filePath(testRunID)); err != nil || info.Size() != int64(headerSize+limit) {
		t.Errorf("the file: %v, %v", info, err)
	}
}

func TestUnwrittenOutputIsNotReportedAsTruncated(t *testing.T) {
	d := newDir(t)
	if err := os.WriteFile(d.path, nil, 0o600); err != nil { // The file makes MkdirAll fail.
		t.Fatal(err)
	}
	w := d.Create(testRunID, 1<<20)
	writeText(w, strings.Repeat("x", 2000))
	if s := w.Close(); !s.File || s.Size != 0 || s.Total != 2000 {
		t.Errorf("%+v", s)
	}
}
