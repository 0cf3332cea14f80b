package ratelimit_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/ratelimit"
)

func TestAFloodOfDenialsStaysHere(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL), inline("k", 1, 1, time.Hour)
		ask(t, f.Check, c)
		before := f.calls.Load()
		for elapsed := time.Duration(0); elapsed < time.Second; elapsed += time.Millisecond {
			if d := ask(t, f.Check, c); d.RetryAfter != time.Hour-elapsed || d.Reset != d.RetryAfter {
				t.Fatalf("after %v: %+v", elapsed, d)
			}
			f.clock.Advance(time.Millisecond)
		}
		if calls := f.calls.Load() - before; calls != 10 {
			t.Errorf("a second's flood made %d calls, want 10", calls)
		}

		f.checkAll(t, c, inline("site", 9, 1, time.Hour))
		before = f.calls.Load()
		if f.checkAll(t, c, inline("site", 9, 1, time.Hour)).Allowed || f.calls.Load() != before {
			t.Error("a denied check-all reached Redis again")
		}
	})
}

func TestOtherKindsOfFloodStayHereToo(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "cluster").URL).with(t, login)
	full, site := inline("full", 1, 1, time.Hour), inline("site", 1000, 1, time.Hour)
	ask(t, f.Check, full)
	f.waiter(t.Context(), t, time.Hour, full)
	f.admitted(t, under("login", "k", 1), 3)
	for name, flood := range map[string]struct {
		checks   []ratelimit.Check
		patience time.Duration
	}{
		"waits during a lockout":      {[]ratelimit.Check{under("login", "k", 1)}, time.Second},
		"waits behind another waiter": {[]ratelimit.Check{full}, time.Second},
		"beside a limit in use":       {[]ratelimit.Check{site, full}, 0},
	} {
		const rounds = 100
		before := f.calls.Load()
		for range rounds {
			ask(t, f.Check, site)
			if v, err := f.CheckAll(t.Context(), flood.checks, flood.patience); err != nil || v.Allowed {
				t.Fatalf("%s: got %+v, %v", name, v, err)
			}
		}
		if calls := f.calls.Load() - before - rounds; calls > rounds/5 {
			t.Errorf("%s: %d denials made %d calls", name, rounds, calls)
		}
	}
}

func TestADenialAnswersOnlyItsOwnQuestion(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "single").URL)
	f.check(t, "k", 10, 8, time.Hour)
	for _, fitting := range []ratelimit.Check{inline("k", 10, 1, time.Hour), inline("k", 20, 5, time.Hour), inline("k", 10, 5, time.Minute), inline("j", 10, 5, time.Hour)} {
		if f.check(t, "k", 10, 5, time.Hour).Allowed || !ask(t, f.Check, fitting).Allowed {
			t.Errorf("a cost of %d in %d per %v on %q", *fitting.Cost, *fitting.Limit, fitting.Window, fitting.Key)
		}
	}
	ask(t, f.Record, inline("k", 10, 100, time.Hour))
	if used := f.check(t, "k", 10, 5, time.Hour).Used; used != 114 {
		t.Errorf("after a record, a denial says %d are used", used)
	}
}

func TestNewRoomShowsAtOnceHereAndSoonElsewhere(t *testing.T) {
	here, c := newFixture(t, redistest.Shared(t, "cluster").URL), inline("k", 1, 1, time.Hour)
	elsewhere := here.sibling(t)
	charge := ask(t, here.Check, c).Charge
	for _, makeRoom := range []func(){func() { here.wantSettled(t, c, charge, 0, true) }, func() { here.reset(t, c) }} {
		for _, sidecar := range []fixture{here, elsewhere} {
			if ask(t, sidecar.Check, c).Allowed {
				t.Fatal("it was not full")
			}
			if makeRoom(); sidecar.store != here.store {
				here.clock.Advance(100 * time.Millisecond)
			}
			d := ask(t, sidecar.Check, c)
			if charge = d.Charge; !d.Allowed {
				t.Fatalf("still denied: %+v", d)
			}
		}
	}
}

func TestADenialOnItsWayIsForgottenToo(t *testing.T) {
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	f, c := newFixture(t, "redis://"+proxy.Addr), inline("k", 1, 1, time.Hour)
	ask(t, f.Check, c)
	held, deliver := proxy.HoldNextReply("evalsha")
	denied := make(chan ratelimit.Decision, 1)
	f.StartCheck(c, func(d ratelimit.Decision, _ error) { denied <- d })
	storetest.Receive(t, "the denial to be decided", held)

	// This is how a reset that overtakes the denial ends.
	direct := f.options
	direct.URL = redistest.Shared(t, "single").URL
	open(t, direct).reset(t, c)
	f.RoomOn(f.store.RateKey("k", time.Hour.Milliseconds()))
	deliver()
	if storetest.Receive(t, "the denial", denied).Allowed || !ask(t, f.Check, c).Allowed {
		t.Error("the denial outlived the reset")
	}
}
