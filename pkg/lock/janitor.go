package lock

import (
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// maxChores bounds memory in a long outage. What doesn't fit ends at its TTL.
const maxChores = 50_000

// janitor finishes the releases that nobody waits for, trying until Redis answers.
type janitor struct {
	scripts *scripts
	waiters *waiters

	mu       sync.Mutex
	idle     sync.Cond
	underWay int
	failed   []exit
	closed   bool
}

func newJanitor(s *scripts, w *waiters) *janitor {
	j := &janitor{scripts: s, waiters: w}
	j.idle.L = &j.mu
	return j
}

func (j *janitor) take(e exit) {
	j.mu.Lock()
	j.underWay++
	j.mu.Unlock()
	j.scripts.store.Start(j.scripts.release(e), func(reply store.Reply) {
		j.waiters.wake(read(reply).wake)
		j.finished(e, reply.Err)
	})
}

func (j *janitor) finished(e exit, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil && !errors.Is(err, fault.Misconfigured) && !j.closed && len(j.failed) < maxChores {
		if j.failed = append(j.failed, e); len(j.failed) == 1 {
			time.AfterFunc(retryPause, j.retry)
		}
	}
	if j.underWay--; j.underWay == 0 {
		j.idle.Broadcast()
	}
}

func (j *janitor) retry() {
	j.mu.Lock()
	failed := j.failed
	j.failed = nil
	j.mu.Unlock()
	for _, e := range failed {
		j.take(e)
	}
}

func (j *janitor) close() {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	j.retry()

	j.mu.Lock()
	defer j.mu.Unlock()
	for j.underWay > 0 {
		j.idle.Wait()
	}
}
