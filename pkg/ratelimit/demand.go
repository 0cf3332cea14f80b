package ratelimit

import (
	"slices"
	"time"

	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

// demand is what a call asks of the logs, all or none: the rows of each Redis key.
type demand [][]row

// row is what a call asks of one log, and the answer.
type row struct {
	policy.Tier
	key    string
	policy *policy.Policy
	cost   int64
	// ahead is the units of earlier waiters, which a forecast lets in first.
	ahead int64
	reading
}

type reading struct {
	stamp, used int64
	reset       time.Duration
	// retry is 0 if the cost fits this log.
	retry    time.Duration
	block    block
	degraded bool
}

// block is the state of a key's lockout. The numbers are decide.lua's.
type block byte

const (
	notBlocked block = iota
	blocked
	newlyBlocked
)

// demandOf adds up the claims on one log, under the least of their limits, and
// gives each claim its key's rows.
func demandOf(claims ...*claim) (d demand) {
	indexOf := func(c *claim) int {
		return slices.IndexFunc(d, func(rows []row) bool { return rows[0].key == c.key })
	}
	for _, c := range claims {
		at := indexOf(c)
		if at < 0 {
			at, d = len(d), append(d, make([]row, 0, len(c.tiers)))
		}
		for _, tier := range c.tiers {
			if r := rowOf(d[at], tier.Window); r != nil {
				r.Limit, r.cost = min(r.Limit, tier.Limit), r.cost+c.cost
			} else {
				d[at] = append(d[at], row{Tier: tier, key: c.key, policy: c.policy, cost: c.cost, ahead: c.ahead})
			}
		}
	}
	for _, c := range claims {
		c.rows = d[indexOf(c)]
	}
	return d
}

func rowOf(rows []row, window time.Duration) *row {
	for i := range rows {
		if rows[i].Window == window {
			return &rows[i]
		}
	}
	return nil
}

func (d demand) rows(yield func(*row) bool) {
	for _, rows := range d {
		for i := range rows {
			if !yield(&rows[i]) {
				return
			}
		}
	}
}

// retry is 0 if the demand fits.
func (d demand) retry() (longest time.Duration) {
	for r := range d.rows {
		longest = max(longest, r.retry)
	}
	return longest
}

func (d demand) fits() bool { return d.retry() == 0 }

// free is the units that the key has left, or 0 if it is not in the demand.
func (d demand) free(key string) (least int64) {
	at := slices.IndexFunc(d, func(rows []row) bool { return rows[0].key == key })
	if at < 0 {
		return 0
	}
	least = policy.MaxUnits
	for _, r := range d[at] {
		least = min(least, r.Limit-r.used)
	}
	return least
}

// asked is the cost that Redis is asked about. Behind others, that is what is left
// of all their units after whole windows, each of which lets Limit of them in.
func (r *row) asked() int64 {
	if r.ahead == 0 || r.cost > r.Limit {
		return r.cost
	}
	return (r.ahead+r.cost-1)%r.Limit + 1
}

// completeRetry adds what takes no log to know.
func (r *row) completeRetry(m mode) {
	switch {
	case m.charging == chargeAlways:
		r.retry = 0
	case r.cost > r.Limit:
		r.retry = Never
	case r.ahead > 0 && !r.degraded:
		windows := min((r.ahead+r.cost-1)/r.Limit, int64(Never/2/r.Window))
		r.retry += time.Duration(windows) * r.Window
	}
}
