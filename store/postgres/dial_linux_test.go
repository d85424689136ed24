package postgres

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKeepaliveParametersSetSocketOptions(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	for _, c := range []struct {
		query                   string
		level, option, expected int
	}{
		{"", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{"keepalives=0", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0},
		{"keepalives_idle=31", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 31},
		{"keepalives_interval=7", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 7},
		{"keepalives_count=4", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 4},
		{"tcp_user_timeout=12000", unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 12000},
	} {
		conn := must(must(parseURL("postgres://u@db/sched?"+c.query)).ConnConfig.DialFunc(t.Context(), "tcp", listener.Addr().String()))
		requireNoError(t, must(conn.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
			if value := must(unix.GetsockoptInt(int(fd), c.level, c.option)); value != c.expected {
				t.Errorf("%q sets the option to %d, expected %d", c.query, value, c.expected)
			}
		}))
		conn.Close()
	}
}
