// Package rpc declares typed operations and calls them in process or over a Unix socket. The server sends Hello on
// each connection and then handles its requests sequentially.
package rpc

import (
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Hello is the server's first message. The client sends nothing before it, so a failed handshake can be retried.
// The CBOR keys in this file never change, so that any version can restart any other.
type Hello struct {
	Version string `cbor:"1,keyasint"`
	// Store is the name of the runner's store, with secrets redacted.
	Store string `cbor:"2,keyasint"`
}

type request struct {
	Op   string `cbor:"1,keyasint"`
	Body []byte `cbor:"2,keyasint"`
}

type response struct {
	Body    []byte     `cbor:"1,keyasint,omitempty"`
	Failure *wireError `cbor:"2,keyasint,omitempty"`
}

// wireError is the encoded form of an error.
type wireError struct {
	Message string          `cbor:"1,keyasint"`
	Input   *job.InputError `cbor:"2,keyasint,omitempty"`
	// Code identifies the sentinel error that the error wraps, or is zero.
	Code errorCode `cbor:"4,keyasint,omitempty"`
}

// errorCode is part of the protocol: a code never changes its meaning.
type errorCode uint8

var sentinels = map[errorCode]error{
	1: ErrInterrupted,
	2: ErrNoRunner,
	3: store.ErrFull,
	4: store.ErrNotFound,
	5: store.ErrUnreachable,
	6: store.ErrConflict,
	7: store.ErrLocked,
}

func newWireError(err error) *wireError {
	f := &wireError{Message: err.Error()}
	f.Input, _ = errors.AsType[*job.InputError](err)
	for code, sentinel := range sentinels {
		if errors.Is(err, sentinel) && (f.Code == 0 || code < f.Code) {
			f.Code = code
		}
	}
	return f
}

func (f *wireError) Error() string { return f.Message }

func (f *wireError) Unwrap() error {
	if f.Input != nil {
		return f.Input
	}
	return sentinels[f.Code]
}

// maxSocketPathLength fits in sockaddr_un on every supported system.
const maxSocketPathLength = 100

// withAddress calls use with an address for the socket at path. A path longer than maxSocketPathLength is reached
// through a temporary symlink, so the permissions of its directory still apply.
func withAddress(path string, use func(*net.UnixAddr) error) error {
	if len(path) > maxSocketPathLength {
		dir, err := os.MkdirTemp("/tmp", "sched-") // TMPDIR may be too long as well.
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		link := filepath.Join(dir, "home")
		if err := os.Symlink(filepath.Dir(path), link); err != nil {
			return err
		}
		path = filepath.Join(link, filepath.Base(path))
	}
	return use(&net.UnixAddr{Name: path, Net: "unix"})
}

// isSameUser reports whether the peer of conn has this process's effective UID.
func isSameUser(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	same := false
	err = raw.Control(func(fd uintptr) {
		uid, err := peerUID(int(fd))
		same = err == nil && uid == os.Geteuid()
	})
	return err == nil && same
}
