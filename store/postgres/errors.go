package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sched/sched/store"
)

// The SQLSTATE codes that translateError handles. sched's procedures raise the first three.
const (
	codeConflict           = "SC001"
	codeNodeTaken          = "SC002"
	codeNewerFormat        = "SC003"
	codeDeadlock           = "40P01"
	codeBadPassword        = "28P01"
	codeNoDatabase         = "3D000"
	codeNoPrivilege        = "42501"
	codeNoTable            = "42P01"
	codeDiskFull           = "53100"
	codeTooManyConnections = "53300"
	codeReadOnly           = "25006"
	classShutdown          = "57P"
	classConnection        = "08"
)

// FormatError reports a schema whose format is newer than Format.
type FormatError struct {
	Database string
	Format   int
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("the database %s has the newer format %d, and this sched reads format %d; upgrade sched", e.Database, e.Format, Format)
}

func sqlState(err error) string {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr.Code
	}
	return ""
}

// translateError maps err to the store's errors, and adds the database URL and a hint. connectionFailed is true if the
// connection failed or timed out.
func (s *Store) translateError(err error, connectionFailed bool) error {
	serverErr, isServerErr := errors.AsType[*pgconn.PgError](err)
	switch {
	case !isServerErr && connectionFailed:
		return fmt.Errorf("%w %s: %s; check that PostgreSQL is running", store.ErrUnreachable, s.redactedURL, describeNetworkError(err))
	case !isServerErr:
		return err
	case serverErr.Code == codeConflict:
		return fmt.Errorf("%s %w", serverErr.Message, store.ErrConflict)
	case serverErr.Code == codeNodeTaken:
		return store.ErrNodeTaken
	case serverErr.Code == codeNewerFormat:
		format, _ := strconv.Atoi(serverErr.Detail) // set by sched.require_format
		return &FormatError{s.redactedURL, format}
	case serverErr.Code == codeDiskFull:
		return fmt.Errorf("cannot write to the database %s: %w; free some space on its server", s.redactedURL, store.ErrFull)
	case serverErr.Code == codeTooManyConnections,
		strings.HasPrefix(serverErr.Code, classShutdown), strings.HasPrefix(serverErr.Code, classConnection):
		return fmt.Errorf("%w %s: %s", store.ErrUnreachable, s.redactedURL, serverErr.Message)
	}
	hint := map[string]string{
		codeBadPassword: "; check the user and password in the URL",
		codeNoDatabase:  "; create it with createdb, or correct the URL",
		codeNoPrivilege: "; the user must own the database, or a schema named sched in it",
		codeReadOnly:    "; name the primary server in the URL",
	}[serverErr.Code]
	return fmt.Errorf("the database %s returned an error: %s%s", s.redactedURL, serverErr.Message, hint)
}

// describeNetworkError returns a one-line description of the root cause of err.
func describeNetworkError(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot find the host: " + lookup.Err
	}
	if errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) {
		return "the request timed out"
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

func (s *Store) corruptError(record string, err error) error {
	return fmt.Errorf("the database %s is corrupt: cannot read %s: %w; restore it from a backup", s.redactedURL, record, err)
}
