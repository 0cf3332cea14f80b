package test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

func TestThreeSidecarsOnACluster(t *testing.T) {
	const callers = 64
	f := fleetOn(t, "cluster")
	clients := []*client.Client{f.start(t).client(t), f.start(t).client(t), f.start(t).client(t)}
	together := func(t *testing.T, rounds int, call func(*client.Client) error) {
		var calling sync.WaitGroup
		for caller := range callers {
			calling.Go(func() {
				for range rounds {
					if err := call(clients[caller%len(clients)]); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		calling.Wait()
	}

	// One limit is within the 128 charges that the log keeps apart, and one beyond.
	for _, limit := range []int64{100, 1000} {
		t.Run(fmt.Sprint("admit exactly ", limit), func(t *testing.T) {
			var admitted atomic.Int64
			together(t, 40, func(c *client.Client) error {
				d, err := c.Check(t.Context(), client.Rate{Key: t.Name(), Limit: limit, Window: time.Hour})
				if d.Allowed {
					admitted.Add(1)
				}
				return err
			})
			wantEqual(t, "admitted", admitted.Load(), limit)
		})
	}

	t.Run("lose no update under the lock", func(t *testing.T) {
		const rounds = 5
		// These are atomic only because the race detector can't see the lock.
		var counter, lastToken atomic.Int64
		together(t, rounds, func(c *client.Client) error {
			return c.WithLock(patient(t), "counter", func(ctx context.Context, token int64) error {
				read := counter.Load()
				if previous := lastToken.Swap(token); token <= previous {
					return fmt.Errorf("token %d came after %d", token, previous)
				}
				// A round trip between the read and the write gives a second holder its chance.
				_, err := c.Inspect(ctx, "counter")
				counter.Store(read + 1)
				return err
			}, client.TTL(time.Hour))
		})
		wantEqual(t, "counter", counter.Load(), callers*rounds)
	})
}
