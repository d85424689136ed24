//go:build !linux

package postgres

import "syscall"

// newUserTimeoutControl returns nil: as in libpq, tcp_user_timeout has no effect without TCP_USER_TIMEOUT.
func newUserTimeoutControl(int) func(network, address string, conn syscall.RawConn) error { return nil }
