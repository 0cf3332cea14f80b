package lock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

const shortTimeout = 500 * time.Millisecond

func TestAnAcquireCancelledWhileItsReplyIsOnItsWayHoldsNothing(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{})
	for i := range 1000 {
		held, deliver := proxy.HoldNextReply("lock:cancelled")
		p := s.start(lock.Request{Name: "cancelled", TTL: new(long), Wait: long * time.Duration(i%2)})
		storetest.Receive(t, "the grant to be on its way", held)
		p.cancel()
		deliver()
		if err := p.failure(); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if state := direct.state("cancelled"); len(state.Holders) > 0 {
			t.Fatalf("try %d left %+v", i, state)
		}
	}
}

func TestALostGrantIsAskedForAgainAndReleasedOnce(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{})
	lost := proxy.LoseNextReply("evalsha")
	grant := s.take("n")
	storetest.Receive(t, "the reply to be lost", lost)
	s.wantRelease(grant, true)
	direct.take("n")
}

func TestALateCopyOfAFailedAcquireTakesNothing(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{Timeout: shortTimeout})
	_, deliver := proxy.HoldNextRequest("evalsha")
	_, err := s.try("n")
	storetest.WantFault(t, err, fault.Unavailable)
	redis := redistest.Shared(t, "single").Rig.Servers[0].Client
	redistest.Eventually(t, "the tombstone", func() bool { return redis.Exists(t.Context(), s.store.LockKey("n")).Val() == 1 })
	deliver()
	direct.take("n")
}

func TestALateCopyOfAReleasedAcquireTakesNothing(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{Timeout: shortTimeout})
	_, deliver := proxy.HoldNextRequest("evalsha")
	grant := s.takeAs(lock.Request{Name: "n", TTL: new(long), Wait: long})
	direct.wantRelease(grant, true)
	deliver()
	direct.take("n")
}

func TestALateCopyDoesNotReviveAnExpiredLease(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{Timeout: shortTimeout})
	_, deliver := proxy.HoldNextRequest("evalsha")
	grant := s.takeAs(lock.Request{Name: "n", TTL: new(time.Second), Wait: long})
	direct.awaitState("n", 0, 0)
	deliver()
	_, err := direct.Extend(t.Context(), grant.Lease, nil)
	storetest.WantFault(t, err, fault.LeaseLost)
}

func TestAFailedReleaseIsFinishedInTheBackground(t *testing.T) {
	s, direct, proxy := behindProxy(t, store.Options{})
	grant := s.take("n")
	proxy.Refuse("")
	_, err := s.Release(grant.Lease)
	storetest.WantFault(t, err, fault.Unavailable)
	proxy.Restore()
	direct.awaitState("n", 0, 0)
}

func TestAnUnconfirmedGrantIsRolledBackButNotARenewal(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{Replicas: 1})
	namespace := redistest.Namespace(t)
	patient := newSite(t, store.Options{URL: rig.URL, Namespace: namespace})
	s := newSite(t, store.Options{URL: rig.URL, Namespace: namespace, Timeout: shortTimeout})
	held := patient.take("held")
	rig.Servers[1].Freeze()

	_, err := s.try("refused")
	storetest.WantFault(t, err, fault.Unavailable)
	patient.awaitState("refused", 0, 0)
	// Nor does a renewal that leaves the deadline where it was pass unconfirmed.
	for _, ttl := range []time.Duration{long, time.Minute} {
		_, err = s.Extend(t.Context(), held.Lease, &ttl)
		storetest.WantFault(t, err, fault.Unavailable)
	}

	waiter := s.start(lock.Request{Name: "n", TTL: new(long), Wait: long})
	patient.awaitState("n", 1, 0)
	rig.Servers[1].Thaw()
	waiter.granted()
	patient.wantRelease(held, true)
}

func TestAReleaseThatOnlyTheOldPrimarySawIsReplayed(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSentinel, redisrig.Options{Replicas: 1})
	s := newSite(t, store.Options{URL: rig.URL})
	grant := s.take("n")
	primary := must(rig.Primaries())[0]
	must(rig.ReplicasOf(primary))[0].Client.ConfigSet(t.Context(), "masterauth", "wrong")
	primary.Client.ClientKillByFilter(t.Context(), "type", "replica")
	s.wantRelease(grant, true)
	primary.Kill()
	redistest.Eventually(t, "the lock to be free on the new primary", func() bool {
		state, err := s.Inspect(t.Context(), "n")
		return err == nil && len(state.Holders) == 0
	})
}

func TestAScriptThatFailsHalfWayLeavesNoLock(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	s := newSite(t, store.Options{URL: rig.URL})
	rig.Servers[0].Client.Do(t.Context(), "acl", "setuser", "default", "-pexpire")
	_, err := s.try("n")
	storetest.WantFault(t, err, fault.Misconfigured)
	s.awaitState("n", 0, 0)
}

func TestAskingAgainThroughAnotherSidecar(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		sites := newSites(t, 2, store.Options{URL: env.URL})
		old, fresh := sites[0], sites[1]
		id := []byte(rand.Text()[:16])
		ask := func(name string, n uint32, wait time.Duration) lock.Request {
			return lock.Request{Name: name, TTL: new(long), Wait: wait, Resume: &lock.Resume{ID: id, Ask: n}}
		}
		abandon := func(r lock.Request) {
			if err := old.Abandon(r); err != nil {
				t.Fatal(err)
			}
			old.state(r.Name) // follows it on the same connection
		}

		first, second := old.takeAs(ask("grant", 1, 0)), fresh.takeAs(ask("grant", 2, 0))
		abandon(ask("grant", 1, 0))
		if holders := fresh.state("grant").Holders; first.Token != second.Token || len(holders) != 1 {
			t.Errorf("tokens %d and %d, then the holders %+v", first.Token, second.Token, holders)
		}

		abandon(ask("abandoned", 1, 0))
		_, err := fresh.Acquire(t.Context(), ask("abandoned", 1, 0))
		storetest.WantFault(t, err, fault.Unavailable, "abandoned")
		fresh.takeAs(ask("abandoned", 2, 0))

		grant := old.take("place")
		stale, behind := old.queueAs(ask("place", 1, long)), old.queue("place")
		resumed := fresh.queueAs(ask("place", 2, long))
		stale.cancel()
		_ = stale.failure()
		old.wantRelease(grant, true)
		old.wantRelease(resumed.granted(), true)
		behind.granted()
	})
}
