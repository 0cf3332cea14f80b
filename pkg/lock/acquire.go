package lock

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
)

// retryPause is how long a waiter rests when Redis fails it.
const retryPause = 200 * time.Millisecond

var (
	errDraining   = fault.New(fault.Unavailable, "the sidecar is stopping: try again")
	errSuperseded = fault.New(fault.Unavailable, "this ask was abandoned, or a later one has its id: ask again with a higher number")
	errWaitOver   = errors.New("the wait is over")
)

// Acquire takes a lock, waiting its turn for up to r.Wait. It fails with
// fault.LockHeld if the turn doesn't come. After any error, the caller holds
// nothing and has no place in the queue.
func (l *Locker) Acquire(ctx context.Context, r Request) (Grant, error) {
	began := time.Now()
	b, err := r.bid(l.hostname)
	if err != nil {
		return Grant{}, err
	}
	if err := ctx.Err(); err != nil {
		return Grant{}, err
	}
	// An earlier ask went unanswered, so anything may have come of it.
	a := acquisition{locker: l, bid: b, inDoubt: b.ask > 1, onQueued: r.OnQueued}
	if err := a.pursue(ctx, began.Add(r.Wait)); err != nil {
		return Grant{}, a.giveUp(err)
	}
	return Grant{
		Lease:    lease{id: b.id, ttl: b.ttl, inDoubt: a.inDoubt, name: b.name, token: a.last.number}.String(),
		Token:    a.last.number,
		Waited:   a.lastTried.Sub(began),
		ValidFor: max(time.Until(a.last.validUntil), 0),
	}, nil
}

// acquisition is the pursuit of one name.
type acquisition struct {
	locker   *Locker
	bid      bid
	onQueued func(ticket int64)

	last      verdict
	lastTried time.Time
	// inRedis means that Redis has this id as a holder or a waiter.
	inRedis bool
	inDoubt bool
}

// pursue returns nil once the lock is held.
func (a *acquisition) pursue(ctx context.Context, giveUpAt time.Time) error {
	var w *waiter
	if a.bid.queues {
		// The wake-up can come before the reply that says "queued".
		w = a.locker.waiters.enter(a.bid.id)
		defer a.locker.waiters.exit(w)
	}
	for {
		a.try()
		if err := ctx.Err(); err != nil {
			return err
		}
		pause, err := a.consider(w)
		if pause == 0 {
			return err
		}
		if err := a.rest(ctx, w, pause, giveUpAt); err != nil {
			return err
		}
	}
}

func (a *acquisition) try() {
	a.lastTried = time.Now()
	a.last = a.locker.judge(a.locker.scripts.acquire(a.bid), a.bid.ttl, tryLock)
	a.inDoubt = a.inDoubt || a.last.InDoubt
	a.inRedis = a.inRedis || a.last.outcome == yes || a.last.outcome == queued
}

// consider returns how long to rest before the next try, or 0 and the final outcome.
func (a *acquisition) consider(w *waiter) (pause time.Duration, err error) {
	if failure := a.last.failure; failure != nil {
		// Whoever is in the queue keeps its place through an overload.
		if a.bid.queues && (errors.Is(failure, fault.Unavailable) || a.inRedis && errors.Is(failure, fault.Overloaded)) {
			return retryPause, nil
		}
		return 0, failure
	}
	switch a.last.outcome {
	case yes:
		return 0, nil
	case queued:
		if a.bid.ticket != a.last.number && a.onQueued != nil {
			a.onQueued(a.last.number)
		}
		a.bid.ticket = a.last.number
		a.locker.waiters.line(w, a.bid.name, a.bid.ticket, a.last.span)
		return MaxWait, nil
	case superseded:
		return 0, errSuperseded
	case queueFull:
		return 0, fault.New(fault.Overloaded, "%d callers already wait for %q: try again later", MaxWaiters, a.bid.name)
	}
	return 0, a.held(a.last.holders)
}

// rest returns nil when it is time for another try.
func (a *acquisition) rest(ctx context.Context, w *waiter, pause time.Duration, giveUpAt time.Time) error {
	left := time.Until(giveUpAt)
	if left <= 0 {
		return errWaitOver
	}
	timer := time.NewTimer(min(pause, left))
	defer timer.Stop()
	select {
	case <-w.woken:
	case <-timer.C:
		if pause >= left {
			return errWaitOver
		}
	case <-ctx.Done():
		return ctx.Err()
	case <-a.locker.draining:
		return errDraining
	}
	return nil
}

// giveUp undoes the tries, and returns the error for the caller.
func (a *acquisition) giveUp(cause error) error {
	waitOver := errors.Is(cause, errWaitOver)
	e := exit{name: a.bid.name, id: a.bid.id, ask: a.bid.ask, inDoubt: a.inDoubt, listsHolders: waitOver}
	var left result
	switch {
	case !a.inRedis && !a.inDoubt:
	case a.last.failure != nil:
		// The caller has waited on Redis long enough.
		a.locker.janitor.take(e)
	default:
		left = a.locker.leave(e)
	}
	switch {
	case !waitOver:
		return cause
	case a.last.failure != nil:
		return a.last.failure
	case left.Err != nil:
		return left.Err
	}
	return a.held(left.holders)
}

func (a *acquisition) held(holders []fault.Holder) error {
	err := fault.New(fault.LockHeld, "%q has earlier callers waiting for it: try again, or give a longer wait", a.bid.name)
	if len(holders) > 0 {
		err = fault.New(fault.LockHeld, "%q is held by %q, for up to %s unless it is extended: try again, or give a longer wait",
			a.bid.name, holders[0].Owner, duration.Format(holders[0].ExpiresIn.Round(time.Millisecond)))
	}
	err.Holders = holders
	return err
}
