//go:build faults

package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	seeds  = flag.String("seeds", "1,2,3", `the seeds to run side by side; "new" picks one`)
	length = flag.Duration("length", 0, "how long to keep starting faults; at least one of each kind strikes")
)

func TestRandomFaults(t *testing.T) {
	runs := map[string]func(*testing.T){}
	for text := range strings.SplitSeq(*seeds, ",") {
		seed := uint64(rand.Uint32())
		if text != "new" {
			var err error
			seed, err = strconv.ParseUint(text, 10, 64)
			must(t, err)
		}
		runs[fmt.Sprint("seed=", seed)] = func(t *testing.T) { runSeed(t, seed) }
	}
	together(t, runs)
}

func runSeed(t *testing.T, seed uint64) {
	w := newWorld(t, seed).withSidecars()
	defer func() { t.Logf("seed %d, after %v\n%v", seed, w.now().Round(time.Second), &w.tally) }()
	for first := true; first || w.now() < *length; first = false {
		found := w.runEpoch(func() {
			for _, i := range w.dice.Perm(len(allFaults)) {
				if first || w.now() < *length {
					w.strike(allFaults[i])
				}
			}
		}, busyLocks, duels(400*time.Millisecond, anyDuel), rateChecks)
		for _, violation := range found {
			t.Errorf("seed %d: %v", seed, violation)
		}
	}
}
