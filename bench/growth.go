package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/pkg/client"
)

// growth compares one piece of work at a small size and a large one.
type growth struct {
	work         string
	small, large int
	measure      func(ctx context.Context, a *arena, size int, length time.Duration) (figures, error)
}

// maxGrowth is the most that the large size may cost, in times the small one.
const maxGrowth = 2

var growths = []growth{
	{"A hand-over, by callers in the queue", 10, 10_000, handOvers},
	{"A shared grant and release, by holders", 10, 1_000, grantsBesideHolders},
	{"A decision, by the daily limit that is used up", 100, 70_000, checksNearTheLimit},
}

func (g growth) run(ctx context.Context, s settings, a *arena) (small, large figures, err error) {
	return inTurns(s.rounds, func(which int) (figures, error) {
		return g.measure(ctx, a, [2]int{g.small, g.large}[which], s.round)
	})
}

// handOvers has every caller go to the back of the queue after its turn. Filling
// the queue and emptying it are left out.
func handOvers(ctx context.Context, a *arena, callers int, length time.Duration) (figures, error) {
	gate, err := a.client.Lock(ctx, "queue")
	if err != nil {
		return figures{}, err
	}
	var turns atomic.Int64
	waiting, leave := context.WithCancel(ctx)
	defer leave()
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for {
				err := a.client.WithLock(waiting, "queue", func(context.Context, int64) error { return nil })
				if waiting.Err() != nil {
					return nil
				}
				if err != nil {
					return err
				}
				turns.Add(1)
			}
		})
	}
	if err := a.awaitWaiters(ctx, "queue", callers); err != nil {
		return figures{}, err
	}
	f, err := timed(ctx, a, func() (int, error) {
		err := gate.Release(ctx)
		time.Sleep(length)
		return int(turns.Load()), err
	})
	leave()
	return f, errors.Join(err, group.Wait(), a.awaitWaiters(ctx, "queue", 0))
}

func (a *arena) awaitWaiters(ctx context.Context, name string, count int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		state, err := a.client.Inspect(ctx, name)
		if err == nil && state.Waiters == int64(count) {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%d waiters, not %d: %w", state.Waiters, count, ctx.Err())
		}
	}
}

func grantsBesideHolders(ctx context.Context, a *arena, holders int, length time.Duration) (figures, error) {
	// Permits makes the script count the holders, which shared would spare it.
	mode := client.Permits(10_000)
	leases, err := lockMany(ctx, a, holders, func(int) string { return "pool" }, mode)
	if err != nil {
		return figures{}, err
	}
	f, err := measure(ctx, a, func(ctx context.Context, _ int) error {
		return a.client.WithLock(ctx, "pool", func(context.Context, int64) error { return nil }, mode)
	}, 16, length)
	if lost := releaseAll(ctx, leases); lost > 0 {
		return f, fmt.Errorf("%d holders lost their leases", lost)
	}
	return f, err
}

// checksNearTheLimit fills a key, and then peeks: the script reads the log and finds the
// retry, as for a denial, but no sidecar remembers the answer.
func checksNearTheLimit(ctx context.Context, a *arena, limit int, length time.Duration) (figures, error) {
	rate := client.Rate{Key: "daily-" + strconv.Itoa(limit), Limit: int64(limit), Window: 24 * time.Hour}
	var group errgroup.Group
	for range 16 {
		group.Go(func() error {
			for {
				if d, err := a.client.Check(ctx, rate); err != nil || !d.Allowed {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return figures{}, err
	}
	return measure(ctx, a, func(ctx context.Context, _ int) error {
		_, err := a.client.Peek(ctx, rate)
		return err
	}, 1, length)
}

const (
	keptLeases = 10_000
	keptFor    = 35 * time.Second // three and a half default TTLs
)

// keepLeases returns how many of one client's leases did not last.
func keepLeases(ctx context.Context, _ settings, a *arena) (float64, error) {
	leases, err := lockMany(ctx, a, keptLeases, strconv.Itoa)
	if err != nil {
		return 0, err
	}
	select {
	case <-time.After(keptFor):
	case <-ctx.Done():
	}
	return float64(releaseAll(ctx, leases)), ctx.Err()
}

func lockMany(ctx context.Context, a *arena, count int, name func(int) string, options ...client.LockOption) ([]*client.Lease, error) {
	leases := make([]*client.Lease, count)
	var group errgroup.Group
	for i := range leases {
		group.Go(func() (err error) {
			leases[i], err = a.client.Lock(ctx, name(i), options...)
			return err
		})
	}
	return leases, group.Wait()
}

// releaseAll counts the leases that Redis or the client had given up.
func releaseAll(ctx context.Context, leases []*client.Lease) int {
	var lost atomic.Int64
	var group errgroup.Group
	group.SetLimit(64)
	for _, lease := range leases {
		group.Go(func() error {
			if lease.Release(ctx) != nil {
				lost.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait()
	return int(lost.Load())
}
