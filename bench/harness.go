//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// harness is a temporary directory with the programs under test.
type harness struct {
	ctx   context.Context
	dir   string
	quick bool

	// The programs. supercronic is empty unless it is installed.
	sched, robfig, empty, stamp, supercronic string

	// large returns a home with many jobs and ten runs of each, to be cloned.
	large func() (*home, error)

	mu       sync.Mutex
	cleanups []func()
}

func newHarness(ctx context.Context, quick bool) (*harness, error) {
	if _, err := os.Stat("stamp/stamp.c"); err != nil {
		return nil, fmt.Errorf("run this in the bench directory: %w", err)
	}
	dir, err := os.MkdirTemp("", "sched-bench-")
	if err != nil {
		return nil, err
	}
	l := &harness{ctx: ctx, dir: dir, quick: quick, sched: dir + "/sched", robfig: dir + "/robfig", empty: dir + "/empty", stamp: dir + "/stamp"}
	l.supercronic, _ = exec.LookPath("supercronic")
	l.large = sync.OnceValues(func() (*home, error) {
		h := &home{harness: l, dir: dir + "/large", binary: l.sched}
		return h, h.fill(l.largeJobCount(), 10)
	})
	for _, args := range [][]string{
		{"go", "build", "-C", "..", "-o", l.sched, "."},
		{"go", "build", "-o", dir, "./robfig", "./empty"},
		{"cc", "-O2", "-static", "-nostdlib", "-fno-stack-protector", "-o", l.stamp, "stamp/stamp.c"},
	} {
		if _, err := l.runTool(args...); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

// runTool runs a build tool. Go programs are built without cgo, as releases are.
func (l *harness) runTool(args ...string) (string, error) {
	cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// environment returns the complete environment of a program under test.
func (l *harness) environment() []string {
	return []string{"PATH=/usr/bin:/bin", "HOME=" + l.dir, "TZ=UTC", "SCHED_AUTOSTART=0"}
}

// selectByMode returns quick if -quick is set, and otherwise full.
func (l *harness) selectByMode(full, quick int) int {
	if l.quick {
		return quick
	}
	return full
}

func (l *harness) largeJobCount() int { return l.selectByMode(100_000, 10_000) }

// addCleanup registers f to be called after the current group.
func (l *harness) addCleanup(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, f)
}

func (l *harness) runCleanups() {
	for _, f := range slices.Backward(l.cleanups) {
		f()
	}
	l.cleanups = nil
}

func (l *harness) close() {
	l.runCleanups()
	os.RemoveAll(l.dir)
}

func (l *harness) sleepUntil(t time.Time) error {
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

func (l *harness) sleep(d time.Duration) error { return l.sleepUntil(time.Now().Add(d)) }

// readProcField returns the value of the first "name: value" line of a file in /proc.
func readProcField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func readProcNumber(path, name string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSuffix(readProcField(path, name), " kB"))
	if err != nil {
		return 0, fmt.Errorf("read %s from %s: %w", name, path, err)
	}
	return n, nil
}

func describeMachine() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	release, _, _ := strings.Cut(strings.TrimSpace(string(kernel)), "-")
	shell, _ := filepath.EvalSymlinks("/bin/sh")
	return fmt.Sprintf("Measured on %d cores (%s, %s), Linux %s, %s, with %s as /bin/sh.",
		runtime.NumCPU(), readProcField("/proc/cpuinfo", "model name"), runtime.GOARCH, release, runtime.Version(), filepath.Base(shell))
}
