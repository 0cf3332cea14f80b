//go:build faults

package history

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// epoch is a stretch of work that starts and ends with no lease held, so that its
// history can be checked alone and then dropped.
type epoch struct {
	*world
	number  int
	ctx     context.Context
	workers sync.WaitGroup
	started uint64
	// targets are the Redis keys that are in use throughout, and so lead to busy shards.
	targets []string

	mu     sync.Mutex
	leases []Lease
	rates  []*RateLog
	// reached has each thing that must keep happening, and when the last call that did it began.
	reached map[string]time.Duration
}

// runEpoch starts the workloads, calls strike, and returns what was violated meanwhile.
func (w *world) runEpoch(strike func(), workloads ...func(*epoch)) []Violation {
	ctx, stop := context.WithCancel(w.t.Context())
	w.tally.epochs++
	e := &epoch{world: w, number: w.tally.epochs, ctx: ctx, reached: map[string]time.Duration{}}
	w.epoch = e
	func() {
		defer e.workers.Wait()
		defer stop()
		for _, start := range workloads {
			start(e)
		}
		e.awaitProgress()
		strike()
	}()

	began := time.Now()
	found := w.checker.Check(e.leases)
	for _, log := range e.rates {
		found = append(found, log.Check()...)
	}
	w.tally.add(e, found, time.Since(began))
	return found
}

// repeat calls step until the epoch ends, with dice of its own.
func (e *epoch) repeat(pause time.Duration, step func(*rand.Rand)) {
	e.started++
	dice := rand.New(rand.NewPCG(e.seed, uint64(e.number)<<32|e.started))
	e.workers.Go(func() {
		for sleep(e.ctx, between(dice, pause/2, pause*3/2)) {
			step(dice)
		}
	})
}

func sleep(ctx context.Context, d time.Duration) (goOn bool) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func (e *epoch) expect(goal string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reached[goal] = 0
}

func (e *epoch) reach(began time.Duration, goals ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, goal := range goals {
		if last, expected := e.reached[goal]; expected {
			e.reached[goal] = max(last, began)
		}
	}
}

// awaitProgress returns once calls that begin from now on have reached every goal.
func (e *epoch) awaitProgress() {
	since := e.now()
	await(e.t, "progress", func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		missing := slices.DeleteFunc(slices.Sorted(maps.Keys(e.reached)), func(goal string) bool { return e.reached[goal] >= since })
		if len(missing) > 0 {
			return fmt.Errorf("none of %q", missing)
		}
		return nil
	})
}
