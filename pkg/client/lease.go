package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
)

const (
	// maxRenewalGap bounds how long a holder with a long TTL can be unaware of a loss.
	maxRenewalGap = 10 * time.Second
	maxRetryGap   = 200 * time.Millisecond
	// maxMargin is the most by which a lease's context ends early, to allow for a late timer.
	maxMargin = 250 * time.Millisecond
)

// Lease is a lock that is held, and renewed until it is released or lost. It is
// safe for concurrent use.
type Lease struct {
	client *Client
	name   string
	secret string
	token  int64
	// values is the context that acquired the lease.
	values context.Context

	mu sync.Mutex
	// timer is set for the next renewal, and for the deadline during one.
	timer     *time.Timer
	deadline  time.Time
	lastError error
	cause     error // why it ended
	contexts  map[*leaseContext]struct{}
	own       context.Context

	release      sync.Once
	releaseError error
}

func (c *Client) newLease(ctx context.Context, name string, grant *pb.AcquireResponse, from time.Time, validFor time.Duration) (*Lease, error) {
	l := &Lease{client: c, name: name, secret: grant.Lease, token: grant.Token, values: ctx}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.track(l) {
		return nil, ErrClosed
	}
	l.timer = time.AfterFunc(l.prolong(from, validFor), l.renew)
	return l, nil
}

// Token is larger than that of every earlier grant of the name. Have the resource
// refuse a token that is smaller than one it has seen.
func (l *Lease) Token() int64 { return l.token }

// String leaves out the secret, so that a Lease can be logged.
func (l *Lease) String() string { return fmt.Sprintf("lease on %q with token %d", l.name, l.token) }

// Release ends the lease's context and frees the lock, even if ctx is cancelled.
// It fails with ErrLeaseLost if the lease had been lost. After ErrUnavailable, the
// release is finished in the background. A second call returns what the first did.
func (l *Lease) Release(ctx context.Context) error {
	l.release.Do(func() {
		cause := l.end(ErrReleased)
		reply, err := l.client.call(context.WithoutCancel(ctx), releaseCall(l.secret), atMostOnce)
		if err != nil {
			l.client.link.chore(releaseCall(l.secret))
		}
		switch {
		case !errors.Is(cause, ErrReleased):
			l.releaseError = cause
		case err == nil && !reply.GetRelease().GetReleased():
			l.releaseError = fault.New(fault.LeaseLost, "the lease on %q was already gone when it was released: its work may have overlapped another holder's", l.name)
		default:
			l.releaseError = err
		}
	})
	return l.releaseError
}

func releaseCall(secret string) *pb.Call {
	return &pb.Call{Request: &pb.Call_Release{Release: &pb.ReleaseRequest{Lease: secret}}}
}

// prolong takes a grant or renewal into account, and returns the time until the next.
func (l *Lease) prolong(from time.Time, validFor time.Duration) time.Duration {
	if deadline := from.Add(validFor - min(validFor/20, maxMargin)); deadline.After(l.deadline) {
		l.deadline = deadline
	}
	l.lastError = nil
	return time.Until(from.Add(min(validFor/3, maxRenewalGap)))
}

func (l *Lease) renewNow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.timer.Reset(0)
	}
}

func (l *Lease) renew() {
	l.mu.Lock()
	over := l.endedBy() != nil
	if !over {
		l.timer.Reset(time.Until(l.deadline))
	}
	l.mu.Unlock()
	if over {
		return
	}

	sent := time.Now()
	reply, err := l.client.call(context.Background(), &pb.Call{Request: &pb.Call_Extend{Extend: &pb.ExtendRequest{Lease: l.secret}}}, idempotent)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.endedBy() != nil:
	case err == nil:
		l.timer.Reset(l.prolong(sent, duration.FromMillis(reply.GetExtend().GetValidForMs())))
	case errors.Is(err, ErrLeaseLost):
		l.endLocked(err)
	default:
		l.lastError = err
		l.timer.Reset(min(time.Until(l.deadline)/4+time.Millisecond, maxRetryGap))
	}
}

// endedBy returns nil while the lease stands. It looks at the clock, because after
// a pause of the process the timer may not have fired yet.
func (l *Lease) endedBy() error {
	if l.cause == nil && time.Until(l.deadline) <= 0 {
		reason := "no renewal was answered in time"
		if l.lastError != nil {
			reason = fmt.Sprintf("it could not be renewed in time (%v)", l.lastError)
		}
		l.endLocked(l.lostTo(errors.New(reason)))
	}
	return l.cause
}

func (l *Lease) lostTo(reason error) error {
	return fmt.Errorf("%w: %w", fault.New(fault.LeaseLost, "the lease on %q has ended", l.name), reason)
}

// end returns the cause that came first.
func (l *Lease) end(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endedBy() == nil {
		l.endLocked(cause)
	}
	return l.cause
}

func (l *Lease) endLocked(cause error) {
	l.cause = cause
	l.timer.Stop()
	for ctx := range l.contexts {
		ctx.cancel(cause)
	}
	l.client.untrack(l)
}
