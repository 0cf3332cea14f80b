package grpcapi

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	maxIdleHands = 256
	// handLife is how long a goroutine is used again, so that none outstays a flood.
	handLife = time.Second
)

// crew runs each job on a goroutine of its own, but uses goroutines again: growing
// a new one's stack is a sixth of what a lock call costs the sidecar.
type crew struct {
	// shift ends the idle goroutines.
	shift context.Context
	jobs  chan func()
	idle  atomic.Int32
}

func (c *crew) run(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	retire := time.NewTimer(handLife)
	defer retire.Stop()
	for ; job != nil; job = c.next(retire.C) {
		job()
	}
}

func (c *crew) next(retire <-chan time.Time) func() {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdleHands {
		return nil
	}
	select {
	case job := <-c.jobs:
		return job
	case <-retire:
		return nil
	case <-c.shift.Done():
		return nil
	}
}
