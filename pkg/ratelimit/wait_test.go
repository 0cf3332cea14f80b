package ratelimit_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/store"
)

type waited struct {
	ratelimit.Verdict
	err error
}

// waiter returns once the call stands in a line.
func (f fixture) waiter(ctx context.Context, t *testing.T, patience time.Duration, checks ...ratelimit.Check) <-chan waited {
	t.Helper()
	before, done := f.Waiters(), make(chan waited, 1)
	go func() {
		v, err := f.CheckAll(ctx, checks, patience)
		done <- waited{v, err}
	}()
	redistest.Eventually(t, "a waiter", func() bool { return f.Waiters() > before })
	return done
}

func (f fixture) advance(d time.Duration) {
	f.clock.Advance(d)
	f.Wake()
}

func wantAdmitted(t *testing.T, waiters ...<-chan waited) {
	t.Helper()
	for _, waiter := range waiters {
		if w := storetest.Receive(t, "a waiter's answer", waiter); w.err != nil || !w.Allowed || w.Results[0].Charge == "" {
			t.Fatalf("a waiter got %+v", w)
		}
	}
}

func TestWaitersAreServedInOrder(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL)
		costing := func(cost int64) ratelimit.Check { return inline("k", 4, cost, time.Hour) }
		ask(t, f.Check, costing(3))
		// The second would fit now, but the first would then never do.
		var waiters []<-chan waited
		for _, cost := range []int64{4, 1, 1, 2, 3} {
			waiters = append(waiters, f.waiter(t.Context(), t, ratelimit.MaxWait, costing(cost)))
		}
		f.wantUsed(t, costing(1), 3)
		for _, turn := range [][]<-chan waited{waiters[:1], waiters[1:4], waiters[4:]} {
			f.advance(time.Hour)
			wantAdmitted(t, turn...)
		}
		f.wantUsed(t, costing(1), 3)
	})
}

func TestAWaitThatCannotFitIsDeniedAtOnce(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL), inline("k", 2, 1, time.Hour)
		ask(t, f.Check, c)
		f.clock.Advance(10 * time.Minute)
		ask(t, f.Check, c)
		// Each is denied with just too little patience, and then joins the line.
		for _, turn := range []time.Duration{50 * time.Minute, time.Hour, 110 * time.Minute, 2 * time.Hour} {
			if d, err := f.Wait(t.Context(), c, turn-time.Millisecond); err != nil || d.Allowed || d.RetryAfter != turn {
				t.Fatalf("with a turn in %v: %+v, %v", turn, d, err)
			}
			f.waiter(t.Context(), t, turn, c)
		}
		if d, err := f.Wait(t.Context(), inline("k", 2, 3, time.Hour), time.Hour); err != nil || d.RetryAfter != ratelimit.Never {
			t.Errorf("a cost above the limit: %+v, %v", d, err)
		}
		_, err := f.Wait(t.Context(), c, ratelimit.MaxWait+1)
		storetest.WantFault(t, err, fault.InvalidRequest, "wait")
	})
}

func TestAWaiterWhoseRoomIsTakenGivesUp(t *testing.T) {
	f, c := newFixture(t, redistest.Shared(t, "single").URL), inline("k", 1, 1, time.Hour)
	ask(t, f.Check, c)
	first, second := f.waiter(t.Context(), t, 90*time.Minute, c), f.waiter(t.Context(), t, 5*time.Hour, c)
	f.clock.Advance(50 * time.Minute)
	ask(t, f.Record, c)
	f.Wake()
	if w := storetest.Receive(t, "the denial", first); w.Allowed || w.RetryAfter != time.Hour {
		t.Errorf("got %+v", w)
	}
	f.advance(time.Hour)
	wantAdmitted(t, second)
}

