//go:build faults && linux

package faults

import (
	"testing"
	"time"
)

// The primary is back before anyone has missed it, and so empties its replica too.
func TestRedisRestartsEmpty(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a, rival := s.newApp(), s.newApp()
		renewed, idle, full := s.newName(), s.newName(), a.useUp()
		lease := a.take(renewed)
		granted := rival.queue(renewed)
		plain := a.acquirePlain(idle, defaultTTL)

		must(t, s.primary.Restart())

		wantSuccessor(t, plain, rival, idle)
		a.wantGone(plain)
		wantLost(t, lease)
		granted()
		a.awaitForgotten(full)
	}, single, sentinel, cluster)
}

// wantSuccessor has the rival try until it has the lock, which must not be while the lease is safe.
func wantSuccessor(t *testing.T, lease plainLease, rival *app, name string) {
	t.Helper()
	next := rival.take(name)
	if left := time.Until(lease.safeUntil); left > 0 {
		t.Fatalf("two holders: the %s was granted while the one before had %v left", next, left)
	}
	wantLarger(t, next.Token(), lease.token)
}

func wantLarger(t *testing.T, token, earlier int64) {
	t.Helper()
	if token <= earlier {
		t.Fatalf("the token did not rise: %d came after %d", token, earlier)
	}
}
