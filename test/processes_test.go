package test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/client"
)

func TestKilledAppFreesItsLock(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	for transport, s := range map[string]*sidecar{"tcp": f.start(t), "unix": f.startRestartable(t)} {
		t.Run(transport, func(t *testing.T) {
			app := s.startApp(t, transport)
			waiter := s.queue(t.Context(), t, transport)
			app.Kill()
			awaitGrant(t, waiter)
		})
	}
}

func TestKilledAppFreesItsLockAfterASidecarRestart(t *testing.T) {
	t.Parallel()
	eachEnding(t, func(t *testing.T, end func(*sidecar)) {
		f := fleetOn(t, "single")
		s, witness := f.startRestartable(t), f.start(t)
		app := s.startApp(t, "job")
		end(s)
		witness.awaitRenewal(t, "job", func() { s.again(t) })
		wantEqual(t, "the app still runs", app.Running(), true)
		app.Kill()
		witness.awaitFree(t, "job")
	})
}

func TestClientsLeaseOutlivesItsSidecar(t *testing.T) {
	t.Parallel()
	eachEnding(t, func(t *testing.T, end func(*sidecar)) {
		f := fleetOn(t, "single")
		s, witness := f.startRestartable(t), f.start(t)
		lease, err := s.client(t).Lock(patient(t), "job", client.TTL(time.Hour))
		must(t, err)

		end(s)
		witness.post(t, acquirePath, `{"name":"job"}`).wantError(t, http.StatusConflict, "lock_held")
		witness.awaitRenewal(t, "job", func() { s.again(t) })
		wantEqual(t, "the holder", witness.soleHolder(t, "job").Token, lease.Token())
		must(t, context.Cause(lease.Context()))
		must(t, lease.Release(t.Context()))
		witness.hold(t, "job")
	})
}

func TestClientsWaiterKeepsItsPlaceAcrossARestart(t *testing.T) {
	t.Parallel()
	eachEnding(t, func(t *testing.T, end func(*sidecar)) {
		f := fleetOn(t, "single")
		s, other := f.startRestartable(t), f.start(t)
		held := other.hold(t, "job")
		c := s.client(t)
		first := inBackground(t, func() (*client.Lease, error) { return c.Lock(t.Context(), "job", client.TTL(time.Hour)) })
		other.awaitWaiters(t, "job", 1)
		second := other.queue(t.Context(), t, "job")
		// This reply follows the waiter's ticket down the client's stream.
		must(t, errorOf(c.Inspect(t.Context(), "job")))

		end(s)
		other.awaitWaiters(t, "job", 1)
		s.again(t)
		other.awaitWaiters(t, "job", 2)

		other.release(t, held.Lease)
		must(t, first.await(t, "the first waiter's turn").Release(t.Context()))
		awaitGrant(t, second)
	})
}

func TestWaitersOfKilledSidecarsBlockNobody(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	survivor := f.start(t)
	held := survivor.hold(t, "job")
	doomed := make([]*sidecar, 5)
	for i := range doomed {
		doomed[i] = f.start(t)
		doomed[i].queue(t.Context(), t, "job")
	}
	last := survivor.queue(t.Context(), t, "job")

	for _, s := range doomed {
		s.Kill()
	}
	survivor.release(t, held.Lease)
	awaitGrant(t, last)
	wantEqual(t, "waiters", survivor.inspect(t, "job").Waiters, 0)
}

func TestChecksThroughGracefulRestartsCountOnce(t *testing.T) {
	t.Parallel()
	const callers, restarts, checksBetween = 16, 3, 200
	s := fleetOn(t, "single").startRestartable(t)
	c := s.client(t)
	rate := client.Rate{Key: "k", Limit: 1e12, Window: time.Hour}

	var allowed atomic.Int64
	var finished atomic.Bool
	var calling sync.WaitGroup
	finish := func() {
		finished.Store(true)
		calling.Wait()
	}
	defer finish()
	for range callers {
		calling.Go(func() {
			for !finished.Load() {
				if d, err := c.Check(t.Context(), rate); err != nil || !d.Allowed {
					t.Errorf("got %+v, %v, want the check allowed", d, err)
					return
				}
				allowed.Add(1)
			}
		})
	}
	awaitChecks := func() {
		goal := allowed.Load() + checksBetween
		redistest.Eventually(t, fmt.Sprint(goal, " checks"), func() bool { return allowed.Load() >= goal || t.Failed() })
	}
	for range restarts {
		awaitChecks()
		s.terminate(t)
		s = s.again(t)
	}
	awaitChecks()
	finish()

	last, err := c.Check(t.Context(), rate)
	must(t, err)
	wantEqual(t, "used", last.Used, allowed.Load()+1)
}
