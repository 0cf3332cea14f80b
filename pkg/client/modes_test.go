package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

func TestModesAndReentry(t *testing.T) {
	c := newFixture(t, store.Options{URL: store.Embedded}).client()
	must(c.Lock(t.Context(), "pool", client.Permits(2)))
	must(c.Lock(t.Context(), "pool", client.Shared()))
	_, err := c.TryLock(t.Context(), "pool", client.Shared())
	storetest.WantFault(t, err, fault.LockHeld)

	modes := []client.LockOption{client.Permits(1), client.Permits(5), client.Shared()} // from the strictest
	for i, outer := range modes {
		for j, inner := range modes {
			err := c.WithLock(t.Context(), "n", func(ctx context.Context, _ int64) error { return c.WithLock(ctx, "n", idle, inner) }, outer)
			if stricter := j < i; errors.Is(err, client.ErrInvalidRequest) != stricter || !stricter && err != nil {
				t.Errorf("mode %d inside mode %d: %v", j, i, err)
			}
		}
	}
}

func TestSeveralNames(t *testing.T) {
	c := newFixture(t, store.Options{URL: redistest.Shared(t, "cluster").URL}).client()
	err := c.WithLocks(t.Context(), []string{"b", "a"}, func(ctx context.Context, tokens map[string]int64) error {
		_, err := c.LockAll(t.Context(), []string{"0", "b"}, client.MaxWait(0))
		storetest.WantFault(t, err, fault.LockHeld)
		storetest.WantFault(t, c.WithLocks(ctx, []string{"a", "c"}, nil), fault.InvalidRequest, `"a"`)
		return c.WithLock(ctx, "a", func(_ context.Context, token int64) error {
			if held := must(c.Inspect(ctx, "a")).Holders[0].Token; token != held || tokens["a"] != held {
				t.Errorf("a has the token %d, not %d or %v", held, token, tokens)
			}
			return nil
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	if lease := must(c.LockAll(t.Context(), []string{"b", "0", "a"}, client.MaxWait(0))); lease.Token() != lease.Tokens()["b"] {
		t.Errorf("Token is %d, of %v", lease.Token(), lease.Tokens())
	}
	_, err = c.LockAll(t.Context(), nil)
	storetest.WantFault(t, err, fault.InvalidRequest, "names")
}

func TestTheLargestCallsDoNotOverfillAMessage(t *testing.T) {
	c := newFixture(t, store.Options{URL: redistest.Shared(t, "single").URL}).client()
	var callers sync.WaitGroup
	for i := range 60 {
		names := make([]string, 64)
		for j := range names {
			names[j] = fmt.Sprintf("%01020d%04d", i, j)
		}
		callers.Go(func() { must(c.LockAll(t.Context(), names, long)) })
	}
	callers.Wait()
	for _, lease := range c.Leases() {
		callers.Go(func() {
			if err := lease.Release(t.Context()); err != nil {
				t.Error(fault.From(err).Code)
			}
		})
	}
	callers.Wait()
}

func TestAWaitThatEndsSaysWhy(t *testing.T) {
	c := newFixture(t, store.Options{URL: store.Embedded}).client()
	must(c.Lock(t.Context(), "n", client.Owner("first")))
	_, err := c.Lock(t.Context(), "n", client.MaxWait(20*time.Millisecond))
	storetest.WantFault(t, err, fault.LockHeld, "first")

	young := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	c = newFixture(t, store.Options{URL: young.URL, RestartGrace: new(time.Hour)}).client()
	_, err = c.Lock(t.Context(), "n", client.MaxWait(20*time.Millisecond))
	storetest.WantFault(t, err, fault.Unavailable, "--restart-grace")
	redistest.Eventually(t, "a deadline that comes after the sidecar's news", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := c.Lock(ctx, "n")
		return errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "--restart-grace")
	})
}

func TestListAndBreak(t *testing.T) {
	url := redistest.Shared(t, "cluster").URL
	f := newFixture(t, store.Options{URL: url})
	c, operator := f.client(), newFixture(t, store.Options{URL: url, Namespace: f.config.Store.Namespace}).client()
	for i := range 700 {
		must(c.Lock(t.Context(), fmt.Sprint("job-", i), long))
	}
	victim, bystander := must(c.Lock(t.Context(), "n", long, client.Shared())), must(c.Lock(t.Context(), "n", long, client.Shared()))
	listed := map[string]bool{}
	for state, err := range operator.Locks(t.Context(), "job-") {
		listed[state.Name] = must(true, err)
	}
	if len(listed) != 700 {
		t.Errorf("listed %d locks, want 700", len(listed))
	}

	if broken := must(operator.BreakToken(t.Context(), "n", victim.Token())); len(broken) != 1 {
		t.Fatalf("broke %+v", broken)
	}
	storetest.Receive(t, "the holder to be told", victim.Context().Done())
	storetest.WantFault(t, victim.Release(t.Context()), fault.LeaseLost, "broken")
	if err := bystander.Release(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestLeadersSucceedEachOther(t *testing.T) {
	f := newFixture(t, store.Options{URL: redistest.Shared(t, "single").URL})
	observer := f.client()
	if _, found, err := observer.Leader(t.Context(), "boss"); found || err != nil {
		t.Fatalf("found %t, %v before any campaign", found, err)
	}
	terms, results, resign := make(chan client.Holder), make(chan error, 2), errors.New("resigned")
	quit := make(chan struct{})
	campaign := func(ctx context.Context, address string) {
		results <- f.client().Lead(ctx, "boss", func(ctx context.Context, token int64) error {
			terms <- client.Holder{Owner: address, Token: token}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-quit:
				return resign
			}
		}, client.Owner(address), long)
	}
	var last int64
	wantLeader := func(address string, waiters int64) {
		t.Helper()
		term := storetest.Receive(t, "a leader", terms)
		leader, _, _ := observer.Leader(t.Context(), "boss")
		if term.Owner != address || term.Token <= last || leader.Owner != address || leader.Token != term.Token {
			t.Fatalf("%+v leads, and Leader says %+v; want %s", term, leader, address)
		}
		last = term.Token
		awaitState(t, observer, "boss", 1, waiters)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go campaign(ctx, "a:80")
	wantLeader("a:80", 0)
	go campaign(t.Context(), "b:80")
	awaitState(t, observer, "boss", 1, 1)

	must(observer.Break(t.Context(), "boss"))
	wantLeader("b:80", 1)
	quit <- struct{}{}
	wantLeader("a:80", 0)
	if err := storetest.Receive(t, "b's result", results); !errors.Is(err, resign) {
		t.Errorf("got %v, want what its function returned", err)
	}
	cancel()
	if err := storetest.Receive(t, "a's result", results); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after a cancel", err)
	}
	awaitState(t, observer, "boss", 0, 0)
}

func TestWithLocksReentersSeveralLeases(t *testing.T) {
	c := newFixture(t, store.Options{URL: store.Embedded}).client()
	err := c.WithLock(t.Context(), "a", func(ctx context.Context, a int64) error {
		return c.WithLock(ctx, "b", func(ctx context.Context, b int64) error {
			return c.WithLocks(ctx, []string{"a", "b"}, func(_ context.Context, tokens map[string]int64) error {
				if tokens["a"] != a || tokens["b"] != b {
					t.Errorf("got the tokens %v, want %d and %d", tokens, a, b)
				}
				return nil
			})
		})
	})
	if err != nil {
		t.Error(err)
	}
}
