//go:build faults

package history

import (
	"context"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

// claim is what a caller asks for.
type claim struct {
	names   []string
	permits int64
	ttl     time.Duration
	try     bool
}

// grant is a lease that renews itself.
type grant struct {
	tokens  map[string]int64
	valid   func() bool
	release func()
}

// locker waits for a lock until ctx ends.
type locker interface {
	lock(ctx context.Context, c claim) (grant, error)
}

type sluiceLocker struct{ client *client.Client }

func (s sluiceLocker) lock(ctx context.Context, c claim) (_ grant, err error) {
	options := []client.LockOption{client.TTL(c.ttl)}
	if c.permits == Shared {
		options = append(options, client.Shared())
	} else if c.permits > 1 {
		options = append(options, client.Permits(c.permits))
	}
	if c.try {
		options = append(options, client.MaxWait(0))
	}
	var lease *client.Lease
	if len(c.names) == 1 {
		lease, err = s.client.Lock(ctx, c.names[0], options...)
	} else {
		lease, err = s.client.LockAll(ctx, c.names, options...)
	}
	if err != nil {
		return grant{}, err
	}
	return grant{
		tokens:  lease.Tokens(),
		valid:   func() bool { return lease.Context().Err() == nil },
		release: func() { _ = lease.Release(ctx) },
	}, nil
}
