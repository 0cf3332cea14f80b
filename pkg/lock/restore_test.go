package lock_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/lock"
)

// takeWithoutLast returns a lease that only the first two servers have.
func (r *trio) takeWithoutLast(s site) lock.Grant {
	last := r.alone(2)
	rival := last.take("n")
	grant := s.takeAs(lock.Request{Name: "n", TTL: new(long), Owner: "first"})
	last.wantRelease(rival, true)
	return grant
}

// renewUntil allows for a server that is too slow to be heard in some of the votes.
func (s site) renewUntil(what string, grant lock.Grant, done func() bool) {
	s.t.Helper()
	redistest.Eventually(s.t, what, func() bool {
		_, _ = s.Extend(s.t.Context(), grant.Lease, nil)
		return done()
	})
}

func TestARedlockLeaseOutlivesARollingRestart(t *testing.T) {
	r := newTrio(t)
	s := r.site()
	grant := r.takeWithoutLast(s)
	for _, i := range []int{2, 0, 1} {
		r.servers[i].Client.FlushAll(t.Context())
		server := r.alone(i)
		s.renewUntil("the server to have the holder", grant, func() bool {
			holders := server.state("n").Holders
			return len(holders) == 1 && holders[0].Token == grant.Token && holders[0].Owner == "first"
		})
	}
	r.servers[0].Kill()
	must(s.Extend(t.Context(), grant.Lease, nil))
	s.wantRelease(grant, true)
}

func TestALateRestoreRevivesNothing(t *testing.T) {
	for name, end := range map[string]func(site, lock.Grant){
		"release": func(s site, g lock.Grant) { must(s.Release(g.Lease)) },
		"hang-up": func(s site, g lock.Grant) { s.Discard(g.Lease, g.Epoch) },
		"break":   func(s site, _ lock.Grant) { must(s.Break(s.t.Context(), "n", nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrio(t)
			s := r.site()
			grant := r.takeWithoutLast(s)
			restore := s.PrepareRestore(2, grant)
			end(s, grant)
			if restore() {
				t.Error("the lease is back")
			}
		})
	}

	t.Run("long after", func(t *testing.T) {
		r := newTrio(t)
		s := r.site()
		grant := r.takeWithoutLast(s)
		restore := s.PrepareRestore(2, grant)
		s.wantRelease(grant, true)
		s.Flush(2)
		if r.skews[2].Store(int64(time.Minute)); restore() {
			t.Error("the lease is back, once its tombstone has gone")
		}
	})
}

func TestATryOutlastsASplitVote(t *testing.T) {
	r := newTrio(t)
	s, first := r.site(), r.alone(0)
	s.wantRelease(s.take("warm"), true)
	split := first.take("n")
	r.alone(1).take("n")
	refused, deliver := r.proxies[0].HoldNextReply("lock:n")
	try := s.start(lock.Request{Name: "n", TTL: new(long)})
	storetest.Receive(t, "the refusal", refused)
	first.wantRelease(split, true)
	deliver()
	try.granted()
}
