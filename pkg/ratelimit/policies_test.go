package ratelimit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
)

const tiered = `api: {
  limits: [{limit: 2, window: 1m}, {limit: 3, window: 1h}],
  plans: {pro: [{limit: 5, window: 1m}, {limit: 6, window: 1h}]},
  overrides: [{key: vip, limits: [{limit: 4, window: 1m}]}, {key: "internal-*", unlimited: true}]}`

func TestTheTightestTierDecides(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL).with(t, tiered), under("api", "k", 1)
		const m, h = time.Minute, time.Hour
		for i, step := range []struct {
			after    time.Duration
			allowed  bool
			tightest int
			tiers    []ratelimit.Usage
		}{
			{0, true, 0, []ratelimit.Usage{{2, m, 1, 1, 0, m}, {3, h, 1, 2, 0, h}}},
			{0, true, 0, []ratelimit.Usage{{2, m, 2, 0, 0, m}, {3, h, 2, 1, 0, h}}},
			{0, false, 0, []ratelimit.Usage{{2, m, 2, 0, m, m}, {3, h, 2, 1, 0, h}}},
			{m, true, 1, []ratelimit.Usage{{2, m, 1, 1, 0, m}, {3, h, 3, 0, 0, h}}},
			{m, false, 1, []ratelimit.Usage{{2, m, 0, 2, 0, 0}, {3, h, 3, 0, 58 * m, 59 * m}}},
		} {
			f.clock.Advance(step.after)
			if d := ask(t, f.Check, c); d.Allowed != step.allowed || !slices.Equal(d.Tiers, step.tiers) || d.Usage != step.tiers[step.tightest] {
				t.Errorf("step %d: got %+v, want %+v", i, d, step)
			}
		}
	})
}

func TestPlansAndOverridesShareTheHistory(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL).with(t, tiered)
		free, pro := under("api", "k", 1), under("api", "k", 1)
		pro.Plan = "pro"
		if onFree, onPro := f.admitted(t, free, 9), f.admitted(t, pro, 9); onFree != 2 || onPro != 3 || ask(t, f.Peek, pro).Rule != "pro" {
			t.Errorf("admitted %d, then %d on the plan", onFree, onPro)
		}
		f.with(t, `api: {limits: [{limit: 7, window: 1m}]}`)
		if more := f.admitted(t, free, 9); more != 2 {
			t.Errorf("admitted %d more under a raised limit", more)
		}

		f.with(t, tiered)
		if pro.Key = "vip"; f.admitted(t, pro, 9) != 4 || ask(t, f.Peek, pro).Rule != "vip" {
			t.Error("the override did not beat the plan")
		}
		before := f.calls.Load()
		d := ask(t, f.Check, under("api", "internal-7", 1e12))
		if !d.Allowed || !d.Unlimited || d.Rule != "internal-*" || f.calls.Load() != before {
			t.Errorf("an unlimited key got %+v, after %d calls", d, f.calls.Load()-before)
		}
		f.wantSettled(t, under("api", "internal-7", 0), d.Charge, 5, false)
	})
}

func TestAPolicyCanCountInAnotherNamespace(t *testing.T) {
	env := redistest.Shared(t, "cluster")
	policies := `own: {limits: [{limit: 1, window: 1h}]}, common: {limits: [{limit: 1, window: 1h}], namespace: ` + redistest.Namespace(t) + `}`
	a, b := newFixture(t, env.URL).with(t, policies), newFixture(t, env.URL).with(t, policies)
	if a.admitted(t, under("own", "k", 1), 1)+b.admitted(t, under("own", "k", 1), 1) != 2 {
		t.Error("two namespaces shared a limit")
	}
	common := under("common", "k", 1)
	d := ask(t, a.Check, common)
	if !d.Allowed || ask(t, b.Check, common).Allowed {
		t.Error("they did not share the common one")
	}
	b.wantSettled(t, common, d.Charge, 0, true)
	a.wantSettled(t, common, d.Charge, 0, false)
}

