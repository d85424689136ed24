// Package clitest runs the real sched binary in tests.
package clitest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
)

var (
	binDir      string
	buildBinary = sync.OnceValue(func() error {
		out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w",
			"-o", filepath.Join(binDir, "sched"), "github.com/sched/sched").CombinedOutput()
		if err != nil {
			return fmt.Errorf("building sched: %w\n%s", err, out)
		}
		return nil
	})
)

// Main runs a package's tests, then removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "sched-bin-")
	if err == nil {
		defer os.RemoveAll(dir)
		// Some tests run the binary as another user.
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		panic(err)
	}
	binDir = dir
	// Scripts are mostly idle, so run more of them than there are cores. An explicit -parallel overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run()
}

// Binary returns the path of sched, which is built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("call clitest.Main from TestMain")
	}
	if err := buildBinary(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, "sched")
}
