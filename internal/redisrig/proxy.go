package redisrig

import (
	"bytes"
	"net"
	"slices"
	"sync"
)

// Proxy stands between clients and one plain-text server, and loses or delays
// chosen traffic.
//
// It matches bytes, ignoring case, and does not parse them. A "request" is
// what a client wrote at once, so a fault hits a whole pipeline, and its
// "reply" is whatever the server next sends on that connection, NOSCRIPT
// included. The proxy remembers all that an open connection has sent, so it is
// no place for a benchmark.
type Proxy struct {
	// Addr is the host:port that clients dial.
	Addr string

	target   string
	listener net.Listener
	closed   chan struct{}
	stop     func()
	running  sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]struct{}
	faults  []*fault
	refused [][]byte
}

type faultKind int

const (
	loseReply faultKind = iota
	holdRequest
	holdReply
)

// fault is one planned mishap, waiting for a request that matches.
type fault struct {
	kind     faultKind
	match    []byte
	struck   chan struct{} // the traffic was lost, or is being held
	released chan struct{} // the held traffic may go on
	over     chan struct{} // the reply was dealt with, or will never come
}

// StartProxy listens on a free loopback port and forwards to target, a host:port.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Addr:     listener.Addr().String(),
		target:   target,
		listener: listener,
		closed:   make(chan struct{}),
		links:    map[*link]struct{}{},
	}
	p.stop = sync.OnceFunc(func() { close(p.closed) })
	p.running.Go(p.accept)
	return p, nil
}

// Close ends every connection and drops held traffic. It may be called twice.
func (p *Proxy) Close() {
	p.stop()
	_ = p.listener.Close()
	p.mu.Lock()
	for l := range p.links {
		l.close()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// LoseNextReply lets the next request that contains match reach the server,
// and closes its connection in place of the reply. The channel closes then.
func (p *Proxy) LoseNextReply(match string) <-chan struct{} {
	lost, _ := p.plan(loseReply, match)
	return lost
}

// HoldNextRequest keeps back the next request that contains match, even after
// its client hangs up or is refused. Calling deliver sends it on, and returns
// once the server has answered.
func (p *Proxy) HoldNextRequest(match string) (held <-chan struct{}, deliver func()) {
	return p.plan(holdRequest, match)
}

// HoldNextReply lets the next request that contains match reach the server, and
// keeps back the reply. Calling deliver returns once the reply is sent on.
func (p *Proxy) HoldNextReply(match string) (held <-chan struct{}, deliver func()) {
	return p.plan(holdReply, match)
}

// Refuse closes the connections that have sent match, and any that sends it
// before Restore. Refuse("") cuts everything.
func (p *Proxy) Refuse(match string) {
	lowered := bytes.ToLower([]byte(match))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused = append(p.refused, lowered)
	for l := range p.links {
		if bytes.Contains(l.sent, lowered) {
			l.cut = true
			_ = l.client.Close()
		}
	}
}

// Restore undoes every Refuse.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused = nil
}

func (p *Proxy) plan(kind faultKind, match string) (struck <-chan struct{}, deliver func()) {
	f := &fault{
		kind:     kind,
		match:    bytes.ToLower([]byte(match)),
		struck:   make(chan struct{}),
		released: make(chan struct{}),
		over:     make(chan struct{}),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return f.struck, sync.OnceFunc(func() {
		close(f.released)
		p.waitFor(f.over)
	})
}

// waitFor reports whether event came before the proxy closed.
func (p *Proxy) waitFor(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-p.closed:
		return false
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{proxy: p, client: client, server: server.(*net.TCPConn)}
	if !p.admit(l) {
		l.close()
		return
	}
	l.relay()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.closed:
		return false
	default:
	}
	if slices.ContainsFunc(p.refused, func(match []byte) bool { return len(match) == 0 }) {
		return false
	}
	p.links[l] = struct{}{}
	return true
}

// judge records a request and decides its fate: refused, or allowed with the
// fault that it sets off, if any.
func (p *Proxy) judge(l *link, request []byte) (f *fault, allowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	start := len(l.sent)
	l.sent = append(l.sent, bytes.ToLower(request)...)
	// A match may begin in the previous read.
	contains := func(match []byte) bool {
		return bytes.Contains(l.sent[max(0, start-len(match)+1):], match)
	}
	if l.cut || slices.ContainsFunc(p.refused, contains) {
		return nil, false
	}
	if i := slices.IndexFunc(p.faults, func(f *fault) bool { return contains(f.match) }); i >= 0 {
		f = p.faults[i]
		p.faults = slices.Delete(p.faults, i, i+1)
	}
	return f, true
}
