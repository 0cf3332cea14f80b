//go:build faults && linux

package faults

import (
	"testing"

	"github.com/sluice/sluice/pkg/client"
)

func TestSlotsMove(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		wantUnaffected(t, s, func(keys []string, work func()) {
			for _, key := range keys {
				move, err := s.rig.BeginSlotMove(key)
				must(t, err)
				work()
				must(t, move.MoveKeys())
				work()
				must(t, move.Finish())
				work()
				if move.To.Client.Exists(t.Context(), key).Val() != 1 {
					t.Fatalf("%s did not move", key)
				}
			}
		})
	}, cluster)
}

func TestScriptsAreFlushed(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		wantUnaffected(t, s, func(_ []string, work func()) {
			for range 5 {
				for _, server := range s.rig.Servers {
					must(t, server.Client.ScriptFlush(t.Context()).Err())
				}
				work()
			}
		})
	}, sentinel, cluster)
}

// wantUnaffected keeps a lock held, another changing hands and a rate counting, and lets
// no call fail. disturb gets their keys, and a function that waits for each to be used.
func wantUnaffected(t *testing.T, s *scene, disturb func(keys []string, work func())) {
	a, rival := s.newPatientApp(), s.newPatientApp()
	held, busy := s.newName(), s.newName()
	lease, meter := a.take(held), a.startMeter()
	granted := rival.queue(held)
	cycle := func() {
		if lease, err := a.Lock(t.Context(), busy); err != nil {
			t.Errorf("taking a lock: %v", err)
		} else {
			s.ledger.enter(t, busy, lease)
			if err := lease.Release(t.Context()); err != nil {
				t.Errorf("releasing a lock: %v", err)
			}
		}
	}
	stop := repeat(t, cycle)

	disturb([]string{lockKey(held), lockKey(busy), rateKey(meter.rate)}, func() {
		cycle()
		_, err := rival.try(held)
		wantError(t, "trying a lock that is held", err, client.ErrLockHeld)
		meter.awaitMore()
	})

	stop()
	wantKept(t, lease)
	must(t, lease.Release(t.Context()))
	granted()
	meter.wantUnaffected()
}
