package lock_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

// briefTTL is the shortest that a busy machine can be trusted to renew.
const briefTTL = 2 * time.Second

type held struct {
	lock.Grant
	t      *testing.T
	events <-chan lock.Event
	hangUp context.CancelFunc
}

func (s site) hold(r lock.HoldRequest) held {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	grant, events, err := s.Hold(ctx, r)
	if err != nil {
		s.t.Fatal(err)
	}
	return held{grant, s.t, events, cancel}
}

func holdFor(ttl time.Duration) lock.HoldRequest {
	return lock.HoldRequest{Request: lock.Request{Name: "n", TTL: &ttl}}
}

// end returns why the hold was lost, or nothing if its events just ended.
func (h held) end() (lost string) {
	h.t.Helper()
	for {
		e := storetest.Receive(h.t, "the hold to end", h.events)
		if e == (lock.Event{}) {
			return lost
		}
		lost = e.Lost
	}
}

func TestAHoldIsRenewedUnreadUntilItsCallerLeaves(t *testing.T) {
	t.Parallel()
	s := newSite(t, store.Options{URL: redistest.Shared(t, "cluster").URL})
	began := time.Now()
	h := s.hold(holdFor(briefTTL))
	redistest.Eventually(t, "the lease to outlive its TTL", func() bool {
		return time.Since(began)+s.state("n").Holders[0].ExpiresIn > 2*briefTTL
	})
	e := storetest.Receive(t, "the latest renewal", h.events)
	if left := s.state("n").Holders[0].ExpiresIn; e.Lost != "" || e.Waited < briefTTL/2 || e.Waited+e.ValidFor > time.Since(began)+left {
		t.Errorf("got %+v with %v left", e, left)
	}
	must(s.Extend(t.Context(), h.Lease, new(long)))
	h.hangUp()
	s.awaitState("n", 0, 0)
}

func TestABreakIsHeardAtOnceByThatHolderOnly(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		sites := newSites(t, 2, store.Options{URL: env.URL})
		s, operator := sites[0], sites[1]
		s.StopPolling()
		heard := make(chan string, 4)
		defer s.WatchBreaks(func(name string) { heard <- name })()
		victim, bystander := s.hold(lock.HoldRequest{Request: reader}), s.hold(lock.HoldRequest{Request: reader})
		writer := s.queue("n")

		if broken := must(operator.Break(t.Context(), "n", &victim.Token)); len(broken) != 1 || broken[0].Token != victim.Token {
			t.Fatalf("broke %+v", broken)
		}
		if name := storetest.Receive(t, "the news", heard); name != "n" || !strings.Contains(victim.end(), "broken") {
			t.Fatalf("heard of %q", name)
		}
		// Its own first renewal would be 10 s in.
		if e := storetest.Receive(t, "a renewal", bystander.events); e.Lost != "" || e.Waited >= 10*time.Second {
			t.Fatalf("the other holder got %+v", e)
		}
		if broken := must(operator.Break(t.Context(), "n", &victim.Token)); broken != nil {
			t.Fatalf("broke %+v with a stale token", broken)
		}
		must(operator.Break(t.Context(), "n", nil))
		writer.granted()
	})
}

func TestMaxHoldLetsTheLeaseRunOut(t *testing.T) {
	s := newSite(t, store.Options{URL: store.Embedded})
	request := holdFor(long)
	request.MaxHold = new(lock.MinTTL)
	h := s.hold(request)
	if lost := h.end(); !strings.Contains(lost, "max_hold") {
		t.Errorf("it ended with %q", lost)
	}
	h.hangUp()
	s.wantRelease(h.Grant, true)
}

func TestAHolderIsToldWhenRedisIsAway(t *testing.T) {
	t.Parallel()
	s, _, proxy := behindProxy(t, store.Options{})
	h := s.hold(holdFor(briefTTL))
	// The store's own timeout is far beyond the lease.
	_, deliver := proxy.HoldNextReply("evalsha")
	defer deliver()
	if lost := h.end(); !strings.Contains(lost, "in time") {
		t.Errorf("it ended with %q", lost)
	}
}

