package daemon

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// A restart cannot be undone, so both sides verify the successor first. The runner checks the binary and its
// database file. The command, which is the new binary, checks the migration: see client.Restart.

// successorTimeout limits the trial run of the new binary.
const successorTimeout = time.Minute

// verifySuccessor checks that binary runs and can open opened.
func verifySuccessor(binary string, opened store.Store) error {
	file, isFile := opened.(*bolt.Store)
	if isFile {
		if err := file.CheckReopen(context.Background()); err != nil {
			return err
		}
	}
	return probeBinary(binary, isFile)
}

// probeBinary runs binary with a command that every release has. With
// checkFormat, that command reads an empty database in this program's format.
func probeBinary(binary string, checkFormat bool) error {
	args := []string{"version"}
	// Without a writable temporary directory, the format goes unchecked.
	if directory, err := os.MkdirTemp("", "sched-restart-"); err == nil {
		defer os.RemoveAll(directory)
		sample := filepath.Join(directory, "sample.db")
		if checkFormat && bolt.CreateEmpty(sample) == nil {
			args = []string{"db", "check", sample}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), successorTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // none of the variables that mark a runner
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		firstLine, _, _ := bytes.Cut(out, []byte("\n"))
		return fmt.Errorf("%s does not run, or cannot read storage format %d: %w: %q", binary, bolt.Format, err, firstLine)
	}
	return nil
}
