package store

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/pkg/fault"
)

// node is one primary.
type node struct {
	addr  string
	lanes [3]*lane
	// listedReplicas counts those that the topology has not given up.
	listedReplicas atomic.Int32
	retired        atomic.Bool
	unreachable    atomic.Bool
}

// nodeAt returns the node with this address, starting its lanes if it is new.
func (s *Store) nodeAt(addr string) *node {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodes[addr]; n != nil {
		return n
	}
	n := &node{addr: addr}
	for i := range n.lanes {
		n.lanes[i] = &lane{store: s, node: n, queue: batch.NewQueue[*Call](maxQueued)}
	}
	n.lane(Grant).confirms = s.embedded == nil
	if s.life.Err() != nil {
		n.retire()
		return n
	}
	for _, l := range n.lanes {
		s.workers.Go(l.run)
	}
	s.nodes[addr] = n
	return n
}

// Grants share the renewals' lane, and so their WAIT.
func (n *node) lane(class Class) *lane { return n.lanes[min(class, Renewal)] }

// retire ends the lanes. They hand what is still queued back to the store.
func (n *node) retire() {
	n.retired.Store(true)
	for _, l := range n.lanes {
		l.queue.Close()
	}
}

// noteHealth logs an outage once at each end, however many calls meet it.
func (s *Store) noteHealth(n *node, problem *fault.Error) {
	if !n.unreachable.CompareAndSwap(problem == nil, problem != nil) {
		return
	}
	if problem != nil {
		s.Logger().Warn("a Redis primary is failing", "addr", n.addr, "error", problem.Message)
	} else {
		s.Logger().Info("a Redis primary answers again", "addr", n.addr)
	}
}
