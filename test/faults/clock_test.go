//go:build faults && linux

package faults

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/sidecar"
	"github.com/sluice/sluice/internal/sidecarrig"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/store"
)

// newClockedApp's sidecar runs in this process, so that its scripts, on real
// Redis, can be given the clock in place of TIME.
func (s *scene) newClockedApp(clock *storetest.Clock) *app {
	const anyPort = "127.0.0.1:0"
	running, err := sidecar.Start(sidecar.Config{
		Store: storetest.Options(s.t, store.Options{URL: s.rig.URL, Namespace: "default", Clock: clock.Now}),
		Addrs: sidecar.Addrs{HTTP: anyPort, GRPC: anyPort, Ops: anyPort},
	})
	must(s.t, err)
	s.t.Cleanup(running.Stop)
	a := &app{t: s.t, scene: s, sidecar: &sidecarrig.Sidecar{HTTP: running.HTTP}}
	a.connect(running.GRPC)
	return a
}

func TestTheClockStepsBack(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		const step = 20 * time.Second
		clock := storetest.NewClock()
		a := s.newClockedApp(clock)
		name, reused, full := s.newName(), s.newName(), a.useUp()
		lease := a.acquirePlain(name, longTTL)
		wantReleased(t, a.take(reused))

		clock.Advance(-step)
		a.take(reused) // The ledger wants a larger token.
		a.wantUsed(full, full.Limit)

		// The TTL and the window have passed for the callers, but not for Redis.
		clock.Advance(longTTL + step/2)
		a.wantRefused(name)
		if d, err := a.Check(t.Context(), full); err != nil || d.Allowed {
			t.Fatalf("a check of a full window: got %+v and error %v, want a denial", d, err)
		}

		clock.Advance(step)
		wantLarger(t, a.take(name).Token(), lease.token)
		a.awaitForgotten(full)
	}, sentinel, cluster)
}

func TestTheClockJumpsForward(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		clock := storetest.NewClock()
		a := s.newClockedApp(clock)
		name, full := s.newName(), a.useUp()
		lease := a.acquirePlain(name, longTTL)

		clock.Advance(2 * longTTL)

		wantLarger(t, a.take(name).Token(), lease.token)
		a.wantGone(lease)
		a.awaitForgotten(full)
	}, sentinel, cluster)
}
