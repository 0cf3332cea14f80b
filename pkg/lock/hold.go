package lock

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/renewal"
	"github.com/sluice/sluice/pkg/fault"
)

// MaxHold bounds HoldRequest.MaxHold.
const MaxHold = 366 * duration.Day

// HoldRequest asks for a lock that the Locker renews.
type HoldRequest struct {
	// With Lease, the Request can give only TTL.
	Request
	// Lease picks up a lease that is already held.
	Lease string
	// MaxHold is how long to go on renewing. The default is for ever.
	MaxHold *time.Duration
}

// Event is news of a lock that is being held. The lease is safe until the time of
// the call, plus Waited, plus ValidFor.
type Event struct {
	// Lost is why the holder must stop, and ends the events. It is empty for a renewal.
	Lost     string
	Waited   time.Duration
	ValidFor time.Duration
}

// Hold is Acquire, and then renews the lease until ctx ends, which releases it.
// A caller that is slow to read the events gets only the latest. They can also end
// without a loss, when the Locker drains: the last one then still stands.
func (l *Locker) Hold(ctx context.Context, r HoldRequest) (Grant, <-chan Event, error) {
	h := &holding{locker: l, began: time.Now(), events: make(chan Event, 1), recheck: make(chan struct{}, 1)}
	if r.MaxHold != nil {
		if err := duration.Within("max_hold", *r.MaxHold, MinTTL, MaxHold); err != nil {
			return Grant{}, nil, err
		}
	}
	// A break can follow the grant more closely than the grant's reply does.
	names := slices.Concat(r.Names, []string{r.Name})
	stopWatching := l.WatchBreaks(func(name string) {
		if r.Lease != "" || slices.Contains(names, name) {
			signal(h.recheck)
		}
	})
	var err error
	if r.Lease != "" {
		h.lease, h.validity, err = l.pickUp(r)
	} else {
		h.lease, h.validity, err = l.acquire(ctx, r.Request, h.began)
	}
	if err != nil {
		stopWatching()
		return Grant{}, nil, err
	}
	grant := h.lease.grant(h.began, h.validity)
	go func() {
		defer close(h.events)
		defer stopWatching()
		h.keep(ctx, r.MaxHold)
	}()
	return grant, h.events, nil
}

func (l *Locker) pickUp(r HoldRequest) (lease, validity, error) {
	if r.Name != "" || r.Names != nil || r.Wait != 0 || r.Shared || r.Permits != nil || r.Owner != "" || r.Resume != nil {
		return lease{}, validity{}, fault.New(fault.InvalidRequest, "lease picks up a lock that is already held: give only ttl and max_hold beside it")
	}
	held, err := leaseWithTTL(r.Lease, r.TTL)
	if err != nil {
		return lease{}, validity{}, err
	}
	v, err := l.renew(held)
	return held, v, err
}

type holding struct {
	locker   *Locker
	began    time.Time
	lease    lease
	validity validity
	events   chan Event
	recheck  chan struct{}
}

type renewed struct {
	validity
	err error
}

func (h *holding) keep(ctx context.Context, maxHold *time.Duration) {
	var tooLong <-chan time.Time
	if maxHold != nil {
		tooLong = time.After(*maxHold)
	}
	var schedule renewal.Schedule
	due := time.After(schedule.Prolong(h.validity.from, h.validity.until.Sub(h.validity.from)))
	// A renewal runs aside, so that a slow Redis can't delay the news of the deadline.
	results, recheck := make(chan renewed, 1), h.recheck
	reason := "no renewal was answered in time"
	for {
		select {
		case <-due:
			signal(h.recheck)
		case <-recheck:
			due, recheck = nil, nil
			go func() {
				v, err := h.locker.renew(h.lease)
				results <- renewed{v, err}
			}()
		case r := <-results:
			recheck = h.recheck
			if errors.Is(r.err, fault.LeaseLost) {
				h.lose(fault.From(r.err).Message)
				return
			}
			if r.err != nil {
				reason, due = "it could not be renewed in time: "+fault.From(r.err).Message, time.After(schedule.Retry())
				continue
			}
			due = time.After(schedule.Prolong(r.from, r.until.Sub(r.from)))
			waited, validFor := r.since(h.began)
			h.tell(Event{Waited: waited, ValidFor: validFor})
		case <-time.After(schedule.Left()):
			h.lose(reason)
			return
		case <-tooLong:
			h.lose("max_hold has passed")
			return
		case <-ctx.Done():
			h.release()
			return
		case <-h.locker.draining:
			return
		}
	}
}

// release does nothing in a drain, which may itself be what ended the caller's context.
func (h *holding) release() {
	select {
	case <-h.locker.draining:
	default:
		h.locker.Discard(h.lease.String())
	}
}

// lose leaves the lease to run out: its holder needs time to stop.
func (h *holding) lose(reason string) {
	h.tell(Event{Lost: reason, Waited: time.Since(h.began)})
}

func (h *holding) tell(e Event) {
	select {
	case <-h.events:
	default:
	}
	h.events <- e
}
