package bolt

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sched/sched/internal/job"
)

const (
	// lockTimeout is long enough for a concurrent command to release the file.
	lockTimeout = time.Second
	// outputSuffix names the output directory of a database that Restore has replaced.
	outputSuffix = ".output"
	// fileTimeLayout formats the timestamp in the name of a replaced file.
	fileTimeLayout = "20060102-150405"
)

// backup is an open and verified backup, or a database without an archive.
type backup struct {
	Contents
	store   *Store
	outputs fs.FS
	// usedSize is the size of the pages, and spareSize the preallocated space that followed them.
	usedSize, spareSize int64
}

// Verify checks the whole of a backup, or of a database that is not in use. It never writes.
func Verify(path string) (Contents, error) {
	b, err := openBackup(path)
	if err != nil {
		return Contents{}, err
	}
	return b.Contents, b.store.Close()
}

func openBackup(path string) (b *backup, err error) {
	defer func() {
		if corrupt, ok := errors.AsType[*CorruptError](err); ok {
			corrupt.Backup = true
		}
	}()
	file, err := openLocked(path, os.O_RDONLY, lockTimeout)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, job.Invalidf("there is no file %s", path)
	} else if err != nil {
		return nil, err
	}
	b = new(backup)
	if b.store, err = newStore(path, file, true); err != nil {
		return nil, err
	}
	if err := b.verify(); err != nil {
		b.store.Close()
		return nil, err
	}
	return b, nil
}

func (b *backup) verify() (err error) {
	s, ctx := b.store, context.Background()
	if b.Counts, err = s.Check(ctx); err != nil {
		return err
	}
	err = s.view(ctx, func(r *reader) error {
		b.usedSize, b.spareSize = r.tx.Size(), max(r.counters().fileSize-r.tx.Size(), 0)
		return nil
	})
	if err != nil {
		return err
	}
	b.Size, b.outputs = job.Size(s.size), os.DirFS(s.path+outputSuffix)
	if s.hasArchiveAt(b.usedSize) {
		if b.outputs, err = zip.NewReader(s.file, s.size); err != nil {
			return &CorruptError{Path: s.path, Detail: "it is truncated, or its end is corrupt"}
		}
	}
	return b.visitOutputFiles(func(_ string, from io.Reader) error {
		b.Files++
		_, err := io.Copy(io.Discard, from)
		return err
	})
}

func (b *backup) visitOutputFiles(visit func(name string, from io.Reader) error) error {
	return fs.WalkDir(b.outputs, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." && errors.Is(err, fs.ErrNotExist) || err == nil && !entry.Type().IsRegular() {
			return nil
		}
		var from fs.File
		if err == nil {
			from, err = b.outputs.Open(name)
		}
		if err == nil {
			defer from.Close()
			err = visit(name, from)
		}
		if errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
			return &CorruptError{Path: b.store.path, Detail: "the output file " + name + " is corrupt"}
		}
		return err
	})
}

// Restore verifies the backup from, then installs its database at path, which must not be open, and its output
// files in the directory outputs. The previous database, even a corrupt one, is kept at oldFilePath, which is
// empty if there was none.
//
// The restored database is migrated and passed to adjust, if not nil, with the directory of its output files. It
// is renamed to path afterwards, so an earlier crash changes nothing.
func Restore(ctx context.Context, from, path, outputs string, adjust func(s *Store, outputs string) error) (contents Contents, oldFilePath string, err error) {
	path, outputs = resolveSymlinks(path), resolveSymlinks(outputs)
	current, err := openLocked(path, os.O_RDWR, lockTimeout)
	if err == nil {
		defer current.Close()
		if isFileAt(current, from) {
			return contents, "", job.Invalidf("%s is the database itself; name a backup of it", from)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return contents, "", err
	}
	b, err := openBackup(from)
	if err != nil {
		return contents, "", err
	}
	defer b.store.Close()
	err = writeAtomically(path, func(temp *os.File) error {
		extracted, err := os.MkdirTemp(filepath.Dir(outputs), tempPrefix)
		if err != nil {
			return err
		}
		defer os.RemoveAll(extracted)
		if err := b.extract(temp, extracted); err != nil {
			return err
		}
		if err := prepareRestored(ctx, temp.Name(), path, extracted, adjust); err != nil {
			return err
		}
		// Hold the lock until the rename is durable, so that a power loss cannot undo an acknowledged commit.
		if err := syscall.Flock(int(temp.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			return err
		}
		oldPath := unusedName(path + ".before-restore-" + time.Now().Format(fileTimeLayout))
		// Use hard links: if path were briefly absent, another process would create an empty database.
		if current == nil {
			err = os.Link(temp.Name(), path)
		} else if err = os.Link(path, oldPath); err == nil {
			oldFilePath, err = oldPath, os.Rename(temp.Name(), path)
		}
		if err != nil {
			return err
		}
		return replaceOutputs(outputs, extracted, oldPath+outputSuffix)
	})
	return b.Contents, oldFilePath, wrapWriteError(path, err)
}

func prepareRestored(ctx context.Context, tempPath, path, outputs string, adjust func(*Store, string) error) error {
	s, err := openCopy(tempPath, path)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.applyMigrationSteps(ctx); err != nil || adjust == nil {
		return err
	}
	return adjust(s, outputs)
}

func unusedName(base string) string {
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		_, err := os.Lstat(name)
		if _, directoryErr := os.Lstat(name + outputSuffix); err != nil && directoryErr != nil {
			return name
		}
	}
}

func replaceOutputs(outputs, extracted, oldPath string) error {
	err := os.Rename(outputs, oldPath)
	if errors.Is(err, syscall.EXDEV) { // outputs is a link to another file system
		err = os.Rename(outputs, unusedName(outputs+".before-restore"))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(extracted, outputs)
}

func (b *backup) extract(database *os.File, outputs string) error {
	_, err := io.Copy(database, io.MultiReader(io.NewSectionReader(b.store.file, 0, b.usedSize), bytes.NewReader(make([]byte, b.spareSize))))
	if err := cmp.Or(err, database.Sync()); err != nil {
		return err
	}
	return b.visitOutputFiles(func(name string, from io.Reader) error {
		path := filepath.Join(outputs, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(to, from)
		return cmp.Or(err, to.Close())
	})
}
