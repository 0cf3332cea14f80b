package lock

import (
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

const (
	// maxChores bounds memory in a long outage. What doesn't fit ends at its TTL.
	maxChores = 50_000
	// probeChores is how many are tried after each pause. Each success tries two more.
	probeChores = 256
)

// janitor finishes the releases that nobody waits for, trying until Redis answers.
type janitor struct {
	scripts *scripts
	waiters *waiters

	mu       sync.Mutex
	idle     sync.Cond
	underWay int
	failed   []exit
	pausing  bool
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
	j.send(e)
}

func (j *janitor) send(e exit) {
	j.scripts.store.Start(j.scripts.release(e), func(reply store.Reply) {
		j.waiters.wake(read(reply).wake)
		if reply.Err == nil {
			j.retry(2)
		}
		j.finished(e, reply.Err)
	})
}

func (j *janitor) finished(e exit, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil && !errors.Is(err, fault.Misconfigured) && !j.closed && len(j.failed) < maxChores {
		j.failed = append(j.failed, e)
	}
	if len(j.failed) > 0 && !j.pausing {
		j.pausing = true
		time.AfterFunc(retryPause, j.probe)
	}
	if j.underWay--; j.underWay == 0 {
		j.idle.Broadcast()
	}
}

func (j *janitor) probe() {
	j.mu.Lock()
	j.pausing = false
	j.mu.Unlock()
	j.retry(probeChores)
}

func (j *janitor) retry(count int) {
	j.mu.Lock()
	count = min(count, len(j.failed))
	due := j.failed[:count]
	j.failed = j.failed[count:]
	j.underWay += count
	j.mu.Unlock()
	for _, e := range due {
		j.send(e)
	}
}

func (j *janitor) close() {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	j.retry(maxChores)
	j.awaitIdle()
}

// flush gives each release a try that begins after this call.
func (j *janitor) flush() {
	j.awaitIdle()
	j.retry(maxChores)
	j.awaitIdle()
}

func (j *janitor) awaitIdle() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.underWay > 0 {
		j.idle.Wait()
	}
}
