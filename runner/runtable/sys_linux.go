package runtable

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func createSharedFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return createUnlinkedFile(name)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// discardRange frees the memory of a range, which then reads as zeros.
func discardRange(file *os.File, offset, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}

// spliceToFile returns errors.ErrUnsupported if the caller should use read(2).
func spliceToFile(fifo int, file *os.File, limit int) (int, error) {
	size, err := unix.Splice(fifo, nil, int(file.Fd()), nil, limit, unix.SPLICE_F_NONBLOCK)
	if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		return 0, errors.ErrUnsupported
	}
	return int(size), err
}
