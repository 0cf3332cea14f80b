package lock

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// finishVote follows a try under Redlock. Each server has offered its own token,
// so a winner has a majority agree on the largest. A loser lets go of its minority,
// which would otherwise keep everyone from winning.
func (a *acquisition) finishVote(b bid) {
	if won := a.last; won.outcome == yes && won.failure == nil {
		agreed := a.locker.judge(func(s *server) *store.Call { return s.agree(b, won.number) }, b.ttl, extend)
		if agreed.outcome == yes && agreed.failure == nil && time.Now().Before(won.until) {
			return
		}
		a.last.failure = fault.New(fault.Unavailable, "the --redlock servers did not agree on a token in time: try again")
	}
	if a.inRedis || a.last.InDoubt {
		e := exit{name: b.name, id: b.id, ask: b.ask, inDoubt: a.inDoubt}
		if a.last.failure != nil {
			a.locker.leaveLater(e)
		} else {
			a.locker.leave(e)
		}
		a.inRedis = false
		a.ask++
	}
}

// redlockPause is random, so that callers who split a vote don't meet again.
func redlockPause(tries int) time.Duration {
	longest := 10 * time.Millisecond << min(tries, 6)
	return longest/2 + rand.N(longest/2)
}
