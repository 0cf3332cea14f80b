//go:build faults && linux

package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

func TestAPrimaryIsKilled(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		rideOutFailover(s, func(a *app) {
			s.primary.Kill()
			s.awaitPromotion()
			a.awaitService()
			must(t, s.primary.Restart())
			s.awaitDemotion()
		})
	}, sentinel, cluster)
}

// The thawed primary still takes itself for one, and has calls in its sockets.
func TestAPrimaryHangsAndComesBack(t *testing.T) {
	on(t, func(_ *testing.T, s *scene) {
		rideOutFailover(s, func(a *app) {
			s.primary.Freeze()
			s.awaitPromotion()
			a.awaitService()
			s.primary.Thaw()
			s.awaitDemotion()
		})
	}, sentinel, cluster)
}

// By CLUSTER FAILOVER, or by SENTINEL FAILOVER, after which the old primary goes on taking writes.
func TestAFailoverIsOrdered(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		rideOutFailover(s, func(*app) {
			_, err := s.rig.Failover(s.primary)
			must(t, err)
		})
	}, sentinel, cluster)
}

func rideOutFailover(s *scene, failOver func(*app)) {
	a, rival := s.newApp(), s.newApp()
	name := s.newName()
	lease := a.take(name, client.TTL(longTTL))
	granted := rival.queue(name)
	hoard, meter := a.startHoard(), a.startMeter()
	counted := meter.allowed.Load()
	s.awaitReplicated(s.primary)

	failOver(a)

	a.awaitService()
	hoard.wantIntact(rival)
	meter.awaitMore()
	meter.wantAtLeast(counted)
	a.wantRefused(name)
	wantReleased(s.t, lease)
	granted()
}

func TestReplicationStallsBeforeAFailover(t *testing.T) {
	eachManner(t, func(t *testing.T, s *scene, how manner) {
		a, rival := s.newApp(), s.newApp()
		before, during := s.newName(), s.newName()
		a.take(before, client.TTL(longTTL))

		cut(t, how, s.primary.Host.IP, s.replica.Host.IP)
		// A reset tells the primary that its replica is gone, and it must still not grant alone.
		for began := time.Now(); time.Since(began) < defaultTTL/2; time.Sleep(pace) {
			if _, err := a.try(during, client.TTL(longTTL)); err == nil {
				t.Fatal("a lock was granted that the replica does not have")
			}
		}
		await(t, "the refused grant to be rolled back", func() error {
			if holders := a.inspect(during).Holders; len(holders) > 0 {
				return fmt.Errorf("it has holders %v", holders)
			}
			return nil
		})
		s.primary.Kill()
		s.awaitPromotion()

		rival.take(during)
		rival.wantRefused(before)
	})
}
