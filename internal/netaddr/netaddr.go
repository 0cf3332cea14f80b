// Package netaddr handles the addresses that a sidecar listens on: HOST:PORT or unix:PATH.
package netaddr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// DefaultGRPC is where the sidecar serves gRPC, and so where clients look.
const DefaultGRPC = "127.0.0.1:7421"

const socketMode = 0o600

// Addr is an address in the form that package net takes.
type Addr struct {
	Network string
	Address string
}

// Parse reads HOST:PORT or unix:PATH.
func Parse(s string) (Addr, error) {
	if path, ok := strings.CutPrefix(s, "unix:"); ok && path != "" {
		return Addr{"unix", strings.TrimPrefix(path, "//")}, nil
	}
	_, port, err := net.SplitHostPort(s)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return Addr{}, fmt.Errorf("%q is not an address: write HOST:PORT or unix:PATH", s)
	}
	return Addr{"tcp", s}, nil
}

// Of returns the address that a listener got.
func Of(listener net.Listener) Addr {
	return Addr{listener.Addr().Network(), listener.Addr().String()}
}

func (a Addr) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Address
	}
	return a.Address
}

// IsLocal reports whether only this machine can reach the address.
func (a Addr) IsLocal() bool {
	return a.Network == "unix" || IsLoopbackHost(a.Address)
}

// IsLoopbackHost reports whether HOST or HOST:PORT names this machine, without asking DNS.
func IsLoopbackHost(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Listen opens the address. A Unix socket is closed to other users, and
// replaces the one that a killed sidecar left.
func (a Addr) Listen() (net.Listener, error) {
	if a.Network != "unix" {
		return net.Listen(a.Network, a.Address)
	}
	if isDeadSocket(a.Address) {
		if err := os.Remove(a.Address); err != nil {
			return nil, err
		}
	}
	listener, err := private.Listen(context.Background(), a.Network, a.Address)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(a.Address, socketMode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func isDeadSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
