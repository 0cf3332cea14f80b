package ratelimit_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
	"github.com/sluice/sluice/pkg/store"
)

func TestMain(m *testing.M) {
	storetest.SeedProperties(12)
	redistest.Main(m)
}

// fixture is one sidecar's limiter. Its clock stands still while keys expire in
// real time, so its windows must be longer than a test takes.
type fixture struct {
	*ratelimit.Limiter
	store   *store.Store
	options store.Options
	clock   *storetest.Clock
	// calls counts those made to Redis, and down fails them.
	calls *atomic.Int64
	down  *atomic.Bool
}

func newFixture(t *testing.T, url string) fixture {
	clock := storetest.NewClock()
	f := open(t, store.Options{URL: url, Clock: clock.Now})
	f.clock = clock
	return f
}

func open(t *testing.T, o store.Options) fixture {
	f := fixture{options: storetest.Options(t, o), calls: new(atomic.Int64), down: new(atomic.Bool)}
	f.options.Outage = func(store.Class) bool {
		f.calls.Add(1)
		return f.down.Load()
	}
	f.store = storetest.Open(t, f.options)
	f.Limiter = ratelimit.New(f.store)
	t.Cleanup(f.Close)
	<-f.store.Tried()
	return f
}

// sibling is another sidecar on the same Redis, namespace, clock and policies.
func (f fixture) sibling(t *testing.T) fixture {
	other := open(t, f.options)
	other.clock = f.clock
	other.SetPolicies(f.Policies())
	return other
}

// with takes the entries of a policy file.
func (f fixture) with(t *testing.T, policies string) fixture {
	t.Helper()
	set, err := policy.Parse("test.yaml", []byte("policies: {"+policies+"}"))
	if err != nil {
		t.Fatal(err)
	}
	f.SetPolicies(set)
	return f
}

func inline(key string, limit, cost int64, window time.Duration) ratelimit.Check {
	return ratelimit.Check{Key: key, Limit: &limit, Window: window, Cost: &cost}
}

func under(policyName, key string, cost int64) ratelimit.Check {
	return ratelimit.Check{Key: key, Policy: policyName, Cost: &cost}
}

func (f fixture) check(t *testing.T, key string, limit, cost int64, window time.Duration) ratelimit.Decision {
	t.Helper()
	return ask(t, f.Check, inline(key, limit, cost, window))
}

// ask calls Check, Peek or Record.
func ask(t *testing.T, call func(context.Context, ratelimit.Check) (ratelimit.Decision, error), c ratelimit.Check) ratelimit.Decision {
	t.Helper()
	d, err := call(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// admitted makes the check this many times.
func (f fixture) admitted(t *testing.T, c ratelimit.Check, times int) (count int) {
	t.Helper()
	for range times {
		if ask(t, f.Check, c).Allowed {
			count++
		}
	}
	return count
}

// wantUsed takes the units of each tier.
func (f fixture) wantUsed(t *testing.T, c ratelimit.Check, want ...int64) {
	t.Helper()
	d := ask(t, f.Peek, c)
	for i, tier := range tiersOf(d) {
		if tier.Used != want[i] {
			t.Fatalf("%q has used %d per %v, want %d", c.Key, tier.Used, tier.Window, want[i])
		}
	}
}

func tiersOf(d ratelimit.Decision) []ratelimit.Usage {
	if d.Tiers == nil {
		return []ratelimit.Usage{d.Usage}
	}
	return d.Tiers
}

func (f fixture) checkAll(t *testing.T, checks ...ratelimit.Check) ratelimit.Verdict {
	t.Helper()
	v, err := f.CheckAll(t.Context(), checks, 0)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func (f fixture) wantSettled(t *testing.T, c ratelimit.Check, charge string, cost int64, want bool) {
	t.Helper()
	c.Cost = &cost
	if settled, err := f.Settle(t.Context(), c, charge); settled != want || err != nil {
		t.Fatalf("settling at %d: got %t, %v, want %t", cost, settled, err, want)
	}
}

func (f fixture) reset(t *testing.T, c ratelimit.Check) {
	t.Helper()
	if err := f.Reset(t.Context(), c); err != nil {
		t.Fatal(err)
	}
}

// together starts the checks at once, so that most share a script's run.
func (f fixture) together(checks []ratelimit.Check) (decisions []ratelimit.Decision, err error) {
	decisions, errs := make([]ratelimit.Decision, len(checks)), make([]error, len(checks))
	var pending sync.WaitGroup
	for i, c := range checks {
		pending.Add(1)
		f.StartCheck(c, func(d ratelimit.Decision, err error) {
			decisions[i], errs[i] = d, err
			pending.Done()
		})
	}
	pending.Wait()
	return decisions, errors.Join(errs...)
}
