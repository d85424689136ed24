//go:build darwin || freebsd

package runtable

import (
	"errors"
	"os"
)

func createSharedFile(name string) (*os.File, error) { return createUnlinkedFile(name) }

func discardRange(*os.File, int64, int64) {}

func spliceToFile(int, *os.File, int) (int, error) { return 0, errors.ErrUnsupported }
