package clitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// previousRelease is the commit of the last release.
const previousRelease = "903ada82a40df72c4ceb60fcaa53ea72ce168255"

// PreviousReleaseBinary returns the path of sched as of the last release, built
// from git history on first use. Without that commit it skips the test, or
// fails it if CI is set.
func PreviousReleaseBinary(t testing.TB) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("call clitest.Main from TestMain")
	}
	if _, err := runTool("", "git", "cat-file", "-e", previousRelease+"^{commit}"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("CI needs a git clone that contains commit %s: %v", previousRelease, err)
		}
		t.Skipf("this test needs a git clone that contains commit %s", previousRelease)
	}
	binary, err := buildPreviousRelease()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

var buildPreviousRelease = sync.OnceValues(func() (string, error) {
	root, err := runTool("", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return "", err
	}
	directory := filepath.Join(binDir, "previous")
	if err := os.Mkdir(directory, 0o755); err != nil {
		return "", err
	}
	archive := filepath.Join(directory, "source.tar")
	if _, err := runTool(root, "git", "archive", "--output", archive, previousRelease); err != nil {
		return "", err
	}
	if _, err := runTool(directory, "tar", "-xf", archive); err != nil {
		return "", err
	}
	// -trimpath lets the build cache serve a build in another directory.
	binary := filepath.Join(directory, "sched")
	_, err = runTool(directory, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
	return binary, err
})

// runTool runs a program in directory and returns its trimmed output.
func runTool(directory, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Dir = directory
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
