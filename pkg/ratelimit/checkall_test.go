package ratelimit_test

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/store"
)

func TestADeniedUserTakesNothingFromTheSite(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL)
		user, site := inline("user", 2, 1, time.Hour), inline("site", 10, 1, time.Minute)
		var v ratelimit.Verdict
		for range 5 {
			v = f.checkAll(t, site, user)
		}
		if r := v.Results; v.Allowed || v.RetryAfter != time.Hour || !r[0].Allowed || r[0].Remaining != 8 || r[0].Charge != "" || r[1].Allowed {
			t.Errorf("got %+v", v)
		}
		f.wantUsed(t, site, 2)
		if v := f.checkAll(t, user, inline("site", 10, 11, time.Minute)); v.RetryAfter != ratelimit.Never {
			t.Errorf("with a cost that never fits: %+v", v)
		}
	})
}

func TestChecksOnOneLogAddUp(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL), inline("k", 10, 4, time.Hour)
		if v := f.checkAll(t, c, c, c); v.RetryAfter != ratelimit.Never {
			t.Errorf("12 of 10: %+v", v)
		}
		if f.checkAll(t, c, inline("k", 5, 2, time.Hour)).Allowed {
			t.Error("6 fitted in 5")
		}
		v := f.checkAll(t, c, inline("other", 1, 1, time.Hour), inline("k", 20, 3, time.Hour))
		if !v.Allowed || v.Results[0].Remaining != 3 || v.Results[2].Remaining != 13 {
			t.Fatalf("got %+v", v)
		}
		f.wantSettled(t, c, v.Results[2].Charge, 0, true)
		f.wantUsed(t, c, 4)
	})
}

func TestTheMostChecksWithSeveralTiers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL).with(t, `p: {limits: [{limit: 9, window: 1m}, {limit: 9, window: 2m}, {limit: 1, window: 3m}, {limit: 9, window: 4m}]}`)
		var checks []ratelimit.Check
		for i := range ratelimit.MaxChecks + 1 {
			checks = append(checks, under("p", strconv.Itoa(i), 1))
		}
		for _, bad := range [][]ratelimit.Check{nil, checks} {
			_, err := f.CheckAll(t.Context(), bad, 0)
			storetest.WantFault(t, err, fault.InvalidRequest, "checks", "64")
		}
		if !f.checkAll(t, checks[1:]...).Allowed || f.checkAll(t, checks[:ratelimit.MaxChecks]...).Allowed {
			t.Error("want them allowed once")
		}
		f.wantUsed(t, checks[0], 0, 0, 0, 0)
		f.wantUsed(t, checks[40], 1, 1, 1, 1)
	})
}

func TestOnlyTheKeyAtFaultIsLockedOut(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL).with(t, login)
		account, address := under("login", "account", 2), under("login", "address", 1)
		f.checkAll(t, address, account)
		if v := f.checkAll(t, address, account); v.RetryAfter != 15*time.Minute || v.Results[0].Blocked || !v.Results[1].Blocked {
			t.Errorf("got %+v", v)
		}
		if !ask(t, f.Check, address).Allowed {
			t.Error("the other key was locked out")
		}
	})
}

// The site has exactly the room that the users' own limits let them use, so a
// unit that the flood held even for a moment would deny somebody.
func TestAFloodOfCheckAllDeniesNobodyElse(t *testing.T) {
	const others, floodLimit = 200, 3
	first := newFixture(t, redistest.Shared(t, "cluster").URL)
	sidecars := []fixture{first, first.sibling(t), first.sibling(t)}
	site := inline("site", others+floodLimit, 1, time.Hour)

	var flood sync.WaitGroup
	var admitted, tries atomic.Int64
	var over atomic.Bool
	for i := range 24 {
		flood.Go(func() {
			for !over.Load() {
				// The clock moves past the denial cache, so that the flood reaches Redis.
				first.clock.Advance(20 * time.Millisecond)
				v, err := sidecars[i%3].CheckAll(t.Context(), []ratelimit.Check{site, inline("flooder", floodLimit, 1, 300*24*time.Hour)}, 0)
				if tries.Add(1); err != nil {
					t.Error(err)
					return
				} else if v.Allowed {
					admitted.Add(1)
				}
			}
		})
	}
	defer flood.Wait()
	defer over.Store(true)
	redistest.Eventually(t, "the flood", func() bool { return tries.Load() > 100 })
	for user := range others {
		if v := sidecars[user%3].checkAll(t, site, inline(strconv.Itoa(user), 1, 1, time.Hour)); !v.Allowed {
			t.Fatalf("user %d was denied: %+v", user, v)
		}
	}
	first.wantUsed(t, site, others+floodLimit)
	if admitted.Load() != floodLimit {
		t.Errorf("%d of the flood's %d were admitted", admitted.Load(), tries.Load())
	}
}

// What is given back leaves a trace, so a key that is missing was never charged.
func TestASharedLimitIsNotChargedEvenForAMoment(t *testing.T) {
	env := redistest.Shared(t, "cluster")
	rival := newFixture(t, env.URL)
	site, user := inline("site", 5, 1, time.Hour), inline("user", 1, 1, time.Hour)
	calls, options := 0, rival.options
	options.Outage = func(store.Class) bool {
		// Both keys have been seen to fit.
		if calls++; calls == 3 {
			ask(t, rival.Check, user)
		}
		return false
	}
	s := storetest.Open(t, options)
	limiter := ratelimit.New(s)
	defer limiter.Close()
	<-s.Tried()

	// The user loses a race. Then it has room, but is locked out.
	limiter.SetPolicies(rival.with(t, `login: {limits: [{limit: 100, window: 1m}], block_for: 1h}`).Policies())
	ask(t, rival.Check, under("login", "user", 101))
	for _, own := range []ratelimit.Check{user, under("login", "user", 1)} {
		if v, err := limiter.CheckAll(t.Context(), []ratelimit.Check{site, own}, 0); err != nil || v.Allowed {
			t.Fatalf("got %+v, %v", v, err)
		}
		key := s.RateKey("site", time.Hour.Milliseconds())
		primary, err := env.Rig.PrimaryFor(key)
		if err != nil || primary.Client.Exists(t.Context(), key).Val() != 0 {
			t.Fatalf("the site was charged, or %v", err)
		}
	}
}

func TestRacingCheckAllsChargeAllOrNone(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL)
		for round := range 5 {
			site := inline("site"+strconv.Itoa(round), 10, 1, time.Hour)
			users, allowed := make([]ratelimit.Check, 40), make([]int64, 40)
			var racing sync.WaitGroup
			for i := range users {
				// Each user's key has the least room, so it is charged before the race for the site.
				users[i] = inline(site.Key+"/"+strconv.Itoa(i), 1, 1, time.Hour)
				racing.Go(func() {
					if v, err := f.CheckAll(t.Context(), []ratelimit.Check{site, users[i]}, 0); err != nil {
						t.Error(err)
					} else if v.Allowed {
						allowed[i] = 1
					} else if r := v.Results[1]; r.Used != 0 || r.Charge != "" {
						t.Errorf("a loser got %+v", r)
					}
				})
			}
			racing.Wait()
			for i, user := range users {
				f.wantUsed(t, user, allowed[i])
			}
			if winners := len(slices.DeleteFunc(allowed, func(n int64) bool { return n == 0 })); winners != 10 {
				t.Errorf("%d were admitted, want 10", winners)
			}
		}
	})
}
