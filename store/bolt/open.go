package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/sched/sched/store"
)

// Options configures Open.
type Options struct {
	// LockTimeout is how long Open waits for the file lock before it returns store.ErrLocked. With zero it tries once.
	LockTimeout time.Duration
}

// Open opens or creates the database at path. It returns a *CorruptError or a *FormatError for an unusable file,
// and does not write to an existing one. An older format is readable, and is migrated before the first write.
func Open(path string, o Options) (*Store, error) {
	file, err := openLocked(path, os.O_RDWR, o.LockTimeout)
	if errors.Is(err, fs.ErrNotExist) {
		if err := CreateEmpty(path); err != nil {
			return nil, err
		}
		file, err = openLocked(path, os.O_RDWR, o.LockTimeout)
	}
	if err != nil {
		return nil, err
	}
	return newStore(path, file, false)
}

// OpenEmpty returns an empty database in an unlinked temporary file. It can be read, but not written.
func OpenEmpty() (*Store, error) {
	file, err := os.CreateTemp("", tempPrefix)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(initializeDatabase(file.Name()), os.Remove(file.Name())); err != nil {
		file.Close()
		return nil, err
	}
	return newStore(file.Name(), file, false)
}

// openLocked opens path and locks it: shared if mode is os.O_RDONLY, otherwise exclusive.
func openLocked(path string, mode int, wait time.Duration) (*os.File, error) {
	lockMode := unix.LOCK_EX
	if mode == os.O_RDONLY {
		lockMode = unix.LOCK_SH
	}
	deadline := time.Now().Add(wait)
	for retryDelay := time.Millisecond; ; retryDelay = min(2*retryDelay, 8*time.Millisecond) {
		// Without O_NONBLOCK, opening a named pipe would wait for a writer.
		file, err := os.OpenFile(path, mode|unix.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(file.Fd()), lockMode|unix.LOCK_NB)
		// Restore and Compact replace the file at path, and a lock on the replaced file excludes nothing.
		if err == nil && isFileAt(file, path) {
			return file, nil
		}
		file.Close()
		switch {
		case err == nil:
		case !errors.Is(err, unix.EWOULDBLOCK):
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		case !time.Now().Before(deadline):
			return nil, fmt.Errorf("%s is %w", path, store.ErrLocked)
		default:
			time.Sleep(min(retryDelay, time.Until(deadline)))
		}
	}
}

func isFileAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// unlockAndClose unlocks explicitly, since a mapping that bbolt leaks after a panic would keep the lock.
func unlockAndClose(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	file.Close()
}

// newStore returns a Store for a locked file. It closes file on failure.
func newStore(path string, file *os.File, readOnly bool) (*Store, error) {
	s := &Store{path: path, file: file}
	if err := s.recoverPanic(func() error { return s.mapFile(readOnly) }); err != nil {
		unlockAndClose(file)
		return nil, err
	}
	err := s.view(context.Background(), func(r *reader) error {
		if r.tx.Bucket([]byte(buckets[meta].name)) == nil {
			return &CorruptError{Path: path, Detail: "it is not a database of sched"}
		}
		if s.format = r.format(); s.format < 1 || s.format > Format {
			return &FormatError{path, s.format}
		}
		t := r.counters()
		// Only preallocated space may be missing, but the cause of the truncation may have corrupted pages too.
		if !readOnly && s.size < t.fileSize && !s.hasArchiveAt(r.tx.Size()) {
			panic(truncatedFile(s.size, t.fileSize))
		}
		return s.loadLastIDs(r)
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) loadLastIDs(r *reader) error {
	t := r.counters()
	s.lastJobID.Store(t.lastJobID)
	s.lastRunID.Store(t.lastRunID)
	return nil
}

func (s *Store) mapFile(readOnly bool) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	pages, err := readPages(s.file)
	if err != nil {
		return err
	}
	s.size = pages.fileSize
	options := &bbolt.Options{
		ReadOnly: readOnly, Timeout: time.Nanosecond,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return s.file, nil },
	}
	if !readOnly {
		options.InitialMmapSize = mapSize(s.size)
	}
	if s.db, err = bbolt.Open(s.path, 0o600, options); err != nil {
		return fmt.Errorf("cannot open %s: %w", s.path, err)
	}
	s.db.AllocSize = 0 // only extendFile grows the file
	return nil
}

// mapSize returns the size of the mapping, which costs only address space. A commit that exceeds it must wait for
// all readers, including a backup.
func mapSize(fileSize int64) int {
	size := min(max(4*uint64(fileSize), 8<<30), math.MaxInt/8)
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil {
		size = min(size, uint64(limit.Cur)/64) //nolint:unconvert // signed on FreeBSD
	}
	return int(size)
}

// CreateEmpty atomically creates an empty database at path. If several processes call it concurrently, all use
// the file of the first.
func CreateEmpty(path string) error {
	err := writeAtomically(path, func(temp *os.File) error {
		if err := initializeDatabase(temp.Name()); err != nil {
			return err
		}
		return os.Link(temp.Name(), path)
	})
	if _, missing := os.Lstat(path); missing == nil && err != nil {
		return nil // Another process created it, and may have deleted our temporary file.
	}
	return wrapWriteError(path, err)
}

func initializeDatabase(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: pageSize, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Update(func(tx *bbolt.Tx) error {
		for _, b := range buckets {
			if _, err := tx.CreateBucket([]byte(b.name)); err != nil {
				return err
			}
		}
		b := tx.Bucket([]byte(buckets[meta].name))
		return errors.Join(b.Put(formatKey, encodeRecord(formatKey, encodeUint64s(Format), nil)), b.Put(countersKey, encodeRecord(countersKey, counters{}.encode(), nil)))
	})
}
