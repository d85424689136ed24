package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// migrationStep converts one format to the next. It works on a temporary copy that is discarded after a failure or
// a crash, so it may commit any number of times. It must skip corrupt history; see catchHistoryCorruption.
type migrationStep func(context.Context, *Store) error

// listMigrationSteps returns the steps from format to Format. A new format appends its step here.
func listMigrationSteps(format uint64) []migrationStep {
	steps := [Format - 1]migrationStep{
		migrateToFormat2,
	}
	return steps[format-1:]
}

// Migration describes a completed migration. It is zero if none was needed.
type Migration struct {
	FromFormat uint64
	// OldFilePath is the path of the unchanged file in FromFormat.
	OldFilePath string
}

// Migrate converts the database to Format, which the first write would
// otherwise do. After a failure or a crash the database is unchanged.
func (s *Store) Migrate(ctx context.Context) (Migration, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.migrateLocked(ctx)
}

// migrateLocked is Migrate for a caller that holds s.writeMu.
func (s *Store) migrateLocked(ctx context.Context) (migration Migration, err error) {
	if s.format == Format {
		return migration, nil
	}
	// The write transaction is never committed. It fails if corruption is known.
	err = s.transact(ctx, true, func(r *reader) error { return cmp.Or(s.checkFileIntact(), s.checkOnce(r, startupCheckLimits)) })
	if err != nil {
		return migration, err
	}
	path, from := resolveSymlinks(s.path), s.format
	removeTempFiles(filepath.Dir(path), 0)
	if !hasFreeSpace(path, s.size) {
		return migration, wrapMigrationError(s.path, s.size, unix.ENOSPC)
	}
	err = writeAtomically(path, func(temp *os.File) error {
		if _, err := io.Copy(temp, io.NewSectionReader(s.file, 0, s.size)); err != nil {
			return err
		}
		migrated, err := openCopy(temp.Name(), s.path)
		if err != nil {
			return err
		}
		defer migrated.Close()
		if err := migrated.applyMigrationSteps(ctx); err != nil {
			return err
		}
		oldFilePath, err := s.linkOldFile(fmt.Sprintf("%s.format-%d", path, from))
		if err != nil {
			return err
		}
		// A crash before the rename leaves the old file in place, and after it the new one.
		if err := os.Rename(temp.Name(), path); err != nil {
			return err
		}
		s.swapFile(migrated)
		s.format = Format
		migration = Migration{FromFormat: from, OldFilePath: oldFilePath}
		return nil
	})
	s.recordCorruption(err)
	return migration, wrapMigrationError(s.path, s.size, err)
}

// linkOldFile hard-links the open file as name, with a numeric suffix if name is in use, and returns the link's path.
func (s *Store) linkOldFile(name string) (string, error) {
	if isFileAt(s.file, name) { // left by a migration that crashed before its rename
		return name, nil
	}
	name = unusedName(name)
	return name, os.Link(resolveSymlinks(s.path), name)
}

// openCopy opens a private copy of a database. Its errors name originalPath.
func openCopy(path, originalPath string) (*Store, error) {
	file, err := openLocked(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return newStore(originalPath, file, false)
}

// applyMigrationSteps migrates a verified private copy in place, and makes it durable.
func (s *Store) applyMigrationSteps(ctx context.Context) error {
	from := s.format
	s.format = Format // the steps' own writes must not start a migration
	s.checked = true
	s.db.NoSync = true
	for _, step := range listMigrationSteps(from) {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	s.db.NoSync = false
	return s.update(ctx, keepReserve, func(w *writer) error {
		w.put(meta, formatKey, encodeUint64s(Format), nil)
		return nil
	})
}

// hasFreeSpace reports whether the file system of path may have size bytes free. It prevents each retry of a
// migration from filling the disk.
func hasFreeSpace(path string, size int64) bool {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return true
	}
	freeBlocks := float64(stat.Bavail)
	if os.Geteuid() == 0 {
		freeBlocks = float64(stat.Bfree)
	}
	return freeBlocks*float64(stat.Bsize) >= float64(size)
}

func wrapMigrationError(path string, size int64, err error) error {
	if _, corrupt := errors.AsType[*CorruptError](err); corrupt || err == nil {
		return err
	}
	if isNoSpace(err) || errors.Is(err, store.ErrFull) {
		const mebibyte = 1 << 20
		needed := job.Size((size+size/8)/mebibyte+1) * mebibyte
		return fmt.Errorf("cannot migrate %s to format %d: %w; the file is unchanged, and its copy needs about %s of free space",
			path, Format, store.ErrFull, needed)
	}
	return fmt.Errorf("cannot migrate %s to format %d: %w", path, Format, err)
}
