package ratelimit

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/store"
)

var (
	//go:embed lua/read.lua
	readLua string
	//go:embed lua/write.lua
	writeLua string
	//go:embed lua/check.lua
	checkLua string
	//go:embed lua/retry.lua
	retryLua string
)

// Limiter decides checks. It is safe for concurrent use.
type Limiter struct {
	store *store.Store
	check *store.Script
}

// New returns a Limiter that keeps its usage in s.
func New(s *store.Store) *Limiter {
	slack := fmt.Sprintf("local EXPIRY_SLACK_MS = %d", store.ExpirySlack.Milliseconds())
	return &Limiter{store: s, check: s.NewScript(slack, readLua, checkLua, writeLua, retryLua)}
}

// Check decides c, and charges it if it is allowed. A denial is not an error.
func (l *Limiter) Check(ctx context.Context, c Check) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	type outcome struct {
		decision Decision
		err      error
	}
	done := make(chan outcome, 1)
	l.StartCheck(c, func(d Decision, err error) { done <- outcome{d, err} })
	select {
	case o := <-done:
		return o.decision, o.err
	case <-ctx.Done():
		return Decision{}, ctx.Err()
	}
}

// StartCheck is Check for a caller that has many under way. Checks on one key
// are decided in the order that they were started. done must not block.
func (l *Limiter) StartCheck(c Check, done func(Decision, error)) {
	if err := c.validate(); err != nil {
		done(Decision{}, err)
		return
	}
	limit, cost, windowMillis := *c.Limit, c.cost(), duration.CeilMillis(c.Window)
	// One allocation holds the call and what it points to.
	call := &struct {
		store.Call
		args [1]string
		item [10]byte
	}{args: [1]string{strconv.FormatInt(windowMillis, 10)}}
	call.Class, call.Script, call.Key = store.Rate, l.check, l.store.RateKey(c.Key, windowMillis)
	call.Args = call.args[:]
	call.Item = store.AppendUint(store.AppendUint(call.item[:0], limit, 5), cost, 5)

	l.store.Start(&call.Call, func(reply store.Reply) {
		if reply.Err != nil {
			done(Decision{}, reply.Err)
			return
		}
		d := Decision{
			Limit:   limit,
			Window:  duration.FromMillis(windowMillis),
			Allowed: reply.Data.Uint(1) == 1,
			Used:    reply.Data.Uint(7),
			Reset:   time.Duration(reply.Data.Uint(7)) * time.Microsecond,
		}
		stamp := reply.Data.Uint(7)
		d.RetryAfter = time.Duration(reply.Data.Uint(7)) * time.Microsecond
		d.Remaining = max(limit-d.Used, 0)
		if d.Allowed {
			d.Charge = newCharge(call.Key, stamp, cost)
		} else if cost > limit {
			d.RetryAfter = Never
		}
		done(d, nil)
	})
}
