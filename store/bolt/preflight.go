package bolt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// This file checks that a new runner could start, while the current runner still has the database open.

// StoredFormat returns the format of the file, which is below Format until it is migrated.
func (s *Store) StoredFormat(ctx context.Context) (uint64, error) {
	return s.query(ctx, (*reader).format)
}

// CheckReopen returns the error that Open, QuickCheck or ScanIndex would return in a new process. Unlike Check, it
// does not make the store reject later writes.
func (s *Store) CheckReopen(ctx context.Context) error {
	var p *pages
	s.maintenanceMu.Lock()
	defer s.maintenanceMu.Unlock()
	readFile := func() (err error) {
		if err := s.checkFileIntact(); err != nil {
			return err
		}
		if !isFileAt(s.file, s.path) {
			return fmt.Errorf("the database %s was moved while in use; move it back", s.path)
		}
		p, err = readPages(s.file)
		return err
	}
	return s.snapshot(ctx, func() error { return s.recoverPanic(readFile) }, func(r *reader) error {
		return s.recoverPanic(func() error {
			s.checkWithinLimits(r, p, startupCheckLimits)
			r.catalog()
			for state := range r.all(states) {
				readIndexEntry(state)
			}
			return nil
		})
	})
}

// recoverPanic turns a panic of work into an error before transact can record it as corruption.
func (s *Store) recoverPanic(work func() error) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = errorFromPanic(s.path, panicked)
		}
	}()
	return work()
}

// DryRunMigration migrates a temporary copy of the database at path, which another process has open, and returns
// the error that the real migration would return. If that process commits too often for a consistent copy, backUp
// must make it write a backup to target.
func DryRunMigration(ctx context.Context, path string, backUp func(target string) error) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if !hasFreeSpace(path, info.Size()) {
		return wrapMigrationError(path, info.Size(), syscall.ENOSPC)
	}
	err = writeAtomically(resolveSymlinks(path), func(temp *os.File) error {
		consistent, err := copyBetweenCommits(source, temp)
		if err == nil && !consistent {
			if err = temp.Truncate(0); err == nil {
				err = backUp(temp.Name())
			}
		}
		if err != nil {
			return err
		}
		copiedSize, err := openCopy(temp.Name(), path)
		if err != nil {
			return err
		}
		defer copiedSize.Close()
		if err := copiedSize.view(ctx, func(r *reader) error { return copiedSize.checkOnce(r, startupCheckLimits) }); err != nil {
			return err
		}
		return copiedSize.applyMigrationSteps(ctx)
	})
	return wrapMigrationError(path, info.Size(), err)
}

// copyTimeout bounds the attempts of copyBetweenCommits.
var copyTimeout = 3 * time.Second

// copyBetweenCommits copies source without its lock. A commit in progress writes
// only to free pages, so a copy is consistent if no meta page changed during it.
func copyBetweenCommits(source, target *os.File) (consistent bool, err error) {
	before, after := make([]byte, 2*pageSize), make([]byte, 2*pageSize)
	for deadline := time.Now().Add(copyTimeout); time.Now().Before(deadline); {
		if _, err := source.ReadAt(before, 0); err != nil {
			return false, err
		}
		_, sourceErr := source.Seek(0, io.SeekStart)
		_, targetErr := target.Seek(0, io.SeekStart)
		_, copyErr := io.Copy(target, source)
		_, readErr := source.ReadAt(after, 0)
		if err := cmp.Or(sourceErr, targetErr, copyErr, readErr); err != nil || bytes.Equal(before, after) {
			return err == nil, err
		}
	}
	return false, nil
}
