//go:build faults && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const (
	defaultTTL = 10 * time.Second
	// longTTL outlasts any test, renewed or not.
	longTTL = time.Hour
)

// ledger holds every grant of a scene to the first two promises.
type ledger struct {
	mu     sync.Mutex
	latest map[string]*client.Lease
}

func (l *ledger) enter(t *testing.T, name string, lease *client.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if before := l.latest[name]; before != nil {
		if before.Context().Err() == nil {
			t.Errorf("two holders: the %s was granted during the %s", lease, before)
		}
		if lease.Token() <= before.Token() {
			t.Errorf("the token did not rise: the %s came after the %s", lease, before)
		}
	}
	if l.latest == nil {
		l.latest = map[string]*client.Lease{}
	}
	l.latest[name] = lease
}

// try is TryLock, entered in the ledger.
func (a *app) try(name string, options ...client.LockOption) (*client.Lease, error) {
	lease, err := a.TryLock(a.t.Context(), name, options...)
	if err == nil {
		a.scene.ledger.enter(a.t, name, lease)
	}
	return lease, err
}

// take tries until it has the lock.
func (a *app) take(name string, options ...client.LockOption) *client.Lease {
	a.t.Helper()
	return awaitValue(a.t, "the lock "+name, func() (*client.Lease, error) { return a.try(name, options...) })
}

// queue returns once the app waits for the lock, with a function that awaits the grant.
func (a *app) queue(name string) (granted func() *client.Lease) {
	a.t.Helper()
	var lease *client.Lease
	outcome, over := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(over)
		var err error
		if lease, err = a.Lock(a.t.Context(), name); err == nil {
			a.scene.ledger.enter(a.t, name, lease)
		}
		outcome <- err
	}()
	a.t.Cleanup(func() { <-over })
	await(a.t, "a waiter for "+name, func() error {
		if len(outcome) == 0 && a.inspect(name).Waiters == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	return func() *client.Lease {
		a.t.Helper()
		must(a.t, receive(a.t, "the waiter's turn", outcome))
		return lease
	}
}

func (a *app) inspect(name string) client.LockState {
	a.t.Helper()
	return awaitValue(a.t, "the state of "+name, func() (client.LockState, error) { return a.Inspect(a.t.Context(), name) })
}

// wantRefused waits for an answer other than "unavailable", which must be "held".
func (a *app) wantRefused(name string) {
	a.t.Helper()
	var err error
	await(a.t, "an answer about "+name, func() error {
		if _, err = a.TryLock(a.t.Context(), name); errors.Is(err, client.ErrUnavailable) {
			return err
		}
		return nil
	})
	wantError(a.t, "trying a lock that is held", err, client.ErrLockHeld)
}

// wantKept returns once the lease has been renewed for a whole default TTL from now.
func wantKept(t *testing.T, lease *client.Lease) {
	t.Helper()
	select {
	case <-lease.Context().Done():
		t.Fatalf("the %s was lost: %v", lease, context.Cause(lease.Context()))
	case <-time.After(defaultTTL):
	}
}

func wantLost(t *testing.T, lease *client.Lease) {
	t.Helper()
	receive(t, "the end of the "+lease.String(), lease.Context().Done())
	wantError(t, "the cause of the lease's end", context.Cause(lease.Context()), client.ErrLeaseLost)
}

// wantLapsed is wantLost for a lease that nothing may have renewed since the fault.
func wantLapsed(t *testing.T, lease *client.Lease, fault time.Time) {
	t.Helper()
	wantLost(t, lease)
	if late := lease.ValidUntil().Sub(fault); late > defaultTTL {
		t.Fatalf("the %s was good until %v after the fault, so it was renewed", lease, late)
	}
}

// hoard takes one new name after another, and keeps them.
type hoard struct {
	stop   func()
	leases map[string]*client.Lease
}

// startHoard returns after the first grant.
func (a *app) startHoard() *hoard {
	first := a.scene.newName()
	h := &hoard{leases: map[string]*client.Lease{first: a.take(first, client.TTL(longTTL))}}
	h.stop = repeat(a.t, func() {
		name := a.scene.newName()
		if lease, err := a.try(name, client.TTL(longTTL)); err == nil {
			h.leases[name] = lease
		} else if !errors.Is(err, client.ErrUnavailable) {
			a.t.Errorf("trying a new name: %v", err)
		}
	})
	return h
}

// wantIntact stops the hoard, and has the witness find each of its grants in Redis.
func (h *hoard) wantIntact(witness *app) {
	witness.t.Helper()
	h.stop()
	var lost []string
	for name, lease := range h.leases {
		holders := witness.inspect(name).Holders
		if len(holders) != 1 || holders[0].Token != lease.Token() || lease.Context().Err() != nil {
			lost = append(lost, fmt.Sprintf("the %s (holders %v, cause %v)", lease, holders, context.Cause(lease.Context())))
		}
	}
	if len(lost) > 0 {
		witness.t.Fatalf("%d of %d grants were lost, such as %s", len(lost), len(h.leases), lost[0])
	}
}

// wantReleased accepts "unavailable", after which the release is finished in the background.
func wantReleased(t *testing.T, lease *client.Lease) {
	t.Helper()
	if err := lease.Release(t.Context()); !errors.Is(err, client.ErrUnavailable) {
		must(t, err)
	}
}

func (a *app) breakLock(name string) {
	a.t.Helper()
	awaitValue(a.t, "the break of "+name, func() ([]client.Holder, error) { return a.Break(a.t.Context(), name) })
}
