package main

import (
	"context"
	"errors"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
)

var clientLocks = contender{"the Go client", func(a *arena, w workload) (operation, func()) {
	names := w.keySet()
	return func(ctx context.Context, caller int) error {
		lease, err := a.client.Lock(ctx, names.of(caller))
		if err != nil {
			return err
		}
		work(w.hold)
		return lease.Release(ctx)
	}, func() {}
}}

// plainRedsync asks no replica to confirm, keeps no queue and gives no token.
var plainRedsync = contender{"redsync", func(a *arena, w workload) (operation, func()) {
	names, direct := w.keySet(), a.directClient(w.callers)
	locks := redsync.New(goredis.NewPool(direct))
	return func(ctx context.Context, caller int) error {
		mutex := locks.NewMutex(names.of(caller))
		for {
			// It gives up after 32 tries, which a starved caller can use up.
			err := mutex.LockContext(ctx)
			if err == nil {
				break
			}
			if _, taken := errors.AsType[*redsync.ErrTaken](err); !taken {
				return err
			}
		}
		work(w.hold)
		_, err := mutex.UnlockContext(ctx)
		return err
	}, func() { _ = direct.Close() }
}}

// work spins, because a sleep this short would last a millisecond.
func work(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		continue
	}
}
