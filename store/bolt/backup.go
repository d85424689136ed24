package bolt

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// A backup is the pages of a database, followed by a zip archive of its output files. bbolt ignores data after its
// pages, so a backup is also a valid database.

func (s *Store) hasArchiveAt(offset int64) bool {
	var signature [2]byte
	_, err := s.file.ReadAt(signature[:], offset)
	return err == nil && string(signature[:]) == "PK"
}

// Contents describes a backup.
type Contents struct {
	store.Counts
	// Files is the number of output files.
	Files int
	// Size is the size of the backup file.
	Size job.Size
}

// Backup writes a consistent copy of the database to path without blocking commits. It includes the files of its
// runs from the directory outputs. The copy is verified before it replaces an earlier backup.
func (s *Store) Backup(ctx context.Context, path, outputs string) (contents Contents, err error) {
	path = resolveSymlinks(path)
	if err := s.checkTarget(path); err != nil {
		return contents, err
	}
	err = writeAtomically(path, func(temp *os.File) (err error) {
		to := &syncingWriter{ctx: ctx, file: temp}
		var size int64
		var lastRunID uint64
		err = s.view(ctx, func(r *reader) (err error) {
			lastRunID = r.counters().lastRunID
			if size, err = r.tx.WriteTo(to); errors.Is(err, io.EOF) {
				panic(corruption("it is truncated"))
			}
			return cmp.Or(to.err, err)
		})
		if err == nil {
			err = archiveOutputs(to, size, outputs, lastRunID)
		}
		if err = cmp.Or(err, temp.Sync()); err != nil {
			return err
		}
		if contents, err = Verify(temp.Name()); err != nil {
			return err
		}
		return os.Rename(temp.Name(), path)
	})
	if corrupt, ok := errors.AsType[*CorruptError](err); ok {
		// Corruption in the copy came from the database.
		return contents, &CorruptError{Path: s.path, Detail: corrupt.Detail, HistoryOnly: corrupt.HistoryOnly}
	}
	return contents, wrapWriteError(path, err)
}

// checkTarget returns an error unless path is absent, an empty file or an earlier backup.
func (s *Store) checkTarget(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return job.Invalidf("there is no directory %s; create it, or choose another path", filepath.Dir(path))
	}
	file, err := openLocked(path, os.O_RDONLY, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, store.ErrLocked):
		return job.Invalidf("%s is a database in use; name another file for the backup", path)
	case err != nil:
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return job.Invalidf("%s is not a regular file; name a file for the backup", path)
	case info.Size() > 0 && !hasBoltMagic(file):
		return job.Invalidf("%s exists and is not a backup; remove it or name another file", path)
	}
	return nil
}

func archiveOutputs(to io.Writer, offset int64, outputs string, lastRunID uint64) error {
	archive := zip.NewWriter(to)
	archive.SetOffset(offset)
	directory := os.DirFS(outputs)
	err := fs.WalkDir(directory, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if run, parseErr := strconv.ParseUint(entry.Name(), 10, 64); parseErr == nil && run <= lastRunID {
				err = archiveFile(archive, directory, name)
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // pruned concurrently
			return nil
		}
		return err
	})
	return cmp.Or(err, archive.Close())
}

func archiveFile(archive *zip.Writer, directory fs.FS, name string) error {
	from, err := directory.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	// Compression would compete with the jobs for CPU.
	to, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err == nil {
		_, err = io.Copy(to, from)
	}
	return err
}

// syncingWriter syncs file every 2 MiB. One large sync at the end would delay the syncs of commits on the same disk.
type syncingWriter struct {
	ctx      context.Context
	file     *os.File
	unsynced int
	err      error // the last error, since bbolt converts some errors to text
}

func (w *syncingWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.file.Write(p)
	if w.unsynced += n; w.err == nil && w.unsynced >= 2<<20 {
		w.unsynced, w.err = 0, cmp.Or(w.file.Sync(), w.ctx.Err())
	}
	return n, w.err
}
