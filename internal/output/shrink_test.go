package output

import (
	"bytes"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/sched/sched/internal/test/proptest"
)

// After Shrink(limit), the file equals that of a writer created with limit.
func TestShrinkEqualsLowerLimit(t *testing.T) {
	dir := NewDir(t.TempDir())
	proptest.Check(t, func(t *rapid.T) {
		limit := rapid.Int64Range(InlineMax, 5000).Draw(t, "limit")
		shrunk := dir.Create(1, limit+rapid.Int64Range(1, 9000).Draw(t, "excess"))
		expected := dir.Create(2, limit)
		totalSize := 0
		write := func(size int) {
			data := make([]byte, size)
			for i := range data {
				data[i] = byte((totalSize + i) % 251)
			}
			totalSize += size
			_, _ = shrunk.Write(data) // Write never fails
			_, _ = expected.Write(data)
		}
		write(int(limit) + rapid.IntRange(1, 20_000).Draw(t, "before"))
		if err := shrunk.Shrink(limit); err != nil {
			t.Fatal(err)
		}
		write(rapid.IntRange(0, 6000).Draw(t, "after"))
		shrunk.Close()
		expected.Close()
		shrunk.Release()
		expected.Release()
		actualFile, actualErr := os.ReadFile(dir.filePath(1))
		expectedFile, expectedErr := os.ReadFile(dir.filePath(2))
		if actualErr != nil || expectedErr != nil || !bytes.Equal(actualFile, expectedFile) {
			t.Fatalf("the files differ (errors: %v, %v)", actualErr, expectedErr)
		}
	})
}
