package clienttest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
	"github.com/sluice/sluice/pkg/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var daily = client.Rate{Key: "k", Limit: 1, Window: 24 * time.Hour}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAdvanceMovesWindowsAndKeepsLeases(t *testing.T) {
	sluice := clienttest.New(t)
	lease := must(sluice.Lock(t.Context(), "n"))
	must(sluice.Check(t.Context(), daily))
	sluice.Advance(23 * time.Hour)
	if d := must(sluice.Check(t.Context(), daily)); d.RetryAfter != time.Hour {
		t.Fatalf("got %+v, want exactly an hour to go", d)
	}
	if !must(clienttest.New(t).Check(t.Context(), daily)).Allowed {
		t.Error("two sidecars share their usage")
	}
	sluice.Advance(time.Hour)
	if !must(sluice.Check(t.Context(), daily)).Allowed {
		t.Error("denied after a whole window")
	}
	if err := lease.Release(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestLoseLeaseHasTakenEffectWhenItReturns(t *testing.T) {
	sluice := clienttest.New(t)
	kept := must(sluice.Lock(t.Context(), "name too"))
	leases := []*client.Lease{must(sluice.Lock(t.Context(), "name", client.Shared())), must(sluice.NewClient().Lock(t.Context(), "name", client.Shared()))}
	sluice.LoseLease("name")
	for _, lease := range leases {
		if cause := context.Cause(lease.Context()); !errors.Is(cause, client.ErrLeaseLost) {
			t.Errorf("the cause is %v", cause)
		}
	}
	must(sluice.TryLock(t.Context(), "name"))
	if err := kept.Release(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAnOutageFailsCallsAndInTimeEndsLeases(t *testing.T) {
	sluice := clienttest.New(t)
	short, long := must(sluice.Lock(t.Context(), "short", client.TTL(time.Minute))), must(sluice.Lock(t.Context(), "long", client.TTL(time.Hour)))
	sluice.SetUnavailable(true)
	_, err := sluice.Check(t.Context(), daily)
	storetest.WantFault(t, err, fault.Unavailable)
	_, err = sluice.TryLock(t.Context(), "n")
	storetest.WantFault(t, err, fault.Unavailable)
	waited := make(chan error, 1)
	go func() {
		waited <- sluice.WithLock(t.Context(), "n", func(context.Context, int64) error { return nil })
	}()

	if sluice.Advance(59 * time.Second); short.Context().Err() != nil {
		t.Fatal("a lease ended before its TTL")
	}
	if sluice.Advance(time.Second); short.Context().Err() == nil || long.Context().Err() != nil {
		t.Fatalf("after a minute: short %v, long %v", short.Context().Err(), long.Context().Err())
	}
	sluice.SetUnavailable(false)
	if err := storetest.Receive(t, "the waiter", waited); err != nil || !must(sluice.Check(t.Context(), daily)).Allowed {
		t.Errorf("after the outage: %v", err)
	}
}

func TestAdvanceWakesWaitersUnderAPolicy(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies("policies: {hourly: {limits: [{limit: 1, window: 1h}]}}"))
	hourly := client.Rate{Key: "k", Policy: "hourly"}
	must(sluice.Wait(t.Context(), hourly))
	waited := make(chan error, 1)
	go func() {
		_, err := sluice.Wait(t.Context(), hourly)
		waited <- err
	}()
	minutes := 0
	redistest.Eventually(t, "the waiter", func() bool {
		sluice.Advance(time.Minute)
		minutes++
		return len(waited) > 0
	})
	if err := <-waited; err != nil || minutes < 60 {
		t.Errorf("got %v after %d minutes", err, minutes)
	}
}

func TestAReleaseInAnOutageHasTakenEffectWhenItEnds(t *testing.T) {
	sluice := clienttest.New(t)
	lease := must(sluice.Lock(t.Context(), "n"))
	sluice.SetUnavailable(true)
	storetest.WantFault(t, lease.Release(t.Context()), fault.Unavailable)
	sluice.SetUnavailable(false)
	must(sluice.TryLock(t.Context(), "n"))
}
