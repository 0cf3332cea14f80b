package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// brief is the shortest TTL that a busy machine can be trusted to renew.
const brief = 2 * time.Second

func idle(context.Context, int64) error { return nil }

func lockInBackground(ctx context.Context, c *client.Client, name string) <-chan *client.Lease {
	leases := make(chan *client.Lease, 1)
	go func() {
		lease, _ := c.Lock(ctx, name, long)
		leases <- lease
	}()
	return leases
}

func TestLockTryLockAndRelease(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, store.Options{URL: env.URL})
		a, b := f.client(), f.client()
		ctx, cancel := context.WithCancel(t.Context())
		first := must(a.Lock(ctx, "n", long, client.Owner("a")))
		cancel()

		_, err := b.TryLock(t.Context(), "n")
		held, _ := errors.AsType[*client.Error](err)
		if !errors.Is(err, client.ErrLockHeld) || held.Holders[0].Owner != "a" || held.Holders[0].Token != first.Token() {
			t.Fatalf("got %v", err)
		}
		waiter := lockInBackground(t.Context(), b, "n")
		awaitState(t, a, "n", 1, 1)
		if err := first.Context().Err(); err != nil {
			t.Fatalf("the lease ended with the context that acquired it: %v", err)
		}

		for range 2 {
			if err := first.Release(ctx); err != nil || !errors.Is(context.Cause(first.Context()), client.ErrReleased) {
				t.Fatalf("Release = %v, cause %v", err, context.Cause(first.Context()))
			}
		}
		if second := storetest.Receive(t, "the hand-over", waiter); second.Token() <= first.Token() {
			t.Errorf("token %d came after %d", second.Token(), first.Token())
		}
		if printed := fmt.Sprintf("%+v", first); !strings.HasSuffix(printed, strconv.FormatInt(first.Token(), 10)) {
			t.Errorf("a lease prints as %s", printed)
		}
	})
}

func TestCancelledLocksLeaveNothing(t *testing.T) {
	c := newFixture(t, store.Options{URL: redistest.Shared(t, "single").URL}).client()
	// These deadlines fall before, during and after the round trip.
	for i := range 1000 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*2*time.Microsecond)
		if lease, err := c.Lock(ctx, "n", long); err == nil {
			_ = lease.Release(ctx)
		} else if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		cancel()
	}
	ctx, cancel := context.WithTimeout(t.Context(), storetest.Patience)
	defer cancel()
	must(c.Lock(ctx, "n", long))
	awaitState(t, c, "n", 1, 0)
}

