package lock_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

var reader = lock.Request{Name: "n", Shared: true, TTL: new(long), Wait: long}

func TestAWaitingWriterHoldsBackLaterReaders(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		sites := newSites(t, 2, store.Options{URL: env.URL, Clock: storetest.NewClock().Now})
		a, b := sites[0], sites[1]
		a.StopPolling()
		b.StopPolling()
		first, second := a.takeAs(reader), b.takeAs(reader)
		writer := a.queue("n")
		readers := []pending{b.queueAs(reader), a.queueAs(reader), b.queueAs(reader)}

		a.wantRelease(first, true)
		a.awaitState("n", 1, 4)
		b.wantRelease(second, true)
		written := writer.granted()
		a.awaitState("n", 1, 3)
		a.wantRelease(written, true)
		// Each grant that leaves room wakes the next.
		for _, r := range readers {
			r.granted()
		}
	})
}

func TestEachSharedHolderHasItsOwnDeadline(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		clock := storetest.NewClock()
		s := newSite(t, store.Options{URL: env.URL, Clock: clock.Now})
		s.StopPolling()
		brief := lock.Request{Name: "n", Shared: true, TTL: new(time.Minute)}
		s.takeAs(brief) // and dies
		alive := s.takeAs(brief)
		for range 3 {
			clock.Advance(40 * time.Second)
			must(s.Extend(t.Context(), alive.Lease, nil))
		}
		writer := s.queue("n")
		s.wantRelease(alive, true)
		writer.granted()
	})
}

func TestTheSmallestPermitsRule(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newSite(t, store.Options{URL: env.URL})
		with := func(permits int64) lock.Request { return lock.Request{Name: "n", TTL: new(long), Permits: &permits} }
		wantRefused := func(r lock.Request, holders int) {
			t.Helper()
			_, err := s.Acquire(t.Context(), r)
			if storetest.WantFault(t, err, fault.LockHeld); len(fault.From(err).Holders) != holders {
				t.Errorf("got %v with %+v", err, fault.From(err).Holders)
			}
		}
		s.takeAs(with(lock.MaxPermits))
		strict := s.takeAs(with(3))
		wantRefused(with(2), 2)
		s.takeAs(reader)
		wantRefused(with(100), 3)
		s.wantRelease(strict, true)
		s.takeAs(with(100))
		s.takeAs(with(4))
	})
}
