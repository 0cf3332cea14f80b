//go:build !linux

package netaddr

import "net"

var private net.ListenConfig