func TestLeasesRenewThemselves(t *testing.T) {
	t.Parallel()
	c := newFixture(t, store.Options{URL: redistest.Shared(t, "cluster").URL}).client()
	leases := make([]*client.Lease, 100)
	for i := range leases {
		leases[i] = must(c.Lock(t.Context(), strconv.Itoa(i), client.TTL(brief)))
	}
	awaitRenewals(t, c, "99", 9) // three TTLs
	for _, lease := range leases {
		if err := lease.Release(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOneFailedRenewalDoesNotEndALease(t *testing.T) {
	t.Parallel()
	env := redistest.Shared(t, "single")
	proxy := redistest.Proxy(t, env.Rig.Servers[0].Addr)
	f := newFixture(t, store.Options{URL: "redis://" + proxy.Addr, Timeout: 200 * time.Millisecond})
	observer := newFixture(t, store.Options{URL: env.URL, Namespace: f.config.Store.Namespace}).client()
	lease := must(f.client().Lock(t.Context(), "n", client.TTL(brief)))
	held, _ := proxy.HoldNextRequest("evalsha")
	storetest.Receive(t, "a renewal to go missing", held)
	awaitRenewals(t, observer, "n", 9)
	if err := lease.Context().Err(); err != nil {
		t.Fatal(context.Cause(lease.Context()))
	}
}

func TestAHolderIsToldBeforeItsLockPassesOn(t *testing.T) {
	t.Parallel()
	env := redistest.Shared(t, "single")
	proxy := redistest.Proxy(t, env.Rig.Servers[0].Addr)
	f := newFixture(t, store.Options{URL: "redis://" + proxy.Addr})
	rival := newFixture(t, store.Options{URL: env.URL, Namespace: f.config.Store.Namespace}).client()
	err := f.client().WithLock(t.Context(), "n", func(ctx context.Context, _ int64) error {
		proxy.Refuse("")
		must(rival.Lock(t.Context(), "n"))
		if ctx.Err() == nil {
			t.Error("the context is alive while a rival holds the lock")
		}
		return nil
	}, client.TTL(brief))
	storetest.WantFault(t, err, fault.LeaseLost, proxy.Addr)
}

func TestALossInRedisIsReported(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	c := newFixture(t, store.Options{URL: rig.URL}).client()
	failure := errors.New("the work's own error")
	for name, work := range map[string]func(context.Context){
		"at the next renewal": func(ctx context.Context) { storetest.Receive(t, "the context to end", ctx.Done()) },
		"at the release":      func(context.Context) {},
	} {
		err := c.WithLock(t.Context(), name, func(ctx context.Context, _ int64) error {
			rig.Servers[0].Client.FlushAll(ctx)
			work(ctx)
			return failure
		}, client.TTL(brief))
		if !errors.Is(err, client.ErrLeaseLost) || !errors.Is(err, failure) || strings.Count(err.Error(), "lease_lost") != 1 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLeasesAndPlacesOutliveARestart(t *testing.T) {
	t.Parallel()
	url := redistest.Shared(t, "single").URL
	f := newFixture(t, store.Options{URL: url})
	other := newFixture(t, store.Options{URL: url, Namespace: f.config.Store.Namespace}).client()
	c := f.client()
	lease := must(c.Lock(t.Context(), "n", client.TTL(2*brief)))
	early := lockInBackground(t.Context(), c, "n")
	awaitState(t, other, "n", 1, 1)
	late := lockInBackground(t.Context(), other, "n")
	awaitState(t, other, "n", 1, 2)

	f.running.Stop()
	f.start()
	awaitRenewals(t, other, "n", 3)
	awaitState(t, other, "n", 1, 2)
	if err := lease.Release(t.Context()); err != nil {
		t.Fatal(err)
	}
	_ = storetest.Receive(t, "the earlier waiter's turn", early).Release(t.Context())
	storetest.Receive(t, "the later waiter's turn", late)
}

func TestAReleaseWhileTheSidecarIsAwayIsFinishedLater(t *testing.T) {
	f := newFixture(t, store.Options{URL: redistest.Shared(t, "single").URL})
	c := f.client(client.WithTimeout(300 * time.Millisecond))
	ctx, cancel := context.WithTimeout(t.Context(), storetest.Patience)
	defer cancel()
	lease := must(c.Lock(ctx, "n", long))
	f.running.Stop()
	storetest.WantFault(t, lease.Release(ctx), fault.Unavailable)
	f.start()
	awaitState(t, c, "n", 0, 0)
}

func TestWithLockIsReentrantAndReleasesOnPanic(t *testing.T) {
	c := newFixture(t, store.Options{URL: store.Embedded}).client()
	var outerCtx context.Context
	func() {
		defer func() {
			if got := recover(); got != "boom" {
				t.Errorf("recovered %v", got)
			}
		}()
		_ = c.WithLock(t.Context(), "n", func(ctx context.Context, outer int64) error {
			outerCtx = ctx
			_ = c.WithLock(ctx, "another", func(ctx context.Context, _ int64) error {
				return c.WithLock(ctx, "n", func(_ context.Context, inner int64) error {
					outer -= inner
					return nil
				})
			})
			if outer != 0 || ctx.Err() != nil {
				t.Errorf("the inner call had another token, or ended the outer context: %v", ctx.Err())
			}
			_, err := c.Lock(ctx, "n")
			storetest.WantFault(t, err, fault.InvalidRequest, "WithLock")
			_, err = c.TryLock(t.Context(), "n")
			storetest.WantFault(t, err, fault.LockHeld)
			panic("boom")
		}, long)
	}()
	// A context that has outlived its lease gives no right to enter.
	if err := c.WithLock(context.WithoutCancel(outerCtx), "n", func(context.Context, int64) error {
		awaitState(t, c, "n", 1, 0)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	must(c.TryLock(t.Context(), "n"))
}

func TestCloseEndsLeasesAndWaits(t *testing.T) {
	f := newFixture(t, store.Options{URL: store.Embedded})
	c, other := f.client(), f.client()
	lease := must(c.Lock(t.Context(), "mine", long))
	must(other.Lock(t.Context(), "theirs", long))
	waiter := lockInBackground(t.Context(), c, "theirs")
	awaitState(t, other, "theirs", 1, 1)

	_ = c.Close()
	if cause := context.Cause(lease.Context()); !errors.Is(cause, client.ErrClosed) || !errors.Is(cause, client.ErrLeaseLost) {
		t.Errorf("the cause is %v", cause)
	}
	must(other.TryLock(t.Context(), "mine"))
	if storetest.Receive(t, "the wait to end", waiter) != nil {
		t.Error("a closed client got a lock")
	}
	awaitState(t, other, "theirs", 1, 0)
	if _, err := c.Check(t.Context(), perMinute); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
