//go:build faults

package history

import (
	"flag"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 1, "how often each fault strikes in TestDoubleHolders, at least")

// unaidedRestart keeps one sidecar from writing its leases back, which at a grace
// of 0 would race the rivals. Leases no longer than the grace need no sidecar.
var unaidedRestart = fault{"a primary restarts empty", func(w *world) {
	if len(w.sidecars) > 0 {
		must(w.t, w.sidecars[0].Signal(syscall.SIGSTOP))
		defer func() { must(w.t, w.sidecars[0].Signal(syscall.SIGCONT)) }()
	}
	w.restartPrimaryEmpty()
}}

// TestDoubleHolders shows that the checker can fail: each setup that lacks a defence
// has double holders, under the faults that give the defaults none.
func TestDoubleHolders(t *testing.T) {
	t.Parallel()
	sidecars := func(flags ...string) func(*world) *world {
		return func(w *world) *world { return w.withSidecars(flags...) }
	}
	runs := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		setUp func(*world) *world
		// expected says whether a fault must give a double holder, or must not. If absent, it may.
		expected map[string]bool
	}{
		"defaults":        {sidecars(), map[string]bool{stalledFailover.name: false, unaidedRestart.name: false}},
		"lock-replicas=0": {sidecars("--lock-replicas=0"), map[string]bool{stalledFailover.name: true}},
		"restart-grace=0": {sidecars("--restart-grace=0s"), map[string]bool{unaidedRestart.name: true}},
		"redsync":         {(*world).withRedsync, map[string]bool{stalledFailover.name: true, unaidedRestart.name: true}},
	} {
		runs[name] = func(t *testing.T) {
			w := c.setUp(newWorld(t, 1))
			for _, f := range []fault{stalledFailover, unaidedRestart} {
				expected, known := c.expected[f.name]
				found := w.doubleHolders(f, expected)
				if known && expected != (len(found) > 0) {
					t.Errorf("seed %d, when %s: want double holders: %t, found %v", w.seed, f.name, expected, found)
				}
			}
		}
	}
	together(t, runs)
}

// doubleHolders repeats the fault for the rounds, and if it must find one, until it has.
func (w *world) doubleHolders(f fault, mustFind bool) (found []Violation) {
	const patience = 20
	exclusive := func(*rand.Rand) (claim, time.Duration) { return claim{permits: 1, ttl: restartGrace}, 8 * time.Second }
	strike := func() {
		// Leases pile up before the fault, and rivals get their chance after it.
		time.Sleep(2 * time.Second)
		w.strike(f)
		time.Sleep(time.Second)
	}
	round, grants := 0, w.tally.grants
	for ; round < *rounds || mustFind && len(found) == 0 && round < patience; round++ {
		for _, violation := range w.runEpoch(strike, duels(100*time.Millisecond, exclusive)) {
			if violation.Kind == DoubleHolder {
				found = append(found, violation)
			}
		}
	}
	w.t.Logf("%s, %d times: %d double holders in %d grants", f.name, round, len(found), w.tally.grants-grants)
	return found
}
