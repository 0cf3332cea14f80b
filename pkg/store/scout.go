package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sluice/sluice/pkg/fault"
)

// scout asks servers about the topology.
type scout struct {
	target   *target
	embedded bool
	peers    []string
	// informant gave the last view of a server or a Cluster, and is asked first.
	informant string

	mu     sync.Mutex
	idle   map[string]*link
	asking sync.WaitGroup
}

func (s *scout) look(ctx context.Context) (found view, problem *fault.Error) {
	switch {
	case s.embedded:
		return view{kind: Embedded, shards: []shard{{addr: s.target.seeds[0]}}}, nil
	case s.target.masterName != "":
		found, problem = s.askSentinels(ctx)
	default:
		found, problem = s.askServers(ctx)
	}
	if problem == nil {
		s.peers = found.peers
	}
	return found, problem
}

// withSeeds lists the seeds and the peers, once each.
func (t *target) withSeeds(peers []string) []string {
	addrs := slices.Concat(t.seeds, peers)
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// ask puts a question to one server, over the link left from the last one if that still works.
func (s *scout) ask(ctx context.Context, addr string, as account, question func(*link) error) *fault.Error {
	for {
		link := s.swapIdle(addr, nil)
		reused := link != nil
		if !reused {
			var err error
			if link, err = s.target.connect(ctx, addr, as); err != nil {
				return explain(addr, err)
			}
		}
		err := question(link)
		if err == nil {
			link = s.swapIdle(addr, link)
		}
		if link != nil {
			link.close()
		}
		switch {
		case err == nil:
			return nil
		case !reused || !errors.Is(err, errLinkClosed):
			return explain(addr, err)
		}
	}
}

func (s *scout) swapIdle(addr string, next *link) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle == nil {
		s.idle = map[string]*link{}
	}
	previous := s.idle[addr]
	if s.idle[addr] = next; next == nil {
		delete(s.idle, addr)
	}
	return previous
}

// keepOnly closes the idle links to all other servers.
func (s *scout) keepOnly(addrs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for addr, link := range s.idle {
		if !slices.Contains(addrs, addr) {
			link.close()
			delete(s.idle, addr)
		}
	}
}

func (s *scout) close() {
	s.asking.Wait()
	s.keepOnly()
}

// worse prefers a problem that the operator can mend to one that may pass.
func worse(a, b *fault.Error) *fault.Error {
	if a == nil || b.Code == fault.Misconfigured {
		return b
	}
	return a
}
