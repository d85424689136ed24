package postgres

import (
	"cmp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// newUserTimeoutControl returns a net.Dialer.Control that sets TCP_USER_TIMEOUT, or nil for zero milliseconds.
func newUserTimeoutControl(milliseconds int) func(network, address string, conn syscall.RawConn) error {
	if milliseconds == 0 {
		return nil
	}
	return func(network, _ string, conn syscall.RawConn) error {
		if !strings.HasPrefix(network, "tcp") {
			return nil
		}
		var optionErr error
		controlErr := conn.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
		})
		return cmp.Or(controlErr, optionErr)
	}
}
