// Package zonewatch notices when the files of the time zone database change.
package zonewatch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// debounceDelay lets a package manager replace all files before they are read.
	debounceDelay = time.Second
	// pollInterval applies where files cannot be watched.
	pollInterval = time.Hour
)

// Watch calls onChange with a fingerprint of the files and directories in sources: at once,
// and whenever that changes. It calls again later if onChange fails. It returns when ctx ends.
func Watch(ctx context.Context, sources []string, onChange func(fingerprint string) error) {
	var handled string
	for ctx.Err() == nil {
		// The watch precedes the fingerprint, so that no change falls between them.
		events, stop := watchPaths(listWatchPaths(sources))
		var retry <-chan time.Time
		if fingerprint := computeFingerprint(sources); fingerprint == handled || onChange(fingerprint) == nil {
			handled = fingerprint
		} else {
			retry = time.After(time.Minute)
		}
		if events == nil && retry == nil {
			retry = time.After(pollInterval)
		}
		waitForChange(ctx, events, retry)
		stop()
	}
}

// waitForChange returns on timeout, or when events has been silent for debounceDelay after an event.
func waitForChange(ctx context.Context, events <-chan struct{}, timeout <-chan time.Time) {
	for {
		select {
		case <-events:
			timeout = time.After(debounceDelay)
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// walkSources visits each source and all below it. It follows a source that is a link.
func walkSources(sources []string, visit func(path string, entry fs.DirEntry)) {
	for _, source := range sources {
		root, err := filepath.EvalSymlinks(source)
		if err != nil {
			continue
		}
		// An unreadable file cannot be loaded as a zone either.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && path != root && (entry.Name() == "posix" || entry.Name() == "right"):
				return fs.SkipDir // copies of the whole database
			default:
				visit(path, entry)
			}
			return nil
		})
	}
}

func listWatchPaths(sources []string) []string {
	paths := append([]string{}, sources...)
	walkSources(sources, func(path string, entry fs.DirEntry) {
		if entry.IsDir() {
			paths = append(paths, path)
		}
	})
	return paths
}

func computeFingerprint(sources []string) string {
	// The binary has its own copy of the database, which changes with the Go release.
	description := []byte(runtime.Version())
	walkSources(sources, func(path string, entry fs.DirEntry) {
		if info, err := os.Stat(path); err == nil && !entry.IsDir() {
			description = fmt.Appendln(description, path, info.Size(), info.ModTime().UnixNano())
		}
	})
	return fmt.Sprintf("%x", sha256.Sum256(description))
}