func TestAHoldIsPickedUpAfterADrain(t *testing.T) {
	sites := newSites(t, 2, store.Options{URL: redistest.Shared(t, "single").URL})
	first := sites[0].hold(lock.HoldRequest{Request: all(0, "n", "m")})
	sites[0].Drain()
	first.hangUp()
	if lost := first.end(); lost != "" {
		t.Fatalf("a drain lost the lease: %s", lost)
	}
	sites[0].Close()

	_, _, err := sites[1].Hold(t.Context(), lock.HoldRequest{Lease: first.Lease, Request: lock.Request{Name: "n"}})
	storetest.WantFault(t, err, fault.InvalidRequest, "lease")
	second := sites[1].hold(lock.HoldRequest{Lease: first.Lease})
	if second.Lease != first.Lease || second.Tokens["m"] != first.Tokens["m"] {
		t.Errorf("picked up %+v as %+v", first.Grant, second.Grant)
	}
	second.hangUp()
	sites[1].awaitState("m", 0, 0)
	_, _, err = sites[1].Hold(t.Context(), lock.HoldRequest{Lease: first.Lease})
	storetest.WantFault(t, err, fault.LeaseLost)
}

func TestAHangUpFreesNothingOnceTheLeaseIsPickedUp(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		sites := newSites(t, 2, store.Options{URL: env.URL})
		old, fresh := sites[0], sites[1]
		first := old.takeAs(all(0, "n", "m"))
		second := fresh.hold(lock.HoldRequest{Lease: first.Lease})

		// A late renewal, and a late pick-up whose caller has left, don't take it back.
		_, epoch, _ := old.Keep(t.Context(), first.Lease, nil, first.Epoch)
		left, leave := context.WithCancel(t.Context())
		leave()
		if _, _, err := old.Hold(left, lock.HoldRequest{Lease: first.Lease}); err == nil {
			t.Error("a caller that had left picked the lease up")
		}
		old.Discard(first.Lease, epoch)
		old.FinishReleases()
		must(fresh.Extend(t.Context(), first.Lease, nil))

		second.hangUp()
		fresh.awaitState("n", 0, 0)
		fresh.awaitState("m", 0, 0)
	})
}

func TestAHangUpIsToldBeforeItReleases(t *testing.T) {
	s := newSite(t, store.Options{URL: store.Embedded})
	request, delivered := holdFor(long), make(chan struct{})
	request.Delivered = delivered
	h := s.hold(request)
	h.hangUp()
	if lost := h.end(); !strings.Contains(lost, "closed") {
		t.Errorf("it ended with %q", lost)
	}
	must(s.Extend(t.Context(), h.Lease, nil))
	close(delivered)
	s.awaitState("n", 0, 0)
}

func TestWhatIsLeftOfALostLeaseCanBePickedUpAndDiscarded(t *testing.T) {
	s := newSite(t, store.Options{URL: redistest.Shared(t, "single").URL})
	grant := s.takeAs(all(0, "n", "m"))
	must(s.Break(t.Context(), "m", nil))
	_, epoch, err := s.Keep(t.Context(), grant.Lease, nil, 0)
	storetest.WantFault(t, err, fault.LeaseLost)
	s.Discard(grant.Lease, epoch)
	s.awaitState("n", 0, 0)
}

func TestABreakThatWasMissedIsFoundOnResubscribing(t *testing.T) {
	s, operator, proxy := behindProxy(t, store.Options{})
	s.AwaitSubscription()
	h := s.hold(holdFor(long))
	proxy.Refuse("subscribe")
	must(operator.Break(t.Context(), "n", nil))
	proxy.Restore()
	// Its own first renewal would be 10 s in.
	if e := storetest.Receive(t, "the loss", h.events); e.Lost == "" || e.Waited >= 9*time.Second {
		t.Errorf("got %+v", e)
	}
}
