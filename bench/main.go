// Command bench measures a real sidecar beside the libraries that call Redis from
// inside the app, in turns, on the same servers. It prints Markdown.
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
	for _, store := range stores {
		var chosen []contest
		for _, c := range contests {
			if s.only.MatchString(store.name + ": " + c.work) {
				chosen = append(chosen, c)
			}
		}
		if len(chosen) == 0 {
			continue
		}
		if err := runOn(ctx, s, store, chosen); err != nil {
			return fmt.Errorf("%s: %w", store.name, err)
		}
	}
	return nil
}

func runOn(ctx context.Context, s settings, store store, chosen []contest) error {
	a, err := openArena(store, s.sidecar)
	if err != nil {
		return err
	}
	defer a.close()
	fmt.Printf("\n%s, %s\n\n", store.name, a.version)
	fmt.Println("| Work | Beside | Sluice, per s | Peer, per s | Ratio | p50, µs | Redis CPU, µs |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	for _, c := range chosen {
		ours, theirs, err := c.run(ctx, s, a)
		if err != nil {
			return fmt.Errorf("%s: %w", c.work, err)
		}
		fmt.Printf("| %s | %s | %.0f | %.0f | %.2f× | %.0f / %.0f | %.1f / %.1f |\n", c.work, c.peer.name,
			ours.perSecond, theirs.perSecond, ours.perSecond/theirs.perSecond,
			ours.p50Micros, theirs.p50Micros, ours.redisMicros, theirs.redisMicros)
	}
	return nil
}
