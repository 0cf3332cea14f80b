package lock

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

const (
	// maxRevotes pause for 310 ms at most.
	maxRevotes = 5
	// restoreWithin keeps a restore younger than the tombstones: see LINGER in state.lua.
	restoreWithin = 10 * time.Second
)

// finishVote follows a try under Redlock. Each server has offered its own token,
// so a winner has a majority agree on the largest. A loser lets go of its minority,
// which would otherwise keep everyone from winning.
func (a *acquisition) finishVote(b bid) {
	if won := a.last; won.outcome == yes && won.failure == nil {
		agreed := a.locker.judge(func(s *server) *store.Call { return s.agree(b, won.number) }, b.ttl, extend)
		if agreed.outcome == yes && agreed.failure == nil && time.Now().Before(won.until) {
			a.locker.restore(agreed, b, won.number)
			return
		}
		a.last.failure = fault.New(fault.Unavailable, "the --redlock servers did not agree on a token in time: try again")
	}
	if a.inRedis || a.last.InDoubt {
		e := exit{name: b.name, id: b.id, ask: b.ask, inDoubt: a.inDoubt, outvoted: true}
		if a.last.failure != nil {
			a.locker.leaveLater(e)
		} else {
			a.locker.leave(e)
		}
		a.inRedis = false
		a.ask++
	}
}

// restore writes a holder that a majority has confirmed to the servers that lack it,
// so that it can outlive another. Nobody waits: the next renewal tries again.
func (l *Locker) restore(confirmed verdict, b bid, token int64) {
	if confirmed.outcome != yes || confirmed.failure != nil || time.Since(confirmed.from) > restoreWithin {
		return
	}
	for i, vote := range confirmed.votes {
		if s := l.servers[i]; vote.Err == nil && vote.outcome == no {
			s.store.Start(s.restore(b, token, vote.number), func(store.Reply) {})
		}
	}
}

// isUndecided reports a try that failed although nobody has a majority.
func (a *acquisition) isUndecided() bool {
	v := a.last
	return a.locker.isRedlock() && v.failure == nil && v.holders == nil && (v.outcome == no || v.outcome == split)
}

// revote tries again after a split vote, even if the caller doesn't wait: the lock
// may well be free.
func (a *acquisition) revote(ctx context.Context, b bid) {
	for tries := 0; a.isUndecided(); tries++ {
		if tries == maxRevotes {
			a.last.failure = fault.New(fault.Unavailable, "the --redlock servers are split over %q, and nobody has a majority: try again", b.name)
			return
		}
		select {
		case <-time.After(redlockPause(tries)):
			a.try(b)
		case <-ctx.Done():
			return
		}
	}
}

// redlockPause is random, so that callers who split a vote don't meet again.
func redlockPause(tries int) time.Duration {
	longest := 10 * time.Millisecond << min(tries, 6)
	return longest/2 + rand.N(longest/2)
}
