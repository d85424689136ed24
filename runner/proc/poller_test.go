package proc

import (
	"os"
	"strings"
	"testing"
)

// One write that exceeds the FIFO's buffer blocks until the poller has reported the first part.
func TestPollerReportsLargeWrite(t *testing.T) {
	const byteCount = 1 << 20
	expectLargeWrite := func(t *testing.T, m *Manager) {
		expectExit(t, startRun(m, Command{Line: "dd if=/dev/zero bs=1048576 count=1 2>/dev/null"}), 0, strings.Repeat("\x00", byteCount))
	}
	forEachPoller(t, expectLargeWrite)

	t.Run("above FD_SETSIZE", func(t *testing.T) {
		for range selectLimit {
			file, err := os.Open(os.DevNull)
			if err != nil {
				skipUnlessCI(t, "RLIMIT_NOFILE is too low: %v", err)
			}
			t.Cleanup(func() { file.Close() })
		}
		forEachPoller(t, expectLargeWrite)
	})
}
