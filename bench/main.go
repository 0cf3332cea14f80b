// Command bench measures a real sidecar beside the libraries that call Redis from
// inside the app, in turns, on the same servers. It prints Markdown, and fails if
// a growth or a bound is out of range.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

type settings struct {
	sidecar string
	rounds  int
	round   time.Duration
	only    *regexp.Regexp
}

func main() {
	s := settings{only: regexp.MustCompile("")}
	flag.StringVar(&s.sidecar, "sidecar", "../bin/sidecar", "the sidecar `binary`")
	flag.IntVar(&s.rounds, "rounds", 5, "rounds for each contender; the median counts")
	flag.DurationVar(&s.round, "round", 2*time.Second, "the length of a round")
	flag.Func("only", "run only the rows whose \"store: work\" matches this `regexp`", func(pattern string) (err error) {
		s.only, err = regexp.Compile(pattern)
		return err
	})
	flag.Parse()
	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings) error {
	if s.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%d cores, %s, median of %d rounds of %s\n", runtime.NumCPU(), runtime.Version(), s.rounds, s.round)
	var missed []error
	for _, store := range stores {
		misses, err := runOn(ctx, s, store)
		if err != nil {
			return fmt.Errorf("%s: %w", store.name, err)
		}
		for _, miss := range misses {
			missed = append(missed, fmt.Errorf("%s: out of bounds: %s", store.name, miss))
		}
	}
	return errors.Join(missed...)
}

// runOn returns the rows whose figures are out of bounds.
func runOn(ctx context.Context, s settings, store store) (misses []string, err error) {
	a, err := openArena(store, s.sidecar)
	if err != nil {
		return nil, err
	}
	defer a.close()
	fmt.Printf("\n%s, %s\n", store.name, a.version)
	chosen := func(work string) bool { return s.only.MatchString(store.name + ": " + work) }

	fmt.Println("\n| Work | Beside | Sluice, per s | Peer, per s | Ratio | p50, µs | Redis CPU, µs |\n|---|---|--:|--:|--:|--:|--:|")
	for _, c := range contests {
		if !chosen(c.work) {
			continue
		}
		ours, theirs, err := c.run(ctx, s, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.work, err)
		}
		fmt.Printf("| %s | %s | %.0f | %.0f | %.2f× | %.0f / %.0f | %.1f / %.1f |\n", c.work, c.peer.name,
			ours.perSecond, theirs.perSecond, ours.perSecond/theirs.perSecond,
			ours.p50Micros, theirs.p50Micros, ours.redisMicros, theirs.redisMicros)
	}

	fmt.Println("\n| Cost of | Sizes | Time, µs | Growth | Redis CPU, µs | Growth |\n|---|--:|--:|--:|--:|--:|")
	for _, g := range growths {
		if !chosen(g.work) {
			continue
		}
		small, large, err := g.run(ctx, s, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", g.work, err)
		}
		inTime, inRedis := small.perSecond/large.perSecond, large.redisMicros/small.redisMicros
		fmt.Printf("| %s | %d / %d | %.0f / %.0f | %.2f× | %.0f / %.0f | %.2f× |\n", g.work, g.small, g.large,
			1e6/small.perSecond, 1e6/large.perSecond, inTime, small.redisMicros, large.redisMicros, inRedis)
		if max(inTime, inRedis) > maxGrowth {
			misses = append(misses, g.work)
		}
	}

	fmt.Println("\n| Bound | Figure |\n|---|--:|")
	for _, b := range bounds {
		if !chosen(b.what) {
			continue
		}
		figure, err := b.measure(ctx, s, a)
		if errors.Is(err, errOtherStore) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.what, err)
		}
		fmt.Printf("| %s | "+b.format+" |\n", b.what, figure)
		if figure < b.least || figure > b.most {
			misses = append(misses, b.what)
		}
	}
	return misses, nil
}
