package redisrig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// Ports lie below the ephemeral ranges of Linux and macOS, so the kernel
	// never lends a killed server's port to someone else.
	firstPort = 10000
	lastPort  = 29999
)

// port is a TCP port set aside for one server, whether it runs or not.
type port struct {
	number int
	// claim is the UDP port of the same number. Holding it keeps the rigs of
	// other processes away, and the kernel frees it if this process crashes.
	claim net.PacketConn
}

func reservePort() (port, error) {
	var err error
	for range 200 {
		p := port{number: firstPort + rand.IntN(lastPort-firstPort+1)}
		if p.claim, err = net.ListenPacket("udp", p.addr()); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", p.addr()); err == nil {
			_ = probe.Close()
			return p, nil
		}
		p.release()
	}
	return port{}, fmt.Errorf("no free port from %d to %d: %w", firstPort, lastPort, err)
}

func (p port) String() string { return strconv.Itoa(p.number) }

func (p port) addr() string { return net.JoinHostPort(loopback, p.String()) }

func (p port) release() {
	if p.claim != nil {
		_ = p.claim.Close()
	}
}
