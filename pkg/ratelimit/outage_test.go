package ratelimit_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/store"
)

const onErrors = `
  error: {limits: &six [{limit: 6, window: 1h}]},
  deny: {limits: *six, on_error: deny},
  allow: {limits: *six, on_error: allow},
  local: {limits: *six, on_error: local},
  shadow: {limits: *six, shadow: true}`

func TestEachOnError(t *testing.T) {
	f := newFixture(t, store.Embedded).with(t, onErrors)
	f.down.Store(true)
	for _, c := range []ratelimit.Check{under("error", "k", 1), inline("k", 6, 1, time.Hour)} {
		_, err := f.Check(t.Context(), c)
		storetest.WantFault(t, err, fault.Unavailable)
		_, err = f.Wait(t.Context(), c, time.Hour)
		storetest.WantFault(t, err, fault.Unavailable)
	}
	for name, want := range map[string]int{"deny": 0, "allow": 9, "local": 6, "shadow": 9} {
		c := under(name, "k", 1)
		if d := ask(t, f.Peek, c); !d.Degraded || d.Allowed != (want > 0) {
			t.Errorf("%s: a peek got %+v", name, d)
		}
		if got := f.admitted(t, c, 9); got != want {
			t.Errorf("%s: admitted %d of 9, want %d", name, got, want)
		}
		storetest.WantFault(t, f.Reset(t.Context(), c), fault.Unavailable)
	}
	if d := ask(t, f.Check, under("allow", "k", 7)); d.RetryAfter != ratelimit.Never {
		t.Errorf("a cost above the limit: %+v", d)
	}
	_, err := f.Record(t.Context(), under("deny", "k", 1))
	storetest.WantFault(t, err, fault.Unavailable)
	ask(t, f.Record, under("local", "recorded", 4))
	if got := f.admitted(t, under("local", "recorded", 1), 9); got != 2 {
		t.Errorf("admitted %d after a record of 4", got)
	}

	if f.checkAll(t, under("local", "fresh", 6), under("deny", "k", 1)).Allowed || !f.checkAll(t, under("local", "fresh", 6), under("allow", "k", 1)).Allowed {
		t.Error("check-all was not all or none")
	}
	charge := ask(t, f.Check, under("allow", "k", 1)).Charge
	f.down.Store(false)
	if d := ask(t, f.Check, under("deny", "k", 1)); !d.Allowed || d.Degraded {
		t.Errorf("with Redis back: %+v", d)
	}
	f.wantSettled(t, under("allow", "k", 1), charge, 0, false)
}

func TestOnErrorDoesNotCoverAMistake(t *testing.T) {
	env := redistest.Shared(t, "single")
	f := newFixture(t, env.URL).with(t, onErrors)
	env.Rig.Servers[0].Client.Set(t.Context(), f.store.PolicyKey("", "allow", "k"), "foreign", time.Minute)
	_, err := f.Check(t.Context(), under("allow", "k", 1))
	storetest.WantFault(t, err, fault.Misconfigured)
}

func TestEachSidecarTakesAnEqualShare(t *testing.T) {
	f, c := newFixture(t, redistest.Shared(t, "cluster").URL).with(t, onErrors), under("local", "k", 1)
	f.sibling(t)
	leaving := f.sibling(t)
	redistest.Eventually(t, "three sidecars", func() bool { return f.Sidecars() == 3 })
	f.down.Store(true)
	if got := f.admitted(t, c, 9); got != 2 {
		t.Errorf("admitted %d, want a third of 6", got)
	}
	d := ask(t, f.Check, c)
	if d.RetryAfter.Round(time.Second) != 30*time.Minute {
		t.Fatalf("got %+v", d)
	}
	f.down.Store(false)
	leaving.Close()
	redistest.Eventually(t, "two sidecars", func() bool { return f.Sidecars() == 2 })
	f.down.Store(true)
	f.clock.Advance(d.RetryAfter + time.Microsecond)
	if got := f.admitted(t, c, 9); got != 1 {
		t.Errorf("admitted %d after the retry time", got)
	}
}

func TestTheLocalFallbackIsBounded(t *testing.T) {
	f, busy := newFixture(t, store.Embedded).with(t, onErrors), under("local", "busy", 6)
	f.down.Store(true)
	ask(t, f.Check, busy)
	for i := range 3 * ratelimit.MaxBuckets {
		ask(t, f.Check, under("local", strconv.Itoa(i), 1))
		if i%1000 == 0 && ask(t, f.Check, busy).Allowed {
			t.Fatalf("%d other keys pushed a busy one out", i)
		}
	}
	if kept := f.Buckets(); kept > 2*ratelimit.MaxBuckets {
		t.Errorf("it keeps %d buckets", kept)
	}
}

func TestOnlyTheKeysOfAFrozenShardAreDegraded(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{})
	f := open(t, store.Options{URL: rig.URL, Timeout: 2 * time.Second}).with(t, onErrors)
	frozen := rig.Servers[0]
	keyOn := func(policy string, onFrozen bool) ratelimit.Check {
		for i := 0; ; i++ {
			primary, err := rig.PrimaryFor(f.store.PolicyKey("", policy, strconv.Itoa(i)))
			if err != nil {
				t.Fatal(err)
			}
			if (primary == frozen) == onFrozen {
				return under(policy, strconv.Itoa(i), 1)
			}
		}
	}
	healthy, allowed, denied, failing, local := keyOn("error", false), keyOn("allow", true), keyOn("deny", true), keyOn("error", true), keyOn("local", true)
	frozen.Freeze()
	if v := f.checkAll(t, healthy, allowed); !v.Allowed || v.Results[0].Degraded || !v.Results[1].Degraded {
		t.Errorf("beside allow: %+v", v)
	}
	if v := f.checkAll(t, healthy, denied); v.Allowed || !v.Results[0].Allowed {
		t.Errorf("beside deny: %+v", v)
	}
	_, err := f.CheckAll(t.Context(), []ratelimit.Check{healthy, failing}, 0)
	storetest.WantFault(t, err, fault.Unavailable)
	f.wantUsed(t, healthy, 1)

	f.admitted(t, healthy, 5)
	if f.checkAll(t, healthy, local).Allowed {
		t.Error("a full key let the call pass")
	}
	f.wantUsed(t, local, 0)

	frozen.Thaw()
	redistest.Eventually(t, "Redis to be used again", func() bool { return !ask(t, f.Check, denied).Degraded })
}
