package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
)

// Error is a call's failure. Match its code with errors.Is, or use errors.As to
// read its message and holders.
type Error = fault.Error

// Holder describes one grant of a lock.
type Holder = fault.Holder

// What a call can fail with, beside its context's error.
var (
	// ErrLockHeld means that another caller has the lock, or is ahead in its queue.
	ErrLockHeld error = fault.LockHeld
	// ErrLeaseLost means that the lock may have passed to someone else.
	ErrLeaseLost error = fault.LeaseLost
	// ErrUnavailable means that the sidecar or Redis did not answer in time.
	ErrUnavailable error = fault.Unavailable
	// ErrOverloaded means that the call was not tried, because too many are waiting.
	ErrOverloaded error = fault.Overloaded
	// ErrInvalidRequest means that an argument is out of range.
	ErrInvalidRequest error = fault.InvalidRequest
	// ErrUnknownPolicy means that the sidecar's policy file has no such policy.
	ErrUnknownPolicy error = fault.UnknownPolicy
	// ErrUnsupported means that this sidecar can't do that, such as a shared lock under Redlock.
	ErrUnsupported error = fault.Unsupported
	// ErrMisconfigured means that trying again won't help until Redis or the sidecar is mended.
	ErrMisconfigured error = fault.Misconfigured
	// ErrUnauthenticated means that the sidecar wants another token.
	ErrUnauthenticated error = fault.Unauthenticated

	// ErrRateLimited means that a wait for room was denied. It comes in a *RateLimitError.
	ErrRateLimited = errors.New("rate limited")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("the Sluice client is closed")
	// ErrReleased is the cause of a lease's context after Release.
	ErrReleased = errors.New("the lease was released")
)

// RateLimitError says when a call that could not wait long enough would fit.
type RateLimitError struct {
	// RetryAfter is Never for a cost that is above its limit.
	RetryAfter time.Duration
}

func (e *RateLimitError) Error() string {
	if e.RetryAfter == Never {
		return fmt.Sprintf("%v: the cost is above the limit, so no wait will help", ErrRateLimited)
	}
	return fmt.Sprintf("%v: no room before the deadline: try again in %s", ErrRateLimited, duration.Format(e.RetryAfter))
}

// Unwrap returns ErrRateLimited.
func (e *RateLimitError) Unwrap() error { return ErrRateLimited }
