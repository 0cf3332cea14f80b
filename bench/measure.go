package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// operation is one unit of work by one caller. An error ends the benchmark, so
// only work that succeeded is ever counted.
type operation func(ctx context.Context, caller int) error

type contender struct {
	name    string
	prepare func(a *arena, w workload) (op operation, cleanUp func())
}

type contest struct {
	work         string
	load         workload
	sluice, peer contender
}

type figures struct {
	perSecond, p50Micros, redisMicros float64
}

// run keeps Redis's data from round to round.
func (c contest) run(ctx context.Context, s settings, a *arena) (ours, theirs figures, err error) {
	if err := a.flush(ctx); err != nil {
		return ours, theirs, err
	}
	var ops [2]operation
	for i, contender := range [2]contender{c.sluice, c.peer} {
		op, cleanUp := contender.prepare(a, c.load)
		defer cleanUp()
		ops[i] = op
	}
	return inTurns(s.rounds, func(which int) (figures, error) { return measure(ctx, a, ops[which], c.load.callers, s.round) })
}

// inTurns gives each of two sides a round to warm up, and then has them take turns.
func inTurns(rounds int, round func(which int) (figures, error)) (first, second figures, err error) {
	var results [2][]figures
	for i := range rounds + 1 {
		for _, which := range [2]int{i % 2, 1 - i%2} {
			f, err := round(which)
			if err != nil {
				return first, second, err
			}
			results[which] = append(results[which], f)
		}
	}
	return medians(results[0][1:]), medians(results[1][1:]), nil
}

// measure has each caller start its next operation as soon as its last has ended.
func measure(ctx context.Context, a *arena, op operation, callers int, length time.Duration) (figures, error) {
	latencies := make([][]time.Duration, callers)
	f, err := timed(ctx, a, func() (int, error) {
		var done atomic.Int64
		var group errgroup.Group
		began := time.Now()
		for caller := range callers {
			group.Go(func() error {
				var mine []time.Duration
				for last := time.Since(began); last < length || mine == nil; {
					// A context that all callers share would be a lock that all contend for.
					if err := op(context.Background(), caller); err != nil {
						return err
					}
					now := time.Since(began)
					mine, last = append(mine, now-last), now
				}
				latencies[caller] = mine
				done.Add(int64(len(mine)))
				return ctx.Err()
			})
		}
		err := group.Wait()
		return int(done.Load()), err
	})
	if err == nil {
		f.p50Micros = median(slices.Concat(latencies...)).Seconds() * 1e6
	}
	return f, err
}

// timed runs work, which returns how many operations it did.
func timed(ctx context.Context, a *arena, work func() (int, error)) (figures, error) {
	cpuBefore, err := a.redisCPU(ctx)
	if err != nil {
		return figures{}, err
	}
	began := time.Now()
	count, err := work()
	if err != nil {
		return figures{}, err
	}
	elapsed := time.Since(began)
	cpuAfter, err := a.redisCPU(ctx)
	return figures{perSecond: float64(count) / elapsed.Seconds(), redisMicros: (cpuAfter - cpuBefore) * 1e6 / float64(count)}, err
}

func medians(rounds []figures) figures {
	var perSecond, p50, redis []float64
	for _, f := range rounds {
		perSecond, p50, redis = append(perSecond, f.perSecond), append(p50, f.p50Micros), append(redis, f.redisMicros)
	}
	return figures{median(perSecond), median(p50), median(redis)}
}

func median[T time.Duration | float64](values []T) T {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
