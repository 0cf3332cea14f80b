package store

import (
	"slices"
	"time"

	"github.com/sluice/sluice/pkg/fault"
)

var errBehind = fault.New(fault.Overloaded, "more calls are waiting than Redis can answer within --redis-timeout: slow down and try again")

// backlog keeps a lane useful when rate calls come faster than Redis answers.
// Without it each would be sent just before its deadline: all would time out,
// charged, and a busy Redis would pass for one that is away.
type backlog struct {
	// pace is how long the last batch took, if it was answered.
	pace time.Duration
	// shedding lasts from the first refusal until the queue is drained.
	shedding bool
}

// shed refuses the calls that have queued too long to be answered in time, and
// from then on keeps the queue so short that newcomers are refused at once.
func (l *lane) shed(calls []*Call) []*Call {
	b := &l.backlog
	if len(calls) < maxBatch && !b.shedding || calls[0].Class != Rate || b.pace == 0 {
		return calls
	}
	full, timeout := len(calls) == maxBatch, l.store.Timeout()
	soonest := time.Now().Add(min(2*b.pace, timeout/2))
	calls = slices.DeleteFunc(calls, func(c *Call) bool {
		late := c.deadline.Before(soonest) && !c.inDoubt.Load()
		if late {
			b.shedding = true
			l.store.open.fail(c, errBehind)
		}
		return late
	})
	limit := maxQueued
	if b.shedding = b.shedding && full; b.shedding {
		limit = maxBatch * int(min(max(timeout/2/b.pace, 2), maxQueued/maxBatch))
	}
	l.queue.SetLimit(limit)
	return calls
}
