// Package pgtest runs a temporary PostgreSQL server on loopback for tests and benchmarks.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrNotInstalled means that PostgreSQL is not installed.
var ErrNotInstalled = errors.New("PostgreSQL's initdb and pg_ctl are not installed (on Debian: apt install postgresql)")

// Server is a running server with one password-authenticated user.
type Server struct {
	// Addr is its host and port.
	Addr     string
	Password string

	bin, dir          string
	settings          []string
	owner             *syscall.Credential // set if the caller is root, since PostgreSQL refuses to run as root
	databaseCount     atomic.Int64
	cleanupProcess    *exec.Cmd
	closeCleanupInput func() error
}

// Start creates and starts a server. settings have the form name=value; fsync is off by default. The caller must
// call Close.
func Start(settings ...string) (_ *Server, err error) {
	s := &Server{Password: "pw" + rand.Text(), settings: append([]string{"fsync=off", "shared_buffers=64MB", "max_connections=200"}, settings...)}
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	passwordFile := filepath.Join(s.dir, "password")
	if err := errors.Join(os.WriteFile(passwordFile, []byte(s.Password), 0o600), s.dropRoot(s.dir, passwordFile)); err != nil {
		return nil, err
	}
	if err := s.run("initdb", "--username=sched", "--pwfile="+passwordFile, "--auth=md5", "--no-sync", "--no-locale", "--encoding=UTF8"); err != nil {
		return nil, err
	}
	if err := s.startCleanupProcess(); err != nil {
		return nil, err
	}
	// Another process may take the port before the server does.
	for range 3 {
		if s.Addr, err = freeAddress(); err == nil {
			if err = s.Resume(); err == nil {
				break
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func findPrograms() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return "", ErrNotInstalled
	}
	return filepath.Dir(found[len(found)-1]), nil
}

func (s *Server) dropRoot(paths ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	for _, path := range paths {
		err = errors.Join(err, os.Chown(path, uid, gid))
	}
	return err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PGDATA=" + filepath.Join(s.dir, "data"), "PATH=" + s.bin + ":/usr/bin:/bin", "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, s.Log())
	}
	return nil
}

// startCleanupProcess starts a shell that stops and deletes the server when its stdin is closed, which also
// happens if the test panics or is killed.
func (s *Server) startCleanupProcess() error {
	cleanup := s.command("/bin/sh", "-c", `read _; pg_ctl stop --mode=immediate; rm -rf "$0"`, s.dir)
	input, err := cleanup.StdinPipe()
	if err == nil {
		err = cleanup.Start()
	}
	if err == nil {
		s.cleanupProcess, s.closeCleanupInput = cleanup, input.Close
	}
	return err
}

// Resume starts the server after Stop or Crash, and waits until it accepts connections.
func (s *Server) Resume() error {
	host, port, _ := net.SplitHostPort(s.Addr)
	settings := slices.Concat([]string{"listen_addresses=" + host, "port=" + port, "unix_socket_directories="}, s.settings)
	return s.run("pg_ctl", "start", "--wait", "--timeout=120", "--log=log", "--options=-c "+strings.Join(settings, " -c "))
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() error { return s.run("pg_ctl", "stop", "--mode=fast") }

// Crash stops the server immediately, so that it must recover from its write-ahead log.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "--mode=immediate") }

// Log returns the server's log.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// PID returns the server's main process, the parent of all its others.
func (s *Server) PID() (int, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	if err != nil {
		return 0, err
	}
	line, _, _ := strings.Cut(string(text), "\n")
	return strconv.Atoi(line)
}

// Close stops the server and deletes its files.
func (s *Server) Close() {
	if s.cleanupProcess != nil {
		_ = s.closeCleanupInput()
		_ = s.cleanupProcess.Wait()
	}
	os.RemoveAll(s.dir)
}

func (s *Server) url(database string) string {
	return "postgres://sched:" + s.Password + "@" + s.Addr + "/" + database + "?sslmode=disable"
}

// NewDatabase creates an empty database with the CREATE DATABASE options, and returns its URL.
func (s *Server) NewDatabase(options ...string) (string, error) {
	name := fmt.Sprint("test", s.databaseCount.Add(1))
	return s.url(name), Exec(s.url("postgres"), "create database "+name+" "+strings.Join(options, " "))
}

// Exec runs SQL in the database at url.
func Exec(url, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
