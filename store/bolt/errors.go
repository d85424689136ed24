package bolt

import (
	"errors"
	"fmt"
	"syscall"

	berrors "go.etcd.io/bbolt/errors"

	"github.com/sched/sched/store"
)

// CorruptError reports a corrupt database file. Unless HistoryOnly is set, a Store that has detected corruption
// rejects all later writes.
type CorruptError struct {
	Path string
	// Detail describes the corruption.
	Detail string
	// Backup is true if the file was opened as a backup.
	Backup bool
	// HistoryOnly is true if the corrupt record is a finished run, its output or an event.
	HistoryOnly bool
}

func (e *CorruptError) Error() string {
	if e.Backup {
		return fmt.Sprintf("%s is not an intact backup (%s); use another file made by: sched db backup FILE", e.Path, e.Detail)
	}
	if e.HistoryOnly {
		return fmt.Sprintf("the database %s has corrupt history (%s), which does not stop jobs; "+
			"to remove the corrupt records, run: sched stop && sched db repair && sched start", e.Path, e.Detail)
	}
	return fmt.Sprintf("the database %s is corrupt (%s) and was not modified; "+
		"recover its readable records with: sched db repair, or use a backup with: sched db restore FILE", e.Path, e.Detail)
}

// FormatError reports a database whose format is newer than Format.
type FormatError struct {
	Path   string
	Format uint64
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("the database %s has the newer format %d, and this sched reads format %d; "+
		"upgrade sched, or restore a backup with: sched db restore FILE", e.Path, e.Format, Format)
}

// InternalError is a panic in sched's own code during a transaction. The
// transaction was rolled back, and the file is not considered corrupt.
type InternalError struct {
	Path  string
	Value any
	Stack []byte
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("internal error while using %s; this is a bug in sched, please report it: %v\n%s", e.Path, e.Value, e.Stack)
}

func isNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) || errors.Is(err, berrors.ErrMaxSizeReached)
}

// wrapWriteError adds path to err, and converts an out-of-space error to store.ErrFull.
func wrapWriteError(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case isNoSpace(err):
		return fmt.Errorf("cannot write %s: %w; free some space on its disk", path, store.ErrFull)
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
