// Package home manages the state directory: its paths, lock, stop file, store URL and node identity.
package home

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is the absolute path of the state directory.
type Dir string

// Target identifies a home directory and the store to use with it.
type Target struct {
	Home Dir
	// Store is a PostgreSQL URL or LocalStore. If it is empty, the URL saved in Home applies, or else the local database.
	Store string
}

// Exists reports whether the target has a store. Clients create the home directory only on the first write.
func (t Target) Exists() bool {
	_, err := os.Lstat(t.Home.Database())
	_, socketErr := os.Lstat(t.Home.Socket()) // A runner continues after its database file is deleted.
	return !errors.Is(err, os.ErrNotExist) || socketErr == nil || t.Shared()
}

// Database returns the path of the local database.
func (d Dir) Database() string { return d.File("sched.db") }

// Log returns the path of a background runner's log.
func (d Dir) Log() string { return d.File("runner.log") }

// Socket returns the path of the runner's socket.
func (d Dir) Socket() string { return d.File("sched.sock") }

// LockFile returns the path of the file that Lock locks.
func (d Dir) LockFile() string { return d.File("runner.lock") }

// FIFODir returns the directory of the FIFOs that carry the output of runs.
func (d Dir) FIFODir() string { return d.File("workers") }

// CrashFile returns the path of the supervisor.Crashes of a backoff. It is valid only while BackoffLock is held.
func (d Dir) CrashFile() string { return d.File("backoff") }

// SuccessorFile returns the path of the file that names the binary requested by "sched restart" during a backoff.
func (d Dir) SuccessorFile() string { return d.File("successor") }

// File returns the path of name in the directory.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

// Prepare creates the directory if necessary. It rejects one owned by another user, who could otherwise run
// commands as this user.
func (d Dir) Prepare() error {
	dir := string(d)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot create the home %s: %w; choose another with --home or SCHED_HOME", dir, errors.Unwrap(err))
	}
	directory, err := os.Stat(dir)
	if err != nil {
		return err
	}
	database, err := os.Stat(d.Database())
	owner, self := ownerUID(directory), os.Geteuid()
	if owner != 0 && owner != self || errors.Is(err, os.ErrPermission) || err == nil && ownerUID(database) != self {
		return fmt.Errorf("the home %s belongs to another user; run sched as that user, or choose another --home", dir)
	}
	// Make an empty directory private. A directory with other files keeps its mode.
	if err != nil && directory.Mode().Perm() != 0o700 && owner == self && isEmpty(dir) {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

func ownerUID(file os.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }

func isEmpty(dir string) bool {
	directory, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer directory.Close()
	_, err = directory.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
