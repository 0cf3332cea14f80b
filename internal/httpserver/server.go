// Package httpserver is net/http's server with bounds on slow callers and on connections.
package httpserver

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/admission"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// maxLoose bounds the connections that have no admitted call. The gate bounds the others.
	maxLoose = 1024
	// maxKept is how many can be open before replies end theirs, to let new callers in.
	maxKept = 1200
	// quietFor is how long a loose connection is safe from being closed for a new one.
	quietFor     = 500 * time.Millisecond
	crowdedPause = 5 * time.Millisecond
)

// Server serves one listener.
type Server struct {
	http *http.Server
	gate *admission.Gate
	// loose and brief count the connections with no admitted call, and with one that doesn't wait.
	loose, brief atomic.Int32
	turnstile    chan struct{}

	mu    sync.Mutex
	calls map[net.Conn]*Call
}

type callKey struct{}

// New returns a Server that is not listening yet.
func New(handler http.Handler, gate *admission.Gate, logger *slog.Logger) *Server {
	s := &Server{gate: gate, turnstile: make(chan struct{}, turns), calls: map[net.Conn]*Call{}}
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.loose.Load()+s.brief.Load() > maxKept || s.loose.Load() >= maxLoose {
				w.Header().Set("Connection", "close")
			}
			defer CallOf(r.Context()).leave()
			handler.ServeHTTP(w, r)
		}),
		ConnContext:    s.opened,
		ConnState:      s.changed,
		ReadTimeout:    admission.Patience,
		IdleTimeout:    10 * time.Minute,
		MaxHeaderBytes: wire.MaxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	return s
}

// Serve returns once the server is shut down, or the listener fails.
func (s *Server) Serve(l net.Listener) error { return s.http.Serve(turnstileListener{l, s}) }

// Shutdown answers the calls under way, until ctx ends.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }

// opened runs in the loop that accepts, so later callers wait in the kernel while it does.
func (s *Server) opened(ctx context.Context, conn net.Conn) context.Context {
	for s.loose.Load() >= maxLoose {
		s.closeQuiet()
		time.Sleep(crowdedPause)
	}
	c := &Call{server: s}
	c.looseSince.Store(now())
	s.loose.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[conn] = c
	return context.WithValue(ctx, callKey{}, c)
}

func (s *Server) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, conn)
		s.loose.Add(-1)
	}
}

func (s *Server) closeQuiet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := now() - int64(quietFor)
	for conn, c := range s.calls {
		if since := c.looseSince.Load(); since != 0 && since < before {
			_ = conn.Close()
		}
	}
}

var began = time.Now()

// now is monotonic, and never 0.
func now() int64 { return 1 + int64(time.Since(began)) }
