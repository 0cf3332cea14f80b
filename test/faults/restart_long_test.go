//go:build faults && linux

package faults

import "testing"

// The holders' sidecar has no call to make after the restart, and must notice it by itself.
func TestLongLeasesOutlastAnEmptyRestart(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a, rival := s.newApp(), s.newApp()
		expiring, released, broken := s.newName(), s.newName(), s.newName()
		expiringLease := a.acquirePlain(expiring, 2*defaultTTL)
		releasedLease := a.acquirePlain(released, longTTL)
		brokenLease := a.acquirePlain(broken, longTTL)

		must(t, s.primary.Restart())

		wantSuccessor(t, expiringLease, rival, expiring)
		a.wantGone(releasedLease)
		rival.wantRefused(released)
		rival.releasePlain(releasedLease)
		wantLarger(t, rival.take(released).Token(), releasedLease.token)

		rival.wantRefused(broken)
		rival.breakLock(broken)
		wantLarger(t, rival.take(broken).Token(), brokenLease.token)
	}, single, sentinel, cluster)
}
