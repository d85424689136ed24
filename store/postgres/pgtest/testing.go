package pgtest

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
)

// sharedServer is used by all tests of one package. It stops when the test process exits.
var sharedServer struct {
	once   sync.Once
	server *Server
	err    error
}

// SharedServer returns the server that a package's tests share and must not stop. It skips t if PostgreSQL is not
// installed, unless CI=true.
func SharedServer(t testing.TB) *Server {
	t.Helper()
	sharedServer.once.Do(func() { sharedServer.server, sharedServer.err = Start() })
	requireNoError(t, sharedServer.err)
	return sharedServer.server
}

// NewServer is like SharedServer, but starts a server for t alone, which t may stop.
func NewServer(t testing.TB) *Server {
	t.Helper()
	server, err := Start()
	requireNoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// Database is like NewDatabase, but fails t on error.
func (s *Server) Database(t testing.TB, options ...string) string {
	t.Helper()
	url, err := s.NewDatabase(options...)
	requireNoError(t, err)
	return url
}

// restrictLine matches the psql commands that pg_dump writes with a random key.
var restrictLine = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

// Dump returns the output of pg_dump for the database at url.
func (s *Server) Dump(t testing.TB, url string, flags ...string) string {
	t.Helper()
	program, err := filepath.EvalSymlinks(filepath.Join(s.bin, "initdb"))
	requireNoError(t, err)
	dump, err := s.command(filepath.Join(filepath.Dir(program), "pg_dump"), append(flags, url)...).Output()
	requireNoError(t, err)
	return restrictLine.ReplaceAllString(string(dump), "")
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
