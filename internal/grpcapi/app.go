package grpcapi

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/sluice/sluice/pkg/lock"
)

// app is one client's connection, and the leases that go when the client does.
//
// gRPC ends a stream for many reasons, and after most of them the app is still
// working under its leases. Only the socket can tell that the app itself hung up.
type app struct {
	net.Conn
	service *service

	mu sync.Mutex
	// leases maps each to a time by which it is surely over.
	leases  map[string]time.Time
	pruneAt int
	gone    bool
}

type appListener struct {
	net.Listener
	service *service
}

func (l appListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &app{Conn: conn, service: l.service, leases: map[string]time.Time{}}, nil
}

// appAddr carries the app to its streams, as their peer's address.
type appAddr struct {
	net.Addr
	app *app
}

func (a *app) RemoteAddr() net.Addr { return appAddr{a.Conn.RemoteAddr(), a} }

func appOf(ctx context.Context) *app {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(appAddr).app
}

func (a *app) Read(p []byte) (int, error) {
	n, err := a.Conn.Read(p)
	return n, a.notice(err)
}

func (a *app) Write(p []byte) (int, error) {
	n, err := a.Conn.Write(p)
	return n, a.notice(err)
}

func (a *app) notice(err error) error {
	hungUp := err != nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE))
	// A client also hangs up on a sidecar that says it is stopping.
	if !hungUp || a.service.running.Err() != nil {
		return err
	}
	a.mu.Lock()
	leases := a.leases
	a.leases, a.gone = nil, true
	a.mu.Unlock()
	for lease := range leases {
		a.service.locker.Discard(lease, 1<<53-1)
	}
	return err
}

// keep ties a lease that may last this long to the connection.
func (a *app) keep(lease string, validFor time.Duration) {
	now := time.Now()
	a.mu.Lock()
	gone := a.gone
	if !gone {
		// Redis holds a lease for longer than its holder is told.
		a.leases[lease] = now.Add(min(2*validFor+time.Minute, lock.MaxTTL))
		if len(a.leases) > a.pruneAt {
			maps.DeleteFunc(a.leases, func(_ string, over time.Time) bool { return over.Before(now) })
			a.pruneAt = 2*len(a.leases) + 64
		}
	}
	a.mu.Unlock()
	if gone {
		a.service.locker.Discard(lease, 1<<53-1)
	}
}

func (a *app) forget(lease string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.leases, lease)
}
