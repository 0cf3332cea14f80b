package client

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/netaddr"
)

// DefaultTimeout bounds a call that doesn't wait, whatever its context allows.
const DefaultTimeout = 2 * time.Second

// Client talks to one sidecar. It is safe for concurrent use.
type Client struct {
	link    *link
	timeout time.Duration
	records *records

	mu sync.Mutex
	// leases says whether each still stands. It is nil once closed.
	leases map[*Lease]bool
	// breaks counts the news of them.
	breaks atomic.Uint64

	closed     sync.Once
	closeError error
}

// Option changes a setting of New.
type Option func(*settings)

type settings struct {
	addr      string
	tokenFile string
	timeout   time.Duration
	dial      Dialer
	onLost    func(Rate, error)
}

// WithAddr says where the sidecar's gRPC API is: HOST:PORT or unix:PATH. The
// default is $SLUICE_GRPC_ADDR, or else 127.0.0.1:7421.
func WithAddr(addr string) Option { return func(s *settings) { s.addr = addr } }

// WithTimeout replaces DefaultTimeout.
func WithTimeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// WithTokenFile names a file with the sidecar's bearer token, which is read each
// time the client connects. The default is $SLUICE_TOKEN_FILE.
func WithTokenFile(path string) Option { return func(s *settings) { s.tokenFile = path } }

// Dialer opens a connection, as net.Dialer's DialContext does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// WithDialer changes how the connection to the sidecar is opened. The sidecar
// releases the client's leases when that connection closes.
func WithDialer(dial Dialer) Option { return func(s *settings) { s.dial = dial } }

// WithRecordErrorHandler is told of each RecordAsync that failed, in place of slog's
// default logger. It can be called from several goroutines at once, and must not
// call RecordAsync or Close, which may be waiting for it.
func WithRecordErrorHandler(handle func(Rate, error)) Option {
	return func(s *settings) { s.onLost = handle }
}

// New returns at once, and connects in the background.
func New(options ...Option) (*Client, error) {
	s := settings{
		addr:      cmp.Or(os.Getenv("SLUICE_GRPC_ADDR"), netaddr.DefaultGRPC),
		tokenFile: os.Getenv("SLUICE_TOKEN_FILE"),
		timeout:   DefaultTimeout,
		dial:      new(net.Dialer).DialContext,
	}
	for _, option := range options {
		option(&s)
	}
	if s.timeout <= 0 {
		return nil, fmt.Errorf("client.WithTimeout(%s): give a positive duration", s.timeout)
	}
	addr, err := netaddr.Parse(s.addr)
	if err != nil {
		return nil, fmt.Errorf("SLUICE_GRPC_ADDR or client.WithAddr: %w", err)
	}
	c := &Client{timeout: s.timeout, records: newRecords(s.onLost), leases: map[*Lease]bool{}}
	if c.link, err = dial(addr, s, c); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the leases' contexts, releases the leases, waits for the records of
// RecordAsync, and hangs up. It fails if any of those records does. Calls under way
// fail with ErrClosed. It may be called twice.
func (c *Client) Close() error {
	c.closed.Do(func() {
		c.records.close()
		c.mu.Lock()
		leases := c.leases
		c.leases = nil
		c.mu.Unlock()
		for l := range leases {
			_ = l.end(l.lostTo(ErrClosed))
		}
		if c.link.isUp() {
			// Hanging up would release them too, but only after Close has returned.
			var releasing sync.WaitGroup
			for l := range leases {
				releasing.Go(func() { _ = l.Release(context.Background()) })
			}
			releasing.Wait()
		}
		c.closeError = c.records.flush()
		c.link.close()
	})
	return c.closeError
}
