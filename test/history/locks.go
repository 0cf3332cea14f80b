package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// Shared is the Permits of a shared lease.
const Shared = math.MaxInt64

// Lease is one grant of one name. A lease on several names is one Lease for each.
type Lease struct {
	Name    string
	Client  int
	Permits int64
	TTL     time.Duration
	// Token is 0 from a lock that has none.
	Token int64
	// Call is the call that acquired it.
	Call Span
	// Until is when it was last seen valid, before its release began. It is 0 if
	// the lease had ended when it arrived.
	Until time.Duration
}

func (l Lease) String() string {
	mode := fmt.Sprint("permits ", l.Permits)
	if l.Permits == Shared {
		mode = "shared"
	}
	return fmt.Sprintf("client %d, %s, ttl %v, token %d: asked from %v, valid until %.4fs",
		l.Client, mode, l.TTL, l.Token, l.Call, l.Until.Seconds())
}

// LockChecker checks one epoch after another. No lease may span two epochs, so
// all that it keeps is each name's last grant. Its zero value is ready.
type LockChecker struct{ last map[string]Lease }

// Check returns a violation for each name whose leases no correct lock could have granted.
func (c *LockChecker) Check(leases []Lease) (found []Violation) {
	if c.last == nil {
		c.last = map[string]Lease{}
	}
	byName := map[string][]Lease{}
	for _, l := range leases {
		byName[l.Name] = append(byName[l.Name], l)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		leases := byName[name]
		if last, ok := c.last[name]; ok {
			leases = append(leases, last)
		}
		c.last[name] = slices.MaxFunc(leases, byToken)
		if culprits := unexplained(leases, ignoreTokens); culprits != nil {
			found = append(found, Violation{DoubleHolder, name, describe(culprits)})
		} else if culprits := unexplained(leases, checkTokens); culprits != nil {
			found = append(found, Violation{StaleToken, name, describe(culprits)})
		}
	}
	return found
}

func byToken(a, b Lease) int { return cmp.Compare(a.Token, b.Token) }

// unexplained returns nil if the leases fit the model, and else those around the first that doesn't.
func unexplained(leases []Lease, tokens tokenRule) []Lease {
	model, operations := lockModel(leases, tokens), operationsOf(leases)
	if porcupine.CheckOperations(model, operations) {
		return nil
	}
	slices.SortFunc(leases, func(a, b Lease) int { return cmp.Compare(a.Call.To, b.Call.To) })
	// Leaving leases out never breaks a history, so the shortest broken prefix can be bisected.
	fits, broken := 0, len(leases)
	for broken-fits > 1 {
		if middle := (fits + broken) / 2; porcupine.CheckOperations(model, operationsOf(leases[:middle])) {
			fits = middle
		} else {
			broken = middle
		}
	}
	culprit := leases[fits]
	culprits := slices.DeleteFunc(slices.Clone(leases[:fits]), func(l Lease) bool {
		return l.Until < culprit.Call.To && (tokens == ignoreTokens || l.Token < culprit.Token)
	})
	return append(culprits, culprit)
}
