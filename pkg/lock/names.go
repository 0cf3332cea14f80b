package lock

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/pkg/fault"
)

// interimTTL is the most that a dead sidecar's half-taken names stay locked.
const interimTTL = 3 * time.Second

// pursueAll takes the names in order. If one slips away meanwhile, it lets all go
// and starts again: taking that one back, out of order, could deadlock.
func (a *acquisition) pursueAll(ctx context.Context) error {
	for {
		err := a.gather(ctx)
		if err == nil {
			// The caller has been promised nothing yet, so no name needs its full TTL before now.
			if a.last.validity, err = a.locker.renew(a.lease(a.ttl)); err == nil {
				return ctx.Err()
			}
			a.last.failure = err
		}
		if errors.Is(err, fault.LeaseLost) {
			err = fault.New(fault.Unavailable, "one of the names expired before the last was taken: try again, or give a longer ttl")
			a.last.failure = err
		}
		if !errors.Is(a.last.failure, err) || !a.outlasts(err) {
			return err
		}
		a.undo(false)
		if err := a.rest(ctx, nil, retryPause); err != nil {
			return err
		}
	}
}

// gather takes the names on short leases, which it renews until it has them all.
func (a *acquisition) gather(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)

	ttl := min(a.ttl, interimTTL)
	var taken atomic.Pointer[lease]
	taken.Store(new(a.lease(ttl)))
	renewing.Go(func() {
		for ticks := time.Tick(ttl / 3); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			if _, err := a.locker.renew(*taken.Load()); errors.Is(err, fault.LeaseLost) {
				stop(err)
			}
		}
	})
	for len(a.claims) < len(a.names) {
		if err := a.pursue(ctx, ttl); err != nil {
			return err
		}
		taken.Store(new(a.lease(ttl)))
	}
	return nil
}
