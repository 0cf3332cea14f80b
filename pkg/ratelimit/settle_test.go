package ratelimit_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
)

const budget = `p: {limits: [{limit: 100, window: 1m}, {limit: 1000, window: 1h}], plans: {daily: [{limit: 9000, window: 1d}]}}`

func TestPeekChargesNothingAndRecordAnything(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL), inline("k", 10, 4, time.Minute)
		if d := ask(t, f.Peek, c); !d.Allowed || d.Remaining != 10 || d.Charge != "" {
			t.Errorf("peek: %+v", d)
		}
		ask(t, f.Record, c)
		f.clock.Advance(time.Second)
		over := ask(t, f.Record, inline("k", 10, 11, time.Minute))
		if !over.Allowed || over.Used != 15 || over.Remaining != 0 {
			t.Errorf("record: %+v", over)
		}
		if d := ask(t, f.Peek, c); d.Allowed || d.RetryAfter != time.Minute {
			t.Errorf("peek past the limit: %+v", d)
		}
		f.wantSettled(t, c, over.Charge, 1, true)
		f.wantUsed(t, c, 5)
	})
}

func TestRecordsOfAnySizeKeepTheKeyShut(t *testing.T) {
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL), inline("k", 1e12, 1e12, time.Hour)
		first := ask(t, f.Record, c)
		for i := range 400 {
			f.clock.Advance(time.Duration(i%2) * time.Millisecond)
			ask(t, f.Record, c)
		}
		f.wantSettled(t, c, first.Charge, 0, true)
		if d := f.check(t, "k", 1e12, 1, time.Hour); d.Allowed || d.RetryAfter != time.Hour {
			t.Errorf("got %+v", d)
		}
		f.clock.Advance(time.Hour)
		f.wantUsed(t, c, 0)
	})
}

func TestSettling(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL).with(t, budget), under("p", "k", 30)
		var charges []string
		for range 3 {
			charges = append(charges, ask(t, f.Check, c).Charge)
			f.clock.Advance(10 * time.Second)
		}
		f.wantSettled(t, c, charges[2], 0, true)
		if d := ask(t, f.Peek, c); d.Used != 60 || d.Reset != 40*time.Second {
			t.Errorf("after the newest was given back: %+v", d)
		}
		f.wantSettled(t, c, charges[2], 0, false)
		f.wantSettled(t, c, charges[2], 99, false)
		f.wantSettled(t, c, charges[0], 10, true)
		f.wantUsed(t, c, 40, 40)
		f.wantSettled(t, c, charges[1], 130, true)
		f.wantUsed(t, c, 140, 140)

		// The excess counts from the time of the settle.
		f.clock.Advance(40 * time.Second)
		f.wantUsed(t, c, 100, 140)

		f.clock.Advance(time.Minute)
		inTime, late := ask(t, f.Check, c), ask(t, f.Check, c)
		f.clock.Advance(ratelimit.SettleWithin)
		ask(t, f.Check, c)
		f.wantSettled(t, c, inTime.Charge, 0, true)
		f.wantUsed(t, c, 30, 200)
		f.clock.Advance(time.Microsecond)
		f.wantSettled(t, c, late.Charge, 0, false)
		f.wantUsed(t, c, 30, 200)
	})
}

func TestARefundGoesWhereTheChargeDid(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "single").URL).with(t, budget)
	c, daily := under("p", "k", 30), under("p", "k", 30)
	daily.Plan = "daily"
	ask(t, f.Check, daily)
	f.wantSettled(t, daily, ask(t, f.Check, c).Charge, 0, true)
	f.wantUsed(t, c, 0, 0)
	f.wantUsed(t, daily, 30)
}

func TestResetEmptiesEveryTierAndVoidsItsCharges(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL).with(t, budget)
		c, daily := under("p", "k", 3), under("p", "k", 3)
		daily.Plan = "daily"
		var before []string
		for range 30 {
			f.clock.Advance(time.Millisecond)
			before = append(before, ask(t, f.Check, c).Charge)
		}
		ask(t, f.Check, daily)
		f.reset(t, c)
		f.wantUsed(t, c, 0, 0)
		f.wantUsed(t, daily, 0)

		after := ask(t, f.Check, c).Charge
		f.wantSettled(t, c, before[29], 0, false)
		f.wantSettled(t, c, before[0], 50, false)
		f.wantUsed(t, c, 3, 3)
		f.wantSettled(t, c, after, 1, true)
		f.wantUsed(t, c, 1, 1)
	})
}

func TestAChargeFromBeforeAWipeGivesNothingBack(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, c := newFixture(t, env.URL), inline("k", 10, 5, time.Hour)
	lost := ask(t, f.Check, c).Charge
	env.Rig.Servers[0].Client.Del(t.Context(), f.store.RateKey("k", time.Hour.Milliseconds()))
	f.clock.Advance(time.Microsecond)
	ask(t, f.Check, c)
	f.wantSettled(t, c, lost, 0, true)
	f.wantUsed(t, c, 5)
}