func TestAWaiterThatHangsUpIsNotCharged(t *testing.T) {
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	f, c := newFixture(t, "redis://"+proxy.Addr), inline("k", 1, 1, time.Hour)
	ask(t, f.Check, c)
	asleep, hangUpAsleep := context.WithCancel(t.Context())
	charging, hangUpCharging := context.WithCancel(t.Context())
	first, second, third := f.waiter(asleep, t, 9*time.Hour, c), f.waiter(charging, t, 9*time.Hour, c), f.waiter(t.Context(), t, 9*time.Hour, c)

	f.clock.Advance(time.Second) // past the denial that is remembered
	held, deliver := proxy.HoldNextRequest("evalsha")
	hangUpAsleep()
	storetest.Receive(t, "the next waiter's try", held)
	hangUpCharging()
	f.clock.Advance(time.Hour)
	deliver()
	for _, waiter := range []<-chan waited{first, second} {
		if w := storetest.Receive(t, "the end of a wait", waiter); !errors.Is(w.err, context.Canceled) {
			t.Errorf("got %+v", w)
		}
	}
	f.Wake()
	wantAdmitted(t, third)
	f.wantUsed(t, c, 1)
}

func TestAWaiterAdmittedAsItHangsUpGivesItBack(t *testing.T) {
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	f, c := newFixture(t, "redis://"+proxy.Addr), inline("k", 5, 1, time.Hour)
	ask(t, f.Check, c)
	ctx, hangUp := context.WithCancel(t.Context())
	held, deliver := proxy.HoldNextReply("evalsha")
	go func() {
		<-held
		hangUp()
		deliver()
	}()
	if d, err := f.Wait(ctx, c, time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %+v, %v", d, err)
	}
	f.wantUsed(t, c, 1)
}

func TestNewRoomWakesAWaiter(t *testing.T) {
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		f, c := newFixture(t, env.URL).with(t, `p: {limits: [{limit: 1, window: 1h}]}`), under("p", "k", 1)
		other, charge := f.sibling(t), ask(t, f.Check, c).Charge
		for _, makeRoom := range []func(){
			func() { f.wantSettled(t, c, charge, 0, true) },
			func() { other.wantSettled(t, c, charge, 0, true) },
			func() { other.reset(t, c) },
			func() { other.wantSettled(t, c, charge, 0, true) },
			func() { f.with(t, `p: {limits: [{limit: 2, window: 1h}]}`) },
		} {
			waiter := f.waiter(t.Context(), t, 2*time.Hour, c)
			makeRoom()
			w := storetest.Receive(t, "the waiter", waiter)
			if !w.Allowed {
				t.Fatalf("got %+v", w)
			}
			charge = w.Results[0].Charge
		}
	})
}

func TestAUserThatWaitsForItsOwnLimitHoldsUpNobody(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f, site := newFixture(t, env.URL), inline("site", 1, 1, time.Hour)
		slow, quick := inline("slow", 1, 1, 10*time.Hour), inline("quick", 1, 1, 10*time.Hour)
		f.checkAll(t, site, slow)
		first, second := f.waiter(t.Context(), t, ratelimit.MaxWait, site, slow), f.waiter(t.Context(), t, ratelimit.MaxWait, site, quick)
		f.advance(time.Hour)
		wantAdmitted(t, second)
		f.advance(9 * time.Hour)
		wantAdmitted(t, first)
	})
}

