package client

import (
	"context"
	"slices"

	"github.com/sluice/sluice/pkg/fault"
)

// Lock waits its turn for the lock until ctx ends, through restarts of the sidecar
// and outages of Redis. The lease outlives ctx.
//
// If nothing limits the wait and this client has never reached a sidecar, Lock
// fails after the client's timeout, rather than hide a wrong address for ever.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.lock(ctx, target{name: name}, settingsOf(options))
}

// TryLock takes the lock only if there is room and nobody waits for it. Otherwise
// it fails with ErrLockHeld.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.Lock(ctx, name, append(slices.Clip(options), MaxWait(0))...)
}

// LockAll is Lock for up to 64 names, all or none. Such calls can't deadlock with
// each other, in whatever order they give the names. With MaxWait(0) it only tries.
func (c *Client) LockAll(ctx context.Context, names []string, options ...LockOption) (*Lease, error) {
	return c.lock(ctx, targetOf(names), settingsOf(options))
}

// WithLock runs work under the lock, as Lease.Run does. Given work's context again,
// it runs inner work under the lease that it already has, unless the inner mode is
// stricter, such as exclusive inside shared: that is an error.
func (c *Client) WithLock(ctx context.Context, name string, work func(ctx context.Context, token int64) error, options ...LockOption) error {
	return c.with(ctx, target{name: name}, settingsOf(options), func(ctx context.Context, tokens map[string]int64) error {
		return work(ctx, tokens[name])
	})
}

// WithLocks is WithLock for several names, which it takes as LockAll does. It is
// re-entrant if the context holds all of them.
func (c *Client) WithLocks(ctx context.Context, names []string, work func(ctx context.Context, tokens map[string]int64) error, options ...LockOption) error {
	return c.with(ctx, targetOf(names), settingsOf(options), work)
}

// target is one name, or if names is not nil, those.
type target struct {
	name  string
	names []string
}

func targetOf(names []string) target { return target{names: append([]string{}, names...)} }

func (t target) all() []string {
	if t.names != nil {
		return t.names
	}
	return []string{t.name}
}

func (c *Client) lock(ctx context.Context, t target, s lockSettings) (*Lease, error) {
	if s.maxWait == nil || *s.maxWait > 0 {
		for _, name := range t.all() {
			// Even a second shared lease could wait for ever, behind a writer that waits for the first.
			if c.leaseIn(ctx, name) != nil {
				return nil, fault.New(fault.InvalidRequest, "this context already holds %q, so the call could wait for itself: WithLock and WithLocks are re-entrant if it holds all their names, so take any others first", name)
			}
		}
	}
	return c.acquire(ctx, t, s)
}

func (c *Client) with(ctx context.Context, t target, s lockSettings, work func(context.Context, map[string]int64) error) error {
	var outers []*Lease
	tokens := map[string]int64{}
	for _, name := range t.all() {
		outer := c.leaseIn(ctx, name)
		if outer == nil {
			outers = nil
			break
		}
		if s.room() < outer.room {
			return fault.New(fault.InvalidRequest, "this context holds %q together with others, and can't ask for a stricter mode inside: take the stricter one first", name)
		}
		if tokens[name] = outer.tokenOf(name); !slices.Contains(outers, outer) {
			outers = append(outers, outer)
		}
	}
	if outers != nil {
		return runUnder(ctx, outers, func(ctx context.Context) error { return work(ctx, tokens) })
	}
	lease, err := c.lock(ctx, t, s)
	if err != nil {
		return err
	}
	return lease.runAndRelease(ctx, func(ctx context.Context, l *Lease) error { return work(ctx, l.Tokens()) })
}

// runUnder calls work with a context that ends with any of the leases.
func runUnder(ctx context.Context, leases []*Lease, work func(context.Context) error) error {
	if len(leases) == 0 {
		return work(ctx)
	}
	return leases[0].run(ctx, func(ctx context.Context, _ *Lease) error { return runUnder(ctx, leases[1:], work) })
}
