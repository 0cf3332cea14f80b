package main

import (
	"context"
	"fmt"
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

// run gives each contender a round to warm up, and then has them take turns.
// Redis keeps its data from round to round.
func (c contest) run(ctx context.Context, s settings, a *arena) (ours, theirs figures, err error) {
	if err := a.flush(ctx); err != nil {
		return ours, theirs, err
	}
	contenders := [2]contender{c.sluice, c.peer}
	var ops [2]operation
	for i, contender := range contenders {
		op, cleanUp := contender.prepare(a, c.load)
		defer cleanUp()
		ops[i] = op
	}
	var rounds [2][]figures
	for round := range s.rounds + 1 {
		for turn := range ops {
			i := (turn + round) % 2
			f, err := measure(ctx, a, ops[i], c.load.callers, s.round)
			if err != nil {
				return ours, theirs, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			rounds[i] = append(rounds[i], f)
		}
	}
	return medians(rounds[0][1:]), medians(rounds[1][1:]), nil
}

// measure has each caller start its next operation as soon as its last has ended.
func measure(ctx context.Context, a *arena, op operation, callers int, length time.Duration) (figures, error) {
	cpuBefore, err := a.redisCPU(ctx)
	if err != nil {
		return figures{}, err
	}
	var over atomic.Bool
	defer time.AfterFunc(length, func() { over.Store(true) }).Stop()
	latencies := make([][]time.Duration, callers)
	var group errgroup.Group
	began := time.Now()
	for caller := range callers {
		group.Go(func() error {
			var mine []time.Duration
			for last := time.Since(began); !over.Load(); {
				// A context that all callers share would be a lock that all contend for.
				if err := op(context.Background(), caller); err != nil {
					return err
				}
				now := time.Since(began)
				mine, last = append(mine, now-last), now
			}
			latencies[caller] = mine
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return figures{}, err
	}
	elapsed := time.Since(began)
	cpuAfter, err := a.redisCPU(ctx)
	all := slices.Concat(latencies...)
	return figures{
		perSecond:   float64(len(all)) / elapsed.Seconds(),
		p50Micros:   median(all).Seconds() * 1e6,
		redisMicros: (cpuAfter - cpuBefore) * 1e6 / float64(len(all)),
	}, err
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