func TestNoKeyLacksATTL(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	f, redis := newFixture(t, rig.URL).with(t, budget+","+login+", local: {limits: [{limit: 1, window: 1h}], on_error: local}"), rig.Servers[0].Client
	for key, cost := range map[string]int64{"less": 0, "same": 5, "more": 9} {
		c := under("p", key, 5)
		charge := ask(t, f.Check, c).Charge
		redis.Del(t.Context(), f.store.PolicyKey("", "p", key)) // as its expiry does
		f.clock.Advance(10 * time.Minute)
		f.wantSettled(t, c, charge, cost, true)
	}
	f.reset(t, under("p", "reset", 1))
	ask(t, f.Record, under("p", "recorded", 1))
	ask(t, f.Peek, under("p", "peeked", 1))
	ask(t, f.Check, under("login", "blocked", 3))
	if _, err := f.Wait(t.Context(), under("p", "waited", 101), time.Minute); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, "a heartbeat", func() bool { return redis.Exists(t.Context(), f.store.FleetKey("")).Val() == 1 })
	keys := redis.Keys(t.Context(), "*").Val()
	if len(keys) != 8 {
		t.Errorf("Redis has %q, want three marks, the fleet, and the keys more, reset, recorded and blocked", keys)
	}
	for _, key := range keys {
		if ttl := redis.PTTL(t.Context(), key).Val(); ttl <= 0 {
			t.Errorf("%s has a TTL of %v", key, ttl)
		}
	}
}

func TestASettleThatChangedNothingCanBeTriedAgain(t *testing.T) {
	env := redistest.Shared(t, "single")
	proxy := redistest.Proxy(t, env.Rig.Servers[0].Addr)
	f, c := newFixture(t, "redis://"+proxy.Addr), inline("k", 10, 5, time.Hour)
	f.wantSettled(t, c, ask(t, f.Check, c).Charge, 0, true)
	charge, refund := ask(t, f.Check, c).Charge, inline("k", 10, 2, time.Hour)

	held, deliver := proxy.HoldNextReply(":settled:")
	failed := make(chan error)
	go func() {
		_, err := f.Settle(t.Context(), refund, charge)
		failed <- err
	}()
	storetest.Receive(t, "the mark", held)
	f.down.Store(true)
	deliver()
	storetest.WantFault(t, <-failed, fault.Unavailable)
	f.down.Store(false)
	f.wantSettled(t, c, charge, 2, true)
	f.wantSettled(t, c, charge, 0, false)
	f.wantUsed(t, c, 2)

	// One whose reply was lost may have run, and must not run again.
	charge = ask(t, f.Check, c).Charge
	proxy.LoseNextReply(":room")
	_, err := f.Settle(t.Context(), refund, charge)
	storetest.WantFault(t, err, fault.Unavailable)
	f.wantSettled(t, c, charge, 2, false)
	f.wantUsed(t, c, 4)
}

func TestBadSettlesChangeNothing(t *testing.T) {
	f, c := newFixture(t, redistest.Shared(t, "single").URL), inline("k", 10, 5, time.Hour)
	charge, noCost := ask(t, f.Check, c).Charge, c
	noCost.Cost = nil
	for _, bad := range []struct {
		check           ratelimit.Check
		charge, mention string
	}{
		{noCost, charge, "cost is required"},
		{inline("k", 10, -1, time.Hour), charge, "cost"},
		{c, "", "charge is required"},
		{c, charge[1:], "charge"},
		{inline("other", 10, 0, time.Hour), charge, "another check"},
		{inline("k", 10, 0, time.Minute), charge, "another check"},
	} {
		_, err := f.Settle(t.Context(), bad.check, bad.charge)
		storetest.WantFault(t, err, fault.InvalidRequest, bad.mention)
	}
	_, err := newFixture(t, f.options.URL).Settle(t.Context(), c, charge)
	storetest.WantFault(t, err, fault.InvalidRequest, "another check")
	f.wantSettled(t, c, charge, 1, true)
}

func FuzzCharge(f *testing.F) {
	f.Add("AQZkFO1jAAAAAAAAAAXSTsTxqYxuWwAAAAAAAAAHAAAA6mA", "a")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, text, key string) {
		again, err := ratelimit.Recharge(text, key)
		if err != nil {
			if !errors.Is(err, fault.InvalidRequest) {
				t.Fatalf("%q: %v", text, err)
			}
		} else if twice, err := ratelimit.Recharge(again, key); twice != again || err != nil {
			t.Fatalf("%q became %q, and then %q, %v", text, again, twice, err)
		}
	})
}
