package lock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

func all(wait time.Duration, names ...string) lock.Request {
	return lock.Request{Names: names, TTL: new(long), Wait: wait}
}

func TestNamesAreTakenAllOrNone(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newSite(t, store.Options{URL: env.URL})
		blocker := s.take("c")
		for _, wait := range []time.Duration{0, 10 * time.Millisecond} {
			_, err := s.Acquire(t.Context(), all(wait, "d", "c", "b", "a"))
			storetest.WantFault(t, err, fault.LockHeld, `"c"`)
			s.wantRelease(s.takeAs(all(0, "a", "b", "d")), true)
		}
		s.wantRelease(blocker, true)

		grant := s.takeAs(all(0, "d", "c", "a", "d"))
		if len(grant.Tokens) != 3 || grant.Token != 0 || grant.ValidFor < long/2 {
			t.Fatalf("got %+v", grant)
		}
		must(s.Extend(t.Context(), grant.Lease, new(2*long)))
		for name, token := range grant.Tokens {
			if h := s.state(name).Holders[0]; h.Token != token || h.ExpiresIn < long {
				t.Errorf("%s: got %+v, want the token %d for two hours", name, h, token)
			}
		}

		must(s.Break(t.Context(), "c", nil))
		_, err := s.Extend(t.Context(), grant.Lease, nil)
		storetest.WantFault(t, err, fault.LeaseLost, `"c"`)
		s.wantRelease(grant, false)
		s.takeAs(all(0, "a", "c", "d"))
	})
}

func TestOverlappingSetsNeverDeadlockOrOverlap(t *testing.T) {
	sites := newSites(t, 3, store.Options{URL: redistest.Shared(t, "cluster").URL})
	ctx, cancel := context.WithTimeout(t.Context(), storetest.Patience)
	defer cancel()
	var inside [6]atomic.Int32
	var callers errgroup.Group
	for i := range 12 {
		callers.Go(func() error {
			s, random := sites[i%3], mathrand.New(mathrand.NewPCG(uint64(i), 0))
			for range 15 {
				picked := random.Perm(len(inside))[:2+random.IntN(3)]
				request := all(long)
				for _, n := range picked {
					request.Names = append(request.Names, strconv.Itoa(n))
				}
				grant, err := s.Acquire(ctx, request)
				if err != nil {
					return err
				}
				for _, n := range picked {
					if inside[n].Add(1) > 1 {
						return fmt.Errorf("two hold %d", n)
					}
				}
				_, err = s.Extend(ctx, grant.Lease, nil)
				for _, n := range picked {
					inside[n].Add(-1)
				}
				if _, releaseErr := s.Release(grant.Lease); err != nil || releaseErr != nil {
					return errors.Join(err, releaseErr)
				}
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestEarlierNamesAreHeldOnShortRenewalsMeanwhile(t *testing.T) {
	clock := storetest.NewClock()
	s := newSite(t, store.Options{URL: redistest.Shared(t, "cluster").URL, Clock: clock.Now})
	blocker := s.take("b")
	waiter := s.queueAs(all(long, "a", "b"))
	interim := s.state("a").Holders[0]
	if interim.ExpiresIn > 3*time.Second {
		t.Fatalf("if the sidecar died now, a would stay locked for %v", interim.ExpiresIn)
	}
	for range 2 {
		clock.Advance(2 * time.Second)
		redistest.Eventually(t, "a renewal", func() bool { return s.state("a").Holders[0].ExpiresIn == interim.ExpiresIn })
	}
	s.wantRelease(blocker, true)
	if grant, h := waiter.granted(), s.state("a").Holders[0]; grant.Tokens["a"] != interim.Token || h.ExpiresIn != long {
		t.Errorf("got %+v, and Redis has %+v", grant, h)
	}
}

func TestANameThatSlipsAwayIsTakenAgain(t *testing.T) {
	s := newSite(t, store.Options{URL: redistest.Shared(t, "single").URL})
	blocker := s.take("b")
	waiter := s.queueAs(all(long, "a", "b"))
	thief := s.queue("a")
	must(s.Break(t.Context(), "a", nil))
	stolen := thief.granted()
	s.wantRelease(blocker, true)
	// Keeping b while it waits for a could deadlock with whoever has a.
	s.awaitState("a", 1, 1)
	s.awaitState("b", 0, 0)
	s.wantRelease(stolen, true)
	if grant := waiter.granted(); grant.Tokens["a"] <= stolen.Token {
		t.Errorf("token %d came after %d", grant.Tokens["a"], stolen.Token)
	}
}

func TestACallerThatLeavesFreesItsEarlierNames(t *testing.T) {
	s := newSite(t, store.Options{URL: redistest.Shared(t, "cluster").URL, Clock: storetest.NewClock().Now})
	s.take("c")
	waiter := s.queueAs(all(long, "a", "b", "c"))
	waiter.cancel()
	if err := waiter.failure(); !errors.Is(err, context.Canceled) || s.state("c").Waiters != 0 {
		t.Fatalf("got %v, leaving %+v", err, s.state("c"))
	}

	request := all(0, "a", "b")
	request.Resume = &lock.Resume{ID: []byte(rand.Text()[:16]), Ask: 1}
	s.takeAs(request)
	if err := s.Abandon(request); err != nil {
		t.Fatal(err)
	}
	s.awaitState("a", 0, 0)
	s.awaitState("b", 0, 0)
}