func TestShadowModeReportsWhatItWouldDeny(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL).with(t, `p: {limits: [{limit: 1, window: 1h}], shadow: true}`), under("p", "k", 1)
		first, second := ask(t, f.Check, c), ask(t, f.Check, c)
		if first.ShadowDenied || !second.Allowed || !second.ShadowDenied || second.RetryAfter != 0 || second.Used != 1 {
			t.Errorf("got %+v, then %+v", first, second)
		}
		f.wantSettled(t, c, second.Charge, 0, false)
		if d, err := f.Wait(t.Context(), c, 2*time.Hour); err != nil || !d.ShadowDenied {
			t.Errorf("a waiter got %+v, %v", d, err)
		}

		enforced := inline("k", 2, 1, time.Hour)
		if v := f.checkAll(t, c, enforced); !v.Allowed || !v.Results[0].ShadowDenied || v.Results[1].Used != 1 {
			t.Errorf("beside a real limit: %+v", v)
		}
		if f.checkAll(t, under("p", "other", 1), inline("k", 0, 1, time.Hour)).Allowed {
			t.Error("it let a real denial pass")
		}
		f.wantUsed(t, under("p", "other", 1), 0)
	})
}

const login = `login: {limits: [{limit: 2, window: 1m}, {limit: 100, window: 10m}], block_for: 15m}`

func TestTheFirstDenialLocksTheKeyOut(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL).with(t, login), under("login", "k", 1)
		f.admitted(t, c, 2)
		if d := ask(t, f.Peek, c); d.Allowed || d.Blocked {
			t.Fatalf("a peek got %+v", d)
		}
		for _, left := range []time.Duration{15 * time.Minute, 10 * time.Minute, 5 * time.Minute} {
			if d := ask(t, f.Check, c); d.Allowed || !d.Blocked || d.RetryAfter != left || d.Remaining != 0 {
				t.Fatalf("with %v left: %+v", left, d)
			}
			f.clock.Advance(5 * time.Minute)
		}

		// Those that share a run with the first denial still get their turn.
		decisions, err := f.together(slices.Repeat([]ratelimit.Check{c}, 20))
		if err != nil || !decisions[1].Allowed || decisions[1].Blocked || decisions[1].Tiers[1].Used != 2 || !decisions[2].Blocked {
			t.Fatalf("after the lockout: %+v, %v", decisions[:3], err)
		}
		f.reset(t, c)
		if !ask(t, f.Check, c).Allowed {
			t.Error("a reset left the lockout")
		}
	})
}

func TestALockoutOutlivesTheWindow(t *testing.T) {
	env := redistest.Shared(t, "single")
	f := newFixture(t, env.URL).with(t, login)
	f.admitted(t, under("login", "used", 1), 3)
	f.admitted(t, under("login", "unused", 3), 1)
	for _, key := range []string{"used", "unused"} {
		if ttl := env.Rig.Servers[0].Client.PTTL(t.Context(), f.store.PolicyKey("", "login", key)).Val(); ttl < 14*time.Minute {
			t.Errorf("%s has a TTL of %v", key, ttl)
		}
	}
}

func TestAPolicyIsNamedAloneAndMustExist(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "single").URL).with(t, tiered)
	for _, bad := range []struct {
		check   ratelimit.Check
		code    fault.Code
		mention string
	}{
		{under("apl", "k", 1), fault.UnknownPolicy, "apl"},
		{ratelimit.Check{Key: "k", Policy: "api", Plan: "gold"}, fault.InvalidRequest, "plan"},
		{ratelimit.Check{Key: "k", Policy: "api", Window: time.Hour}, fault.InvalidRequest, "window"},
		{ratelimit.Check{Key: "k", Policy: "api", Limit: new(int64(0))}, fault.InvalidRequest, "limit"},
		{ratelimit.Check{Key: "k", Plan: "pro", Limit: new(int64(1)), Window: time.Hour}, fault.InvalidRequest, "plan"},
		{under("api", "k", 0), fault.InvalidRequest, "cost"},
	} {
		_, err := f.Check(t.Context(), bad.check)
		storetest.WantFault(t, err, bad.code, bad.mention)
		_, err = f.CheckAll(t.Context(), []ratelimit.Check{under("api", "k", 1), bad.check}, 0)
		storetest.WantFault(t, err, bad.code, "checks[1]", bad.mention)
	}
	if calls := f.calls.Load(); calls > 0 {
		t.Errorf("%d calls reached Redis", calls)
	}
}
