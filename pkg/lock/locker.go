package lock

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// Locker grants locks. It is safe for concurrent use.
type Locker struct {
	store    *store.Store
	scripts  *scripts
	hostname string
	waiters  *waiters
	janitor  *janitor

	draining chan struct{}
	drain    func()
}

// New returns a Locker that keeps its locks in s. Close it before s.
func New(s *store.Store) *Locker {
	l := &Locker{store: s, scripts: newScripts(s, rand.Text()[:len(ID{})]), draining: make(chan struct{})}
	l.hostname, _ = os.Hostname() // only a label
	l.drain = sync.OnceFunc(func() { close(l.draining) })
	l.waiters = newWaiters(l.scripts)
	l.janitor = newJanitor(l.scripts, l.waiters)
	s.Subscribe(l.waiters.pollAll, l.heard, s.WakeChannel(l.scripts.sidecar))
	return l
}

func (l *Locker) heard(_, message string) {
	if len(message) == len(ID{}) {
		l.waiters.wake(ID([]byte(message)))
	}
}

// Extend makes a lease last for ttl from now, or for the TTL that it was
// acquired with. It never shortens a lease, and fails with fault.LeaseLost
// rather than revive one. After any other error the lease stands as it did.
func (l *Locker) Extend(ctx context.Context, leaseText string, ttl *time.Duration) (validFor time.Duration, err error) {
	held, err := parseLease(leaseText)
	if err != nil {
		return 0, err
	}
	if held.ttl, err = checkTTL(ttl, held.ttl); err != nil {
		return 0, err
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	v := l.judge(l.scripts.extend(held), held.ttl, extend)
	switch {
	case v.failure != nil:
		return 0, v.failure
	case v.outcome != yes:
		return 0, fault.New(fault.LeaseLost, "the lease on %q has expired or was released: stop the work that it guards, and acquire again", held.name)
	}
	beyond := time.Duration(float64(v.span-held.ttl) * (1 - driftFactor))
	return max(time.Until(v.validUntil)+beyond, 0), nil
}

// Release frees a lease, and reports whether it was still held. It takes no
// context, because a cancelled caller must still let go. If Redis can't answer,
// the release is finished in the background.
func (l *Locker) Release(leaseText string) (released bool, err error) {
	held, err := parseLease(leaseText)
	if err != nil {
		return false, err
	}
	r := l.leave(held.exit())
	return r.outcome == yes, r.Err
}

// Discard is Release for a holder that is gone, and so can't be told the outcome.
func (l *Locker) Discard(leaseText string) {
	if held, err := parseLease(leaseText); err == nil {
		l.janitor.take(held.exit())
	}
}

// Abandon undoes whatever came of a resumable request that was never answered.
func (l *Locker) Abandon(r Request) error {
	b, err := r.bid(l.hostname)
	if err == nil {
		l.janitor.take(exit{name: b.name, id: b.id, ask: b.ask, inDoubt: true})
	}
	return err
}

func (l *Locker) leave(e exit) result {
	v := l.judge(l.scripts.release(e), 0, unlock)
	if v.Err != nil {
		l.janitor.take(e)
	}
	return v.result
}

// Inspect says who holds a lock, and how many wait for it.
func (l *Locker) Inspect(ctx context.Context, name string) (State, error) {
	if err := text.Required("name", name); err != nil {
		return State{}, err
	}
	if err := ctx.Err(); err != nil {
		return State{}, err
	}
	r := read(l.store.Do(l.scripts.inspect(name)))
	return State{Holders: r.holders, Waiters: r.number}, r.Err
}

// Drain ends every wait, now and later, with fault.Unavailable. Leases stay valid.
func (l *Locker) Drain() { l.drain() }

// Close drains, and gives the releases that are still in the background one more try.
func (l *Locker) Close() {
	l.Drain()
	l.janitor.close()
}
