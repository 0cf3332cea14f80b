//go:build faults

package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// tally is all that is kept of the epochs that are over.
type tally struct {
	epochs, grants, refusals int
	checks                   map[Outcome]int
	faults                   map[string]int
	violations               map[Kind]int
	checking                 time.Duration
}

func newTally() tally {
	return tally{checks: map[Outcome]int{}, faults: map[string]int{}, violations: map[Kind]int{}}
}

func (t *tally) add(e *epoch, found []Violation, checking time.Duration) {
	t.grants += len(e.leases)
	t.checking += checking
	for _, log := range e.rates {
		for _, c := range log.Checks {
			t.checks[c.Outcome]++
		}
	}
	for _, v := range found {
		t.violations[v.Kind]++
	}
}

func (t *tally) String() string {
	return fmt.Sprintf("epochs: %d, checked in %v\nlocks: %d grants, %d calls without one\nrate checks:%s\nfaults:%s\nviolations:%s",
		t.epochs, t.checking.Round(time.Millisecond), t.grants, t.refusals, listed(t.checks), listed(t.faults), listed(t.violations))
}

func listed[Name ~string](counts map[Name]int) string {
	var lines strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		fmt.Fprintf(&lines, "\n%8d %s", counts[name], name)
	}
	return fmt.Sprintf(" %d%s", total, &lines)
}
