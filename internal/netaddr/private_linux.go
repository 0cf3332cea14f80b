package netaddr

import (
	"net"
	"syscall"
)

// private leaves no moment in which another user could connect: Linux gives a
// socket's file the mode of the socket.
var private = net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
	// Some sandboxes refuse it, and Listen sets the mode again.
	return conn.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), socketMode) })
}}
