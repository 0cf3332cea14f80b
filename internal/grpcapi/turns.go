package grpcapi

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/pkg/fault"
)

const (
	// maxTurns is several of Redis's batches, so that the line costs no speed.
	maxTurns = 1024
	// leastPatience is how long even a try stays in line.
	leastPatience = 2 * time.Second
)

var errNoTurn = fault.New(fault.Overloaded, "more than %d acquires at this sidecar are waiting for Redis: slow down and try again", maxTurns)

// turns bounds the acquires that are at work. The rest stand in line with no
// goroutine, whose stack would be ten times their size.
type turns struct {
	mu    sync.Mutex
	taken int
	line  list.List // of func() (started bool)
}

// take calls start, now or later, and pass must follow that. If ctx or the
// patience ends first, it calls refuse. Neither may block.
func (t *turns) take(ctx context.Context, patience time.Duration, start, refuse func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken < maxTurns {
		t.taken++
		start()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, max(patience, leastPatience))
	place := t.line.PushBack(nil)
	stay := context.AfterFunc(ctx, func() {
		t.mu.Lock()
		t.line.Remove(place)
		t.mu.Unlock()
		refuse()
	})
	place.Value = func() bool {
		defer cancel()
		if !stay() {
			return false
		}
		start()
		return true
	}
}

// pass gives a turn to the next in line.
func (t *turns) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.line.Len() > 0 {
		if t.line.Remove(t.line.Front()).(func() bool)() {
			return
		}
	}
	t.taken--
}
