//go:build faults && linux

package faults

import (
	"testing"
	"time"
)

func TestAReplicaIsKilledOrRestarted(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a := s.newApp()
		name, meter := s.newName(), s.newPatientApp().startMeter()
		lease := a.take(name)

		s.replica.Kill()
		wantKept(t, lease)
		// First it comes back after an absence, and then before anyone has missed it.
		for range 2 {
			must(t, s.replica.Restart())
			wantKept(t, lease)
			s.awaitReplicated(s.primary)
		}
		wantKept(t, lease)
		meter.wantUnaffected()
	}, sentinel, cluster)
}

func TestAReplicaHangs(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a := s.newApp()
		name, meter := s.newName(), s.newPatientApp().startMeter()
		lease := a.take(name)

		s.replica.Freeze()
		began := time.Now()
		a.take(s.newName())
		if !s.hasGivenUp() {
			t.Fatal("a lock was granted before the topology gave the replica up")
		}
		wantLapsed(t, lease, began)
		a.take(name)

		s.replica.Thaw()
		s.awaitReplicated(s.primary)
		a.awaitService()
		meter.wantUnaffected()
	}, sentinel, cluster)
}
