//go:build faults

package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// busyNames start out on all three shards.
var busyNames = []string{"busy-a", "busy-b", "busy-c", "busy-d", "busy-e", "busy-f"}

func lockKey(name string) string { return "sluice:default:lock:" + name }

func grantOf(name string) string { return "a grant of " + name }
func grantTo(app int) string     { return fmt.Sprint("a grant to app ", app) }

func anyPermits(dice *rand.Rand) int64 { return pick[int64](dice, 1, 1, 1, 2, 3, Shared, Shared) }

// busyLocks hands a few names around quickly, in every mode.
func busyLocks(e *epoch) {
	const workersPerApp = 4
	for _, name := range busyNames {
		e.expect(grantOf(name))
		e.targets = append(e.targets, lockKey(name))
	}
	for worker := range appCount * workersPerApp {
		e.repeat(60*time.Millisecond, func(dice *rand.Rand) {
			c := claim{permits: anyPermits(dice), ttl: pick(dice, 300*time.Millisecond, time.Second, 3*time.Second), try: dice.IntN(4) == 0}
			for _, i := range dice.Perm(len(busyNames))[:pick(dice, 1, 1, 1, 2, 3)] {
				c.names = append(c.names, busyNames[i])
			}
			hold := between(dice, 0, pick(dice, 20*time.Millisecond, 50*time.Millisecond, 400*time.Millisecond))
			// Some waiters give up, even as their grant arrives.
			waiting, cancel := context.WithTimeout(e.ctx, between(dice, 0, pick(dice, 100*time.Millisecond, 3*time.Second)))
			defer cancel()
			e.take(waiting, worker%appCount, c, hold)
		})
	}
}

// duels has every app ask for one new name after another, and hold it for long.
// So whenever Redis loses a grant, its holder is still there and a rival is waiting.
func duels(every time.Duration, choose func(*rand.Rand) (c claim, length time.Duration)) func(*epoch) {
	return func(e *epoch) {
		for app := range appCount {
			e.expect(grantTo(app))
		}
		count := 0
		e.repeat(every, func(dice *rand.Rand) {
			count++
			for turn, app := range dice.Perm(appCount) {
				c, length := choose(dice)
				c.names = []string{fmt.Sprintf("duel-%d-%d", e.number, count)}
				e.workers.Go(func() {
					waiting, cancel := context.WithTimeout(e.ctx, length)
					defer cancel()
					// Taking turns lets each app win some.
					if sleep(waiting, time.Duration(turn)*20*time.Millisecond) {
						e.take(waiting, app, c, length)
					}
				})
			}
		})
	}
}

// anyDuel has leases that outlast the restart grace, and are held past it.
func anyDuel(dice *rand.Rand) (claim, time.Duration) {
	ttl := pick(dice, restartGrace, 4*restartGrace)
	return claim{permits: anyPermits(dice), ttl: ttl}, between(dice, 2*time.Second, 2*restartGrace)
}

// take acquires, holds and releases one lease.
func (e *epoch) take(waiting context.Context, app int, c claim, hold time.Duration) {
	asked := e.now()
	g, err := e.lockers[app].lock(waiting, c)
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.tally.refusals++
		return
	}
	lease := Lease{Client: app, Permits: c.permits, TTL: c.ttl, Call: Span{asked, e.now()}}
	e.reach(asked, grantTo(app))
	for _, name := range c.names {
		e.reach(asked, grantOf(name))
	}
	lease.Until = e.watch(g, time.Now().Add(hold))
	g.release()

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range c.names {
		lease.Name, lease.Token = name, g.tokens[name]
		e.leases = append(e.leases, lease)
	}
}

// watch returns when the lease was last seen valid. The time at which its end is
// noticed would be too late by however long this goroutine had to wait for a core.
func (e *epoch) watch(g grant, end time.Time) (seen time.Duration) {
	for {
		now := e.now()
		if !g.valid() {
			return seen
		}
		if seen = now; time.Until(end) <= 0 || e.ctx.Err() != nil {
			return seen
		}
		sleep(e.ctx, min(time.Until(end), 50*time.Millisecond))
	}
}
