//go:build faults

package history

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

// withRedsync has each app go straight to the Cluster.
func (w *world) withRedsync() *world {
	for range appCount {
		options, err := redis.ParseClusterURL(w.cluster.URL)
		must(w.t, err)
		c := redis.NewClusterClient(options)
		w.t.Cleanup(func() { _ = c.Close() })
		w.lockers = append(w.lockers, redsyncLocker{redsync.New(goredis.NewPool(c))})
	}
	return w
}

// redsyncLocker takes one name exclusively, and renews it as often as the Go client does.
type redsyncLocker struct{ redsync *redsync.Redsync }

func (r redsyncLocker) lock(ctx context.Context, c claim) (grant, error) {
	mutex := r.redsync.NewMutex(lockKey(c.names[0]), redsync.WithExpiry(c.ttl), redsync.WithTries(math.MaxInt32))
	if err := mutex.LockContext(ctx); err != nil {
		return grant{}, err
	}
	var until atomic.Pointer[time.Time]
	until.Store(new(mutex.Until()))
	held, end := context.WithCancel(context.Background())
	renewals := make(chan struct{})
	go func() {
		defer close(renewals)
		for sleep(held, c.ttl/3) {
			extended, err := mutex.ExtendContext(held)
			if _, unanswered := errors.AsType[*redsync.RedisError](err); extended {
				until.Store(new(mutex.Until()))
			} else if !unanswered {
				end()
			}
		}
	}()
	return grant{
		valid: func() bool { return held.Err() == nil && time.Now().Before(*until.Load()) },
		release: func() {
			end()
			<-renewals
			_, _ = mutex.Unlock()
		},
	}, nil
}
