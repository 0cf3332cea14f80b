package lock

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/pkg/fault"
)

// Epoch tells apart the connections that a lease has been tied to, so that the end
// of an old one can't free it. It starts as the grant's ask, and each pick-up raises it.
type Epoch int64

// Keep is Extend for a connection whose end will Discard the lease. With an epoch of
// 0 it picks the lease up. Even with an error, it returns the epoch to pass next
// time, which is 0 if the connection has nothing to discard.
func (l *Locker) Keep(ctx context.Context, leaseText string, ttl *time.Duration, epoch Epoch) (time.Duration, Epoch, error) {
	held, err := leaseWithTTL(leaseText, ttl)
	if err != nil {
		return 0, epoch, err
	}
	var v validity
	if epoch == 0 {
		v, epoch, err = l.pickUp(ctx, held)
	} else if v, err = l.renew(held); errors.Is(err, fault.LeaseLost) && len(held.claims) == 1 {
		epoch = 0
	}
	if err != nil {
		return 0, epoch, err
	}
	_, validFor := v.since(v.from)
	return validFor, epoch, nil
}

// pickUp renews once to learn the epoch, and again to raise it. Of a lease that is
// lost, it picks up the names that are left.
func (l *Locker) pickUp(ctx context.Context, held lease) (validity, Epoch, error) {
	for epoch := Epoch(0); ; {
		v, had, err := l.renewAs(held, epoch)
		switch {
		case ctx.Err() != nil:
			// This request may have sat in a frozen sidecar while its caller went to another.
			return validity{}, 0, ctx.Err()
		case had == 0 || err != nil && !errors.Is(err, fault.LeaseLost):
			return validity{}, 0, err
		case had < epoch:
			return v, epoch, err
		}
		epoch = had + 1
	}
}

// Discard is Release for a holder that has hung up. It does nothing to a lease that
// was picked up after this epoch.
func (l *Locker) Discard(leaseText string, epoch Epoch) {
	if held, err := parseLease(leaseText); err == nil {
		for _, c := range held.claims {
			l.leaveLater(held.exit(c, int64(epoch)))
		}
	}
}
