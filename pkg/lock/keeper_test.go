package lock_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

// guardedSites have a restart grace, which is over when they are returned.
func guardedSites(t *testing.T, url string) (a, b site) {
	sites := newSites(t, 2, store.Options{URL: url, RestartGrace: new(time.Second)})
	for _, s := range sites {
		s.AwaitSubscription()
	}
	for i := range 12 { // enough names to reach every shard
		sites[0].wantRelease(sites[0].takeSoon("first"+strconv.Itoa(i)), true)
	}
	return sites[0], sites[1]
}

func (s site) takeSoon(name string) (grant lock.Grant) {
	s.t.Helper()
	redistest.Eventually(s.t, "a grant of "+name, func() bool {
		var err error
		grant, err = s.try(name)
		return err == nil
	})
	return grant
}

func (s site) awaitBlock(name string, token int64) {
	s.t.Helper()
	redistest.Eventually(s.t, "a block on "+name, func() bool {
		state, _ := s.Inspect(s.t.Context(), name)
		return len(state.Holders) == 1 && state.Holders[0].Token == token && state.Holders[0].ExpiresIn > long/2
	})
}

func restartAll(t *testing.T, rig *redisrig.Rig) {
	for _, server := range rig.Servers {
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALongLeaseStillKeepsOthersOutAfterAnEmptyRestart(t *testing.T) {
	for name, start := range map[string]func(redisrig.Options) (*redisrig.Rig, error){"single": redisrig.StartSingle, "cluster": redisrig.StartCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := redistest.Start(t, start, redisrig.Options{})
			a, b := guardedSites(t, rig.URL)
			held := map[string]lock.Grant{"released": a.take("released"), "broken": a.take("broken")}
			held["pool"] = a.takeAs(lock.Request{Name: "pool", TTL: new(long), Permits: new(int64(2))})
			// So only the sidecar that renewed these knows of them.
			a.Forget()
			for _, grant := range held {
				if _, err := b.Extend(t.Context(), grant.Lease, nil); err != nil {
					t.Fatal(err)
				}
			}
			held["granted"] = a.take("granted")

			for range 2 {
				restartAll(t, rig)
				for name, grant := range held {
					a.awaitBlock(name, grant.Token)
				}
			}
			for name, grant := range held {
				redistest.Eventually(t, "a refusal of "+name, func() bool {
					_, err := a.try(name)
					return errors.Is(err, fault.LockHeld)
				})
				_, err := a.Extend(t.Context(), grant.Lease, nil)
				storetest.WantFault(t, err, fault.LeaseLost)
			}
			a.takeAs(lock.Request{Name: "pool", Permits: new(int64(5))})
			_, err := a.Acquire(t.Context(), lock.Request{Name: "pool", Permits: new(int64(5))})
			storetest.WantFault(t, err, fault.LockHeld)

			a.wantRelease(held["released"], false)
			if _, err := a.Break(t.Context(), "broken", nil); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"released", "broken"} {
				if next := a.take(name); next.Token <= held[name].Token {
					t.Errorf("the token of %s fell", name)
				}
			}
		})
	}
}

func TestALongLeaseIsForgottenWhereverItEnds(t *testing.T) {
	a, b := guardedSites(t, redistest.Shared(t, "cluster").URL)
	here, elsewhere, renewedTwice := a.take("here"), a.take("elsewhere"), a.take("renewed twice")
	a.take("broken")
	a.takeAs(lock.Request{Name: "short", TTL: new(time.Second)})
	if _, err := b.Extend(t.Context(), renewedTwice.Lease, nil); err != nil || a.Kept() != 4 || b.Kept() != 1 {
		t.Fatalf("they keep %d and %d leases: %v", a.Kept(), b.Kept(), err)
	}
	a.wantRelease(here, true)
	b.wantRelease(elsewhere, true)
	a.wantRelease(renewedTwice, true)
	if _, err := b.Break(t.Context(), "broken", nil); err != nil {
		t.Fatal(err)
	}
	a.takeAs(lock.Request{Name: "expired", TTL: new(time.Second + time.Millisecond)})
	redistest.Eventually(t, "all to be forgotten", func() bool { return a.Kept()+b.Kept() == 0 })
}

func TestAReleaseOnTheEmptyServerTurnsTheBlockAway(t *testing.T) {
	env := redistest.Shared(t, "single")
	a, b := guardedSites(t, env.URL)
	grant := a.take("k")
	writeBack := a.PrepareBlocks()
	env.Rig.Servers[0].Client.Del(t.Context(), a.store.LockKey("k"))
	b.wantRelease(grant, false)
	writeBack()
	b.take("k")
}

func TestASidecarGrantsNoLongLeaseThatItCannotGuard(t *testing.T) {
	a, _ := guardedSites(t, redistest.Shared(t, "single").URL)
	a.FillKeeper(strings.Repeat("x", 1000))
	_, err := a.try("k")
	storetest.WantFault(t, err, fault.Overloaded, "--restart-grace")
	redistest.Eventually(t, "a short lease", func() bool {
		_, err := a.Acquire(t.Context(), lock.Request{Name: "k", TTL: new(time.Second)})
		return err == nil
	})
}
