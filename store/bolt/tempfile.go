package bolt

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	tempPrefix = ".sched-draft-"
	// staleTempAge is the age after which a temporary file is assumed unused, even by another machine that shares
	// the directory.
	staleTempAge = 12 * time.Hour
)

// writeAtomically creates a temporary file (mode 0600) in the directory of path, and calls publish to fill it and
// link or rename it. It then removes the temporary name and syncs the directory.
func writeAtomically(path string, publish func(temp *os.File) error) error {
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer directory.Close()
	removeTempFiles(directory.Name(), staleTempAge)
	temp, err := os.CreateTemp(directory.Name(), tempPrefix)
	if err != nil {
		return err
	}
	defer temp.Close()
	err = publish(temp)
	os.Remove(temp.Name())
	if syncErr := directory.Sync(); err == nil {
		return syncErr
	}
	return err
}

// removeTempFiles deletes the temporary files in directory that are at least age old.
func removeTempFiles(directory string, age time.Duration) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()).Abs() >= age {
			os.RemoveAll(filepath.Join(directory, entry.Name()))
		}
	}
}

// resolveSymlinks returns the target of path, so that a rename replaces the file and not the link.
func resolveSymlinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
