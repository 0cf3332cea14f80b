package redisrig

import (
	"net"
	"sync"
)

const relayBufferSize = 64 << 10

// link is one client's connection through a Proxy.
type link struct {
	proxy  *Proxy
	client net.Conn
	server *net.TCPConn

	// Guarded by proxy.mu.
	sent []byte // in lower case
	cut  bool   // by Refuse

	mu       sync.Mutex
	awaiting []*fault // their requests went out, and their replies are due
}

// relay carries traffic both ways until the link ends.
func (l *link) relay() {
	var requests sync.WaitGroup
	requests.Go(func() {
		l.relayRequests()
		_ = l.client.Close()
		// Half-close, so that a late request still gets its answer.
		_ = l.server.CloseWrite()
	})
	l.relayReplies()
	l.close()
	requests.Wait()
	for _, f := range l.takeAwaiting() {
		close(f.over)
	}
}

func (l *link) relayRequests() {
	buffer := make([]byte, relayBufferSize)
	for {
		n, err := l.client.Read(buffer)
		if err != nil {
			return
		}
		f, allowed := l.proxy.judge(l, buffer[:n])
		if !allowed {
			return
		}
		if f != nil {
			if f.kind == holdRequest && !l.hold(f) {
				return
			}
			l.mu.Lock()
			l.awaiting = append(l.awaiting, f)
			l.mu.Unlock()
		}
		if _, err := l.server.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) relayReplies() {
	buffer := make([]byte, relayBufferSize)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		faults := l.takeAwaiting()
		for _, f := range faults {
			switch f.kind {
			case loseReply:
				_ = l.client.Close()
				close(f.struck)
			case holdReply:
				l.hold(f)
			case holdRequest: // it struck on the way in
			}
		}
		// If the client is gone, read on: the server hangs up once it has run
		// all that was sent.
		_, _ = l.client.Write(buffer[:n])
		for _, f := range faults {
			close(f.over)
		}
	}
}

// hold blocks until f is released, and reports false if the proxy closes first.
func (l *link) hold(f *fault) bool {
	close(f.struck)
	if !l.proxy.waitFor(f.released) {
		l.close()
		return false
	}
	return true
}

func (l *link) takeAwaiting() []*fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	faults := l.awaiting
	l.awaiting = nil
	return faults
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
