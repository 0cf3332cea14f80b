package client

import (
	"context"
	"errors"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/fault"
)

// LockOption changes how a lock is asked for.
type LockOption func(*lockSettings)

type lockSettings struct {
	ttlMillis *int64
	owner     string
}

// TTL is how long the lease lasts after its last renewal, and so how long others
// wait for an app that is frozen or cut off. The default is 10 s.
func TTL(d time.Duration) LockOption {
	return func(s *lockSettings) { s.ttlMillis = new(duration.CeilMillis(d)) }
}

// Owner labels the holder for people. The default is the sidecar's host name.
func Owner(label string) LockOption { return func(s *lockSettings) { s.owner = label } }

// Lock waits its turn for the lock until ctx ends, through restarts of the sidecar
// and outages of Redis. The lease outlives ctx.
//
// If ctx has no deadline and this client has never reached a sidecar, Lock fails
// after the client's timeout, rather than hide a wrong address forever.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	if outer := c.leaseIn(ctx, name); outer != nil {
		return nil, fault.New(fault.InvalidRequest, "this context already holds %q, so Lock would wait for itself: use WithLock, which is re-entrant", name)
	}
	return c.acquire(ctx, name, true, options)
}

// TryLock takes the lock only if it is free and nobody waits for it. Otherwise it
// fails with ErrLockHeld.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.acquire(ctx, name, false, options)
}

// WithLock runs work under the lock, and releases it when work returns or panics.
// work's context ends if the lease is lost, and WithLock then reports
// ErrLeaseLost beside work's own error. Given that context again, WithLock runs
// inner work under the lease that it already has.
func (c *Client) WithLock(ctx context.Context, name string, work func(ctx context.Context, token int64) error, options ...LockOption) (err error) {
	if outer := c.leaseIn(ctx, name); outer != nil {
		return outer.run(ctx, work)
	}
	lease, err := c.acquire(ctx, name, true, options)
	if err != nil {
		return err
	}
	defer func() {
		// Any other failure to release leaves the work sound, and is mended in the background.
		if lost := lease.Release(ctx); errors.Is(lost, ErrLeaseLost) {
			err = withLoss(err, lost)
		}
	}()
	return lease.run(ctx, work)
}

// LockState is what anyone may know about a lock.
type LockState struct {
	Holders []Holder
	Waiters int64
}

// Inspect says who holds a lock, and how many wait for it.
func (c *Client) Inspect(ctx context.Context, name string) (LockState, error) {
	if err := text.Required("name", name); err != nil {
		return LockState{}, err
	}
	reply, err := c.call(ctx, &pb.Call{Request: &pb.Call_Inspect{Inspect: &pb.InspectRequest{Name: name}}}, idempotent)
	state := reply.GetInspect()
	return LockState{Holders: wire.ToHolders(state.GetHolders()), Waiters: state.GetWaiters()}, err
}