func TestOnlyAWaitThatIsDeniedStartsALockout(t *testing.T) {
	f, c := newFixture(t, redistest.Shared(t, "single").URL).with(t, login), under("login", "k", 2)
	ask(t, f.Check, c)
	waiter := f.waiter(t.Context(), t, time.Minute, c)
	f.advance(time.Minute)
	wantAdmitted(t, waiter)
	if d, err := f.Wait(t.Context(), c, time.Second); err != nil || !d.Blocked || d.RetryAfter != 15*time.Minute {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestDrainSendsWaitersAway(t *testing.T) {
	f, c := newFixture(t, store.Embedded), inline("k", 1, 1, time.Hour)
	ask(t, f.Check, c)
	waiter := f.waiter(t.Context(), t, time.Hour, c)
	f.Drain()
	if w := storetest.Receive(t, "the waiter", waiter); !errors.Is(w.err, ratelimit.ErrDraining) || f.Waiters() != 0 {
		t.Errorf("got %+v, with %d waiters left", w, f.Waiters())
	}
}

// On Redis's own clock, nothing but the waiters' timers moves the line.
func TestWaitersNeitherPollNorStampede(t *testing.T) {
	const waiters, limit, window = 120, 20, 50 * time.Millisecond
	f, c := open(t, store.Options{URL: redistest.Shared(t, "single").URL}), inline("k", limit, 1, window)
	began := time.Now()
	var waiting sync.WaitGroup
	for range waiters {
		waiting.Go(func() {
			if d, err := f.Wait(t.Context(), c, time.Hour); err != nil || !d.Allowed {
				t.Errorf("got %+v, %v", d, err)
			}
		})
	}
	waiting.Wait()
	if took := time.Since(began); took < (waiters/limit-1)*window {
		t.Errorf("all were admitted within %v", took)
	}
	// Each may try on arrival, ask for its turn, try when it is first, and try on time.
	if calls := f.calls.Load(); calls > 6*waiters {
		t.Errorf("%d waiters made %d calls", waiters, calls)
	}
}

func TestALineHasABound(t *testing.T) {
	f, c := newFixture(t, redistest.Shared(t, "single").URL), inline("k", 1e6, 1, time.Hour)
	f.check(t, "k", 1e6, 1e6, time.Hour)
	refusals := make(chan error, ratelimit.MaxWaiters+1)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer f.Drain()
	for range cap(refusals) {
		waiting.Go(func() {
			_, err := f.Wait(t.Context(), c, time.Hour)
			refusals <- err
		})
	}
	storetest.WantFault(t, storetest.Receive(t, "a refusal", refusals), fault.Overloaded, "waiters")
}

func TestAWaiterOnTwoKeysIsNotStarvedByLaterOnes(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "single").URL)
	a, b := inline("a", 1, 1, time.Hour), inline("b", 1, 1, time.Hour)
	ask(t, f.Check, a)
	f.advance(30 * time.Minute)
	ask(t, f.Check, b)
	both, laterOnA := f.waiter(t.Context(), t, ratelimit.MaxWait, a, b), f.waiter(t.Context(), t, ratelimit.MaxWait, a)
	f.waiter(t.Context(), t, ratelimit.MaxWait, b)

	// It loses one turn on a while it waits for b. After that, b is kept for it.
	f.advance(30 * time.Minute)
	wantAdmitted(t, laterOnA)
	f.advance(30 * time.Minute)
	redistest.Eventually(t, "it to move to a", func() bool { return f.Reservations() == 1 })
	f.advance(30 * time.Minute)
	wantAdmitted(t, both)
}

func TestAWaiterWithWiderLimitsIsNotHeldBehindANarrowOne(t *testing.T) {
	f := newFixture(t, redistest.Shared(t, "single").URL).with(t, tiered)
	free, pro := under("api", "k", 1), under("api", "k", 1)
	pro.Plan = "pro"
	f.admitted(t, pro, 4)
	f.with(t, `api: {limits: [{limit: 3, window: 1h}], plans: {pro: [{limit: 4, window: 1m}, {limit: 99, window: 1h}]}}`)
	narrow, wide := f.waiter(t.Context(), t, 2*time.Hour, free), f.waiter(t.Context(), t, 2*time.Hour, pro)
	f.advance(time.Minute)
	wantAdmitted(t, wide)
	f.advance(time.Hour)
	wantAdmitted(t, narrow)
}

func TestWaitersKeepTheirOrderInAnOutage(t *testing.T) {
	f := newFixture(t, store.Embedded).with(t, onErrors)
	f.down.Store(true)
	ask(t, f.Check, under("local", "k", 6))
	large := f.waiter(t.Context(), t, 9*time.Hour, under("local", "k", 5))
	f.advance(30 * time.Minute)
	small := f.waiter(t.Context(), t, 9*time.Hour, under("local", "k", 1))
	f.advance(21 * time.Minute)
	wantAdmitted(t, large)
	f.advance(10 * time.Minute)
	wantAdmitted(t, small)
}
